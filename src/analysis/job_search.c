#include "analysis/job_search.h"

#include "analysis/job_details.h"
#include "base/text.h"

/* A run lengthens its interval by at most this much at a time. */
#define RUN_SILENCE_MS (30 * SECOND_MS)

/* After this long, an id has come round again. */
#define LONGEST_PAUSE_MS (14 * DAY_MS)

struct run_state {
    int64_t recorded_by;
    const struct node *node;
    int64_t overdue_ms; /* when its next sample should have come */
};

struct job_search {
    struct analysis *analysis;
    const struct job_observer *observer;
    GHashTable *by_key; /* the jobs that are going on */
    /* The rest are packed. Those whose keys have one hash form a chain of indexes, each plus one. */
    struct job_list *list;
    GHashTable *last_put_away;
    GArray *put_away_before;
    GPtrArray *unfinished;     /* jobs that had points left over when a node or a day was done, */
    GHashTable *is_unfinished; /* and the same as a set */
    GHashTable *run_states;    /* arrays of struct run_state, by job */
    struct job *summing;
    int64_t complete_until_ms;     /* once the day in hand is over */
    const struct job_reach *reach; /* of that day; may be NULL */
    GPtrArray *scratch;
};

/* A job may come back after a gap. NULL if this one is new. */
static struct job *take_back(struct job_search *search, const struct job_key *key, int64_t time_ms)
{
    guint link =
        GPOINTER_TO_UINT(g_hash_table_lookup(search->last_put_away, GUINT_TO_POINTER(job_key_hash(key))));
    for (; link > 0; link = g_array_index(search->put_away_before, guint, link - 1)) {
        struct job_summary *packed = job_list_at(search->list, link - 1);
        g_autoptr(Job) job = packed->data && time_ms - packed->time.to_ms < LONGEST_PAUSE_MS
                                 ? job_list_unpack(search->list, packed)
                                 : NULL;
        if (job && job_key_equal(&job->key, key)) {
            packed->data = NULL;
            job_unpack_details(search->analysis, job);
            return g_steal_pointer(&job);
        }
    }
    return NULL;
}

static void put_away(struct job_search *search, struct job *job)
{
    const GArray *runs = g_hash_table_lookup(search->run_states, job);
    for (guint r = 0; runs && r < runs->len; r++) {
        int64_t due_ms = g_array_index(runs, struct run_state, r).overdue_ms;
        window_widen(&job->runs_due, (struct window){due_ms, due_ms});
    }
    g_hash_table_remove(search->run_states, job);
    job_list_add(search->list, job);
    gpointer hash = GUINT_TO_POINTER(job_key_hash(&job->key));
    guint before = GPOINTER_TO_UINT(g_hash_table_lookup(search->last_put_away, hash));
    g_array_append_val(search->put_away_before, before);
    g_hash_table_insert(search->last_put_away, hash, GUINT_TO_POINTER(job_list_length(search->list)));
}

