#include "analysis/profile.h"

#include "analysis/job_search.h"
#include "base/order.h"

#include <math.h>

/* A run's last sample can come a moment after the one before, and a rate over that moment is noise. */
#define SHORTEST_RATE_SPAN_MS 100

struct found_stream {
    struct profile_stream stream;
    struct stream_key key;
    struct job_key job;
    bool is_kept;
};

struct profile_search {
    const struct profile_plan *plan;
    struct profile *profile;
    GHashTable *streams;
    GArray *moments;
};

static guint found_hash(gconstpointer key)
{
    return stream_key_hash(&((const struct found_stream *)key)->key);
}

static gboolean found_equal(gconstpointer a, gconstpointer b)
{
    const struct found_stream *left = a, *right = b;
    return left->stream.node == right->stream.node && left->stream.command == right->stream.command &&
           stream_key_equal(&left->key, &right->key) && job_key_equal(&left->job, &right->job);
}

static double limited(double value, enum level level, double highest)
{
    bool is_memory = level == LEVEL_VIRTUAL_KIB || level == LEVEL_RESIDENT_KIB || level == LEVEL_GPU_KIB;
    double limit = is_memory ? highest * KIB_PER_GIB : highest;
    return highest == 0 || value <= limit ? value : value > 2 * limit ? 0 : limit;
}

static void add_reading(void *context, const struct reading *reading)
{
    struct profile_search *search = context;
    const struct series *series = reading->series;
    const struct point *point = &reading->point;
    struct found_stream wanted = {{reading->node, series->command, series->stream.pid, point->time_ms, 0},
                                  series->stream,
                                  *reading->job,
                                  false};
    struct found_stream *found = g_hash_table_lookup(search->streams, &wanted);
    if (!found) {
        found = g_new(struct found_stream, 1);
        *found = wanted;
        g_hash_table_add(search->streams, found);
        g_ptr_array_add(search->profile->streams, found);
    }

    struct profile_cell cell = {
        .stream = &found->stream, .time_ms = point->time_ms, .processes = MAX(1, point->processes)};
    for (enum level i = 0; i < LEVEL_COUNT; i++)
        cell.level[i] = point->known & KNOWN_LEVEL(i) ? point->level[i] : NAN;
    bool is_sliver = !point->is_instant && point->span_ms < SHORTEST_RATE_SPAN_MS &&
                     !(reading->use->flags & ROW_BEGINS_STREAM);
    double damping = is_sliver ? (double)point->span_ms / SHORTEST_RATE_SPAN_MS : 1;
    cell.level[LEVEL_CPU_PCT] *= damping;
    /* Sonar's counters went on through any gap in its samples. */
    struct point gain = *point;
    gain.span_ms = reading->use->span_ms;
    for (enum amount i = 0; i < AMOUNT_COUNT; i++)
        cell.level[PROFILE_RATE(i)] = gain.span_ms > 0 ? point_per_second(&gain, i) * damping : NAN;
    for (enum level i = 0; i < LEVEL_THREADS; i++)
        cell.level[i] = isnan(cell.level[i]) ? NAN : limited(cell.level[i], i, search->plan->highest);
    g_array_append_val(search->profile->cells, cell);
}

/* The time of one of the job's summed points, which names the row of the samples in it. */
struct moment {
    struct job_key job;
    int64_t time_ms;
};

static void add_moment(void *context, const struct job *job, const struct point *point)
{
    struct moment moment = {job->key, point->time_ms};
    g_array_append_val(((struct profile_search *)context)->moments, moment);
}

static gint compare_streams(gconstpointer a, gconstpointer b)
{
    const struct profile_stream *left = *(struct profile_stream *const *)a,
                                *right = *(struct profile_stream *const *)b;
    int order = ORDER(left->first_ms, right->first_ms);
    order = order ? order : strcmp(left->command, right->command);
    order = order ? order : ORDER(left->pid, right->pid);
    return order ? order : ORDER(left->node->index, right->node->index);
}

static gint compare_cell_times(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct profile_cell *)a)->time_ms, ((const struct profile_cell *)b)->time_ms);
}

static gint compare_cells(gconstpointer a, gconstpointer b)
{
    const struct profile_cell *left = a, *right = b;
    int order = ORDER(left->row_ms, right->row_ms);
    order = order ? order : ORDER(left->stream->index, right->stream->index);
    return order ? order : ORDER(left->time_ms, right->time_ms);
}

/* An older job whose id has come round has the same key. */
static bool is_of_job(const struct job_key *key, int64_t time_ms, const struct job *job)
{
    return job_key_equal(key, &job->key) && time_ms >= job->totals.start_ms;
}

/* NULL keeps all jobs. */
static void keep_job(struct profile *profile, const struct job *job)
{
    guint kept = 0;
    for (guint i = 0; i < profile->cells->len; i++) {
        struct profile_cell cell = g_array_index(profile->cells, struct profile_cell, i);
        struct found_stream *found = (struct found_stream *)cell.stream;
        if (job && !is_of_job(&found->job, cell.time_ms, job))
            continue;
        found->stream.first_ms = found->is_kept ? MIN(found->stream.first_ms, cell.time_ms) : cell.time_ms;
        found->is_kept = true;
        g_array_index(profile->cells, struct profile_cell, kept++) = cell;
    }
    g_array_set_size(profile->cells, kept);
    for (guint i = profile->streams->len; i-- > 0;)
        if (!((const struct found_stream *)profile->streams->pdata[i])->is_kept)
            g_ptr_array_remove_index_fast(profile->streams, i);

    g_ptr_array_sort(profile->streams, compare_streams);
    for (guint i = 0; i < profile->streams->len; i++) {
        struct profile_stream *stream = profile->streams->pdata[i];
        stream->index = i;
        profile->has_several_nodes |=
            stream->node != ((struct profile_stream *)profile->streams->pdata[0])->node;
    }
}

