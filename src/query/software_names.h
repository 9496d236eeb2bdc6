/* The names by which a setup is counted: its program, its libraries, its application and so on. */
#pragma once

#include "analysis/software/census.h"
#include "analysis/software/module_map.h"
#include "rules/rules.h"

/* The first are in the order of enum software_label. */
enum dimension {
    BY_APPLICATION,
    BY_FRAMEWORK,
    BY_DISCIPLINE,
    BY_TASK,
    BY_UNWANTED,
    BY_PROGRAM,
    BY_SCRIPT,
    BY_MODULE,
    BY_LOADED_MODULE,
    BY_LIBRARY,
    BY_PACKAGE,
    BY_COMPILER,
    BY_LANGUAGE,
    BY_FUNCTION,
    BY_CONTAINER,
    BY_FILE_SYSTEM,
    BY_ORIGIN,
    DIMENSIONS,
};

extern const char *const dimension_names[DIMENSIONS];

/* Texts are the analysis's. All but the name may be NULL. */
struct software_name {
    const char *name, *version, *kind, *path;
};

struct namer;

/* Borrows all of them. With a sole user, what others' builds were made of is not used. */
struct namer *namer_new(struct analysis *analysis, struct census *census, struct rules *rules,
                        char *const *reverse_maps, const char *sole_user);
void namer_free(struct namer *namer);
typedef struct namer Namer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namer, namer_free)

const struct module_map *namer_modules(const struct namer *namer);

/* Each struct software_name. One may come twice. The array is the namer's, and for an origin lasts until the
 * next call. */
const GArray *namer_names(struct namer *namer, const struct setup *setup, enum dimension dimension,
                          const char *user);
/* Whether any name of it, or a rule that holds for it, matches a pattern in any letter case. */
bool namer_uses(struct namer *namer, const struct setup *setup, const GPtrArray *patterns,
                bool counts_loading);
/* Why a site does not want that, or NULL. */
const char *namer_objection(struct namer *namer, enum dimension dimension, const struct software_name *name);
