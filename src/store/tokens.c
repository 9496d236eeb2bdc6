#include "store/tokens.h"

#include "store/backend.h"
#include "store/tables.h"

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

static enum row_verdict delete_and_note(void *ids, void *row)
{
    g_array_append_val(ids, ((const struct token_row *)row)->token.id);
    return ROW_DELETE;
}

/* A token is younger than its parent, so this ends. */
static bool delete_with_offspring(struct database *database, const struct row_filter *filter, GError **error)
{
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(int64_t));
    bool is_done = rows_revise(database, &tokens_table, filter, delete_and_note, gone, error);
    for (guint i = 0; is_done && i < gone->len; i++)
        is_done = rows_revise(
            database, &tokens_table,
            &(struct row_filter){WHERE("parent = ?", NUMBER_CELL(g_array_index(gone, int64_t, i)))},
            delete_and_note, gone, error);
    return is_done;
}

static enum row_verdict take_place(void *row, void *old)
{
    *(struct token_row *)old = *(const struct token_row *)row;
    return ROW_CHANGED;
}

bool tokens_put(struct database *database, struct token *token, const char *digest, GError **error)
{
    if (token->id)
        return rows_revise(database, &tokens_table,
                           &(struct row_filter){WHERE("id = ?", NUMBER_CELL(token->id))}, take_place,
                           &(struct token_row){*token, digest}, error);
    return database_begin(database, error) &&
           (digest || (database_settle(database, error) &&
                       delete_with_offspring(
                           database,
                           &(struct row_filter){WHERE("digest IS NULL AND user = ? AND role = ?",
                                                      TEXT_CELL(token->user), TEXT_CELL(token->role))},
                           error))) &&
           database_next_id(database, tokens_table.name, true, &token->id, error) &&
           rows_put(database, &tokens_table, &(struct token_row){*token, digest}, error);
}

static enum row_verdict append_token(void *found, void *row)
{
    struct token token = ((const struct token_row *)row)->token;
    token.user = g_strdup(token.user ? token.user : "");
    token.role = g_strdup(token.role ? token.role : "");
    token.cluster = g_strdup(token.cluster);
    token.password_hash = g_strdup(token.password_hash);
    token.kind = MIN(token.kind, TOKEN_SESSION);
    g_array_append_val(found, token);
    return ROW_NEXT;
}

bool tokens_find(struct database *database, const char *digest, GArray *found, GError **error)
{
    return rows_scan(database, &tokens_table,
                     digest ? &(struct row_filter){WHERE("digest = ?", TEXT_CELL(digest))}
                            : &(struct row_filter){.order = "id"},
                     append_token, found, error);
}

bool tokens_find_passwords(struct database *database, const char *user, GArray *found, GError **error)
{
    return rows_scan(database, &tokens_table,
                     &(struct row_filter){WHERE("digest IS NULL AND user = ?", TEXT_CELL(user))},
                     append_token, found, error);
}

bool tokens_delete(struct database *database, int64_t id, GError **error)
{
    return delete_with_offspring(database, &(struct row_filter){WHERE("id = ?", NUMBER_CELL(id))}, error) &&
           database_settle(database, error);
}

bool tokens_drop_spent(struct database *database, int64_t now_ms, GError **error)
{
    return rows_delete(database, &tokens_table,
                       &(struct row_filter){WHERE("kind != 0 AND expires_ms <= ?", NUMBER_CELL(now_ms))},
                       error) &&
           database_settle(database, error);
}