/* Samples of several nodes that were summed into one point share a row. */
static void place_by_moments(GArray *cells, const GArray *moments, const struct job *job)
{
    g_array_sort(cells, compare_cell_times);
    int64_t row_ms = UNKNOWN;
    for (guint c = 0, m = 0; c < cells->len; c++) {
        struct profile_cell *cell = &g_array_index(cells, struct profile_cell, c);
        for (; m < moments->len && g_array_index(moments, struct moment, m).time_ms <= cell->time_ms; m++) {
            const struct moment *moment = &g_array_index(moments, struct moment, m);
            if (is_of_job(&moment->job, moment->time_ms, job))
                row_ms = moment->time_ms;
        }
        cell->row_ms = row_ms == UNKNOWN ? cell->time_ms : row_ms;
    }
}

static void keep_last_of_each_row(GArray *cells)
{
    guint kept = 0;
    for (guint i = 0; i < cells->len; i++) {
        struct profile_cell cell = g_array_index(cells, struct profile_cell, i);
        const struct profile_cell *last = kept ? &g_array_index(cells, struct profile_cell, kept - 1) : NULL;
        kept -= last && last->row_ms == cell.row_ms && last->stream == cell.stream;
        g_array_index(cells, struct profile_cell, kept++) = cell;
    }
    g_array_set_size(cells, kept);
}

/* Gives each group of rows the time of its middle one. */
static void place_in_buckets(GArray *cells, size_t rows_per_bucket)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint first = 0, end = 0; first < cells->len; first = end) {
        for (g_array_set_size(rows, 0); end < cells->len; end++) {
            int64_t row_ms = g_array_index(cells, struct profile_cell, end).row_ms;
            if (rows->len > 0 && g_array_index(rows, int64_t, rows->len - 1) == row_ms)
                continue;
            if (rows->len == rows_per_bucket)
                break;
            g_array_append_val(rows, row_ms);
        }
        for (guint i = first; i < end; i++)
            g_array_index(cells, struct profile_cell, i).row_ms = g_array_index(rows, int64_t, rows->len / 2);
    }
}

static void average_each_row(GArray *cells)
{
    struct profile_cell *all = (struct profile_cell *)(void *)cells->data;
    guint kept = 0;
    for (guint first = 0, end = 0; first < cells->len; first = end) {
        double sums[PROFILE_FIGURES] = {0}, counts[PROFILE_FIGURES] = {0};
        for (;
             end < cells->len && all[end].row_ms == all[first].row_ms && all[end].stream == all[first].stream;
             end++) {
            for (int i = 0; i < PROFILE_FIGURES; i++) {
                sums[i] += isnan(all[end].level[i]) ? 0 : all[end].level[i];
                counts[i] += !isnan(all[end].level[i]);
            }
        }
        struct profile_cell *mean = &all[kept++];
        *mean = all[end - 1];
        for (int i = 0; i < PROFILE_FIGURES; i++)
            mean->level[i] = counts[i] > 0 ? sums[i] / counts[i] : NAN;
    }
    g_array_set_size(cells, kept);
}

struct profile *profile_find(struct analysis *analysis, const struct scan_plan *scan,
                             const struct profile_plan *plan)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->streams = g_ptr_array_new_with_free_func(g_free);
    GArray *cells = profile->cells = g_array_new(FALSE, FALSE, sizeof(struct profile_cell));
    g_autoptr(GHashTable) streams = g_hash_table_new(found_hash, found_equal);
    g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
    struct profile_search search = {.plan = plan, .profile = profile, .streams = streams, .moments = moments};
    g_autoptr(GPtrArray) jobs =
        jobs_find(analysis, scan, &(struct job_observer){&search, add_reading, add_moment});
    if (jobs->len == 0)
        return profile;

    const struct job *newest = jobs->pdata[jobs->len - 1];
    keep_job(profile, plan->by_minute ? NULL : newest);
    profile->namesakes = plan->by_minute ? 0 : jobs->len - 1;
    if (!plan->by_minute)
        place_by_moments(cells, moments, newest);
    for (guint i = 0; i < cells->len; i++) {
        struct profile_cell *cell = &g_array_index(cells, struct profile_cell, i);
        profile->has_rolled_up |= cell->processes > 1;
        if (plan->by_minute)
            cell->row_ms = time_floor(cell->time_ms + MINUTE_MS / 2, MINUTE_MS);
    }
    g_array_sort(cells, compare_cells);
    keep_last_of_each_row(cells);
    if (plan->rows_per_bucket > 1) {
        place_in_buckets(cells, plan->rows_per_bucket);
        g_array_sort(cells, compare_cells);
        average_each_row(cells);
    }
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    g_ptr_array_unref(profile->streams);
    g_array_unref(profile->cells);
    g_free(profile);
}
