/* Finds logs in the directories that Sonar and sonalyze make. */
#pragma once

#include "base/times.h"
#include "import/lines.h"
#include "model/block.h"

struct log_path {
    char *path;
    size_t bytes;
    int64_t modified_ns;
    int64_t day_ms;      /* from a path like .../yyyy/mm/dd/FILE, or UNKNOWN */
    const char *cluster; /* from a path like SITE/data/CLUSTER/yyyy/mm/dd/FILE, interned; or NULL */
    bool named;          /* by the user, and not just found in a directory */
    struct line_mark resume;
};

/* An array of struct log_path. */
GArray *log_paths_new(void);

/* Appends a file, or the files below a directory in the order of their names. Days outside the window are
 * skipped. */
bool log_paths_add(GArray *found, const char *path, struct window window, GError **error);

/* What Sonar's name for a file says that it holds. False if it is no such name. The caller frees node, which
 * may be NULL. */
bool log_name_parse(const char *path, enum topic *topic, char **node);
