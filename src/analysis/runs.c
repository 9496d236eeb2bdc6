#include "analysis/runs.h"

#include "analysis/day_set.h"
#include "base/order.h"

enum {
    BATCH_RUNS = 100000,
    /* Two sources time one process a little differently. LDMS's clock has whole seconds. */
    BIRTH_TOLERANCE_MS = 500,
    TIME_TOLERANCE_MS = 2 * SECOND_MS,
};

int64_t run_number(const struct run *run, enum metric metric)
{
    int64_t number = ref_number(&run->best, metric);
    return number == UNKNOWN && run->other.block ? ref_number(&run->other, metric) : number;
}

const char *run_text(const struct run *run, enum metric metric)
{
    const char *text = ref_text(&run->best, metric);
    return !text && run->other.block ? ref_text(&run->other, metric) : text;
}

static bool tells_end(const struct record_ref *record)
{
    return ref_number(record, METRIC_IS_RUNNING) == UNKNOWN;
}

bool run_has_ended(const struct run *run)
{
    return tells_end(&run->best);
}

const char *run_command(const struct run *run)
{
    const char *name = run_text(run, METRIC_COMMAND), *path = run_text(run, METRIC_PROGRAM);
    path = path ? path : run_text(run, METRIC_PATH);
    return name || !path ? name : strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

struct run run_copy(const struct run *run)
{
    block_keep(run->best.block);
    if (run->other.block)
        block_keep(run->other.block);
    return *run;
}

void run_clear(gpointer run)
{
    block_free(((struct run *)run)->best.block);
    block_free(((struct run *)run)->other.block);
}

static void run_free(gpointer run)
{
    run_clear(run);
    g_free(run);
}

static int64_t start_of(const struct record_ref *record)
{
    int64_t elapsed_us = ref_number(record, METRIC_ELAPSED_US);
    return elapsed_us < 0
               ? UNKNOWN
               : MAX(0, record->time_ms - (elapsed_us + 500 * (elapsed_us < INT64_MAX / 2)) / 1000);
}

static bool is_record_of(const struct run *run, const struct record_ref *record)
{
    const char *boot_id = ref_text(record, METRIC_BOOT_ID), *known_boot_id = run_text(run, METRIC_BOOT_ID);
    if (boot_id && known_boot_id)
        return strcmp(boot_id, known_boot_id) == 0 &&
               ABS(MAX(0, ref_number(record, METRIC_BIRTH_MS)) - MAX(0, run_number(run, METRIC_BIRTH_MS))) <=
                   BIRTH_TOLERANCE_MS;
    int64_t start_ms = start_of(record);
    if (start_ms == UNKNOWN || run->start_ms == UNKNOWN)
        return !run_has_ended(run);
    return ABS(start_ms - run->start_ms) <= TIME_TOLERANCE_MS;
}

/* An end beats a start, and then the source that knows most wins. */
static int worth_of(const struct record_ref *record)
{
    enum source source = record->block->head.origin.source;
    return 8 * tells_end(record) + 4 * (ref_number(record, METRIC_WAIT_STATUS) != UNKNOWN) +
           (source == SOURCE_AGENT ? 2 : source == SOURCE_RUN);
}

static void join(struct run *run, const struct record_ref *record)
{
    bool is_best = worth_of(record) >= worth_of(&run->best);
    struct record_ref second = is_best ? run->best : *record;
    block_keep(record->block);
    run->best = is_best ? *record : run->best;
    if (start_of(record) != UNKNOWN && (is_best || run->start_ms == UNKNOWN))
        run->start_ms = start_of(record);
    bool adds_more = !run->other.block || ref_text(&second, METRIC_PROGRAM);
    block_free(adds_more ? run->other.block : second.block);
    run->other = adds_more ? second : run->other;
}

struct node_runs {
    const struct run_search *search;
    struct window window;
    GPtrArray *runs;
    GHashTable *by_id; /* the latest with each pid or thread id */
    guint next_batch;
    char *boot_id; /* of the latest record, and its time: */
    int64_t latest_ms;
};

static gpointer id_of(const struct record_ref *record)
{
    int64_t thread = ref_number(record, METRIC_THREAD_ID);
    return GSIZE_TO_POINTER(MAX(0, thread == UNKNOWN ? ref_number(record, METRIC_PID) : thread));
}

static bool passes(const struct node_runs *all, const struct run *run)
{
    const struct record_filter *filter = all->search->filter;
    const char *user = run_text(run, METRIC_USER), *command = run_command(run);
    return filter_takes_user(filter, run->best.node, user ? user : "",
                             (struct batch_job){run->best.node->cluster, run_text(run, METRIC_SCHEDULER)
                                                                             ? run_number(run, METRIC_JOB)
                                                                             : 0}) &&
           filter_takes_process(filter, run_number(run, METRIC_JOB), run_number(run, METRIC_PID),
                                command ? command : "");
}

static gint compare_starts(gconstpointer a, gconstpointer b)
{
    const struct run *left = *(struct run *const *)a, *right = *(struct run *const *)b;
    int order = ORDER(left->start_ms == UNKNOWN ? left->best.time_ms : left->start_ms,
                      right->start_ms == UNKNOWN ? right->best.time_ms : right->start_ms);
    return order ? order : ORDER(id_of(&left->best), id_of(&right->best));
}

static gint compare_births(gconstpointer a, gconstpointer b)
{
    const struct run *left = *(struct run *const *)a, *right = *(struct run *const *)b;
    int order = g_strcmp0(run_text(left, METRIC_BOOT_ID), run_text(right, METRIC_BOOT_ID));
    order = order ? order : ORDER(run_number(left, METRIC_BIRTH_MS), run_number(right, METRIC_BIRTH_MS));
    return order ? order : ORDER(id_of(&left->best), id_of(&right->best));
}

struct branch {
    guint parent, first_child, last_child, next; /* indexes plus one; the first branch is the root */
};

static void take_as_tree(const struct run_search *search, GPtrArray *runs)
{
    g_autofree struct branch *branches = g_new0(struct branch, runs->len + 1);
    g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
    g_ptr_array_sort(runs, compare_births);
    for (guint at = 1; at <= runs->len; at++) {
        struct run *run = runs->pdata[at - 1];
        guint parent = GPOINTER_TO_UINT(
            g_hash_table_lookup(by_pid, GSIZE_TO_POINTER(run_number(run, METRIC_PARENT_PID))));
        run->depth = parent ? ((const struct run *)runs->pdata[parent - 1])->depth + 1 : 0;
        branches[at].parent = parent;
        *(branches[parent].last_child ? &branches[branches[parent].last_child].next
                                      : &branches[parent].first_child) = at;
        branches[parent].last_child = at;
        if (id_of(&run->best))
            g_hash_table_insert(by_pid, id_of(&run->best), GUINT_TO_POINTER(at));
    }
    for (guint at = branches[0].first_child; at;) {
        search->take(search->context, runs->pdata[at - 1]);
        if (branches[at].first_child) {
            at = branches[at].first_child;
            continue;
        }
        while (at && !branches[at].next)
            at = branches[at].parent;
        at = branches[at].next;
    }
}

/* Hands on the runs that ended before a time, or with INT64_MAX all. */
static void take_batch(struct node_runs *all, int64_t before_ms)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func(run_free);
    guint kept = 0;
    for (guint i = 0; i < all->runs->len; i++) {
        struct run *run = all->runs->pdata[i];
        const char *boot_id = run_text(run, METRIC_BOOT_ID);
        if (before_ms < INT64_MAX && !(run_has_ended(run) && run->best.time_ms < before_ms)) {
            all->runs->pdata[kept++] = run;
            continue;
        }
        if (g_hash_table_lookup(all->by_id, id_of(&run->best)) == run)
            g_hash_table_remove(all->by_id, id_of(&run->best));
        /* The agent and `jobsight run` tell of a running process each day. */
        run->is_lost = !run_has_ended(run) && boot_id &&
                       (g_strcmp0(boot_id, all->boot_id) != 0 ||
                        all->latest_ms - time_floor(run->best.time_ms, DAY_MS) > DAY_MS + 2 * HOUR_MS);
        if (passes(all, run) && run->start_ms <= all->window.to_ms &&
            (run->best.time_ms >= all->window.from_ms || (!run_has_ended(run) && !run->is_lost)))
            g_ptr_array_add(taken, run);
        else
            run_free(run);
    }
    g_ptr_array_set_size(all->runs, (gint)kept);
    all->next_batch = kept + MAX(BATCH_RUNS, kept);
    if (all->search->is_tree) {
        take_as_tree(all->search, taken);
        return;
    }
    g_ptr_array_sort(taken, compare_starts);
    for (guint i = 0; i < taken->len; i++)
        all->search->take(all->search->context, taken->pdata[i]);
}

