#include "query/usage/shared_figures.h"

#include "analysis/activity_summaries.h"
#include "base/order.h"
#include "base/store_name.h"
#include "model/commands.h"
#include "query/access.h"
#include "query/dialect.h"

#define FIGURES_TURN "figures"
/* Bounds the rows that wait for a commit. */
#define HOURS_STEP_MS (8 * DAY_MS)
/* A job that has no samples is known only by its record, which is filed under the day of its end. */
#define LONGEST_JOB_MS (366 * DAY_MS)

G_STATIC_ASSERT(TALLY_FIGURES == USAGE_FIGURES);

/* Stands for the settings that usage depends on. */
static int64_t digest_of(const struct settings *settings)
{
    g_autofree char *same_users = g_strjoinv(" ", settings->same_users),
                    *share = g_strdup_printf("%d", (int)settings->user_share_pct);
    return texts_digest((const char *[]){same_users, share}, 2);
}

struct publishing {
    struct database *database;
    GError *failure;
    GHashTable *identities; /* of the month */
    int64_t *earliest_ms;   /* of any job's start */
    /* Of the job in hand: */
    size_t job_number;
    struct job_usage usage;
    struct tally tally;
    GString *hosts;
};

static int64_t identity_of(struct job_row *row)
{
    const struct job_key *key = &row->job->key;
    const struct allocation *run = job_row_allocation(row);
    uint64_t hash = (uint64_t)texts_digest(
        (const char *[]){key->cluster, key->node ? key->node->name : NULL, key->boot_id, key->command}, 4);
    const int64_t numbers[] = {key->id,       key->epoch,
                               key->birth_ms, key->pid,
                               key->task,     run ? allocation_number(run, METRIC_SUBMITTED_AT_MS) : 0};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        hash = hash_step(hash, (uint64_t)numbers[i]);
    return (int64_t)(hash >> 2);
}

static void put_job(struct publishing *publishing)
{
    memcpy(publishing->usage.figures, publishing->tally.of, sizeof publishing->tally.of);
    publishing->usage.hosts = publishing->hosts->str;
    if (publishing->job_number && !publishing->failure)
        job_usage_put(publishing->database, &publishing->usage, &publishing->failure);
    publishing->job_number = 0;
}

static void add_part(void *context, const struct usage_part *part)
{
    struct publishing *publishing = context;
    const struct job *job = part->row->job;
    if (part->job_number != publishing->job_number) {
        put_job(publishing);
        publishing->job_number = part->job_number;
        publishing->tally = tally_unknown();
        *publishing->earliest_ms = MIN(*publishing->earliest_ms, job->totals.start_ms);
        publishing->usage = (struct job_usage){publishing->usage.month_ms,
                                               identity_of(part->row),
                                               job->key.id,
                                               job->key.cluster,
                                               job->users->pdata[0],
                                               usage_home(part->row),
                                               usage_project(part),
                                               job_partition(job_row_facts(part->row)),
                                               main_command(job->commands),
                                               NULL,
                                               job_is_idle_session(job),
                                               {job->totals.start_ms, job->totals.end_ms},
                                               .wait_ms = NAN};
        while (!g_hash_table_add(publishing->identities, GSIZE_TO_POINTER(publishing->usage.identity)))
            publishing->usage.identity++;
        g_string_truncate(publishing->hosts, 0);
        for (guint n = 0; n < job->nodes->len; n++) {
            const struct node *node = g_array_index(job->nodes, struct job_node, n).node;
            g_string_append_printf(publishing->hosts, "%s%s/%s", n ? "," : "", node->cluster, node->name);
        }
    }
    tally_add(&publishing->tally, &part->tally);
    publishing->usage.wait_ms = isnan(part->wait_ms) ? publishing->usage.wait_ms : part->wait_ms;
}

static void add_hours(void *context, struct node *node, const struct activity *activity)
{
    struct publishing *publishing = context;
    for (guint i = 0; i < activity->slots->len && !publishing->failure; i++) {
        const struct activity_slot *slot = &g_array_index(activity->slots, struct activity_slot, i);
        node_hours_put(publishing->database,
                       &(struct node_hour){node->cluster, node->name, slot->time_ms, slot->covered_ms,
                                           slot->mean[ACTIVITY_CPU], slot->mean[ACTIVITY_MEMORY],
                                           slot->mean[ACTIVITY_GPU], slot->mean[ACTIVITY_GPU_MEMORY]},
                       &publishing->failure);
    }
}

