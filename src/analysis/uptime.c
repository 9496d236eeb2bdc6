#include "analysis/uptime.h"

#include "analysis/activity_summaries.h"
#include "base/order.h"

/* So long after its last sample, a node is down and not yet gone. */
#define MEMORY_MS (30 * DAY_MS)

struct node_uptime {
    struct sampling sampling;
    GArray *stretches; /* NULL until there are some */
};

struct uptime_search {
    const struct uptime_plan *plan;
    struct node_uptime *nodes;
    GArray *spans;
    int64_t since_ms; /* of the node in hand */
};

static void add_span(struct uptime_search *search, const struct node *node, struct window time,
                     bool is_of_gpus, bool is_up)
{
    g_array_append_vals(
        search->spans,
        &(struct uptime_span){node, node->name, node->cluster, time, is_of_gpus, is_up, search->since_ms}, 1);
}

static GArray *stretches_of(struct uptime_search *search, const struct node *node)
{
    GArray **stretches = &search->nodes[node->index].stretches;
    return *stretches ? *stretches : (*stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch)));
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    struct uptime_search *search = context;
    search->nodes[node->index].sampling.given_ms = search->plan->interval_ms;
    stretches_add_day(stretches_of(search, node), tracks, &search->nodes[node->index].sampling);
}

static void add_activity(void *search, struct node *node, const struct activity *activity)
{
    g_array_append_vals(stretches_of(search, node), activity->stretches->data, activity->stretches->len);
}

/* There is at least one stretch. */
static void add_spans(struct uptime_search *search, const struct node *node, const GArray *stretches)
{
    struct window window = {MAX(search->plan->window.from_ms, search->since_ms), search->plan->window.to_ms};
    int64_t up_since_ms = 0, gpus_since_ms = 0;
    for (guint i = 0; i < stretches->len; i++) {
        const struct stretch *now = &g_array_index(stretches, struct stretch, i),
                             *next = i + 1 < stretches->len ? now + 1 : NULL;
        if (i == 0)
            up_since_ms = gpus_since_ms = now->time.from_ms;
        if (i == 0 && now->time.from_ms - window.from_ms > now->longest_gap_ms)
            add_span(search, node, (struct window){window.from_ms, now->time.from_ms}, false, false);
        struct window silence = {now->time.to_ms, next ? next->time.from_ms : window.to_ms};
        bool is_down = silence.to_ms - silence.from_ms > (next ? next : now)->longest_gap_ms,
             ends = is_down || !next;
        if (ends)
            add_span(search, node, (struct window){up_since_ms, silence.from_ms}, false, true);
        if (is_down)
            add_span(search, node, silence, false, false);
        if (ends || next->gpus_fail != now->gpus_fail) {
            add_span(search, node, (struct window){gpus_since_ms, ends ? silence.from_ms : silence.to_ms},
                     true, !now->gpus_fail);
            gpus_since_ms = silence.to_ms;
        }
        up_since_ms = ends ? silence.to_ms : up_since_ms;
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
    struct uptime_search search = {plan, states, g_array_new(FALSE, FALSE, sizeof(struct uptime_span)), 0};
    if (plan->is_quick)
        activity_walk(analysis, scan->filter, DAY_MS, add_activity, &search);
    else
        scan_samples(analysis, scan, &(struct scan_visitor){.context = &search, .on_tracks = add_tracks});

    bool any_described = false;
    for (guint i = 0; i < analysis->nodes->len; i++) {
        const struct node *node = analysis->nodes->pdata[i];
        bool is_wanted = !node_is_cluster(node) && filter_takes_node(scan->filter, node),
             described = is_wanted && is_described(analysis, node);
        g_autoptr(GArray) stretches = states[i].stretches;
        any_described = any_described || described;
        struct window life = plan->is_quick && is_wanted && node->sources & ~(1U << SOURCE_RUN)
                                 ? node_life(analysis->catalog, node)
                                 : NO_TIME;
        search.since_ms =
            life.from_ms <= life.to_ms && life.from_ms > plan->window.from_ms ? life.from_ms : 0;
        if (stretches && stretches->len > 0) {
            g_array_sort(stretches, order_int64);
            add_spans(&search, node, stretches);
        } else if (!search.since_ms &&
                   (described || life.to_ms >= MAX(1, plan->window.from_ms - MEMORY_MS))) {
            add_span(&search, node, plan->window, false, false);
        }
    }
    if (!any_described)
        add_configured_hosts(&search, analysis, scan->filter);
    g_array_sort(search.spans, compare_spans);
    return search.spans;
}

struct window uptime_known_window(struct analysis *analysis, const struct record_filter *filter)
{
    int64_t first_ms = TIME_MAX_MS;
    for (guint i = 0; i < analysis->nodes->len && first_ms > analysis->window.from_ms; i++)
        if (filter_takes_node(filter, analysis->nodes->pdata[i]))
            first_ms = MIN(first_ms, node_life(analysis->catalog, analysis->nodes->pdata[i]).from_ms);
    return (struct window){MAX(first_ms, analysis->window.from_ms), activity_known_until(analysis, filter)};
}
