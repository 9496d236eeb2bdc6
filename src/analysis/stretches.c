#include "analysis/stretches.h"

#include "base/order.h"

struct sighting {
    int64_t time_ms;
    bool gpus_fail;
};

/* The median of a day's gaps. Too few say nothing, unless nothing else is known. */
static void find_interval(struct sampling *sampling, const GArray *sightings)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 1; i < sightings->len; i++) {
        const struct sighting *sighting = &g_array_index(sightings, struct sighting, i);
        if (sighting->time_ms > sighting[-1].time_ms)
            g_array_append_vals(gaps, &(int64_t){sighting->time_ms - sighting[-1].time_ms}, 1);
    }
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
    g_array_sort(all, order_int64);
    find_interval(sampling, all);
    struct stretch *last = NULL;
    for (guint i = 0; i < all->len;) {
        struct sighting now = g_array_index(all, struct sighting, i);
        for (; i < all->len && g_array_index(all, struct sighting, i).time_ms == now.time_ms; i++)
            now.gpus_fail |= g_array_index(all, struct sighting, i).gpus_fail;
        if (!last || last->gpus_fail != now.gpus_fail ||
            now.time_ms - last->time.to_ms > last->longest_gap_ms) {
            g_array_append_vals(stretches,
                                &(struct stretch){{now.time_ms, 0}, longest_gap(sampling), now.gpus_fail}, 1);
            last = &g_array_index(stretches, struct stretch, stretches->len - 1);
        }
        last->time.to_ms = now.time_ms;
    }
}