static bool add_record(void *context, const struct record_ref *record)
{
    struct node_runs *all = context;
    const char *boot_id = ref_text(record, METRIC_BOOT_ID);
    if (boot_id && g_strcmp0(boot_id, all->boot_id) != 0) {
        g_free(all->boot_id);
        all->boot_id = g_strdup(boot_id);
    }
    all->latest_ms = record->time_ms;
    if (!all->search->has_threads && ref_number(record, METRIC_THREAD_ID) != UNKNOWN)
        return true;
    struct run *run = id_of(record) ? g_hash_table_lookup(all->by_id, id_of(record)) : NULL;
    struct run fresh = {.best = *record, .start_ms = start_of(record)};
    if (run && is_record_of(run, record)) {
        join(run, record);
    } else if (passes(all, &fresh) && (record->time_ms >= all->window.from_ms || !tells_end(record)) &&
               (record->time_ms <= all->window.to_ms ||
                (fresh.start_ms != UNKNOWN && fresh.start_ms <= all->window.to_ms))) {
        run = g_new(struct run, 1);
        *run = run_copy(&fresh);
        g_ptr_array_add(all->runs, run);
        g_hash_table_insert(all->by_id, id_of(record), run);
    }
    if (!all->search->is_tree && all->runs->len >= all->next_batch)
        take_batch(all, record->time_ms - TIME_TOLERANCE_MS);
    return true;
}

