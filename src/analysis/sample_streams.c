#include "analysis/sample_streams.h"

#include "analysis/job_search.h"
#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"

#include <math.h>

static const enum metric metrics[SAMPLE_NUMBERS] = {
    [SAMPLE_JOB] = METRIC_JOB,
    [SAMPLE_PID] = METRIC_PID,
    [SAMPLE_PARENT_PID] = METRIC_PARENT_PID,
    [SAMPLE_CORES] = METRIC_CORES,
    [SAMPLE_NODE_KIB] = METRIC_MEMORY_KIB,
    [SAMPLE_IN_CONTAINER] = METRIC_IN_CONTAINER,
    [SAMPLE_GPU_SET] = METRIC_GPU_SET,
    [SAMPLE_GPU_FAILING] = METRIC_GPU_FAILING,
    [SAMPLE_ROLLED_UP] = METRIC_ROLLED_UP,
    [SAMPLE_THREADS] = METRIC_THREADS,
    [SAMPLE_CPU_MS] = METRIC_CPU_MS,
    [SAMPLE_LIFE_PCT_MICRO] = METRIC_CPU_LIFE_PCT_MICRO,
    [SAMPLE_MOMENT_PCT_MICRO] = METRIC_CPU_MOMENT_PCT_MICRO,
    [SAMPLE_VIRTUAL_KIB] = METRIC_VIRTUAL_KIB,
    [SAMPLE_RESIDENT_KIB] = METRIC_RESIDENT_KIB,
    [SAMPLE_GPU_PCT_MICRO] = METRIC_GPU_PCT_MICRO,
    [SAMPLE_GPU_MEMORY_PCT_MICRO] = METRIC_GPU_MEMORY_PCT_MICRO,
    [SAMPLE_GPU_KIB] = METRIC_GPU_KIB,
    [SAMPLE_READ_BYTES] = METRIC_READ_BYTES,
    [SAMPLE_WRITTEN_BYTES] = METRIC_WRITTEN_BYTES,
    [SAMPLE_CANCELLED_BYTES] = METRIC_CANCELLED_BYTES,
    [SAMPLE_ALLOWED_CPUS] = METRIC_ALLOWED_CPUS,
    [SAMPLE_OOM_SCORE] = METRIC_OOM_SCORE,
    [SAMPLE_LEAST_CPU_MS] = METRIC_LEAST_CPU_MS,
    [SAMPLE_MOST_CPU_MS] = METRIC_MOST_CPU_MS,
    [SAMPLE_LEAST_RESIDENT_KIB] = METRIC_LEAST_RESIDENT_KIB,
    [SAMPLE_MOST_RESIDENT_KIB] = METRIC_MOST_RESIDENT_KIB,
    [SAMPLE_MINOR_FAULTS] = METRIC_MINOR_FAULTS,
    [SAMPLE_MAJOR_FAULTS] = METRIC_MAJOR_FAULTS,
    [SAMPLE_VOLUNTARY_SWITCHES] = METRIC_VOLUNTARY_SWITCHES,
    [SAMPLE_FORCED_SWITCHES] = METRIC_FORCED_SWITCHES,
    [SAMPLE_RUNNABLE_TASKS] = METRIC_RUNNABLE_TASKS,
    [SAMPLE_SWAP_KIB] = METRIC_SWAP_KIB,
    [SAMPLE_PROPORTIONAL_KIB] = METRIC_PROPORTIONAL_KIB,
    [SAMPLE_OPEN_FILES] = METRIC_OPEN_FILES,
    [SAMPLE_JOINED] = METRIC_JOINED,

};

