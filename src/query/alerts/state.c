#include "query/alerts/state.h"

#include "analysis/uptime.h"
#include "base/hostlist.h"

enum {
    LISTED_JOBS = 10,
    /* Of a cluster, so many stand for all. */
    NODES_ASKED = 20,
};

static char *key_of(const struct alert *alert)
{
    return g_strdup_printf("%p %p %p %p %p %p", (const void *)alert->rule, (const void *)alert->cluster,
                           (const void *)alert->user, (const void *)alert->project,
                           (const void *)alert->partition,
                           alert->is_of_batch ? NULL : (const void *)alert->host);
}

static bool belongs(const struct alert *sighting, const struct alert *alert, int64_t quiet_ms)
{
    /* One that is still open has not been seen to stop, however long ago it was last seen. */
    bool is_open = alert->id && !alert->resolved_ms;
    return (is_open || sighting->seen.from_ms <= alert->seen.to_ms + quiet_ms) &&
           sighting->seen.to_ms >= alert->seen.from_ms - quiet_ms;
}

guint alert_job_count(const char *jobs)
{
    g_auto(GStrv) ids = g_strsplit(jobs, ",", -1);
    return g_strv_length(ids);
}

static const char *with_job(const char *jobs, const char *job)
{
    g_auto(GStrv) known = g_strsplit(jobs, ",", -1);
    if (!*job || g_strv_contains((const char *const *)known, job))
        return jobs;
    g_autofree char *more = g_strconcat(alert_job_count(jobs) < LISTED_JOBS ? jobs : strchr(jobs, ',') + 1,
                                        *jobs ? "," : "", job, NULL);
    return g_intern_string(more);
}

static void absorb(struct alert *alert, const struct alert *sighting)
{
    struct alert before = *alert;
    if (sighting->seen.to_ms > alert->seen.to_ms) {
        alert->host = sighting->host;
        alert->evidence = sighting->evidence;
        alert->advice = sighting->advice;
        alert->fit = sighting->fit;
        alert->resolved_ms = sighting->seen.to_ms > alert->resolved_ms ? 0 : alert->resolved_ms;
    }
    if (sighting->seen.to_ms > alert->seen.to_ms || alert_job_count(alert->jobs) < LISTED_JOBS)
        alert->jobs = with_job(alert->jobs, sighting->jobs);
    alert->waiting = MAX(alert->waiting, sighting->waiting);
    window_widen(&alert->seen, sighting->seen);
    alert->is_changed |= alert->jobs != before.jobs || alert->waiting != before.waiting ||
                         memcmp(&alert->seen, &before.seen, sizeof before.seen) != 0;
}

static void note_place(GHashTable *places, const GArray *alerts, guint index)
{
    g_autofree char *key = key_of(&g_array_index(alerts, struct alert, index));
    GArray *indexes = g_hash_table_lookup(places, key);
    if (!indexes)
        g_hash_table_insert(places, g_steal_pointer(&key), indexes = g_array_new(FALSE, FALSE, sizeof index));
    g_array_append_val(indexes, index);
}

void alerts_absorb(GArray *alerts, const GArray *sightings, int64_t quiet_ms)
{
    g_autoptr(GHashTable) places =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < alerts->len; i++)
        note_place(places, alerts, i);
    for (guint s = 0; s < sightings->len; s++) {
        struct alert sighting = g_array_index(sightings, struct alert, s), *home = NULL;
        g_autofree char *key = key_of(&sighting);
        const GArray *indexes = g_hash_table_lookup(places, key);
        for (guint i = indexes ? indexes->len : 0; !home && i-- > 0;) {
            struct alert *alert = &g_array_index(alerts, struct alert, g_array_index(indexes, guint, i));
            home = belongs(&sighting, alert, quiet_ms) ? alert : NULL;
        }
        sighting.is_changed = true;
        if (home)
            absorb(home, &sighting);
        else
            note_place(places, alerts, g_array_append_val(alerts, sighting)->len - 1);
    }
}

/* Of struct window: when a node was up or, for a cluster as a whole, the days with its scheduler's records.
 */
