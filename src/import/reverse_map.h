/* Lmod's reverse map, in either of the layouts that its spider writes. */
#pragma once

#include "base/json_read.h"
#include "import/log_context.h"

bool reverse_map_matches(const struct json *value);
bool reverse_map_read(const struct json *value, struct log_context *log, GError **error);
/* Takes a file or its directory. Gives a list of items that are a directory and a module, for the caller to
 * free. */
char *reverse_map_load(const char *path, GError **error);
