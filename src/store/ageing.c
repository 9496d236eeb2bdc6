#include "store/ageing.h"

#include "model/block_codec.h"
#include "model/builder.h"
#include "model/rewrite.h"
#include "store/backend.h"
#include "store/tables.h"

/* The samples of a job that goes on past the horizon are kept for this many days more. */
#define DAYS_OF_GRACE 31

/* It goes no further than there are samples, so that older history can still be imported into a new store. */
static bool find_horizon(struct database *database, int64_t *horizon_ms, GError **error)
{
    int64_t last_ms = -DAY_MS;
    struct day_row stale = {.at.day_ms = *horizon_ms};
    if (!rows_find(database, &block_days_view,
                   &(struct row_filter){WHERE("grain IN (0, 1, 2) AND day < ? AND topic = 1 AND owner = ''",
                                              DAY_CELL(*horizon_ms)),
                                        "day DESC"},
                   &last_ms, NULL, error) ||
        !rows_find(database, &stale_days_table,
                   &(struct row_filter){WHERE("day < ?", DAY_CELL(*horizon_ms)), "day"}, &stale, NULL, error))
        return false;
    *horizon_ms = MIN(last_ms + DAY_MS, stale.at.day_ms);
    return true;
}

static enum row_verdict delete_alert(void *ids, void *alert)
{
    g_array_append_val(ids, ((const struct alert *)alert)->id);
    return ROW_DELETE;
}

static bool delete_old_alerts(struct database *database, int64_t before_ms, GError **error)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    bool is_done = rows_revise(database, &alerts_table,
                               &(struct row_filter){WHERE("last_ms < ?", NUMBER_CELL(before_ms))},
                               delete_alert, ids, error);
    for (guint i = 0; is_done && i < ids->len; i++)
        is_done = rows_delete(
            database, &handlings_table,
            &(struct row_filter){LOOK_UP("id", NUMBER_CELL(g_array_index(ids, int64_t, i)))}, error);
    return is_done;
}

static bool delete_old_rows(struct database *database, int64_t before_ms, GError **error)
{
    static const struct table_spec *const by_day[] = {
        &load_summaries_table, &job_days_table,       &user_days_table, &allocation_days_table,
        &software_days_table,  &forgotten_jobs_table, &builds_table,    &stale_software_table};
    const struct window past = {0, before_ms - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(by_day); i++)
        if (!rows_delete(database, by_day[i], &(struct row_filter){.days = &past}, error))
            return false;
    return rows_delete(database, &job_summaries_table,
                       &(struct row_filter){WHERE("end_ms < ?", NUMBER_CELL(before_ms))}, error) &&
           delete_old_alerts(database, before_ms, error) && software_drop_unused(database, error);
}

GArray *ageing_begin(struct database *database, int64_t now_ms, int64_t thin_after_ms,
                     int64_t delete_after_ms, GError **error)
{
    int64_t thin_ms = thin_after_ms ? MAX(0, now_ms - thin_after_ms) : 0;
    int64_t delete_ms = delete_after_ms ? time_floor(MAX(0, now_ms - delete_after_ms), DAY_MS) : 0;
    if (!database_begin(database, error))
        return NULL;
    const struct retention *retention = database_retention(database);
    bool deletes_more = delete_ms > retention->deleted_before_ms;
    /* The rows go first, so that a stop leaves none behind. */
    if ((thin_ms && !find_horizon(database, &thin_ms, error)) ||
        (deletes_more &&
         !(delete_old_rows(database, delete_ms, error) &&
           figures_mark_stale(database, (struct window){retention->deleted_before_ms, delete_ms}, error))) ||
        ((deletes_more || thin_ms > retention->thinned_before_ms) &&
         !retention_advance(database, thin_ms, delete_ms, error)))
        return NULL;
    return database_find(
        database,
        &(struct row_filter){WHERE("(" ANY_GRAIN " AND day < ? AND topic NOT IN (5, 8)) OR "
                                   "(grain IN (0, 1, 2) AND day < ? AND topic IN (1, 6) AND owner = '')",
                                   DAY_CELL(retention->deleted_before_ms),
                                   DAY_CELL(retention->thinned_before_ms)),
                             "day, node"},
        error);
}

struct need {
    int64_t before_ms;
    bool is_needed;
};

static bool note_need(void *context, const struct job_summary *summary)
{
    struct need *need = context;
    need->is_needed |= summary->time.from_ms < need->before_ms;
    return !need->is_needed;
}

/* A summary that is not frozen is made anew from all of its job's samples. */
static bool is_still_needed(struct database *database, const struct block_head *head, GError **error)
{
    int64_t horizon_ms = database_retention(database)->thinned_before_ms;
    struct node_day day = node_day_of(head->origin.node, head->first_ms);
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct need need = {day.day_ms + DAY_MS, false};
    bool is_read =
        day.day_ms >= horizon_ms - DAYS_OF_GRACE * DAY_MS && index_list_jobs(database, day, jobs, error);
    for (guint i = 0; is_read && !need.is_needed && i < jobs->len; i++)
        is_read = job_summaries_list(
            database,
            &(struct job_summary_search){{horizon_ms, horizon_ms}, .job = &g_array_index(jobs, int64_t, i)},
            note_need, &need, error);
    return need.is_needed;
}

static bool is_heartbeat(void *unused, struct record *record)
{
    (void)unused;
    return record->kind == KIND_NODE_SAMPLE;
}

/* What uptime needs. May be NULL. */
static struct block *heartbeats_of(struct block *block)
{
    if (block->head.origin.source != SOURCE_SONAR)
        return block->head.origin.source == SOURCE_AGENT ? block_rewrite(block, is_heartbeat, NULL) : NULL;
    g_autoptr(Builder) builder = builder_new(&block->head.origin, "");
    for (size_t i = 0; i < block->time_count; i++) {
        struct record record;
        record_begin(&record, KIND_PROCESS_SAMPLE, block->times[i]);
        record_set_text(&record, METRIC_USER, SONAR_HEARTBEAT_USER);
        record_set_text(&record, METRIC_COMMAND, SONAR_HEARTBEAT_COMMAND);
        builder_add(builder, &record);
    }
    return builder_finish(builder);
}

bool ageing_take(struct database *database, const struct stored_block *stored, GError **error)
{
    if (!database_begin(database, error))
        return false;
    const struct block_head *head = &stored->head;
    if (head->last_ms < database_retention(database)->deleted_before_ms)
        return database_delete(database, stored, error);
    GError *failure = NULL;
    if (is_still_needed(database, head, &failure) || failure)
        return error_pass_on(failure, error);
    g_autoptr(GBytes) bytes =
        head->origin.topic == TOPIC_SAMPLES ? database_read(database, stored, &failure) : NULL;
    /* It was merged meanwhile, and what took its place is for the next time. */
    if (!bytes && !failure && head->origin.topic == TOPIC_SAMPLES && database_is_shared(database))
        return true;
    g_autoptr(Block) block = bytes ? block_decode(bytes, NULL) : NULL,
                     thin = block ? heartbeats_of(block) : NULL;
    struct stored_block rest = {0};
    return error_pass_on(failure, error) &&
           (!thin || database_put(database, thin, GRAIN_THIN, &rest, error)) &&
           (rest.id == stored->id || database_delete(database, stored, error));
}