static struct job *job_of(struct job_search *search, const struct track *track)
{
    struct job *job = g_hash_table_lookup(search->by_key, &track->job);
    int64_t time_ms = g_array_index(track->points, struct point, 0).time_ms;
    if (job && !job->timeline.pending && !g_hash_table_contains(search->is_unfinished, job) &&
        time_ms - job->totals.end_ms >= LONGEST_PAUSE_MS) {
        put_away(search, job);
        g_hash_table_remove(search->by_key, g_steal_pointer(&job));
    }
    if (job)
        return job;
    if (!(job = take_back(search, &track->job, time_ms))) {
        job = g_new0(struct job, 1);
        job->key = track->job;
        job->nodes = g_array_new(FALSE, FALSE, sizeof(struct job_node));
        job->wait_status = UNKNOWN;
        job->runs_due = NO_TIME;
        job->has_details = true;
    }
    g_hash_table_add(search->by_key, job);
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
    struct job_node fresh = {.node = node, .use = node_use_unknown()};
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

static void add_to_node(struct job_node *part, const struct track *track)
{
    struct node_use use = track->use;
    double cpu_ms = 0, peak_kib = -1;
    for (guint i = 0; i < track->points->len; i++) {
        const struct point *point = &g_array_index(track->points, struct point, i);
        part->gpu_set |= point->gpu_set;
        cpu_ms += point->amount[AMOUNT_CPU_MS];
        if (point->known & KNOWN_LEVEL(LEVEL_RESIDENT_KIB) || point->high_water_kib > 0)
            peak_kib = MAX(peak_kib, MAX(point->level[LEVEL_RESIDENT_KIB], point->high_water_kib));
    }
    use.of[USE_CPU_MS] = round(cpu_ms);
    use.of[USE_PEAK_KIB] = peak_kib < 0 ? NAN : ceil(peak_kib);
    node_use_add(&part->use, &use);
    part->last_row_ms = MAX(part->last_row_ms, track->last_row_ms);
}

static void add_point(void *context, const struct point *point)
{
    struct job_search *search = context;
    totals_add(&search->summing->totals, point);
    trends_add(&search->summing->trends, point);
    if (search->observer->on_point)
        search->observer->on_point(search->observer->context, search->summing, point);
}

static gboolean put_away_if_over(gpointer key, gpointer value, gpointer context)
{
    (void)value;
    struct job_search *search = context;
    struct job *job = key;
    const GArray *runs = g_hash_table_lookup(search->run_states, job);
    bool may_go_on = job->totals.end_ms >= search->complete_until_ms - HOUR_MS || (runs && runs->len > 0);
    if (job->timeline.pending || (may_go_on && search->complete_until_ms < INT64_MAX))
        return FALSE;
    put_away(search, job);
    return TRUE;
}

static void sum_job(struct job_search *search, struct job *job)
{
    search->summing = job;
    timeline_flush(&job->timeline, search->complete_until_ms, add_point, search);
}

/* Points are most of a search's memory, so a job's are summed as soon as no later node can add to them. */
static void sum_if_whole(struct job_search *search, struct job *job, const struct node *node)
{
    if (job->key.node || (search->reach && job_reach_ends_at(search->reach, job->key.id, node)))
        sum_job(search, job);
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    struct job_search *search = context;
    g_autoptr(GPtrArray) begun = g_ptr_array_new(), continued = g_ptr_array_new();
    for (guint t = 0; t < tracks->len; t++) {
        const struct track *track = tracks->pdata[t];
        struct job *job = job_of(search, track);
        job->users = with_names(search, job->users, track->users);
        job->commands = with_names(search, job->commands, track->commands);
        struct job_node *job_node = node_of(job, node);
        add_to_node(job_node, track);
        if (track->extras)
            job_extras_add(job->extras ? job->extras : (job->extras = job_extras_new()), track->extras);
        job->sources |= 1U << track->source;
        job->is_batch |= track->is_batch;
        job->has_zombie |= track->has_zombie;
        if (job->wait_status == UNKNOWN || (job->wait_status == 0 && track->wait_status != UNKNOWN))
            job->wait_status = track->wait_status;
        if (track->source == SOURCE_RUN)
            note_run(search, job, node, track);
        g_ptr_array_add(job->timeline.pending ? continued : begun, job);
        timeline_add(&job->timeline, track->points);
    }
    for (guint i = 0; i < continued->len; i++)
        sum_if_whole(search, continued->pdata[i], node);
    for (guint i = 0; i < begun->len; i++) {
        struct job *job = begun->pdata[i];
        sum_if_whole(search, job, node);
        if (job->timeline.pending && g_hash_table_add(search->is_unfinished, job))
            g_ptr_array_add(search->unfinished, job);
        if (!g_hash_table_contains(search->is_unfinished, job) && put_away_if_over(job, NULL, search))
            g_hash_table_remove(search->by_key, job);
    }
}

static void begin_day(void *context, int64_t complete_until_ms, const struct job_reach *reach)
{
    struct job_search *search = context;
    search->complete_until_ms = complete_until_ms;
    search->reach = reach;
}

static void sum_day(void *context, int64_t complete_until_ms)
{
    struct job_search *search = context;
    search->complete_until_ms = complete_until_ms;
    guint kept = 0;
    for (guint i = 0; i < search->unfinished->len; i++) {
        struct job *job = search->unfinished->pdata[i];
        sum_job(search, job);
        if (job->timeline.pending)
            search->unfinished->pdata[kept++] = job;
        else
            g_hash_table_remove(search->is_unfinished, job);
    }
    g_ptr_array_set_size(search->unfinished, (gint)kept);
    g_hash_table_foreach_remove(search->by_key, put_away_if_over, search);
}

static void pass_reading(void *context, const struct reading *reading)
{
    const struct job_observer *observer = ((struct job_search *)context)->observer;
    observer->on_reading(observer->context, reading);
}

void jobs_search(struct job_list *list, const struct scan_plan *plan, const struct job_observer *observer)
{
    static const struct job_observer nobody = {0};
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(job_key_hash, job_key_equal, job_free, NULL);
    g_autoptr(GHashTable) run_states = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) last_put_away = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) put_away_before = g_array_new(FALSE, TRUE, sizeof(guint));
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new();
    g_autoptr(GHashTable) is_unfinished = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) scratch = g_ptr_array_new();
    struct job_search search = {
        .analysis = list->analysis,
        .observer = observer ? observer : &nobody,
        .list = list,
        .by_key = by_key,
        .last_put_away = last_put_away,
        .put_away_before = g_array_set_size(put_away_before, job_list_length(list)),
        .unfinished = unfinished,
        .is_unfinished = is_unfinished,
        .run_states = run_states,
        .scratch = scratch,
    };
    scan_samples(list->analysis, plan,
                 &(struct scan_visitor){&search, search.observer->on_reading ? pass_reading : NULL,
                                        add_tracks, sum_day, begin_day});
    job_list_sort(list);
}

GPtrArray *jobs_find(struct analysis *analysis, const struct scan_plan *plan,
                     const struct job_observer *observer)
{
    g_autoptr(JobList) list = job_list_new(analysis);
    jobs_search(list, plan, observer);
    GPtrArray *jobs = g_ptr_array_new_with_free_func(job_free);
    for (guint i = 0; i < job_list_length(list); i++) {
        struct job *job = job_list_get(list, i);
        job_unpack_details(analysis, job);
        job->packed_rest = (struct wire){0};
        g_ptr_array_add(jobs, job);
    }
    return jobs;
}
