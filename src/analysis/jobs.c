#include "analysis/jobs.h"

#include "analysis/capacity.h"
#include "base/order.h"
#include "base/text.h"

/* A run lengthens its interval by at most this much at a time. */
#define RUN_SILENCE_MS (30 * SECOND_MS)

/* A job is not running just because it was in the last sample of a node that fell silent this long before its
 * others. */
#define NODE_SILENCE_MS (2 * SONAR_INTERVAL_MS)

struct run_state {
    int64_t recorded_by;
    const struct node *node;
    int64_t overdue_ms; /* when its next sample should have come */
};

struct job_search {
    struct analysis *analysis;
    const struct job_observer *observer;
    GPtrArray *jobs;
    GHashTable *by_key;
    GPtrArray *unfinished;  /* jobs with points that are not yet summed */
    GHashTable *run_states; /* arrays of struct run_state, by job */
    struct job *summing;
    GPtrArray *scratch;
};

void job_free(gpointer data)
{
    struct job *job = data;

    g_array_unref(job->nodes);
    timeline_clear(&job->timeline);
    g_free(job);
}

static struct job *job_of(struct job_search *search, const struct track *track)
{
    struct job *job = g_hash_table_lookup(search->by_key, &track->job);
    if (job)
        return job;
    job = g_new0(struct job, 1);
    job->key = track->job;

    job->nodes = g_array_new(FALSE, FALSE, sizeof(struct job_node));
    job->wait_status = UNKNOWN;
    job->runs_due = NO_TIME;
    g_hash_table_add(search->by_key, job);
    g_ptr_array_add(search->jobs, job);
    return job;
}

static struct job_node *node_of(struct job *job, struct node *node)
{
    guint low = 0, high = job->nodes->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (g_array_index(job->nodes, struct job_node, middle).node->index < node->index)
            low = middle + 1;
        else
            high = middle;
    }
    struct job_node fresh = {.node = node};
    if (low == job->nodes->len || g_array_index(job->nodes, struct job_node, low).node != node)
        g_array_insert_val(job->nodes, low, fresh);
    return &g_array_index(job->nodes, struct job_node, low);
}

static void note_run(struct job_search *search, struct job *job, const struct node *node,
                     const struct track *track)
{
    GArray *states = g_hash_table_lookup(search->run_states, job);
    if (!states)
        g_hash_table_insert(search->run_states, job,
                            states = g_array_new(FALSE, FALSE, sizeof(struct run_state)));
    for (guint i = 0; i < states->len; i++) {
        const struct run_state *state = &g_array_index(states, struct run_state, i);
        if (state->node == node && state->recorded_by == track->recorded_by)
            g_array_remove_index_fast(states, i);
    }
    const struct point *last = &g_array_index(track->points, struct point, track->points->len - 1);
    struct run_state state = {track->recorded_by, node, last->time_ms + 2 * last->span_ms + RUN_SILENCE_MS};
    if (last->processes > 0)
        g_array_append_val(states, state);
    if (job->wait_status == UNKNOWN || (job->wait_status == 0 && track->wait_status != UNKNOWN))
        job->wait_status = track->wait_status;
}

/* known may be NULL. */
static const GPtrArray *with_names(struct job_search *search, const GPtrArray *known, const GPtrArray *more)
{
    GPtrArray *both = search->scratch;
    g_ptr_array_set_size(both, 0);
    for (guint i = 0; known && i < known->len; i++)
        g_ptr_array_add(both, known->pdata[i]);
    for (guint i = 0; i < more->len; i++)
        names_add(both, more->pdata[i]);
    return known && both->len == known->len ? known : analysis_name_list(search->analysis, both);
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    struct job_search *search = context;
    for (guint t = 0; t < tracks->len; t++) {
        const struct track *track = tracks->pdata[t];
        struct job *job = job_of(search, track);
        job->users = with_names(search, job->users, track->users);
        job->commands = with_names(search, job->commands, track->commands);
        struct job_node *job_node = node_of(job, node);
        for (guint i = 0; i < track->points->len; i++)
            job_node->gpu_set |= g_array_index(track->points, struct point, i).gpu_set;
        job->sources |= 1U << track->source;
        job->is_batch |= track->is_batch;
        job->has_zombie |= track->has_zombie;
        if (track->source == SOURCE_RUN)
            note_run(search, job, node, track);
        else
            job_node->last_row_ms = MAX(job_node->last_row_ms, track->last_row_ms);
        if (!job->timeline.pending)
            g_ptr_array_add(search->unfinished, job);
        timeline_add(&job->timeline, track->points);
    }
}

static void add_point(void *context, const struct point *point)
{
    struct job_search *search = context;
    totals_add(&search->summing->totals, point);
    if (search->observer->on_point)
        search->observer->on_point(search->observer->context, search->summing, point);
}

static void sum_day(void *context, int64_t complete_until_ms)
{
    struct job_search *search = context;
    guint kept = 0;
    for (guint i = 0; i < search->unfinished->len; i++) {
        struct job *job = search->summing = search->unfinished->pdata[i];
        timeline_flush(&job->timeline, complete_until_ms, add_point, search);
        if (job->timeline.pending)
            search->unfinished->pdata[kept++] = job;
    }
    g_ptr_array_set_size(search->unfinished, (gint)kept);
}