static bool publish_month(const struct request *request, struct database *database, struct window month,
                          struct window days, int64_t *earliest_ms, GError **error)
{
    g_autoptr(GHashTable) identities = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) hosts = g_string_new(NULL);
    struct publishing publishing = {database, NULL, identities, .usage.month_ms = month.from_ms,
                                    .hosts = hosts};
    publishing.earliest_ms = earliest_ms;
    GError **failure = &publishing.failure;
    struct catalog *catalog =
        catalog_of_database(database, (struct catalog_trouble){request->warner, failure}, error);
    if (!catalog)
        return false;
    g_auto(Selection) selection = {request, .window = usage_reach(month), .is_of_others = true};
    g_ptr_array_add(selection.filter.excluded_commands = g_ptr_array_new(), SONAR_HEARTBEAT_COMMAND);
    selection.analysis = analysis_new(catalog, selection.window, request->now_ms);
    g_auto(JobContext) jobs = job_context_of(&selection, FIELD_OF_FACTS);
    book_read(jobs.site.book, (struct window){month.to_ms, MIN(TIME_MAX_MS, month.to_ms + LONGEST_JOB_MS)});
    if (!*failure && job_usage_delete(database, month, failure))
        usage_walk(&selection, &jobs, &(struct split){.window = month}, add_part, &publishing);
    put_job(&publishing);
    selection.analysis->is_serial = true;
    for (; days.from_ms <= days.to_ms && !*failure; days.from_ms += HOURS_STEP_MS) {
        analysis_set_window(selection.analysis,
                            (struct window){days.from_ms, MIN(days.to_ms, days.from_ms + HOURS_STEP_MS - 1)});
        if (node_hours_delete(database, selection.analysis->window, failure))
            activity_walk(selection.analysis, &(struct record_filter){0}, HOUR_MS, add_hours, &publishing);
        if (!*failure)
            database_commit_if_due(database, failure);
    }
    return error_pass_on(g_steal_pointer(failure), error) && database_commit(database, error);
}

/* A day's first rates depend on the day before, and its jobs on the next. */
static struct window stale_part(const GArray *stale, struct window within)
{
    struct window days = NO_TIME;
    for (guint i = 0; i < stale->len; i++) {
        struct window near = g_array_index(stale, struct window, i);
        near = (struct window){MAX(within.from_ms, near.from_ms - DAY_MS),
                               MIN(within.to_ms, near.to_ms + DAY_MS)};
        if (near.from_ms <= near.to_ms)
            window_widen(&days, near);
    }
    return days;
}

/* It goes back from the last block's month, until no job began earlier. */
static bool publish_claimed(const struct request *request, struct database *database, const GArray *stale,
                            GError **error)
{
    g_autoptr(GArray) days = database_list_days(database, error);
    if (!days)
        return false;
    int64_t earliest_ms = days->len ? g_array_index(days, int64_t, 0) - DAY_MS : INT64_MAX;
    int64_t until_ms = days->len
                           ? period_around(PERIOD_MONTH, g_array_index(days, int64_t, days->len - 1)).to_ms
                           : TIME_MAX_MS;
    for (struct window month; until_ms >= MAX(0, earliest_ms); until_ms = month.from_ms - 1) {
        struct window part = stale_part(stale, month = period_around(PERIOD_MONTH, until_ms));
        if (part.from_ms <= part.to_ms && !publish_month(request, database, month, part, &earliest_ms, error))
            return false;
    }
    struct window deleted = stale_part(stale, (struct window){0, until_ms});
    if (deleted.from_ms > deleted.to_ms)
        return true;
    deleted.from_ms = period_around(PERIOD_MONTH, deleted.from_ms).from_ms;
    return job_usage_delete(database, deleted, error) && node_hours_delete(database, deleted, error);
}

