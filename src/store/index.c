#include "store/index.h"

#include "base/hostlist.h"
#include "store/database_private.h"

struct node_day node_day_of(const char *node, int64_t time_ms)
{
    g_autofree char *name = g_strndup(node, host_short_length(node));
    return (struct node_day){g_intern_string(name), time_floor(time_ms, DAY_MS)};
}

static bool mark_stale(struct sql *sql, enum topic topic, struct node_day day, GError **error)
{
    const char *insert = topic == TOPIC_SAMPLES    ? "INSERT OR IGNORE INTO stale_days VALUES (?, ?)"
                         : topic == TOPIC_SOFTWARE ? "INSERT OR IGNORE INTO stale_software VALUES (?, ?)"
                                                   : NULL;
    return !insert ||
           sql_finish(sql, sql_query(sql, error, insert, "ti", day.node, day.day_ms / DAY_MS), error);
}

/* A configuration can change the sums of any node, and a new origin which blocks are of one node. */
static bool note_origin(struct sql *sql, const struct origin *origin, GError **error)
{
    if (!sql_finish(sql,
                    sql_query(sql, error, "INSERT OR IGNORE INTO origins VALUES (?, ?, ?, ?, ?)", "ttiit",
                              origin->node, origin->cluster, (int64_t)origin->topic, (int64_t)origin->source,
                              origin->owner),
                    error))
        return false;
    if (origin->topic == TOPIC_CONFIGURATION)
        return sql_script(sql, "INSERT OR IGNORE INTO stale_days SELECT node, day FROM load_summaries",
                          error);
    return sqlite3_changes(sql->handle) == 0 ||
           sql_finish(
               sql,
               sql_query(
                   sql, error,
                   "INSERT OR IGNORE INTO stale_days SELECT node, day FROM load_summaries WHERE node = ?",
                   "t", node_day_of(origin->node, 0).node),
               error);
}

/* Ids that are near each other are of jobs that ran on the same few days. */
#define IDS_PER_GROUP 64

static bool index_allocations(struct sql *sql, struct block *block, GError **error)
{
    static const enum metric ids[] = {METRIC_JOB, METRIC_ARRAY_JOB, METRIC_HET_JOB, METRIC_SLUID};
    struct table *table = block_table(block, KIND_ALLOCATION);
    for (size_t m = 0; table && m < G_N_ELEMENTS(ids); m++) {
        const int64_t *column = block_column(block, table, ids[m]);
        for (size_t i = 0, count = metric_is_key(ids[m]) ? table->series_count : table->row_count;
             column && i < count; i++)
            if (column[i] >= 0 && (i == 0 || column[i] / IDS_PER_GROUP != column[i - 1] / IDS_PER_GROUP) &&
                !sql_finish(sql,
                            sql_query(sql, error, "INSERT OR IGNORE INTO allocation_days VALUES (?, ?)", "ii",
                                      column[i] / IDS_PER_GROUP, block->head.first_ms / DAY_MS),
                            error))
                return false;
    }
    return true;
}

bool index_find_allocation(struct database *database, int64_t id, GArray *days, GError **error)
{
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows = sql_query(
        &database->sql, &failure, "SELECT day FROM allocation_days WHERE ids = ?", "i", id / IDS_PER_GROUP);
    while (sql_next(&database->sql, rows, &failure))
        g_array_append_vals(days, &(int64_t){MAX(0, sqlite3_column_int(rows, 0)) * DAY_MS}, 1);
    return sql_rows_ended(failure, error);
}

