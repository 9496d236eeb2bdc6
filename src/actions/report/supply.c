/* What the clusters had to offer, and for how long it was up. */
#include "actions/report/report.h"

#include "analysis/availability.h"
#include "analysis/capacity.h"
#include "base/text.h"

static struct window life_of(const GArray *outages, struct window all)
{
    const struct outage *first = outages->len > 0 ? &g_array_index(outages, struct outage, 0) : NULL,
                        *last = first ? first + outages->len - 1 : NULL;
    return (struct window){
        first && first->is_silent && first->time.from_ms <= all.from_ms ? first->time.to_ms : all.from_ms,
        last && last->is_silent && last->time.to_ms >= all.to_ms ? last->time.from_ms : all.to_ms};
}

GArray *report_find_hosts(struct report *report)
{
    const struct selection *selection = report->selection;
    struct analysis *analysis = selection->analysis;
    analysis_set_window(analysis, report->with_earlier);
    struct record_filter filter = {selection->filter.cluster, selection->filter.visible_clusters,
                                   .hosts = selection->filter.hosts};
    g_autoptr(GArray) spans =
        uptime_find(analysis, &(struct scan_plan){&filter, GROUP_BY_NODE, .has_heartbeats = true},
                    &(struct uptime_plan){.window = report->with_earlier});
    GArray *all = availability_find(analysis, &filter, spans, report->with_earlier);
    for (guint i = 0; i < all->len; i++) {
        const struct availability *host = &g_array_index(all, struct availability, i);
        struct window life = life_of(host->outages, report->with_earlier);
        struct capacity capacity =
            capacity_at(analysis, analysis_node_named(analysis, host->cluster, host->host), life.to_ms);
        g_array_append_vals(report->hosts,
                            &(struct report_host){host->cluster, capacity, life, host->outages}, 1);
        names_add(report->clusters, g_intern_string(host->cluster));
    }
    return all;
}

/* A node counts from when it was first seen, and for the rest of the period in which it was last seen. */
struct supply report_supply(const struct report *report, const char *cluster, struct window window)
{
    struct supply supply = {0};
    for (guint i = 0; i < report->hosts->len; i++) {
        const struct report_host *host = &g_array_index(report->hosts, struct report_host, i);
        struct window time = {MAX(window.from_ms, host->life.from_ms),
                              MIN(MIN(window.to_ms, report->window.to_ms),
                                  period_around(report->period, host->life.to_ms).to_ms)};
        if ((cluster && strcmp(cluster, host->cluster) != 0) || time.from_ms >= time.to_ms)
            continue;
        double length_ms = (double)(time.to_ms - time.from_ms),
               cores = host->capacity.description ? host->capacity.cores : NAN;
        supply.nodes++;
        supply.cores += cores;
        supply.cards += host->capacity.cards;
        supply.hours[RESOURCE_CPU] += cores * length_ms / HOUR_MS;
        supply.hours[RESOURCE_GPU] += host->capacity.cards * length_ms / HOUR_MS;
        supply.node_ms += length_ms;
        for (guint o = 0; o < host->outages->len; o++) {
            struct window out = g_array_index(host->outages, struct outage, o).time;
            supply.down_ms += (double)MAX(0, MIN(out.to_ms, time.to_ms) - MAX(out.from_ms, time.from_ms));
        }
    }
    return supply;
}
