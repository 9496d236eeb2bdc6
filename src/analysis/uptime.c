#include "analysis/uptime.h"

#include "base/order.h"

struct node_uptime {
    bool has_samples;
    int64_t interval_ms;
    int64_t up_since_ms;
    int64_t last_ms;
    int64_t gpus_since_ms;
    bool gpus_fail;
};

struct uptime_search {
    const struct uptime_plan *plan;
    struct node_uptime *nodes;
    GArray *spans;
};

struct moment {
    int64_t time_ms;
    bool gpus_fail;
};

static void add_span(struct uptime_search *search, const struct node *node, struct window time,
                     bool is_of_gpus, bool is_up)
{
    g_array_append_vals(search->spans,
                        &(struct uptime_span){node, node->name, node->cluster, time, is_of_gpus, is_up}, 1);
}

/* One sample may be missing. An interval that was found gets half of one more, for samples that are late. */
static int64_t longest_gap(const struct uptime_search *search, const struct node_uptime *state)
{
    if (search->plan->interval_ms)
        return 2 * search->plan->interval_ms;
    return (state->interval_ms ? state->interval_ms : SONAR_INTERVAL_MS) * 5 / 2;
}

static void end_run(struct uptime_search *search, const struct node *node)
{
    const struct node_uptime *state = &search->nodes[node->index];
    add_span(search, node, (struct window){state->up_since_ms, state->last_ms}, false, true);
    add_span(search, node, (struct window){state->gpus_since_ms, state->last_ms}, true, !state->gpus_fail);
}

static void add_moment(struct uptime_search *search, const struct node *node, struct moment moment)
{
    struct node_uptime *state = &search->nodes[node->index];
    int64_t silent_since_ms = state->has_samples ? state->last_ms : search->plan->window.from_ms;
    bool was_down = moment.time_ms - silent_since_ms > longest_gap(search, state);
    if (was_down && state->has_samples)
        end_run(search, node);
    if (was_down)
        add_span(search, node, (struct window){silent_since_ms, moment.time_ms}, false, false);
    if (was_down || !state->has_samples) {
        state->up_since_ms = state->gpus_since_ms = moment.time_ms;
    } else if (moment.gpus_fail != state->gpus_fail) {
        add_span(search, node, (struct window){state->gpus_since_ms, moment.time_ms}, true,
                 !state->gpus_fail);
        state->gpus_since_ms = moment.time_ms;
    }
    state->has_samples = true;
    state->last_ms = moment.time_ms;
    state->gpus_fail = moment.gpus_fail;
}

/* The median of a day's gaps. Too few say nothing, unless nothing else is known. */
static void find_interval(struct node_uptime *state, const GArray *moments)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 1; i < moments->len; i++) {
        const struct moment *moment = &g_array_index(moments, struct moment, i);
        if (moment->time_ms > moment[-1].time_ms)
            g_array_append_vals(gaps, &(int64_t){moment->time_ms - moment[-1].time_ms}, 1);
    }
    g_array_sort(gaps, order_int64);
    if (gaps->len >= 3 || (gaps->len > 0 && !state->interval_ms))
        state->interval_ms = MIN(g_array_index(gaps, int64_t, (gaps->len - 1) / 2), HOUR_MS);
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    struct uptime_search *search = context;
    g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
    for (guint t = 0; t < tracks->len; t++) {
        const struct track *track = tracks->pdata[t];
        /* A run says nothing of the time without runs. */
        for (guint i = 0; track->source != SOURCE_RUN && i < track->points->len; i++) {
            const struct point *point = &g_array_index(track->points, struct point, i);
            g_array_append_vals(moments, &(struct moment){point->time_ms, point->gpu_failing}, 1);
        }
    }
    g_array_sort(moments, order_int64);
    find_interval(&search->nodes[node->index], moments);
    for (guint i = 0; i < moments->len;) {
        struct moment moment = g_array_index(moments, struct moment, i);
        for (; i < moments->len && g_array_index(moments, struct moment, i).time_ms == moment.time_ms; i++)
            moment.gpus_fail |= g_array_index(moments, struct moment, i).gpus_fail;
        add_moment(search, node, moment);
    }
}

static bool is_described(struct analysis *analysis, const struct node *node)
{
    g_autoptr(GArray) entries = node_entries(analysis->catalog, node, TOPIC_INVENTORY, analysis->window);
    for (guint i = 0; i < entries->len; i++)
        if (g_array_index(entries, struct catalog_entry, i).head.origin.source != SOURCE_RUN)
            return true;
    return false;
}

static void add_configured_hosts(struct uptime_search *search, struct analysis *analysis,
                                 const struct record_filter *filter)
{
    g_autoptr(GHashTable) sampled = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < search->spans->len; i++)
        g_hash_table_add(sampled,
                         (gpointer)g_array_index(search->spans, struct uptime_span, i).node->short_name);
    for (guint c = 0; c < analysis->configs->len; c++) {
        const struct site_config *config = analysis->configs->pdata[c];
        for (guint i = 0; i < config->hosts->len; i++) {
            const char *host = config->hosts->pdata[i];
            struct uptime_span span = {
                .host = host, .cluster = config->cluster, .time = search->plan->window};
            if (filter_takes_node(filter, &(struct node){.name = host, .cluster = config->cluster}) &&
                !g_hash_table_contains(sampled, node_day_of(host, 0).node))
                g_array_append_val(search->spans, span);
        }
    }
}

static gint compare_spans(gconstpointer a, gconstpointer b)
{
    const struct uptime_span *left = a, *right = b;
    int order = strcmp(left->host, right->host);
    order = order ? order : strcmp(left->cluster, right->cluster);
    order = order ? order : ORDER(left->time.from_ms, right->time.from_ms);
    order = order ? order : ORDER(left->is_of_gpus, right->is_of_gpus);
    order = order ? order : ORDER(left->time.to_ms, right->time.to_ms);
    return order ? order : ORDER(left->is_up, right->is_up);
}

GArray *uptime_find(struct analysis *analysis, const struct scan_plan *scan, const struct uptime_plan *plan)
{
    g_autofree struct node_uptime *states = g_new0(struct node_uptime, analysis->nodes->len + 1);
    struct uptime_search search = {plan, states, g_array_new(FALSE, FALSE, sizeof(struct uptime_span))};
    scan_samples(analysis, scan, &(struct scan_visitor){.context = &search, .on_tracks = add_tracks});

    bool any_described = false;
    for (guint i = 0; i < analysis->nodes->len; i++) {
        const struct node *node = analysis->nodes->pdata[i];
        bool described = *node->name && filter_takes_node(scan->filter, node) && is_described(analysis, node);
        any_described = any_described || described;
        if (states[i].has_samples)
            end_run(&search, node);
        struct window silence = {states[i].has_samples ? states[i].last_ms : plan->window.from_ms,
                                 plan->window.to_ms};
        if (states[i].has_samples ? silence.to_ms - silence.from_ms > longest_gap(&search, &states[i])
                                  : described)
            add_span(&search, node, silence, false, false);
    }
    if (!any_described)
        add_configured_hosts(&search, analysis, scan->filter);
    g_array_sort(search.spans, compare_spans);
    return search.spans;
}