void sample_read(struct sample *sample, const struct record_ref *record)
{
    sample->time_ms = record->time_ms;
    sample->texts[SAMPLE_VERSION] = ref_text(record, METRIC_SONAR_VERSION);
    sample->texts[SAMPLE_CPU_LIST] = ref_text(record, METRIC_ALLOWED_CPU_LIST);
    sample->texts[SAMPLE_SYSTEM_CALL] = ref_text(record, METRIC_SYSTEM_CALL);
    for (int i = 0; i < SAMPLE_NUMBERS; i++)
        sample->numbers[i] = metrics[i] ? ref_number(record, metrics[i]) : UNKNOWN;
    sample->numbers[SAMPLE_IS_HEARTBEAT] =
        g_strcmp0(ref_text(record, METRIC_COMMAND), SONAR_HEARTBEAT_COMMAND) == 0;
    for (int i = SAMPLE_IN_CONTAINER; i <= SAMPLE_ROLLED_UP; i++)
        if (sample->numbers[i] == UNKNOWN && i != SAMPLE_GPU_SET)
            sample->numbers[i] = 0;
}

void sample_keep_texts(struct sample *sample, struct analysis *analysis)
{
    for (int i = 0; i < SAMPLE_TEXTS; i++)
        sample->texts[i] = sample->texts[i] ? analysis_name(analysis, sample->texts[i]) : NULL;
}

static void sample_add(struct sample *sum, const struct sample *part)
{
    for (int i = SAMPLE_ROLLED_UP; i < SAMPLE_NUMBERS; i++) {
        int64_t value = part->numbers[i] == UNKNOWN
                            ? UNKNOWN
                            : part->numbers[i] + (i == SAMPLE_ROLLED_UP && part->numbers[i] < INT64_MAX);
        if (value != UNKNOWN &&
            __builtin_add_overflow(sum->numbers[i] == UNKNOWN ? 0 : sum->numbers[i], value, &sum->numbers[i]))
            sum->numbers[i] = INT64_MAX;
    }
    if (part->numbers[SAMPLE_GPU_SET] != UNKNOWN)
        sum->numbers[SAMPLE_GPU_SET] =
            part->numbers[SAMPLE_GPU_SET] |
            (sum->numbers[SAMPLE_GPU_SET] == UNKNOWN ? 0 : sum->numbers[SAMPLE_GPU_SET]);
    sum->numbers[SAMPLE_GPU_FAILING] |= part->numbers[SAMPLE_GPU_FAILING] > 0;
}

/* A process, or with an empty process a job. */
struct found_stream {
    struct sample_stream stream;
    struct job_key job;
    struct stream_key process;
    const struct node *node;
    GArray *waiting; /* a job's samples that are not yet in a sum */
    bool waiting_is_sorted;
    struct found_stream *earlier; /* the job that had the same key before its id came round; may be NULL */
};

struct stream_search {
    struct analysis *analysis;
    bool summed;
    GPtrArray *streams;
    GHashTable *by_key;
};

static guint found_hash(gconstpointer key)
{
    return job_key_hash(&((const struct found_stream *)key)->job) ^
           stream_key_hash(&((const struct found_stream *)key)->process);
}

static gboolean found_equal(gconstpointer a, gconstpointer b)
{
    const struct found_stream *left = a, *right = b;
    return left->node == right->node && left->stream.command == right->stream.command &&
           job_key_equal(&left->job, &right->job) && stream_key_equal(&left->process, &right->process);
}

static void found_free(gpointer data)
{
    g_array_unref(((struct found_stream *)data)->stream.samples);
    g_array_unref(((struct found_stream *)data)->waiting);
    g_free(data);
}

static struct found_stream *add_stream(struct stream_search *search, const struct found_stream *keys)
{
    struct found_stream *found = g_new(struct found_stream, 1);
    *found = *keys;
    found->stream.samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    found->waiting = g_array_new(FALSE, FALSE, sizeof(struct sample));
    g_ptr_array_add(search->streams, found);
    return found;
}