static void pass_reading(void *context, const struct reading *reading)
{
    const struct job_observer *observer = ((struct job_search *)context)->observer;
    observer->on_reading(observer->context, reading);
}

void job_classify(struct analysis *analysis, struct job *job)
{
    int64_t present_ms = MIN(analysis->now_ms, analysis->window.to_ms), in_last_sample_ms = 0;
    /* A run sees its command from the start, so only the window can cut that off. */
    struct window sampled = {job->sources == 1U << SOURCE_RUN ? analysis->window.from_ms : INT64_MAX, 0};
    for (guint i = 0; i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        for (enum source source = SOURCE_AGENT; source <= SOURCE_SONAR; source++) {
            struct window bounds =
                job->sources & 1U << source ? analysis_bounds(analysis, part->node, source) : NO_TIME;
            window_widen(&sampled, bounds);
            if (part->last_row_ms == bounds.to_ms)
                in_last_sample_ms = MAX(in_last_sample_ms, bounds.to_ms);
        }
    }
    job->is_primordial = job->totals.start_ms <= sampled.from_ms;
    job->is_cut_off = job->runs_due.from_ms < present_ms;
    job->is_running = job->runs_due.to_ms >= present_ms ||
                      (in_last_sample_ms > 0 && in_last_sample_ms >= sampled.to_ms - NODE_SILENCE_MS);
}

static gint compare_jobs(gconstpointer a, gconstpointer b)
{
    const struct job *left = *(struct job *const *)a, *right = *(struct job *const *)b;
    int order = ORDER(left->totals.start_ms, right->totals.start_ms);
    order = order ? order : ORDER(left->key.id, right->key.id);
    order = order ? order
                  : ORDER(g_array_index(left->nodes, struct job_node, 0).node->index,
                          g_array_index(right->nodes, struct job_node, 0).node->index);
    order = order ? order : strcmp(left->commands->pdata[0], right->commands->pdata[0]);
    order = order ? order : ORDER(left->key.pid, right->key.pid);
    return order ? order : ORDER(left->key.epoch, right->key.epoch);
}

void jobs_sort(GPtrArray *jobs)
{
    g_ptr_array_sort(jobs, compare_jobs);
}

GPtrArray *jobs_find(struct analysis *analysis, const struct scan_plan *plan,
                     const struct job_observer *observer)
{
    static const struct job_observer nobody = {0};
    g_autoptr(GHashTable) by_key = g_hash_table_new(job_key_hash, job_key_equal);
    g_autoptr(GHashTable) run_states = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new();
    g_autoptr(GPtrArray) scratch = g_ptr_array_new();
    struct job_search search = {
        .scratch = scratch,
        .analysis = analysis,
        .observer = observer ? observer : &nobody,
        .jobs = g_ptr_array_new_with_free_func(job_free),
        .by_key = by_key,
        .unfinished = unfinished,
        .run_states = run_states,
    };
    scan_samples(analysis, plan,
                 &(struct scan_visitor){&search, search.observer->on_reading ? pass_reading : NULL,
                                        add_tracks, sum_day});
    for (guint i = 0; i < search.jobs->len; i++) {
        struct job *job = search.jobs->pdata[i];
        const GArray *runs = g_hash_table_lookup(run_states, job);
        for (guint r = 0; runs && r < runs->len; r++) {
            int64_t due_ms = g_array_index(runs, struct run_state, r).overdue_ms;
            window_widen(&job->runs_due, (struct window){due_ms, due_ms});
        }
        job_classify(analysis, job);
    }
    jobs_sort(search.jobs);
    return search.jobs;
}

struct capacity job_capacity(struct analysis *analysis, const struct job *job)
{
    struct capacity sum = {0};
    for (guint i = 0; i < job->nodes->len; i++) {
        struct node *node = g_array_index(job->nodes, struct job_node, i).node;
        struct capacity part = capacity_at(analysis, node, job->totals.start_ms);
        /* The agent dates a job from its start, which may be long before it first described the node. */
        if (!part.description && job->sources & 1U << SOURCE_AGENT)
            part = capacity_at(analysis, node, job->totals.end_ms);
        capacity_add(&sum, &part, i == 0);
    }
    return sum;
}

unsigned job_card_count(const struct job *job)
{
    unsigned count = 0;
    for (guint i = 0; job->totals.gpu_set != GPU_SET_UNNAMED && i < job->nodes->len; i++)
        count +=
            (unsigned)__builtin_popcountll((uint64_t)g_array_index(job->nodes, struct job_node, i).gpu_set);
    return count;
}

GPtrArray *job_hosts(const struct job *job)
{
    GPtrArray *hosts = g_ptr_array_sized_new(job->nodes->len);
    for (guint i = 0; i < job->nodes->len; i++)
        g_ptr_array_add(hosts, (gpointer)g_array_index(job->nodes, struct job_node, i).node->name);
    return hosts;
}

bool job_is_idle_session(const struct job *job)
{
    const double noticeable_cpu_pct = 5;
    for (guint i = 0; i < job->commands->len; i++)
        if (!is_session_command(job->commands->pdata[i]))
            return false;
    bool is_busy = totals_average(&job->totals, LEVEL_CPU_PCT) >= noticeable_cpu_pct &&
                   (job->sources & 1U << SOURCE_SONAR || totals_amount(&job->totals, AMOUNT_CPU_MS) >= 100);
    return !job->is_batch && !(job->sources & 1U << SOURCE_RUN) && !is_busy;
}
