#include "analysis/stretches.h"

#include "base/order.h"

#define STEADY_GAPS 5

struct sighting {
    int64_t time_ms;
    bool gpus_fail;
};

static int64_t gap_before(const GArray *sightings, guint index)
{
    const struct sighting *sighting = &g_array_index(sightings, struct sighting, index);
    return sighting->time_ms - sighting[-1].time_ms;
}

/* The median of a day's gaps. Too few say nothing, unless nothing else is known. */
static void find_interval(struct sampling *sampling, const GArray *sightings)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 1; i < sightings->len; i++)
        g_array_append_vals(gaps, &(int64_t){gap_before(sightings, i)}, 1);
    g_array_sort(gaps, order_int64);
    if (gaps->len >= 3 || (gaps->len > 0 && !sampling->found_ms))
        sampling->found_ms = MIN(g_array_index(gaps, int64_t, (gaps->len - 1) / 2), HOUR_MS);
}

/* One sample may be missing. An interval that was found gets half of one more, for samples that are late. */
static int64_t longest_gap(const struct sampling *sampling)
{
    if (sampling->given_ms)
        return 2 * sampling->given_ms;
    return (sampling->found_ms ? sampling->found_ms : SONAR_INTERVAL_MS) * 5 / 2;
}

/* On the day that a node's interval is changed, several like gaps in a row show the other one. */
static int64_t longest_gap_around(const struct sampling *sampling, const GArray *sightings, guint index)
{
    struct sampling local = *sampling;
    for (guint first = MAX(index, STEADY_GAPS + 1) - STEADY_GAPS;
         first <= index + 1 && first + STEADY_GAPS <= sightings->len; first++) {
        int64_t least_ms = INT64_MAX, most_ms = 0;
        for (guint i = first; i < first + STEADY_GAPS; i++) {
            least_ms = MIN(least_ms, gap_before(sightings, i));
            most_ms = MAX(most_ms, gap_before(sightings, i));
        }
        if (most_ms - least_ms <= least_ms / 10 && least_ms <= HOUR_MS && least_ms > longest_gap(&local))
            local.found_ms = least_ms;
    }
    return longest_gap(&local);
}

static void keep_one_for_each_time(GArray *sightings)
{
    struct sighting *all = (void *)sightings->data;
    guint kept = 0;
    g_array_sort(sightings, order_int64);
    for (guint i = 0; i < sightings->len; i++)
        if (kept > 0 && all[kept - 1].time_ms == all[i].time_ms)
            all[kept - 1].gpus_fail |= all[i].gpus_fail;
        else
            all[kept++] = all[i];
    g_array_set_size(sightings, kept);
}

void stretches_add_day(GArray *stretches, const GPtrArray *tracks, struct sampling *sampling)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct sighting));
    for (guint t = 0; t < tracks->len; t++) {
        const struct track *track = tracks->pdata[t];
        /* A run says nothing of the time without runs. */
        for (guint i = 0; track->source != SOURCE_RUN && i < track->points->len; i++) {
            const struct point *point = &g_array_index(track->points, struct point, i);
            g_array_append_vals(all, &(struct sighting){point->time_ms, point->gpu_failing}, 1);
        }
    }
    keep_one_for_each_time(all);
    find_interval(sampling, all);
    struct stretch *last = NULL;
    for (guint i = 0; i < all->len; i++) {
        struct sighting now = g_array_index(all, struct sighting, i);
        if (!last || last->gpus_fail != now.gpus_fail ||
            (gap_before(all, i) > longest_gap(sampling) &&
             gap_before(all, i) > longest_gap_around(sampling, all, i))) {
            struct stretch next = {{now.time_ms, 0}, longest_gap_around(sampling, all, i), now.gpus_fail};
            g_array_append_val(stretches, next);
            last = &g_array_index(stretches, struct stretch, stretches->len - 1);
        }
        last->time.to_ms = now.time_ms;
    }
}