static void add_reading(void *context, const struct reading *reading)
{
    struct stream_search *search = context;
    const struct series *series = reading->series;
    struct found_stream wanted = {.job = *reading->job};
    if (!search->summed)
        wanted = (struct found_stream){
            .stream = {reading->node->name, series->user, series->command, series->job, NULL},
            .job = *reading->job,
            .process = series->stream,
            .node = reading->node};
    struct found_stream *found = g_hash_table_lookup(search->by_key, &wanted);
    if (!found) {
        found = add_stream(search, &wanted);
        g_hash_table_add(search->by_key, found);
    }
    const struct piece *piece = reading->piece;
    struct sample sample;
    sample_read(&sample,
                &(struct record_ref){reading->node, piece->block, piece->table,
                                     (size_t)(series - piece->series), reading->row, reading->point.time_ms});
    sample_keep_texts(&sample, search->analysis);
    sample.numbers[SAMPLE_CPU_PCT_MICRO] = (int64_t)fmin(round(reading->use->cpu_pct * MICRO), 1e18);
    g_array_append_val(search->summed ? found->waiting : found->stream.samples, sample);
    found->waiting_is_sorted = false;
}

static gint compare_latest_first(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct sample *)b)->time_ms, ((const struct sample *)a)->time_ms);
}

/* Adds the samples before a time to the job's latest sum. */
static void fill_sum(struct found_stream *found, int64_t before_ms)
{
    GArray *sums = found->stream.samples, *waiting = found->waiting;
    if (!found->waiting_is_sorted)
        g_array_sort(waiting, compare_latest_first);
    found->waiting_is_sorted = true;
    while (sums->len > 0 && waiting->len > 0 &&
           g_array_index(waiting, struct sample, waiting->len - 1).time_ms < before_ms) {
        sample_add(&g_array_index(sums, struct sample, sums->len - 1),
                   &g_array_index(waiting, struct sample, waiting->len - 1));
        g_array_set_size(waiting, waiting->len - 1);
    }
}

/* Moves the sums so far into a stream of their own, since another job with the same key begins. */
static void set_sums_aside(struct stream_search *search, struct found_stream *found)
{
    found->earlier = add_stream(search, found);
    GArray *none = found->earlier->stream.samples;
    found->earlier->stream.samples = found->stream.samples;
    found->stream.samples = none;
}

static void begin_sum(void *context, const struct job *job, const struct point *point)
{
    struct stream_search *search = context;
    struct found_stream *found = g_hash_table_lookup(search->by_key, &(struct found_stream){.job = job->key});
    fill_sum(found, point->time_ms);
    if (job->totals.samples == 1 && found->stream.samples->len > 0)
        set_sums_aside(search, found);
    struct sample sum = {
        .time_ms = point->time_ms,
        .texts[SAMPLE_VERSION] = "0.0.0",
        .numbers = {[SAMPLE_JOB] = job->key.id, [SAMPLE_ROLLED_UP] = -1, [SAMPLE_GPU_SET] = UNKNOWN}};
    for (int i = SAMPLE_FIRST_SUMMED; i < SAMPLE_NUMBERS; i++)
        sum.numbers[i] = UNKNOWN;
    g_array_append_val(found->stream.samples, sum);
}

static const char *keep_name(struct analysis *analysis, char *taken)
{
    g_autofree char *text = taken;
    return analysis_name(analysis, text);
}

static const char *host_pattern(struct analysis *analysis, const struct job *job)
{
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    return keep_name(analysis, hostlist_compress(hosts, false));
}

static gint compare_streams(gconstpointer a, gconstpointer b)
{
    const struct found_stream *left = *(struct found_stream *const *)a,
                              *right = *(struct found_stream *const *)b;
    int order = strcmp(left->stream.host, right->stream.host);
    order = order ? order : order_int64(left->stream.samples->data, right->stream.samples->data);
    order = order ? order : ORDER(left->stream.job, right->stream.job);
    order = order ? order : strcmp(left->stream.command, right->stream.command);
    order = order ? order : ORDER(right->stream.samples->len, left->stream.samples->len);
    return order ? order : ORDER(left->process.pid, right->process.pid);
}

