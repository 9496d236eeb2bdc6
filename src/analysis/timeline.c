#include "analysis/timeline.h"

#include "base/order.h"

/* Samples that are this far apart are never of one round, however seldom their nodes are sampled. */
#define WIDEST_GAP_IN_ROUND_MS (4 * MINUTE_MS)

void timeline_add(struct timeline *timeline, GArray *points)
{
    timeline->has_several_tracks = timeline->pending != NULL;
    if (timeline->pending)
        g_array_append_vals(timeline->pending, points->data, points->len);
    else
        timeline->pending = g_array_ref(points);
}

void timeline_clear(struct timeline *timeline)
{
    g_clear_pointer(&timeline->pending, g_array_unref);
}

static gint compare_times(gconstpointer a, gconstpointer b)
{
    const struct point *left = a, *right = b;
    return left->time_ms != right->time_ms ? ORDER(left->time_ms, right->time_ms)
                                           : ORDER(left->lane, right->lane);
}

/*
 * Sonar's nodes each sample at their own offset. A round goes on until a node comes again, or there is a
 * pause of half an interval. Returns how many points it used.
 */
static size_t sum_rounds(const struct point *const *points, size_t count, int64_t complete_until_ms,
                         point_handler *handler, void *context)
{
    uint32_t low_lane = UINT32_MAX, high_lane = 0;
    for (size_t i = 0; i < count; i++) {
        low_lane = MIN(low_lane, points[i]->lane);
        high_lane = MAX(high_lane, points[i]->lane);
    }
    g_autofree size_t *round_of_lane = g_new0(size_t, high_lane - low_lane + 1);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct point sum = *points[end];
        round_of_lane[points[end++]->lane - low_lane] = first + 1;
        for (; end < count && round_of_lane[points[end]->lane - low_lane] != first + 1; end++) {
            int64_t widest_gap_ms =
                MIN(MAX(points[end - 1]->span_ms, points[end]->span_ms) / 2, WIDEST_GAP_IN_ROUND_MS);
            if (points[end]->time_ms - points[end - 1]->time_ms > widest_gap_ms)
                break;
            round_of_lane[points[end]->lane - low_lane] = first + 1;
            point_add(&sum, points[end]);
        }
        if (end == count && points[end - 1]->time_ms + WIDEST_GAP_IN_ROUND_MS >= complete_until_ms)
            return first;
        handler(context, &sum);
    }
    return count;
}

static int64_t covers_from(const struct point *point)
{
    return point->time_ms - point->span_ms;
}

/* Aligned samples are a few milliseconds apart, which is not worth a step of its own. */
static int64_t slack_of(const struct point *point)
{
    return MIN(point->span_ms / 10, 2 * SECOND_MS);
}

static gint compare_starts(gconstpointer a, gconstpointer b)
{
    const struct point *left = a, *right = b;
    int order = ORDER(covers_from(left), covers_from(right));
    return order ? order : compare_times(left, right);
}

/* Moves the amounts of a step out of a point that goes on beyond it. */
static void take_part_until(struct point *point, const struct point *step, struct point *part)
{
    int64_t from_ms = MAX(covers_from(step), covers_from(point));
    double share = fmin(1, (double)MAX(0, step->time_ms - from_ms) /
                               (double)MAX(1, point->time_ms - point->over_ms - from_ms));
    for (int i = 0; i < AMOUNT_COUNT; i++) {
        part->amount[i] = floor(point->amount[i] * share);
        point->amount[i] -= part->amount[i];
    }
}

/* Sums the points that cover a step, and takes out those that end with it. */
static void sum_step(GPtrArray *active, struct point *step)
{
    guint kept = 0;
    step->over_ms = INT64_MAX;
    for (guint i = 0; i < active->len; i++) {
        struct point part = *(const struct point *)active->pdata[i];
        step->over_ms =
            MIN(step->over_ms, part.over_ms > 0 ? MAX(0, step->time_ms - (part.time_ms - part.over_ms)) : 0);
        if (covers_from(&part) > covers_from(step) + slack_of(&part))
            part.level[LEVEL_CPU_PCT] *= (double)(step->time_ms - covers_from(&part)) / (double)step->span_ms;
        if (part.time_ms > step->time_ms + slack_of(&part)) {
            take_part_until(active->pdata[i], step, &part);
            active->pdata[kept++] = active->pdata[i];
        }
        point_add(step, &part);
    }
    g_ptr_array_set_size(active, (gint)kept);
}

