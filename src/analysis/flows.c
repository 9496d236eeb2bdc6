#include "analysis/flows.h"

#include "base/order.h"

#include <math.h>

/* A little over the longest interval. */
#define LONGEST_SPAN_MS (HOUR_MS + MINUTE_MS)

/* A device's last reading. Texts compare by address. */
struct counters {
    const char *class, *device;
    enum source source;
    const char *boot_id;
    int64_t uptime_ms;
    int64_t of[FLOW_FIRST_LEVEL];
};

struct flow_walk {
    struct analysis *analysis;
    struct window window;
    enum source preferred;
    struct window preferred_bounds;
    GHashTable *last;
    flow_handler *handler;
    void *context;
};

static guint counters_hash(gconstpointer key)
{
    return (guint)hash_step((uintptr_t)((const struct counters *)key)->device, 0);
}

static gboolean counters_equal(gconstpointer a, gconstpointer b)
{
    const struct counters *left = a, *right = b;
    return left->class == right->class && left->device == right->device && left->source == right->source;
}

static const char *name_of(struct analysis *analysis, const struct record_ref *record, enum metric metric)
{
    const char *text = ref_text(record, metric);
    return analysis_name(analysis, text ? text : "");
}

int64_t flow_overlap_ms(const struct flow *flow, struct window window)
{
    int64_t from_ms = MAX(flow->time_ms - flow->span_ms, window.from_ms),
            to_ms = MIN(flow->time_ms, window.to_ms);
    return from_ms < to_ms ? to_ms - from_ms : 0;
}

static void hand_on(const struct flow_walk *walk, const struct flow *flow)
{
    if (flow->span_ms > 0 && flow->span_ms <= LONGEST_SPAN_MS && flow_overlap_ms(flow, walk->window) > 0)
        walk->handler(walk->context, flow);
}

static bool add_reading(void *context, const struct record_ref *record)
{
    struct flow_walk *walk = context;
    struct counters now = {name_of(walk->analysis, record, METRIC_DEVICE_CLASS),
                           name_of(walk->analysis, record, METRIC_DEVICE),
                           record->block->head.origin.source,
                           name_of(walk->analysis, record, METRIC_BOOT_ID),
                           ref_number(record, METRIC_UPTIME_MS),
                           {ref_number(record, METRIC_RECEIVED_BYTES), ref_number(record, METRIC_SENT_BYTES),
                            ref_number(record, METRIC_CPU_ENERGY_MJ)}};
    /* Each recorder counts energy from its own start, and several runs may be going on at once. */
    if (now.uptime_ms < 0 || (now.source != SOURCE_AGENT && strcmp(now.class, FLOW_ENERGY) == 0))
        return true;
    struct counters *before = g_hash_table_lookup(walk->last, &now);
    if (!before) {
        g_hash_table_add(walk->last, memcpy(g_new(struct counters, 1), &now, sizeof now));
        return true;
    }
    struct flow flow = {record->node,
                        now.class,
                        now.device,
                        record->time_ms,
                        now.boot_id == before->boot_id ? now.uptime_ms - before->uptime_ms : 0,
                        {[FLOW_USED_KIB] = ref_figure(record, METRIC_USED_KIB),
                         [FLOW_SIZE_KIB] = ref_figure(record, METRIC_SIZE_KIB)}};
    /* A counter that falls has been reset, and how far it had come by then is not known. */
    for (int i = 0; i < FLOW_FIRST_LEVEL; i++)
        flow.of[i] =
            before->of[i] >= 0 && now.of[i] >= before->of[i] ? (double)(now.of[i] - before->of[i]) : NAN;
    /* After the clock is set back, readings are not in the order in which they were taken. */
    if (now.boot_id != before->boot_id || flow.span_ms > 0)
        *before = now;
    if (now.source == walk->preferred || flow_overlap_ms(&flow, walk->preferred_bounds) == 0)
        hand_on(walk, &flow);
    return true;
}

static struct window widened(struct window window)
{
    return (struct window){MAX(0, window.from_ms - LONGEST_SPAN_MS),
                           MIN(window.to_ms, TIME_MAX_MS) + LONGEST_SPAN_MS};
}

void flows_walk(struct analysis *analysis, struct node *node, struct window window, enum source preferred,
                flow_handler *handler, void *context)
{
    g_autoptr(GHashTable) last = g_hash_table_new_full(counters_hash, counters_equal, g_free, NULL);
    struct flow_walk walk = {analysis, window,  preferred, analysis_bounds(analysis, node, preferred),
                             last,     handler, context};
    if (node->sources != 1U << SOURCE_SONAR)
        records_walk(analysis, node, TOPIC_SAMPLES, KIND_FLOW, widened(window), add_reading, &walk);
}

static bool add_card(void *context, const struct record_ref *record)
{
    const struct flow_walk *walk = context;
    struct flow flow = {record->node,
                        analysis_name(walk->analysis, FLOW_GPU),
                        name_of(walk->analysis, record, METRIC_DEVICE),
                        record->time_ms,
                        ref_number(record, METRIC_ELAPSED_MS),
                        {NAN, NAN, ref_figure(record, METRIC_GPU_ENERGY_MJ), NAN, NAN}};
    if (record->block->head.origin.source == SOURCE_AGENT && !isnan(flow.of[FLOW_ENERGY_MJ]))
        hand_on(walk, &flow);
    return true;
}

void flows_walk_cards(struct analysis *analysis, struct node *node, struct window window,
                      flow_handler *handler, void *context)
{
    struct flow_walk walk = {.analysis = analysis, .window = window, .handler = handler, .context = context};
    if (node_has_source(node, SOURCE_AGENT))
        records_walk(analysis, node, TOPIC_SAMPLES, KIND_CARD_SAMPLE, widened(window), add_card, &walk);
}
