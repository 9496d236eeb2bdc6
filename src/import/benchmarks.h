/* A site's table of how long programs take on its kinds of nodes. docs/report.md describes it. */
#pragma once

#include "base/error.h"

struct benchmark {
    char *program, *node_type; /* in lower case */
    double seconds;
};

/* A new array of struct benchmark, or NULL. */
GArray *benchmarks_read(const char *path, GError **error);
