#include "store/restore.h"

#include "model/block_codec.h"
#include "store/ageing.h"
#include "store/backend.h"
#include "store/copy.h"
#include "store/tables.h"

struct restoring {
    struct database *to, *from;
    const struct warner *warner;
    const struct table_spec *table;
    /* Says whether a row is there already. With NULL, each is put. */
    bool (*has)(struct database *database, const void *row, bool *is_there, GError **error);
    GError *failure;
};

/* What is past the horizon would be refused as an arrival, and its heartbeats with it. */
static bool restore_block(struct database *database, struct block *block, enum grain grain, GError **error)
{
    struct stored_block stored;
    if (!database_begin(database, error))
        return false;
    if (!retention_is_past(&database->retention, &block->head) ||
        block->head.last_ms < database->retention.deleted_before_ms)
        return database_put(database, block, GRAIN_ARRIVAL, NULL, error);
    return database_put(database, block, MAX(grain, GRAIN_DAY), &stored, error) &&
           (grain == GRAIN_THIN ||
            (database_settle(database, error) && ageing_take(database, &stored, error)));
}

static bool take_block(void *context, const struct stored_block *stored, GBytes *bytes, GError **error)
{
    const struct restoring *restoring = context;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Block) block = bytes ? block_decode(bytes, &failure) : NULL;
    if (block && block->head.first_ms / DAY_MS == block->head.last_ms / DAY_MS)
        return restore_block(restoring->to, block, stored->grain, error) &&
               database_commit_if_due(restoring->to, error);
    g_autofree char *name = database_block_name(restoring->from, stored);
    warn_user(restoring->warner, "%s: %s; skipped", name,
              failure ? failure->message : "it is not the one that is listed");
    return true;
}

static enum row_verdict take_row(void *context, void *row)
{
    struct restoring *restoring = context;
    bool is_there = false;
    return (!restoring->has || restoring->has(restoring->to, row, &is_there, &restoring->failure)) &&
                   (is_there || rows_put(restoring->to, restoring->table, row, &restoring->failure))
               ? ROW_NEXT
               : ROW_STOP;
}

static bool take_rows(struct restoring restoring, const struct row_filter *filter, GError **error)
{
    return rows_scan(restoring.from, restoring.table, filter, take_row, &restoring, error) &&
           error_pass_on(restoring.failure, error);
}

static bool note_any(void *is_there, const struct job_summary *summary)
{
    (void)summary;
    return !(*(bool *)is_there = true);
}

static bool has_job(struct database *database, const void *context, bool *is_there, GError **error)
{
    const struct job_summary_row *row = context;
    return job_summaries_list(
        database, &(struct job_summary_search){{row->end_ms - row->length_ms, row->end_ms}, .job = &row->job},
        note_any, is_there, error);
}

static bool has_load(struct database *database, const void *context, bool *is_there, GError **error)
{
    const struct load_summary_row *row = context;
    return rows_has(
        database, &load_summaries_table,
        &(struct row_filter){LOOK_UP("node", TEXT_CELL(row->at.node)),
                             &(struct window){row->at.day_ms, row->at.day_ms},
                             WHERE("kind = ? AND cluster = ? AND piece = ?", NUMBER_CELL(row->kind),
                                   TEXT_CELL(row->cluster), NUMBER_CELL(row->piece))},
        is_there, error);
}

static bool has_project(struct database *database, const void *row, bool *is_there, GError **error)
{
    const struct project *project = row;
    return rows_has(database, &projects_table,
                    &(struct row_filter){WHERE("name = ? AND from_ms = ? AND cluster = ? AND is_denied = ?",
                                               TEXT_CELL(project->name), NUMBER_CELL(project->period.from_ms),
                                               TEXT_CELL(project->cluster), NUMBER_CELL(project->is_denied))},
                    is_there, error);
}

static bool has_address(struct database *database, const void *row, bool *is_there, GError **error)
{
    const struct mail_address *address = row;
    return rows_has(database, &addresses_table,
                    &(struct row_filter){LOOK_UP("user", TEXT_CELL(address->user)),
                                         WHERE("home = ?", TEXT_CELL(address->home))},
                    is_there, error);
}

static bool has_mark(struct database *database, const void *row, bool *is_there, GError **error)
{
    return rows_has(database, &marks_table,
                    &(struct row_filter){LOOK_UP("mark", TEXT_CELL(((const struct counter_row *)row)->name))},
                    is_there, error);
}

