#include "store/outbox.h"

#include "store/database_private.h"

#define MARK_LIFE_MS (400 * DAY_MS)

bool subscriptions_save(struct database *database, struct subscription *subscription, GError **error)
{
    struct sql *sql = &database->sql;
    if (!database_begin(database, error))
        return false;
    if (subscription->id)
        return sql_finish(sql,
                          sql_query(sql, error,
                                    "UPDATE subscriptions SET told_id = ?, told_ms = ? WHERE id = ?", "iii",
                                    subscription->told_id, subscription->told_ms, subscription->id),
                          error);
    bool is_done = sql_finish(sql,
                              sql_query(sql, error,
                                        "INSERT INTO subscriptions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?8, "
                                        "coalesce((SELECT max(id) FROM alerts), 0), ?8, ?9)",
                                        "tttttttii", subscription->user, subscription->home,
                                        subscription->visible, subscription->rules, subscription->cluster,
                                        subscription->target, subscription->digest, subscription->created_ms,
                                        (int64_t)subscription->rests_on_role),
                              error);
    subscription->id = sqlite3_last_insert_rowid(sql->handle);
    return is_done;
}

bool subscriptions_read(struct database *database, GArray *subscriptions, GError **error)
{
    if (!database || database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows =
        sql_query(&database->sql, &failure, "SELECT * FROM subscriptions ORDER BY id", "");
    while (sql_next(&database->sql, rows, &failure))
        g_array_append_vals(
            subscriptions,
            &(struct subscription){sqlite3_column_int64(rows, 0), sql_interned(rows, 1),
                                   sql_interned(rows, 2), sql_interned(rows, 3), sql_interned(rows, 4),
                                   sql_interned(rows, 5), sql_interned(rows, 6), sql_interned(rows, 7),
                                   sqlite3_column_int64(rows, 8), sqlite3_column_int64(rows, 9),
                                   sqlite3_column_int64(rows, 10), sqlite3_column_int(rows, 11) != 0},
            1);
    return sql_rows_ended(failure, error);
}

bool subscriptions_redirect(struct database *database, int64_t id, const char *target, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(
               sql,
               sql_query(sql, error, "UPDATE subscriptions SET target = ? WHERE id = ?", "ti", target, id),
               error);
}

bool subscriptions_delete(struct database *database, int64_t id, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(
               sql,
               sql_query(sql, error,
                         "DELETE FROM outbox WHERE target = (SELECT target FROM subscriptions WHERE id = ?1) "
                         "AND target NOT IN (SELECT target FROM subscriptions WHERE id != ?1)",
                         "i", id),
               error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM subscriptions WHERE id = ?", "i", id), error);
}

bool outbox_put(struct database *database, const char *target, const char *users, const char *text,
                GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error, "INSERT INTO outbox VALUES (NULL, ?, ?, ?, 0, 0, ?)", "ttit",
                                target, users, time_now(), text),
                      error);
}

static void letter_clear(gpointer letter)
{
    g_free(((struct letter *)letter)->text);
}

GArray *outbox_due(struct database *database, int64_t now_ms, GError **error)
{
    g_autoptr(GArray) letters = g_array_new(FALSE, FALSE, sizeof(struct letter));
    g_array_set_clear_func(letters, letter_clear);
    GError *failure = NULL;
    g_autoptr(Statement) rows = sql_query(&database->sql, &failure,
                                          "SELECT id, target, text, created_ms, tries FROM outbox WHERE "
                                          "due_ms <= ? ORDER BY tries, id LIMIT 2000",
                                          "i", now_ms);
    while (sql_next(&database->sql, rows, &failure))
        g_array_append_vals(letters,
                            &(struct letter){sqlite3_column_int64(rows, 0), sql_interned(rows, 1),
                                             g_strconcat("", sqlite3_column_text(rows, 2), NULL),
                                             sqlite3_column_int64(rows, 3), sqlite3_column_int(rows, 4)},
                            1);
    return sql_rows_ended(failure, error) ? g_steal_pointer(&letters) : NULL;
}

bool outbox_postpone(struct database *database, int64_t id, int64_t until_ms, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error, "UPDATE outbox SET tries = tries + 1, due_ms = ? WHERE id = ?",
                                "ii", until_ms, id),
                      error);
}

bool outbox_delete(struct database *database, int64_t id, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM outbox WHERE id = ?", "i", id), error);
}

int64_t marks_time(struct database *database, const char *mark)
{
    g_autoptr(Statement) found =
        database && !database->is_empty
            ? sql_query(&database->sql, NULL, "SELECT time_ms FROM marks WHERE mark = ?", "t", mark)
            : NULL;
    return found && sql_next(&database->sql, found, NULL) ? sqlite3_column_int64(found, 0) : 0;
}

bool marks_set(struct database *database, const char *mark, int64_t time_ms, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(
               sql, sql_query(sql, error, "DELETE FROM marks WHERE time_ms < ?", "i", time_ms - MARK_LIFE_MS),
               error) &&
           sql_finish(
               sql, sql_query(sql, error, "INSERT OR REPLACE INTO marks VALUES (?, ?)", "ti", mark, time_ms),
               error);
}
