#include "store/index.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "store/backend.h"
#include "store/stale.h"
#include "store/tables.h"

/* Ids that are near each other are of jobs that ran on the same few days. */
#define IDS_PER_GROUP 64

struct node_day node_day_of(const char *node, int64_t time_ms)
{
    g_autofree char *name = g_strndup(node, host_short_length(node));
    return (struct node_day){g_intern_string(name), time_floor(time_ms, DAY_MS)};
}

/* A configuration can change the sums of any node, and a new origin which blocks are of one node. */
static bool note_origin(struct database *database, const struct origin *origin, GError **error)
{
    bool is_new = false;
    if (!rows_add(database, &origins_table, origin, &is_new, error))
        return false;
    if (origin->topic == TOPIC_CONFIGURATION)
        return stale_mark_summarised(database, NULL, error);
    return !is_new || *origin->owner ||
           stale_mark_summarised(database, node_day_of(origin->node, 0).node, error);
}

static bool index_allocations(struct database *database, struct block *block, struct table *table,
                              GError **error)
{
    static const enum metric ids[] = {METRIC_JOB, METRIC_ARRAY_JOB, METRIC_HET_JOB, METRIC_SLUID};
    for (size_t m = 0; m < G_N_ELEMENTS(ids); m++) {
        const int64_t *column = block_column(block, table, ids[m]);
        for (size_t i = 0, count = metric_is_key(ids[m]) ? table->series_count : table->row_count;
             column && i < count; i++)
            if (column[i] >= 0 && (i == 0 || column[i] / IDS_PER_GROUP != column[i - 1] / IDS_PER_GROUP) &&
                !rows_add(database, &allocation_days_table,
                          &(struct day_row){.at.day_ms = block->head.first_ms, column[i] / IDS_PER_GROUP},
                          NULL, error))
                return false;
    }
    return true;
}

/* Their steps name no user, and may come at any time. */
static bool index_forgotten_jobs(struct database *database, struct block *block, struct table *table,
                                 GError **error)
{
    const int64_t *users = block_column(block, table, METRIC_USER),
                  *jobs = block_column(block, table, METRIC_JOB);
    for (size_t s = 0; users && jobs && s < table->series_count; s++)
        if (g_strcmp0(column_text(block, users, s), FORGOTTEN_NAME) == 0 &&
            !rows_add(
                database, &forgotten_jobs_table,
                &(struct day_row){.at.day_ms = block->head.first_ms, jobs[s], block->head.origin.cluster},
                NULL, error))
            return false;
    return true;
}

/* A job's record changes the figures of all the days on which it ran. */
static bool mark_days_of_allocations(struct database *database, struct block *block, struct table *table,
                                     GError **error)
{
    struct window days = {block->head.first_ms, block->head.first_ms};
    const int64_t *starts = block_column(block, table, METRIC_BEGAN_AT_MS);
    for (size_t i = 0, count = metric_is_key(METRIC_BEGAN_AT_MS) ? table->series_count : table->row_count;
         starts && i < count; i++)
        days.from_ms = starts[i] > 0 ? MIN(days.from_ms, starts[i]) : days.from_ms;
    return figures_mark_stale(database, days, error);
}

static bool index_jobs_and_users(struct database *database, struct block *block, struct table *table,
                                 GError **error)
{
    struct day_row row = {.at = node_day_of(block->head.origin.node, block->head.first_ms)};
    const int64_t *jobs = block_column(block, table, METRIC_JOB),
                  *users = block_column(block, table, METRIC_USER);
    g_autofree bool *user_done = g_new0(bool, block->text_count + 1);
    for (size_t s = 0; s < table->series_count; s++) {
        row.job = MAX(0, column_value(jobs, s));
        if ((s == 0 || column_value(jobs, s) != column_value(jobs, s - 1)) &&
            !rows_add(database, &job_days_table, &row, NULL, error))
            return false;
        if (!(row.name = column_text(block, users, s)) || user_done[users[s]])
            continue;
        user_done[users[s]] = true;
        if (!rows_add(database, &user_days_table, &row, NULL, error))
            return false;
    }
    return true;
}

