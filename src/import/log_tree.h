/* Finds logs in the directories that Sonar and sonalyze make. */
#pragma once

#include "base/error.h"

struct log_path {
    char *path;
    size_t bytes;
    const char *cluster; /* from a path like SITE/data/CLUSTER/yyyy/mm/dd/FILE, interned; or NULL */
    bool named;          /* by the user, and not just found in a directory */
};

/* An array of struct log_path. */
GArray *log_paths_new(void);

/* Appends a file, or the files below a directory in the order of their names. */
bool log_paths_add(GArray *found, const char *path, GError **error);
