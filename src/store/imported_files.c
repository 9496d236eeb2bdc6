#include "store/imported_files.h"

#include "store/tables.h"

bool imported_file_get(struct database *database, const char *path, const char *cluster,
                       struct imported_file *file, GError **error)
{
    struct imported_file_row row = {.file = *file};
    bool is_read = database_begin(database, error) &&
                   rows_find(database, &imported_files_table,
                             &(struct row_filter){LOOK_UP("path", TEXT_CELL(path)),
                                                  WHERE("cluster = ?", TEXT_CELL(cluster))},
                             &row, NULL, error);
    *file = row.file;
    return is_read;
}

bool imported_file_put(struct database *database, const char *path, const char *cluster,
                       const struct imported_file *file, GError **error)
{
    return rows_put(database, &imported_files_table, &(struct imported_file_row){path, cluster, *file},
                    error);
}
