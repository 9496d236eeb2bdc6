#include "analysis/load.h"

#include "analysis/load_summaries.h"
#include "analysis/streams.h"
#include "analysis/timeline.h"
#include "base/order.h"

struct load_search {
    int64_t bucket_ms;
    struct load_series **by_node;
    struct load_series *summing;
    struct analysis *analysis;
    const struct day_set *counted; /* the days that are scanned for their own sake; NULL for all */
};

int64_t load_bucket_start(int64_t time_ms, int64_t bucket_ms)
{
    /* 1970 began on a Thursday. */
    int64_t shift_ms = bucket_ms == WEEK_MS ? 3 * DAY_MS : 0;
    return time_floor(time_ms + shift_ms, bucket_ms) - shift_ms;
}

static struct load_series *series_new(void)
{
    struct load_series *series = g_new0(struct load_series, 1);
    series->nodes = g_array_new(FALSE, FALSE, sizeof(struct load_node));
    series->rows = g_array_new(FALSE, TRUE, sizeof(struct load_row));
    return series;
}

void load_series_free(gpointer data)
{
    struct load_series *series = data;
    g_array_unref(series->nodes);
    g_array_unref(series->rows);
    g_free(series);
}

/* Rows are nearly always asked for in the order of time, so the search is from the end. */
static struct load_row *row_at(GArray *rows, int64_t time_ms)
{
    guint after = rows->len;
    while (after > 0 && g_array_index(rows, struct load_row, after - 1).time_ms > time_ms)
        after--;
    if (after > 0 && g_array_index(rows, struct load_row, after - 1).time_ms == time_ms)
        return &g_array_index(rows, struct load_row, after - 1);
    struct load_row fresh = {.time_ms = time_ms};
    return &g_array_index(g_array_insert_val(rows, after, fresh), struct load_row, after);
}

static void add_point(void *context, const struct point *point)
{
    struct load_search *search = context;
    GArray *rows = search->summing->rows;
    int64_t *first_sample_ms = &g_array_index(search->summing->nodes, struct load_node, 0).first_sample_ms;
    *first_sample_ms = MIN(*first_sample_ms, point->time_ms);
    if (search->bucket_ms == 0 || point->is_instant) {
        int64_t time_ms =
            search->bucket_ms ? load_bucket_start(point->time_ms, search->bucket_ms) : point->time_ms;
        totals_add(&row_at(rows, time_ms)->totals, point);
        return;
    }
    /* Our samples stand for the time before them, which may reach into earlier buckets. */
    for (int64_t from_ms = point_start(point); from_ms < point->time_ms;) {
        int64_t bucket_start_ms = load_bucket_start(from_ms, search->bucket_ms);
        struct point part = *point;
        part.time_ms = MIN(point->time_ms, bucket_start_ms + search->bucket_ms);
        part.span_ms = part.time_ms - from_ms;
        for (int i = 0; i < AMOUNT_COUNT; i++)
            part.amount[i] *= (double)part.span_ms / (double)point->span_ms;
        totals_add(&row_at(rows, bucket_start_ms)->totals, &part);
        from_ms = part.time_ms;
    }
}

static struct load_series *series_of(struct load_search *search, struct node *node)
{
    if (!search->by_node[node->index]) {
        search->by_node[node->index] = series_new();
        g_array_append_vals(search->by_node[node->index]->nodes, &(struct load_node){node, INT64_MAX}, 1);
    }
    return search->by_node[node->index];
}

/* Just after the agent's latest sample, a run's samples are of one job and not yet of the node. */
static void wait_for_agent(struct analysis *analysis, struct node *node, GArray *points)
{
    int64_t agent_ms = analysis_bounds(analysis, node, SOURCE_AGENT).to_ms;
    guint kept = points->len;
    while (kept > 0 && g_array_index(points, struct point, kept - 1).time_ms > agent_ms)
        kept--;
    if (agent_ms > 0 &&
        g_array_index(points, struct point, points->len - 1).time_ms - agent_ms <= SONAR_INTERVAL_MS)
        g_array_set_size(points, kept);
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    struct load_search *search = context;
    if (search->counted && !day_set_has(search->counted, node->short_name, tracks_time(tracks)))
        return;
    struct timeline timeline = {0};
    for (guint i = 0; i < tracks->len; i++) {
        const struct track *track = tracks->pdata[i];
        if (track->source == SOURCE_RUN && search->bucket_ms == 0)
            wait_for_agent(search->analysis, node, track->points);
        if (track->points->len > 0)
            timeline_add(&timeline, track->points);
    }
    search->summing = timeline.pending ? series_of(search, node) : NULL;
    timeline_flush(&timeline, INT64_MAX, add_point, search);
}

