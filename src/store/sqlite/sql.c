#include "store/sqlite/sql.h"

#include "base/times.h"

/* A query holds its snapshot while it scans, and a writer waits for that. */
#define BUSY_TIMEOUT_MS (5 * 60 * 1000)
#define CHECKPOINT_PAUSE_US 20000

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

/* SQLite may roll back by itself, even when a read fails, and would then commit each later statement. */
static bool check_transaction(const struct sql *sql, GError **error)
{
    return !sql->has_transaction || !sqlite3_get_autocommit(sql->handle) ||
           fail(error, "%s: an earlier error has undone the transaction; try again", sql->path);
}

bool sql_script(struct sql *sql, const char *script, GError **error)
{
    return check_transaction(sql, error) &&
           (sqlite3_exec(sql->handle, script, NULL, NULL, NULL) == SQLITE_OK || sql_fail(sql, error));
}

bool sql_begin(struct sql *sql, bool writes, GError **error)
{
    return sql->has_transaction ||
           (sql->has_transaction = sql_script(sql, writes ? "BEGIN IMMEDIATE" : "BEGIN", error));
}

bool sql_commit(struct sql *sql, GError **error)
{
    sql->has_transaction = sql->has_transaction && !sql_script(sql, "COMMIT", error);
    return !sql->has_transaction;
}

void sql_roll_back(struct sql *sql)
{
    if (sql->has_transaction)
        sql_script(sql, "ROLLBACK", NULL);
    sql->has_transaction = sql->has_transaction && !sqlite3_get_autocommit(sql->handle);
}

bool sql_empty_log(struct sql *sql, GError **error)
{
    /* SQLite does not wait for another's checkpoint. The pragma would not even fail then. */
    for (int64_t until_ms = time_monotonic() + BUSY_TIMEOUT_MS;; g_usleep(CHECKPOINT_PAUSE_US)) {
        int result = sqlite3_wal_checkpoint_v2(sql->handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        if (result != SQLITE_BUSY)
            return result == SQLITE_OK || sql_fail(sql, error);
        if (time_monotonic() >= until_ms)
            return fail(error, "%s-wal still has old data, since a query uses it; run this again", sql->path);
    }
}

void sql_release(Statement *statement)
{
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
}

Statement *sql_query(struct sql *sql, GError **error, const char *text, const char *types, ...)
{
    if (!check_transaction(sql, error))
        return NULL;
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