bool index_block(struct sql *sql, struct block *block, GError **error)
{
    struct node_day at = node_day_of(block->head.origin.node, block->head.first_ms);
    if (!note_origin(sql, &block->head.origin, error) ||
        !mark_stale(sql, block->head.origin.topic, at, error))
        return false;
    struct table *table =
        block_table(block, block->head.origin.topic == TOPIC_RUNS ? KIND_RUN : KIND_PROCESS_SAMPLE);
    if (!table)
        return index_allocations(sql, block, error);
    const int64_t *jobs = block_column(block, table, METRIC_JOB),
                  *users = block_column(block, table, METRIC_USER);
    g_autofree bool *user_done = g_new0(bool, block->text_count + 1);
    for (size_t s = 0; s < table->series_count; s++) {
        if ((s == 0 || column_value(jobs, s) != column_value(jobs, s - 1)) &&
            !sql_finish(sql,
                        sql_query(sql, error, "INSERT OR IGNORE INTO job_days VALUES (?, ?, ?)", "iit",
                                  MAX(0, column_value(jobs, s)), at.day_ms / DAY_MS, at.node),
                        error))
            return false;
        const char *user = column_text(block, users, s);
        if (!user || user_done[users[s]])
            continue;
        user_done[users[s]] = true;
        if (!sql_finish(sql,
                        sql_query(sql, error, "INSERT OR IGNORE INTO user_days VALUES (?, ?, ?)", "tit", user,
                                  at.day_ms / DAY_MS, at.node),
                        error))
            return false;
    }
    return true;
}

bool index_forget_block(struct sql *sql, int64_t id, GError **error)
{
    GError *failure = NULL;
    g_autoptr(Statement) found =
        sql_query(sql, &failure, "SELECT node, first_ms, topic FROM blocks WHERE id = ?", "i", id);
    if (sql_next(sql, found, &failure))
        mark_stale(sql, (enum topic)sqlite3_column_int(found, 2),
                   node_day_of(sql_interned(found, 0), sqlite3_column_int64(found, 1)), &failure);
    return sql_rows_ended(failure, error);
}

bool index_list_origins(struct database *database, GArray *origins, GError **error)
{
    if (database->is_empty)
        return true;
    if (!database_begin(database, error))
        return false;
    GError *failure = NULL;
    g_autoptr(Statement) rows =
        sql_query(&database->sql, &failure, "SELECT source, topic, cluster, node, owner FROM origins", "");
    while (sql_next(&database->sql, rows, &failure)) {
        struct origin origin = {(enum source)sqlite3_column_int(rows, 0),
                                (enum topic)sqlite3_column_int(rows, 1), sql_interned(rows, 2),
                                sql_interned(rows, 3), sql_interned(rows, 4)};
        g_array_append_val(origins, origin);
    }
    return sql_rows_ended(failure, error);
}

bool index_add_node_days(struct sql *sql, Statement *statement, GArray *found, GError **error)
{
    g_autoptr(Statement) rows = statement;
    GError *failure = NULL;
    while (sql_next(sql, rows, &failure)) {
        struct node_day day = {sql_interned(rows, 0), sqlite3_column_int(rows, 1) * DAY_MS};
        g_array_append_val(found, day);
    }
    return rows && sql_rows_ended(failure, error);
}

bool index_find_job(struct database *database, int64_t job, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           index_add_node_days(
               sql, sql_query(sql, error, "SELECT node, day FROM job_days WHERE job = ?", "i", job), found,
               error);
}

bool index_find_user(struct database *database, const char *user, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           index_add_node_days(
               sql, sql_query(sql, error, "SELECT node, day FROM user_days WHERE user = ?", "t", user), found,
               error);
}

bool index_list_jobs(struct database *database, struct node_day day, GArray *jobs, GError **error)
{
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows =
        sql_query(&database->sql, &failure, "SELECT job FROM job_days WHERE node = ? AND day = ?", "ti",
                  day.node, day.day_ms / DAY_MS);
    while (sql_next(&database->sql, rows, &failure)) {
        int64_t job = sqlite3_column_int64(rows, 0);
        g_array_append_val(jobs, job);
    }
    return sql_rows_ended(failure, error);
}

bool index_list_stale(struct database *database, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           index_add_node_days(sql, sql_query(sql, error, "SELECT node, day FROM stale_days", ""), found,
                               error);
}

bool index_clear_stale(struct database *database, GError **error)
{
    return sql_script(&database->sql, "DELETE FROM stale_days", error);
}
