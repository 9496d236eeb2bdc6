#include "store/tokens.h"

#include "store/database_private.h"

#define TOKENS                                                                                               \
    "SELECT id, user, role, cluster, password_hash, created_ms, expires_ms, kind, parent FROM tokens"
#define DELETE_WITH_OFFSPRING(condition)                                                                     \
    "WITH RECURSIVE gone (id) AS (SELECT id FROM tokens WHERE " condition                                    \
    " UNION SELECT tokens.id FROM tokens, gone WHERE parent = gone.id) DELETE FROM tokens WHERE id IN gone"

static void token_clear(gpointer data)
{
    struct token *token = data;
    g_free(token->user);
    g_free(token->role);
    g_free(token->cluster);
    g_free(token->password_hash);
}

GArray *tokens_new(void)
{
    GArray *tokens = g_array_new(FALSE, FALSE, sizeof(struct token));
    g_array_set_clear_func(tokens, token_clear);
    return tokens;
}

bool tokens_put(struct database *database, struct token *token, const char *digest, GError **error)
{
    struct sql *sql = &database->sql;
    if (!database_begin(database, error) ||
        (!digest &&
         !sql_finish(sql,
                     sql_query(sql, error, DELETE_WITH_OFFSPRING("digest IS NULL AND user = ? AND role = ?"),
                               "tt", token->user, token->role),
                     error)) ||
        !sql_finish(sql,
                    sql_query(sql, error, "INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                              "tttttiiii", digest, token->password_hash, token->user, token->role,
                              token->cluster, token->created_ms, token->expires_ms, (int64_t)token->kind,
                              token->parent),
                    error))
        return false;
    token->id = sqlite3_last_insert_rowid(sql->handle);
    return true;
}

static char *text_at(Statement *rows, int column)
{
    return g_strdup((const char *)sqlite3_column_text(rows, column));
}

static bool take_rows(struct sql *sql, Statement *statement, GArray *found, GError **error)
{
    g_autoptr(Statement) rows = statement;
    GError *failure = NULL;
    while (sql_next(sql, rows, &failure)) {
        struct token token = {
            sqlite3_column_int64(rows, 0),
            text_at(rows, 1),
            text_at(rows, 2),
            text_at(rows, 3),
            text_at(rows, 4),
            sqlite3_column_int64(rows, 5),
            sqlite3_column_int64(rows, 6),
            (enum token_kind)CLAMP(sqlite3_column_int(rows, 7), TOKEN_LASTING, TOKEN_SESSION),
            sqlite3_column_int64(rows, 8)};
        g_array_append_val(found, token);
    }
    return rows && sql_rows_ended(failure, error);
}

bool tokens_find(struct database *database, const char *digest, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           take_rows(sql,
                     digest ? sql_query(sql, error, TOKENS " WHERE digest = ?", "t", digest)
                            : sql_query(sql, error, TOKENS " ORDER BY id", ""),
                     found, error);
}

bool tokens_find_passwords(struct database *database, const char *user, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           take_rows(sql, sql_query(sql, error, TOKENS " WHERE digest IS NULL AND user = ?", "t", user),
                     found, error);
}

bool tokens_delete(struct database *database, int64_t id, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql, sql_query(sql, error, DELETE_WITH_OFFSPRING("id = ?"), "i", id), error);
}

bool tokens_drop_spent(struct database *database, int64_t now_ms, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(
               sql,
               sql_query(sql, error, "DELETE FROM tokens WHERE kind != 0 AND expires_ms <= ?", "i", now_ms),
               error);
}