static GPtrArray *find_streams(struct analysis *analysis, const struct scan_plan *plan, bool summed)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(found_hash, found_equal);
    struct stream_search search = {analysis, summed, g_ptr_array_new_with_free_func(found_free), by_key};
    g_autoptr(GPtrArray) jobs =
        jobs_find(analysis, plan, &(struct job_observer){&search, add_reading, summed ? begin_sum : NULL});
    for (guint i = jobs->len; summed && i-- > 0;) {
        const struct job *job = jobs->pdata[i];
        struct found_stream *found = g_hash_table_lookup(by_key, &(struct found_stream){.job = job->key});
        fill_sum(found, INT64_MAX);
        g_hash_table_remove(by_key, found);
        if (found->earlier)
            g_hash_table_add(by_key, found->earlier);
        found->stream = (struct sample_stream){
            host_pattern(analysis, job), keep_name(analysis, names_join(job->users)),
            keep_name(analysis, names_join(job->commands)), job->key.id, found->stream.samples};
    }
    for (guint i = 0; i < search.streams->len; i++)
        g_array_sort(((struct sample_stream *)search.streams->pdata[i])->samples, order_int64);
    g_ptr_array_sort(search.streams, compare_streams);
    return search.streams;
}

struct job_place {
    const char *host;
    int64_t id;
    size_t samples;
};

static gint compare_places(gconstpointer a, gconstpointer b)
{
    return strcmp(((const struct job_place *)a)->host, ((const struct job_place *)b)->host);
}

/* A first scan finds each job's hosts. Then the jobs of some sets of hosts are read at a time. */
static void walk_across_nodes(struct analysis *analysis, const struct scan_plan *plan,
                              sample_stream_handler *handler, void *context)
{
    const size_t samples_at_a_time = 200000;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct job_place));
    struct job_list *jobs = job_list_new(analysis);
    jobs_search(jobs, plan, NULL);
    for (guint i = 0; i < job_list_length(jobs); i++) {
        g_autoptr(Job) job = job_list_get(jobs, i);
        g_array_append_vals(
            all, &(struct job_place){host_pattern(analysis, job), job->key.id, job->totals.samples}, 1);
    }
    job_list_free(jobs);
    g_array_sort(all, compare_places);

    const struct job_place *places = (const struct job_place *)(void *)all->data;
    struct record_filter filter = *plan->filter;
    struct scan_plan part = *plan;
    part.filter = &filter;
    for (size_t first = 0, end = 0; first < all->len; first = end) {
        g_autoptr(GArray) ids = filter.jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
        for (size_t samples = 0;
             end < all->len && (samples < samples_at_a_time || places[end].host == places[end - 1].host);
             end++) {
            samples += places[end].samples;
            g_array_append_vals(ids, &places[end].id, 1);
        }
        ids_sort(ids);
        g_autoptr(GPtrArray) streams = find_streams(analysis, &part, true);
        /* Jobs elsewhere may have the same ids. */
        for (guint i = 0; i < streams->len; i++) {
            const struct sample_stream *stream = streams->pdata[i];
            if (strcmp(stream->host, places[first].host) >= 0 &&
                strcmp(stream->host, places[end - 1].host) <= 0)
                handler(context, stream);
        }
    }
}

void sample_streams_walk(struct analysis *analysis, const struct scan_plan *plan, bool summed,
                         sample_stream_handler *handler, void *context)
{
    if (summed && plan->grouping != GROUP_BY_NODE_AND_ID) {
        walk_across_nodes(analysis, plan, handler, context);
        return;
    }
    struct record_filter filter = *plan->filter;
    struct scan_plan part = *plan;
    part.filter = &filter;
    for (guint n = 0; n < analysis->nodes->len; n++) {
        filter.first_node = n;
        filter.end_node = n + 1;
        g_autoptr(GPtrArray) streams = find_streams(analysis, &part, summed);
        for (guint i = 0; i < streams->len; i++)
            handler(context, streams->pdata[i]);
    }
}
