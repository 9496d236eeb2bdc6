#include "store/index.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "store/database_private.h"

struct node_day node_day_of(const char *node, int64_t time_ms)
{
    g_autofree char *name = g_strndup(node, host_short_length(node));
    return (struct node_day){g_intern_string(name), time_floor(time_ms, DAY_MS)};
}

/* No summary is of an upload, and none that is frozen is made again. */
static bool mark_stale(struct database *database, const struct block_head *head, GError **error)
{
    struct sql *sql = &database->sql;
    struct node_day day = node_day_of(head->origin.node, head->first_ms);
    const char *insert =
        head->origin.topic == TOPIC_SAMPLES    ? "INSERT INTO stale_days VALUES (?, ?, 0) ON CONFLICT (node, "
                                                 "day) DO UPDATE SET is_claimed = 0 WHERE is_claimed"
        : head->origin.topic == TOPIC_SOFTWARE ? "INSERT OR IGNORE INTO stale_software VALUES (?, ?)"
                                               : NULL;
    return !insert || *head->origin.owner || retention_is_past(&database->retention, head) ||
           sql_finish(sql, sql_query(sql, error, insert, "ti", day.node, day.day_ms / DAY_MS), error);
}

#define MARK_SUMMARISED                                                                                      \
    "INSERT OR REPLACE INTO stale_days SELECT node, day, 0 FROM load_summaries WHERE kind = 0 AND day >= "   \
    "(SELECT "                                                                                               \
    "thinned_day FROM horizons)"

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
        return sql_script(sql, MARK_SUMMARISED, error);
    return sqlite3_changes(sql->handle) == 0 || *origin->owner ||
           sql_finish(
               sql,
               sql_query(sql, error, MARK_SUMMARISED " AND node = ?", "t", node_day_of(origin->node, 0).node),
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

/* Their steps name no user, and may come at any time. */
static bool index_forgotten_jobs(struct sql *sql, struct block *block, GError **error)
{
    struct table *table = block_table(block, KIND_ALLOCATION);
    const int64_t *users = table ? block_column(block, table, METRIC_USER) : NULL,
                  *jobs = table ? block_column(block, table, METRIC_JOB) : NULL;
    for (size_t s = 0; users && jobs && s < table->series_count; s++)
        if (g_strcmp0(column_text(block, users, s), FORGOTTEN_NAME) == 0 &&
            !sql_finish(sql,
                        sql_query(sql, error, "INSERT OR IGNORE INTO forgotten_jobs VALUES (?, ?, ?)", "iti",
                                  jobs[s], block->head.origin.cluster, block->head.first_ms / DAY_MS),
                        error))
            return false;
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

bool index_block(struct database *database, struct block *block, GError **error)
{
    struct sql *sql = &database->sql;
    struct node_day at = node_day_of(block->head.origin.node, block->head.first_ms);
    if (!note_origin(sql, &block->head.origin, error) || !mark_stale(database, &block->head, error))
        return false;
    if (*block->head.origin.owner)
        return true;
    struct table *table =
        block_table(block, block->head.origin.topic == TOPIC_RUNS ? KIND_RUN : KIND_PROCESS_SAMPLE);
    if (!table)
        return index_allocations(sql, block, error) && index_forgotten_jobs(sql, block, error);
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

bool index_forget_block(struct database *database, int64_t id, GError **error)
{
    g_autoptr(GArray) found = database_list_heads(
        database,
        sql_query(&database->sql, error, "SELECT " HEAD_COLUMNS " FROM blocks WHERE id = ?", "i", id), error);
    return found && (found->len == 0 ||
                     mark_stale(database, &g_array_index(found, struct stored_block, 0).head, error));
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

bool index_claim_stale(struct database *database, int64_t before_ms, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error, "UPDATE stale_days SET is_claimed = 1 WHERE day < ?", "i",
                                before_ms / DAY_MS),
                      error) &&
           index_add_node_days(sql,
                               sql_query(sql, error, "SELECT node, day FROM stale_days WHERE day < ?", "i",
                                         before_ms / DAY_MS),
                               found, error);
}

bool index_clear_claimed(struct database *database, struct node_day day, GError **error)
{
    struct sql *sql = &database->sql;
    return sql_finish(sql,
                      sql_query(sql, error,
                                "DELETE FROM stale_days WHERE node = ? AND day = ? AND is_claimed", "ti",
                                day.node, day.day_ms / DAY_MS),
                      error);
}

bool index_has_stale_software(struct database *database, int64_t before_ms)
{
    g_autoptr(Statement) found = sql_query(&database->sql, NULL, "SELECT 1 FROM stale_software WHERE day < ?",
                                           "i", before_ms / DAY_MS);
    return sql_next(&database->sql, found, NULL);
}

bool index_has_cluster(struct database *database, const char *cluster)
{
    g_autoptr(Statement) found = sql_query(&database->sql, NULL,
                                           "SELECT 1 FROM origins WHERE cluster = ?1 AND owner = '' UNION "
                                           "ALL SELECT 1 FROM tokens WHERE cluster = ?1",
                                           "t", cluster);
    return sql_next(&database->sql, found, NULL);
}

/* The index of users has no clusters, so a name stays while it may be someone else's. */
bool index_drop_forgotten(struct database *database, GError **error)
{
    struct sql *sql = &database->sql;
    GError *failure = NULL;
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(struct origin));
    g_autoptr(GPtrArray) users = g_ptr_array_new();
    g_autoptr(Statement) rows = index_list_origins(database, origins, &failure)
                                    ? sql_query(sql, &failure, "SELECT DISTINCT user FROM user_days", "")
                                    : NULL;
    while (sql_next(sql, rows, &failure))
        g_ptr_array_add(users, (gpointer)sql_interned(rows, 0));
    g_autoptr(GPtrArray) clusters = g_ptr_array_new();
    for (guint i = 0; i < origins->len; i++)
        names_add(clusters, g_array_index(origins, struct origin, i).cluster);
    for (guint u = 0; u < users->len && !failure; u++) {
        bool is_everywhere = true;
        for (guint c = 0; c < clusters->len; c++)
            is_everywhere &= retention_forgets(&database->retention, clusters->pdata[c], users->pdata[u]);
        if (is_everywhere)
            sql_finish(sql,
                       sql_query(sql, &failure, "DELETE FROM user_days WHERE user = ?", "t", users->pdata[u]),
                       &failure);
    }
    return sql_rows_ended(failure, error) &&
           sql_script(sql,
                      "DELETE FROM origins WHERE owner != '' AND owner NOT IN (SELECT owner FROM blocks)",
                      error);
}