void runs_find(struct analysis *analysis, const struct run_search *search)
{
    g_autoptr(DaySet) days = day_set_for_filter(analysis->catalog, search->filter);
    for (guint i = 0; i < analysis->nodes->len; i++) {
        const struct node *node = analysis->nodes->pdata[i];
        /* A process that runs all through the window has its records on the days around. */
        struct window window = {time_floor(MAX(0, analysis->window.from_ms - 2 * HOUR_MS), DAY_MS),
                                MIN(analysis->window.to_ms + 2 * HOUR_MS, TIME_MAX_MS)};
        struct window indexed = days ? day_set_bounds(days, node->short_name) : ALL_TIME;
        window = (struct window){MAX(window.from_ms, indexed.from_ms), MIN(window.to_ms, indexed.to_ms)};
        window.from_ms =
            search->recorded_since ? search->recorded_since(search->context, node) : window.from_ms;
        if (!filter_takes_node(search->filter, node) || (search->filter->hosts && node_is_cluster(node)) ||
            window.from_ms > window.to_ms)
            continue;
        g_autoptr(GPtrArray) runs = g_ptr_array_new();
        g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
        struct node_runs all = {search, analysis->window, runs, by_id, BATCH_RUNS, NULL, 0};
        records_walk(analysis, node, TOPIC_RUNS, KIND_RUN, window, add_record, &all);
        take_batch(&all, INT64_MAX);
        g_free(all.boot_id);
    }
}