GArray *load_of_day(struct node *node, const GPtrArray *tracks, int64_t *first_sample_ms)
{
    g_autofree struct load_series **by_node = g_new0(struct load_series *, node->index + 1);
    add_tracks(&(struct load_search){.bucket_ms = DAY_MS, .by_node = by_node}, node, tracks);
    struct load_series *series = by_node[node->index];
    *first_sample_ms = g_array_index(series->nodes, struct load_node, 0).first_sample_ms;
    GArray *rows = g_array_ref(series->rows);
    load_series_free(series);
    return rows;
}

static void add_summary(void *context, struct node *node, int64_t first_sample_ms, const struct load_row *row)
{
    struct load_search *search = context;
    struct load_series *series = series_of(search, node);
    struct load_node *own = &g_array_index(series->nodes, struct load_node, 0);
    own->first_sample_ms = MIN(own->first_sample_ms, first_sample_ms);
    totals_extend(&row_at(series->rows, load_bucket_start(row->time_ms, search->bucket_ms))->totals,
                  &row->totals);
}

GPtrArray *load_find(struct analysis *analysis, const struct scan_plan *plan, int64_t bucket_ms)
{
    g_autofree struct load_series **by_node = g_new0(struct load_series *, analysis->nodes->len + 1);
    struct load_search search = {.bucket_ms = bucket_ms, .by_node = by_node, .analysis = analysis};
    g_autoptr(DaySet) unsummarised =
        bucket_ms >= DAY_MS ? load_summaries_read(analysis, plan, add_summary, &search) : NULL;
    g_autoptr(DaySet) with_look_back = unsummarised ? day_set_spread(unsummarised, -STREAM_MEMORY_MS) : NULL;
    struct scan_plan rest = *plan;
    rest.days = with_look_back;
    /* The heartbeats that thinning leaves would pass for an idle node. */
    const struct window kept = {catalog_thinned_before(analysis->catalog), TIME_MAX_MS};
    rest.window = kept.from_ms ? &kept : rest.window;
    search.counted = unsummarised;
    scan_samples(analysis, &rest, &(struct scan_visitor){.context = &search, .on_tracks = add_tracks});

    GPtrArray *all = g_ptr_array_new_with_free_func(load_series_free);
    for (guint i = 0; i < analysis->nodes->len; i++)
        if (by_node[i])
            g_ptr_array_add(all, by_node[i]);
    return all;
}

static gint compare_rows(gconstpointer a, gconstpointer b)
{
    return ORDER((*(struct load_row *const *)a)->time_ms, (*(struct load_row *const *)b)->time_ms);
}

void load_group(GPtrArray *series)
{
    if (series->len == 0)
        return;
    struct load_series *sum = series_new();
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (guint s = 0; s < series->len; s++) {
        const struct load_series *part = series->pdata[s];
        g_array_append_vals(sum->nodes, part->nodes->data, part->nodes->len);
        for (guint r = 0; r < part->rows->len; r++)
            g_ptr_array_add(rows, &g_array_index(part->rows, struct load_row, r));
    }
    g_ptr_array_sort(rows, compare_rows);
    for (guint r = 0; r < rows->len; r++) {
        const struct load_row *row = rows->pdata[r];
        struct load_row *stacked = row_at(sum->rows, row->time_ms);
        totals_stack(&stacked->totals, &row->totals);
        for (int i = 0; i < WHOLE_FIGURES; i++)
            stacked->whole.mean[i] += row->whole.mean[i];
        stacked->whole.known |= row->whole.known;
    }
    g_ptr_array_set_size(series, 0);
    g_ptr_array_add(series, sum);
}

uint32_t load_batch_end(struct analysis *analysis, const struct record_filter *filter, uint32_t first_node,
                        int64_t bucket_ms)
{
    const int64_t most_rows = 200000, agent_interval_ms = 30 * SECOND_MS;
    uint32_t end = first_node;
    for (int64_t rows = 0; end < analysis->nodes->len && rows < most_rows; end++) {
        struct node *node = analysis->nodes->pdata[end];
        if (bucket_ms >= DAY_MS || !filter_takes_node(filter, node))
            continue;
        struct window sampled = analysis_all_bounds(analysis, node);
        int64_t step_ms = bucket_ms                             ? bucket_ms
                          : node->sources == 1U << SOURCE_SONAR ? SONAR_INTERVAL_MS
                                                                : agent_interval_ms;
        if (sampled.from_ms <= sampled.to_ms)
            rows += (sampled.to_ms - sampled.from_ms) / step_ms;
    }
    return end;
}
