/* How far each log has been imported, so that importing it again reads only what is new. */
#pragma once

#include "store/database.h"

struct imported_file {
    int64_t bytes;
    int64_t modified_ns;
    int64_t offset; /* where to go on */
    int64_t lines;  /* before that */
    int64_t fingerprint;
};

/* Leaves file as it is if the path has not been imported into this cluster. */
bool imported_file_get(struct database *database, const char *path, const char *cluster,
                       struct imported_file *file, GError **error);
/* Call it after the file's blocks are put, so that no commit has the one without the other. */
bool imported_file_put(struct database *database, const char *path, const char *cluster,
                       const struct imported_file *file, GError **error);
