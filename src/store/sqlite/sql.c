#include "store/sqlite/sql.h"

/* A query holds its snapshot while it scans, and a writer waits for that. */
#define BUSY_TIMEOUT_MS (5 * 60 * 1000)

static bool sql_fail(const struct sql *sql, GError **error)
{
    int system_error = sqlite3_system_errno(sql->handle);
    int code = sqlite3_errcode(sql->handle);
    error_set(error, ERROR_FAILED, code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? system_error : 0,
              "%s: %s", sql->path, sqlite3_errmsg(sql->handle));
    return false;
}

static void finalize(gpointer statement)
{
    sqlite3_finalize(statement);
}

bool sql_open(struct sql *sql, const char *path, GError **error)
{
    /* SQLite may be built to take a relative name that begins with "file:" as a URI. */
    sql->path = g_str_has_prefix(path, "file:") ? g_strconcat("./", path, NULL) : g_strdup(path);
    sql->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    /* Even a reader asks to write, so that it can roll back what a crashed writer left. */
    if (sqlite3_open_v2(sql->path, &sql->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return sql_fail(sql, error);
    sqlite3_busy_timeout(sql->handle, BUSY_TIMEOUT_MS);
    return true;
}

void sql_close(struct sql *sql)
{
    g_clear_pointer(&sql->statements, g_hash_table_unref);
    g_clear_pointer(&sql->path, g_free);
    sqlite3_close(sql->handle);
    sql->handle = NULL;
}

bool sql_script(struct sql *sql, const char *script, GError **error)
{
    return sqlite3_exec(sql->handle, script, NULL, NULL, NULL) == SQLITE_OK || sql_fail(sql, error);
}

void sql_release(Statement *statement)
{
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
}

Statement *sql_query(struct sql *sql, GError **error, const char *text, const char *types, ...)
{
    Statement *statement = g_hash_table_lookup(sql->statements, text);
    if (!statement) {
        if (sqlite3_prepare_v2(sql->handle, text, -1, &statement, NULL) != SQLITE_OK) {
            sql_fail(sql, error);
            return NULL;
        }
        g_hash_table_insert(sql->statements, (gpointer)text, statement);
    }
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t));
        } else if (types[i] == 'd') {
            sqlite3_bind_double(statement, i + 1, va_arg(arguments, double));
        } else if (types[i] == 't') {
            sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        } else {
            size_t size = 0;
            const void *data = g_bytes_get_data(va_arg(arguments, GBytes *), &size);
            sqlite3_bind_blob64(statement, i + 1, data, size, SQLITE_STATIC);
        }
    }
    va_end(arguments);
    return statement;
}

bool sql_next(struct sql *sql, Statement *statement, GError **error)
{
    int result = statement ? sqlite3_step(statement) : SQLITE_DONE;
    return result == SQLITE_ROW || (result != SQLITE_DONE && sql_fail(sql, error));
}

bool sql_finish(struct sql *sql, Statement *statement, GError **error)
{
    g_autoptr(Statement) held = statement;
    return held && (sqlite3_step(held) == SQLITE_DONE || sql_fail(sql, error));
}

const char *sql_interned(Statement *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return g_intern_string(text ? text : "");
}
