/* Which module a file belongs to, by the reverse maps that were imported and those that the settings name. */
#pragma once

#include "analysis/analysis.h"

struct module_map;

/* Files that cannot be read are named to the catalog's warner. */
struct module_map *module_map_new(struct analysis *analysis, char *const *files);
void module_map_free(struct module_map *map);

bool module_map_is_empty(const struct module_map *map);
/* That of the nearest directory above it, in any map that there has been. The name is the analysis's. May be
 * NULL. */
const char *module_map_find(const struct module_map *map, struct cursor path);
/* The names in the latest maps, of one cluster or with NULL of all. The caller frees the array. */
GPtrArray *module_map_list(const struct module_map *map, const char *cluster);