static bool publish_stale(const struct request *request, struct database *database, int64_t before_ms,
                          GError **error)
{
    int64_t settings = digest_of(request->settings);
    g_autoptr(GArray) stale = g_array_new(FALSE, FALSE, sizeof(struct window));
    return figures_check_settings(database, settings, error) &&
           figures_claim_stale(database, before_ms, stale, error) &&
           (stale->len == 0 || (publish_claimed(request, database, stale, error) &&
                                figures_clear_stale(database, settings, error)));
}

bool figures_publish(const struct request *request, struct database *database, int64_t before_ms,
                     GError **error)
{
    struct request own = *request;
    own.dialect = &dialect_jobsight;
    bool is_done = !database_is_shared(database) ||
                   (database_await_turn(database, FIGURES_TURN, request->warner, error) &&
                    publish_stale(&own, database, before_ms, error));
    database_end_turn(database);
    return is_done;
}

static bool takes_everything(const struct selection *selection)
{
    const struct record_filter *filter = &selection->filter;
    return access_hides_nothing(selection) && !selection->logs.is_used && !filter->hosts && !filter->users &&
           !filter->excluded_users && !filter->commands && filter->excluded_commands->len == 1 &&
           !filter->jobs && !filter->excluded_jobs && !filter->excludes_system;
}

/* Not by command: the one that names a job depends on how much of the job is looked at. */
static bool find_grouping(enum usage_key key, enum usage_grouping *grouping)
{
    static const enum usage_key keys[] = {[SUMS_BY_USER] = USAGE_BY_USER,
                                          [SUMS_BY_PROJECT] = USAGE_BY_PROJECT,
                                          [SUMS_BY_CLUSTER] = USAGE_BY_CLUSTER,
                                          [SUMS_BY_PARTITION] = USAGE_BY_PARTITION};
    for (*grouping = 0; *grouping < G_N_ELEMENTS(keys); ++*grouping)
        if (keys[*grouping] == key)
            return true;
    return false;
}

/*
 * Shortens a window to what the figures cover, which may be nothing. Distinct counts and medians cannot be
 * added up, so it is cut only between periods. Just after a period's end, the one before is stale too.
 */
static bool find_covered(struct database *database, const struct request *request, enum period period,
                         struct window *window, GError **error)
{
    for (int tries = period ? 3 : 1; tries > 0 && window->from_ms <= window->to_ms; tries--) {
        bool are_fresh = false;
        if ((window->to_ms == TIME_MAX_MS ||
             period_around(PERIOD_MONTH, window->to_ms).to_ms == window->to_ms) &&
            !figures_are_fresh(database, usage_reach(*window), digest_of(request->settings), &are_fresh,
                               error))
            return false;
        if (are_fresh)
            return true;
        if (period)
            window->to_ms = period_around(period, MIN(window->to_ms, request->now_ms)).from_ms - 1;
    }
    *window = NO_TIME;
    return true;
}

bool figures_fill_table(const struct selection *selection, struct split *split, struct usage_table *table,
                        GError **error)
{
    static const int months[] = {
        [PERIOD_DAY] = -1, [PERIOD_WEEK] = -1, [PERIOD_MONTH] = 1, [PERIOD_QUARTER] = 3, [PERIOD_YEAR] = 12};
    const struct request *request = selection->request;
    struct usage_search search = {split->window, months[split->period],
                                  .cluster = options_text(request->options, "cluster")};
    if (!store_is_shared(request_store(request)) || options_flag(request->options, "no-summaries") ||
        !takes_everything(selection) || request->dialect != &dialect_jobsight || split->goes_by_time ||
        search.months_per_period < 0 || !find_grouping(table->key, &search.grouping) ||
        period_around(PERIOD_MONTH, split->window.from_ms).from_ms != split->window.from_ms)
        return true;
    g_autoptr(Database) database = database_open_to_read(request_store(request), error);
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct usage_sum));
    if (!database || !find_covered(database, request, split->period, &search.window, error) ||
        (search.window.from_ms <= search.window.to_ms && !job_usage_sum(database, &search, sums, error)))
        return false;
    for (guint i = 0; i < sums->len; i++)
        usage_table_add_sum(table, &g_array_index(sums, struct usage_sum, i));
    if (sums->len > 0)
        split->window.from_ms = search.window.to_ms + 1;
    return true;
}
