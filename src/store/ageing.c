#include "store/ageing.h"

#include "model/block_codec.h"
#include "model/builder.h"
#include "model/rewrite.h"
#include "store/database_private.h"
#include "store/index.h"
#include "store/software_tables.h"

/* The samples of a job that goes on past the horizon are kept for this many days more. */
#define DAYS_OF_GRACE 31

/* It goes no further than there are samples, so that older history can still be imported into a new store. */
static bool find_horizon(struct database *database, int64_t *horizon_ms, GError **error)
{
    g_autoptr(Statement) found = sql_query(&database->sql, error,
                                           "SELECT min(coalesce((SELECT max(day) + 1 FROM blocks WHERE grain "
                                           "IN (0, 1, 2) AND day < ?1 AND topic = 1 AND owner = ''), 0),"
                                           " coalesce((SELECT min(day) FROM stale_days), ?1))",
                                           "i", *horizon_ms / DAY_MS);
    if (!sql_next(&database->sql, found, error))
        return false;
    *horizon_ms = sqlite3_column_int(found, 0) * DAY_MS;
    return true;
}

static bool delete_old_rows(struct database *database, GError **error)
{
#define BEFORE " < (SELECT deleted_day FROM horizons)"
    return sql_script(&database->sql,
                      "DELETE FROM job_summaries WHERE end_ms" BEFORE
                      " * 86400000; DELETE FROM load_summaries WHERE day" BEFORE ";"
                      "DELETE FROM job_days WHERE day" BEFORE "; DELETE FROM user_days WHERE day" BEFORE ";"
                      "DELETE FROM allocation_days WHERE day" BEFORE
                      "; DELETE FROM software_days WHERE day" BEFORE ";"
                      "DELETE FROM forgotten_jobs WHERE day" BEFORE ";"
                      "DELETE FROM alerts WHERE last_ms" BEFORE " * 86400000;"
                      "DELETE FROM builds WHERE day" BEFORE "; DELETE FROM stale_software WHERE day" BEFORE,
                      error) &&
           software_drop_unused(database, error);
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
    if ((thin_ms && !find_horizon(database, &thin_ms, error)) ||
        ((deletes_more || thin_ms > retention->thinned_before_ms) &&
         !retention_advance(database, thin_ms, delete_ms, error)) ||
        (deletes_more && !delete_old_rows(database, error)))
        return NULL;
    return database_list_heads(
        database,
        sql_query(&database->sql, error,
                  "SELECT " HEAD_COLUMNS
                  " FROM blocks WHERE grain IN (0, 1, 2, 3) AND day < ?2 AND topic NOT IN (5, 8) UNION"
                  " SELECT " HEAD_COLUMNS
                  " FROM blocks WHERE grain IN (0, 1, 2) AND day < ?1 AND topic IN (1, 6) AND owner = ''",
                  "ii", retention->thinned_before_ms / DAY_MS, retention->deleted_before_ms / DAY_MS),
        error);
}

/* A summary that is not frozen is made anew from all of its job's samples. */
static bool is_still_needed(struct database *database, const struct block_head *head, GError **error)
{
    int64_t horizon_ms = database_retention(database)->thinned_before_ms;
    struct node_day day = node_day_of(head->origin.node, head->first_ms);
    g_autoptr(Statement) found = sql_query(
        &database->sql, error,
        "SELECT 1 FROM job_days AS d CROSS JOIN job_summaries AS s INDEXED BY job_summaries_by_job"
        " WHERE d.node = ? AND d.day = ? AND s.job = d.job AND s.end_ms >= ? AND s.end_ms - s.length_ms < ?",
        "tiii", day.node, day.day_ms / DAY_MS, horizon_ms, day.day_ms + DAY_MS);
    return day.day_ms >= horizon_ms - DAYS_OF_GRACE * DAY_MS && sql_next(&database->sql, found, error);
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
        return database_delete(database, stored->id, error);
    GError *failure = NULL;
    if (is_still_needed(database, head, &failure) || failure)
        return sql_rows_ended(failure, error);
    g_autoptr(GBytes) bytes =
        head->origin.topic == TOPIC_SAMPLES ? database_read(database, stored->id, &failure) : NULL;
    g_autoptr(Block) block = bytes ? block_decode(bytes, NULL) : NULL,
                     thin = block ? heartbeats_of(block) : NULL;
    int64_t id = 0;
    return sql_rows_ended(failure, error) &&
           (!thin || database_put(database, thin, GRAIN_THIN, &id, error)) &&
           (id == stored->id || database_delete(database, stored->id, error));
}