bool index_block(struct database *database, struct block *block, GError **error)
{
    const struct block_head *head = &block->head;
    if (!note_origin(database, &head->origin, error) || !stale_mark_block(database, head, error))
        return false;
    if (*head->origin.owner)
        return true;
    /* A description holds until the next, which Sonar and the agent write each day. */
    if (head->origin.topic == TOPIC_INVENTORY)
        return figures_mark_stale(database, (struct window){head->first_ms, head->first_ms}, error);
    struct table *table =
        block_table(block, head->origin.topic == TOPIC_RUNS ? KIND_RUN : KIND_PROCESS_SAMPLE);
    if (table)
        return index_jobs_and_users(database, block, table, error);
    return !(table = block_table(block, KIND_ALLOCATION)) ||
           (index_allocations(database, block, table, error) &&
            index_forgotten_jobs(database, block, table, error) &&
            mark_days_of_allocations(database, block, table, error));
}

bool index_list_origins(struct database *database, GArray *origins, GError **error)
{
    return database_begin(database, error) && rows_read(database, &origins_table, NULL, origins, error);
}

enum row_verdict append_node_day(void *found, void *row)
{
    g_array_append_val(found, ((const struct day_row *)row)->at);
    return ROW_NEXT;
}

static enum row_verdict append_day(void *found, void *row)
{
    g_array_append_val(found, ((const struct day_row *)row)->at.day_ms);
    return ROW_NEXT;
}

static enum row_verdict append_job(void *found, void *row)
{
    g_array_append_val(found, ((const struct day_row *)row)->job);
    return ROW_NEXT;
}

bool index_find_job(struct database *database, int64_t job, GArray *found, GError **error)
{
    return rows_scan(database, &job_days_table, &(struct row_filter){LOOK_UP("job", NUMBER_CELL(job))},
                     append_node_day, found, error);
}

bool index_find_user(struct database *database, const char *user, GArray *found, GError **error)
{
    return rows_scan(database, &user_days_table, &(struct row_filter){LOOK_UP("user", TEXT_CELL(user))},
                     append_node_day, found, error);
}

bool index_find_allocation(struct database *database, int64_t id, GArray *days, GError **error)
{
    return rows_scan(database, &allocation_days_table,
                     &(struct row_filter){LOOK_UP("ids", NUMBER_CELL(id / IDS_PER_GROUP))}, append_day, days,
                     error);
}

bool index_list_jobs(struct database *database, struct node_day day, GArray *jobs, GError **error)
{
    return rows_scan(
        database, &job_days_table,
        &(struct row_filter){LOOK_UP("node", TEXT_CELL(day.node)), &(struct window){day.day_ms, day.day_ms}},
        append_job, jobs, error);
}

bool index_has_cluster(struct database *database, const char *cluster, bool *is_found, GError **error)
{
    return rows_has(database, &origins_table,
                    &(struct row_filter){WHERE("cluster = ? AND owner = ''", TEXT_CELL(cluster))}, is_found,
                    error) &&
           (*is_found ||
            rows_has(database, &tokens_table, &(struct row_filter){WHERE("cluster = ?", TEXT_CELL(cluster))},
                     is_found, error));
}

static enum row_verdict drop_if_forgotten_owner(void *retention, void *origin)
{
    return retention_forgets_owner(retention, ((const struct origin *)origin)->owner) ? ROW_DELETE : ROW_NEXT;
}

/* The index of users has no clusters, so a name stays while it may be someone else's. */
bool index_drop_forgotten(struct database *database, GError **error)
{
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(struct origin)),
                      users = g_array_new(FALSE, FALSE, sizeof(struct day_row));
    if (!index_list_origins(database, origins, error) ||
        !rows_read(database, &users_view, NULL, users, error))
        return false;
    g_autoptr(GPtrArray) clusters = g_ptr_array_new();
    for (guint i = 0; i < origins->len; i++)
        names_add(clusters, g_array_index(origins, struct origin, i).cluster);
    for (guint u = 0; u < users->len; u++) {
        const char *user = g_array_index(users, struct day_row, u).name;
        bool is_everywhere = true;
        for (guint c = 0; c < clusters->len; c++)
            is_everywhere &= retention_forgets(&database->retention, clusters->pdata[c], user);
        if (is_everywhere && !rows_delete(database, &user_days_table,
                                          &(struct row_filter){WHERE("user = ?", TEXT_CELL(user))}, error))
            return false;
    }
    return rows_revise(database, &origins_table, &(struct row_filter){.where = "owner != ''"},
                       drop_if_forgotten_owner, &database->retention, error);
}