/* Each of our own points holds for its span, so the sum is a step function, with a step wherever one ends. */
static void sum_steps(struct point *points, size_t count, point_handler *handler, void *context)
{
    g_autoptr(GPtrArray) active = g_ptr_array_new();
    int64_t summed_until_ms = INT64_MIN;
    for (size_t next = 0; next < count || active->len > 0;) {
        int64_t end_ms = INT64_MAX;
        for (guint i = 0; i < active->len; i++)
            end_ms = MIN(end_ms, ((const struct point *)active->pdata[i])->time_ms);
        for (; next < count && covers_from(&points[next]) + slack_of(&points[next]) < end_ms; next++) {
            g_ptr_array_add(active, &points[next]);
            end_ms = MIN(end_ms, points[next].time_ms);
        }
        int64_t start_ms = MAX(summed_until_ms, covers_from(active->pdata[0]));
        end_ms = MAX(end_ms, start_ms + 1);
        struct point step = {.time_ms = end_ms, .span_ms = end_ms - start_ms};
        sum_step(active, &step);
        handler(context, &step);
        summed_until_ms = end_ms;
    }
}

/* Tracks are each in order, so merging neighbours in pairs sorts them in a few passes. */
static void sort_tracks(const struct point **points, const struct point **spare, size_t count)
{
    for (size_t runs = count > 1 ? 2 : 0; runs > 1; memcpy(points, spare, count * sizeof *points)) {
        runs = 0;
        for (size_t first = 0, end = 0; first < count; first = end, runs++) {
            size_t middle = first + 1;
            while (middle < count && compare_times(points[middle - 1], points[middle]) <= 0)
                middle++;
            for (end = MIN(middle + 1, count);
                 end < count && compare_times(points[end - 1], points[end]) <= 0;)
                end++;
            for (size_t to = first, left = first, right = middle; to < end; to++)
                spare[to] = right == end || (left < middle && compare_times(points[left], points[right]) <= 0)
                                ? points[left++]
                                : points[right++];
        }
    }
}

/* Returns the points that are held back, or NULL. */
static GArray *flush_instants(const struct timeline *timeline, int64_t complete_until_ms,
                              point_handler *handler, void *context)
{
    size_t count = timeline->pending->len;
    g_autofree const struct point **sorted = g_new(const struct point *, 2 * count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &g_array_index(timeline->pending, struct point, i);
    if (timeline->has_several_tracks)
        sort_tracks(sorted, sorted + count, count);
    size_t used = sum_rounds(sorted, count, complete_until_ms, handler, context);
    GArray *held = used < count ? g_array_new(FALSE, FALSE, sizeof(struct point)) : NULL;
    for (; used < count; used++)
        g_array_append_vals(held, sorted[used], 1);
    return held;
}

void timeline_flush(struct timeline *timeline, int64_t complete_until_ms, point_handler *handler,
                    void *context)
{
    if (!timeline->pending)
        return;
    struct point *points = (struct point *)(void *)timeline->pending->data;
    size_t count = timeline->pending->len, instants = 0;
    for (size_t i = 0; i < count; i++)
        instants += points[i].is_instant;

    GArray *held = NULL;
    if (count > 0 && instants == count) {
        held = flush_instants(timeline, complete_until_ms, handler, context);
    } else if (timeline->has_several_tracks) {
        g_array_sort(timeline->pending, compare_starts);
        sum_steps(points, count, handler, context);
    } else {
        for (size_t i = 0; i < count; i++)
            handler(context, &points[i]);
    }
    timeline_clear(timeline);
    timeline->pending = held;
}
