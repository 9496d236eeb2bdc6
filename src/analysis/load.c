#include "analysis/load.h"

#include "analysis/timeline.h"
#include "base/order.h"

struct load_search {
    int64_t bucket_ms;
    struct load_series **by_node;
    struct load_series *summing;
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

static void series_free(gpointer data)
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
    if (rows->len == 0)
        g_array_index(search->summing->nodes, struct load_node, 0).first_sample_ms = point->time_ms;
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
        totals_add(&row_at(rows, bucket_start_ms)->totals, &part);
        from_ms = part.time_ms;
    }
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    struct load_search *search = context;
    if (!search->by_node[node->index]) {
        search->by_node[node->index] = series_new();
        g_array_append_vals(search->by_node[node->index]->nodes, &(struct load_node){.node = node}, 1);
    }
    search->summing = search->by_node[node->index];
    struct timeline timeline = {0};
    for (guint i = 0; i < tracks->len; i++)
        timeline_add(&timeline, ((const struct track *)tracks->pdata[i])->points);
    timeline_flush(&timeline, INT64_MAX, add_point, search);
}

GPtrArray *load_find(struct analysis *analysis, const struct scan_plan *plan, int64_t bucket_ms)
{
    g_autofree struct load_series **by_node = g_new0(struct load_series *, analysis->nodes->len + 1);
    struct load_search search = {.bucket_ms = bucket_ms, .by_node = by_node};
    scan_samples(analysis, plan, &(struct scan_visitor){.context = &search, .on_tracks = add_tracks});
    GPtrArray *all = g_ptr_array_new_with_free_func(series_free);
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
        totals_stack(&row_at(sum->rows, row->time_ms)->totals, &row->totals);
    }
    g_ptr_array_set_size(series, 0);
    g_ptr_array_add(series, sum);
}
