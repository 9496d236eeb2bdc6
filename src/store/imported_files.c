#include "store/imported_files.h"

#include "store/database_private.h"

bool imported_file_get(struct database *database, const char *path, const char *cluster,
                       struct imported_file *file, GError **error)
{
    if (!database_begin(database, error))
        return false;
    GError *failure = NULL;
    g_autoptr(Statement) found = sql_query(&database->sql, &failure,
                                           "SELECT bytes, modified_ns, offset, lines, fingerprint FROM "
                                           "imported_files WHERE path = ? AND cluster = ?",
                                           "tt", path, cluster);
    if (sql_next(&database->sql, found, &failure))
        *file = (struct imported_file){sqlite3_column_int64(found, 0), sqlite3_column_int64(found, 1),
                                       sqlite3_column_int64(found, 2), sqlite3_column_int64(found, 3),
                                       sqlite3_column_int64(found, 4)};
    return sql_rows_ended(failure, error);
}

bool imported_file_put(struct database *database, const char *path, const char *cluster,
                       const struct imported_file *file, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "INSERT OR REPLACE INTO imported_files VALUES (?, ?, ?, ?, ?, ?, ?)",
                                "ttiiiii", path, cluster, file->bytes, file->modified_ns, file->offset,
                                file->lines, file->fingerprint),
                      error);
}