#define INTO(wanted, test) ((struct restoring){to, from, NULL, wanted, test, NULL})

/* Summaries whose samples are gone cannot be made again. */
static bool take_frozen(struct database *to, struct database *from, GError **error)
{
    int64_t own_ms = to->retention.thinned_before_ms;
    const struct window newly = {own_ms, from->retention.thinned_before_ms - 1},
                        earlier = {to->retention.deleted_before_ms, own_ms - 1};
    const struct row_filter new_jobs = {WHERE("end_ms BETWEEN ? AND ?", NUMBER_CELL(newly.from_ms),
                                              NUMBER_CELL(newly.to_ms))},
                            old_jobs = {WHERE("end_ms BETWEEN ? AND ?", NUMBER_CELL(earlier.from_ms),
                                              NUMBER_CELL(earlier.to_ms))};
    /* The store's own horizon may have passed days that it never had. */
    return (earlier.from_ms > earlier.to_ms ||
            (take_rows(INTO(&job_summaries_table, has_job), &old_jobs, error) &&
             take_rows(INTO(&load_summaries_table, has_load), &(struct row_filter){.days = &earlier},
                       error))) &&
           (newly.from_ms > newly.to_ms ||
            (rows_delete(to, &job_summaries_table, &new_jobs, error) &&
             take_rows(INTO(&job_summaries_table, NULL), &new_jobs, error) &&
             take_rows(INTO(&load_summaries_table, NULL), &(struct row_filter){.days = &newly}, error)));
}

/* They come only if there have been none, or deleted ones would be back. */
static bool take_if_first(struct database *to, struct database *from, const struct table_spec *table,
                          bool *is_first, GError **error)
{
    int64_t last_id = 0;
    return database_last_id(to, table->name, &last_id, error) &&
           (!(*is_first = last_id == 0) ||
            (take_rows(INTO(table, NULL), NULL, error) &&
             take_rows(INTO(&counters_table, NULL),
                       &(struct row_filter){WHERE("name = ?", TEXT_CELL(table->name))}, error)));
}

static bool take_state(struct database *to, struct database *from, const struct warner *warner,
                       GError **error)
{
    bool has_lost_days = false, takes_tokens = false, takes_others = false;
    bool is_done = rows_has(from, &stale_days_table,
                            &(struct row_filter){WHERE("day < ?", DAY_CELL(to->retention.thinned_before_ms))},
                            &has_lost_days, error) &&
                   take_rows(INTO(&projects_table, has_project), NULL, error) &&
                   take_rows(INTO(&addresses_table, has_address), NULL, error) &&
                   take_rows(INTO(&marks_table, has_mark), NULL, error) &&
                   take_if_first(to, from, &tokens_table, &takes_tokens, error) &&
                   take_if_first(to, from, &subscriptions_table, &takes_others, error) &&
                   take_if_first(to, from, &alerts_table, &takes_others, error) &&
                   (!takes_others || take_rows(INTO(&handlings_table, NULL), NULL, error));
    if (has_lost_days)
        warn_user(warner, "the backup has days without summaries that this store has thinned, so their jobs "
                          "stay out; a new store would take them");
    if (is_done && !takes_tokens)
        warn_user(warner, "this store has had tokens of its own, so the backup's stay out");
    return is_done;
}

bool store_restore(struct database *database, const char *store, const char *backup,
                   const struct warner *warner, GError **error)
{
    g_autoptr(Database) from = database_open_to_read(backup, error);
    if (!from || from->is_empty)
        return from && fail(error, "%s is no backup; 'jobsight backup' makes one", backup);
    const struct retention *kept = database_retention(from);
    /* In one step, or a running server would make the frozen summaries anew from what is left. */
    bool is_done = database_await_turn(database, SUMMARIES_TURN, warner, error) &&
                   database_begin(database, error) && take_state(database, from, warner, error) &&
                   take_frozen(database, from, error) &&
                   retention_advance(database, kept->thinned_before_ms, kept->deleted_before_ms, error) &&
                   retention_adopt_forgotten(database, kept, error) && database_commit(database, error);
    database_end_turn(database);
    return is_done &&
           database_walk(from, take_block, &(struct restoring){database, from, .warner = warner}, error) &&
           database_commit(database, error) && copy_inbox_into(database, store, backup, warner, error);
}
