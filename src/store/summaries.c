#include "store/summaries.h"

#include "store/database_private.h"

#define JOBS_IN_WINDOW                                                                                       \
    "SELECT job, end_ms, length_ms, user, data FROM job_summaries WHERE end_ms >= ? AND end_ms - length_ms " \
    "<= ?"
#define LAST_FIRST " ORDER BY end_ms DESC"

static Statement *query_jobs(struct sql *sql, const struct job_summary_search *search, GError **error)
{
    struct window window = search->window;
    if (search->job)
        return sql_query(sql, error, JOBS_IN_WINDOW " AND job = ?" LAST_FIRST, "iii", window.from_ms,
                         window.to_ms, *search->job);
    if (search->user)
        return sql_query(sql, error, JOBS_IN_WINDOW " AND user = ?" LAST_FIRST, "iit", window.from_ms,
                         window.to_ms, search->user);
    return sql_query(sql, error, JOBS_IN_WINDOW LAST_FIRST, "ii", window.from_ms, window.to_ms);
}

bool job_summaries_list(struct database *database, const struct job_summary_search *search,
                        job_summary_handler *handler, void *context, GError **error)
{
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows = query_jobs(&database->sql, search, &failure);
    while (sql_next(&database->sql, rows, &failure)) {
        int64_t end_ms = CLAMP(sqlite3_column_int64(rows, 1), 0, TIME_MAX_MS);
        struct job_summary summary = {
            .job = sqlite3_column_int64(rows, 0),
            .time = {end_ms - CLAMP(sqlite3_column_int64(rows, 2), 0, end_ms), end_ms},
            .user = (const char *)sqlite3_column_text(rows, 3),
            .data = sqlite3_column_blob(rows, 4),
        };
        summary.length = (size_t)sqlite3_column_bytes(rows, 4);
        if (!handler(context, &summary))
            break;
    }
    return sql_rows_ended(failure, error);
}

bool job_summaries_put(struct database *database, const struct job_summary *summary, int64_t serial,
                       GError **error)
{
    struct sql *sql = &database->sql;
    g_autoptr(GBytes) data = g_bytes_new_static(summary->data, summary->length);
    return sql_finish(sql,
                      sql_query(sql, error, "INSERT INTO job_summaries VALUES (?, ?, ?, ?, ?, ?)", "iiiitb",
                                summary->time.to_ms, summary->job, serial,
                                summary->time.to_ms - summary->time.from_ms, summary->user, data),
                      error);
}

bool job_summaries_delete(struct database *database, int64_t job, GError **error)
{
    struct sql *sql = &database->sql;
    return sql_finish(
        sql,
        sql_query(sql, error,
                  "DELETE FROM job_summaries INDEXED BY job_summaries_by_job WHERE job = ? AND end_ms >= ?",
                  "ii", job, database->retention.thinned_before_ms),
        error);
}

bool job_summaries_replace(struct database *database, const struct job_summary *old,
                           const struct job_summary *summary, GError **error)
{
    struct sql *sql = &database->sql;
    g_autoptr(GBytes) before = g_bytes_new_static(old->data, old->length),
                      after = g_bytes_new_static(summary->data, summary->length);
    return database_begin(database, error) &&
           sql_finish(
               sql,
               sql_query(
                   sql, error,
                   "UPDATE job_summaries SET user = ?, data = ? WHERE end_ms = ? AND job = ? AND data = ?",
                   "tbiib", summary->user, after, old->time.to_ms, old->job, before),
               error);
}

bool load_summaries_list(struct database *database, enum summary_kind kind, const char *cluster,
                         const char *name, struct window window, load_summary_handler *handler, void *context,
                         GError **error)
{
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows =
        sql_query(&database->sql, &failure,
                  "SELECT day, data, piece FROM load_summaries WHERE kind = ? AND node = ? AND day "
                  "BETWEEN ? AND ? AND cluster = ? AND name = ? ORDER BY day",
                  "itiitt", (int64_t)kind, node_day_of(name, 0).node, window.from_ms / DAY_MS,
                  window.to_ms / DAY_MS, cluster, name);
    while (sql_next(&database->sql, rows, &failure)) {
        struct load_summary summary = {
            cluster, name, sqlite3_column_int(rows, 0) * DAY_MS, sqlite3_column_blob(rows, 1),
            0,       kind, sqlite3_column_int(rows, 2)};
        summary.length = (size_t)sqlite3_column_bytes(rows, 1);
        handler(context, &summary);
    }
    return sql_rows_ended(failure, error);
}

void made_summaries_add(void *context, const struct load_summary *summary)
{
    struct made_summaries *made = context;
    if (!made->all)
        *made =
            (struct made_summaries){g_array_new(FALSE, FALSE, sizeof *summary), g_string_chunk_new(65536)};
    struct load_summary copy = *summary;
    copy.data = (const uint8_t *)g_string_chunk_insert_len(made->data, (const char *)summary->data,
                                                           (gssize)summary->length);
    g_array_append_val(made->all, copy);
}

bool made_summaries_write(struct made_summaries *made, struct database *database, GError **error)
{
    struct sql *sql = &database->sql;
    bool is_written = !made->all || database_begin(database, error);
    for (guint i = 0; is_written && made->all && i < made->all->len; i++) {
        const struct load_summary *summary = &g_array_index(made->all, struct load_summary, i);
        g_autoptr(GBytes) data = g_bytes_new_static(summary->data, summary->length);
        is_written = sql_finish(
            sql,
            sql_query(sql, error, "INSERT OR REPLACE INTO load_summaries VALUES (?, ?, ?, ?, ?, ?, ?)",
                      "itittib", (int64_t)summary->kind, node_day_of(summary->name, 0).node,
                      summary->day_ms / DAY_MS, summary->cluster, summary->name, summary->piece, data),
            error);
    }
    g_clear_pointer(&made->all, g_array_unref);
    g_clear_pointer(&made->data, g_string_chunk_free);
    return is_written;
}

bool load_summaries_drop_so_far(struct database *database, const char *name, int64_t before_ms,
                                GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "DELETE FROM load_summaries WHERE kind = 2 AND node = ? AND day < ?", "ti",
                                node_day_of(name, 0).node, before_ms / DAY_MS),
                      error);
}

bool load_summaries_delete(struct database *database, struct node_day day, GError **error)
{
    struct sql *sql = &database->sql;
    return sql_finish(sql,
                      sql_query(sql, error,
                                "DELETE FROM load_summaries WHERE kind IN (0, 1) AND node = ? AND day = ?",
                                "ti", day.node, day.day_ms / DAY_MS),
                      error);
}