static GArray *times_heard(struct analysis *analysis, const struct node *node, struct window after)
{
    GArray *times = g_array_new(FALSE, FALSE, sizeof(struct window));
    const struct record_filter filter = {.first_node = node->index, node->index + 1};
    analysis_set_window(analysis, after);
    g_autoptr(GArray) found =
        *node->name
            ? uptime_find(analysis, &(struct scan_plan){&filter, GROUP_BY_NODE, .has_heartbeats = true},
                          &(struct uptime_plan){.window = after})
            : node_entries(analysis->catalog, node, TOPIC_ALLOCATIONS, after);
    for (guint i = 0; i < found->len; i++) {
        const struct uptime_span *span = *node->name ? &g_array_index(found, struct uptime_span, i) : NULL;
        int64_t day_ms =
            span ? 0 : time_floor(g_array_index(found, struct catalog_entry, i).head.first_ms, DAY_MS);
        if (!span || (span->is_up && !span->is_of_gpus))
            g_array_append_vals(times, span ? &span->time : &(struct window){day_ms, day_ms + DAY_MS}, 1);
    }
    return times;
}

/* When the node had been heard from for so long after a time, or 0. */
static int64_t heard_for(struct analysis *analysis, const struct node *node, struct window after,
                         int64_t length_ms)
{
    g_autoptr(GArray) times = times_heard(analysis, node, after);
    int64_t until_ms = after.from_ms;
    for (guint i = 0; i < times->len; i++) {
        int64_t from_ms = MAX(until_ms, g_array_index(times, struct window, i).from_ms);
        until_ms = MAX(from_ms, MIN(g_array_index(times, struct window, i).to_ms, after.to_ms));
        if (until_ms - from_ms >= length_ms)
            return from_ms + length_ms;
        length_ms -= until_ms - from_ms;
    }
    return 0;
}

static bool is_on_cluster(const struct alert *alert, const struct node *node)
{
    return !*alert->cluster || node->cluster == alert->cluster;
}

static bool is_host_of(const struct alert *alert, const struct node *node)
{
    return node->sources && is_on_cluster(alert, node) &&
           (!*alert->host || hostlist_matches(alert->host, node->name));
}

/* 0 unless it has been quiet for so long. A snooze also keeps it from coming back as a new one. */
static int64_t quiet_since(struct analysis *analysis, const struct alert *alert, int64_t quiet_ms,
                           int64_t now_ms)
{
    if (alert->resolved_ms || alert->snoozed_until_ms > now_ms || now_ms - alert->seen.to_ms < quiet_ms)
        return 0;
    /* Of a project, and of nodes that send no samples, only the scheduler tells. */
    bool has_samples = false;
    for (guint n = 0; (*alert->user || !*alert->project) && !has_samples && n < analysis->nodes->len; n++)
        has_samples = is_host_of(alert, analysis->nodes->pdata[n]);
    int64_t resolved_ms = 0;
    for (guint n = 0, asked = 0; !resolved_ms && n < analysis->nodes->len && asked < NODES_ASKED; n++) {
        const struct node *node = analysis->nodes->pdata[n];
        if (has_samples ? !is_host_of(alert, node) : *node->name || !is_on_cluster(alert, node))
            continue;
        asked++;
        resolved_ms = heard_for(analysis, node, (struct window){alert->seen.to_ms, now_ms}, quiet_ms);
    }
    return resolved_ms;
}

int64_t alerts_first_quiet(const GArray *alerts, struct analysis *analysis, int64_t quiet_ms, int64_t now_ms)
{
    int64_t first_ms = now_ms;
    for (guint i = 0; i < alerts->len; i++) {
        const struct alert *alert = &g_array_index(alerts, struct alert, i);
        if (alert->seen.to_ms < first_ms && quiet_since(analysis, alert, quiet_ms, now_ms))
            first_ms = alert->seen.to_ms;
    }
    return first_ms;
}

void alerts_resolve_quiet(GArray *alerts, struct analysis *analysis, int64_t quiet_ms, int64_t now_ms)
{
    for (guint i = 0; i < alerts->len; i++) {
        struct alert *alert = &g_array_index(alerts, struct alert, i);
        int64_t resolved_ms = quiet_since(analysis, alert, quiet_ms, now_ms);
        alert->resolved_ms = resolved_ms ? resolved_ms : alert->resolved_ms;
        alert->is_changed |= resolved_ms != 0;
    }
}
