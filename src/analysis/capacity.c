#include "analysis/capacity.h"

#include "model/point.h"

#include <inttypes.h>
#include <math.h>

struct dated_capacity {
    int64_t time_ms;
    struct capacity capacity;
};

static double known_or_zero(const struct record_ref *record, enum metric metric)
{
    int64_t value = ref_number(record, metric);
    return (double)MAX(0, value);
}

/* Such as "2x16 (hyperthreaded) MODEL, 256 GiB". */
static void describe_processors(GString *text, const struct record_ref *info, const struct capacity *capacity)
{
    int64_t sockets = ref_number(info, METRIC_SOCKETS), cores = ref_number(info, METRIC_CORES_PER_SOCKET);
    const char *model = ref_text(info, METRIC_CPU_MODEL);
    if (sockets == UNKNOWN || cores == UNKNOWN)
        g_string_append_printf(text, "%.0f cores", capacity->cores);
    else
        g_string_append_printf(text, "%" PRId64 "x%" PRId64, sockets, cores);
    if (ref_number(info, METRIC_THREADS_PER_CORE) > 1)
        g_string_append(text, " (hyperthreaded)");
    g_string_append_printf(text, "%s%s, %.0f GiB", model ? " " : "", model ? model : "",
                           capacity->memory_gib);
}

static void add_cards(struct analysis *analysis, GString *text, const struct record_ref *info,
                      struct capacity *capacity)
{
    g_autoptr(GArray) cards = g_array_new(FALSE, FALSE, sizeof(struct record_ref));
    block_list_records(info->block, info->node, KIND_CARD_INFO, (struct window){info->time_ms, info->time_ms},
                       cards);
    for (guint i = cards->len; i-- > 0;)
        if (ref_text(&g_array_index(cards, struct record_ref, i), METRIC_WHOLE_DEVICE))
            g_array_remove_index(cards, i);
    if (cards->len == 0)
        return;
    for (guint i = 0; i < cards->len; i++)
        capacity->gpu_memory_gib +=
            known_or_zero(&g_array_index(cards, struct record_ref, i), METRIC_MEMORY_KIB) / KIB_PER_GIB;
    capacity->gpu_memory_gib = round(capacity->gpu_memory_gib);
    capacity->cards = cards->len;
    const struct record_ref *first = &g_array_index(cards, struct record_ref, 0);
    const char *model = capacity->card_model = ref_name(analysis, first, METRIC_MODEL);
    g_string_append_printf(text, ", %ux %s @ %.0fGiB", cards->len, model ? model : "GPU",
                           floor(known_or_zero(first, METRIC_MEMORY_KIB) / KIB_PER_GIB));
}

struct capacity capacity_described(struct analysis *analysis, const struct record_ref *node_info)
{
    struct capacity capacity = {
        .cores = known_or_zero(node_info, METRIC_CORES),
        .memory_gib = round(known_or_zero(node_info, METRIC_MEMORY_KIB) / KIB_PER_GIB),
        .threads_per_core = known_or_zero(node_info, METRIC_THREADS_PER_CORE),
    };
    g_autoptr(GString) text = g_string_new(NULL);
    describe_processors(text, node_info, &capacity);
    add_cards(analysis, text, node_info, &capacity);
    capacity.description = analysis_name(analysis, text->str);
    return capacity;
}

struct capacity capacity_configured(const struct configured_nodes *configured)
{
    return (struct capacity){(double)configured->cores,
                             (double)configured->memory_gib,
                             (double)configured->cards,
                             (double)configured->gpu_memory_gib,
                             configured->description,
                             0,
                             NULL};
}

static bool add_description(void *analysis, const struct record_ref *record)
{
    GArray *all = record->node->capacities;
    struct dated_capacity dated = {record->time_ms, capacity_described(analysis, record)};
    const struct dated_capacity *before =
        all->len ? &g_array_index(all, struct dated_capacity, all->len - 1) : NULL;
    /* A run may see only the cards of its job. */
    if (!before || record->block->head.origin.source != SOURCE_RUN ||
        dated.capacity.cards >= before->capacity.cards || dated.time_ms - before->time_ms > DAY_MS + HOUR_MS)
        g_array_append_val(all, dated);
    return true;
}

struct capacity capacity_at(struct analysis *analysis, struct node *node, int64_t time_ms)
{
    if (!node->capacities) {
        node->capacities = g_array_new(FALSE, FALSE, sizeof(struct dated_capacity));
        struct window window = {MAX(0, analysis->window.from_ms - INVENTORY_LOOK_BACK_MS),
                                time_floor(analysis->window.to_ms, DAY_MS) + DAY_MS - 1};
        records_walk(analysis, node, TOPIC_INVENTORY, KIND_NODE_INFO, window, add_description, analysis);
    }
    const struct dated_capacity *dated = (const struct dated_capacity *)(void *)node->capacities->data;
    guint later = 0;
    while (later < node->capacities->len && dated[later].time_ms <= time_ms)
        later++;
    if (later > 0 && time_ms - dated[later - 1].time_ms <= INVENTORY_LOOK_BACK_MS)
        return dated[later - 1].capacity;
    if (node->configured)
        return capacity_configured(node->configured);
    if (later < node->capacities->len && dated[later].time_ms - time_ms <= DAY_MS)
        return dated[later].capacity;
    return (struct capacity){0};
}

void capacity_add(struct capacity *sum, const struct capacity *part, bool is_first)
{
    sum->cores += part->cores;
    sum->memory_gib += part->memory_gib;
    sum->cards += part->cards;
    sum->gpu_memory_gib += part->gpu_memory_gib;
    sum->threads_per_core = is_first ? part->threads_per_core : sum->threads_per_core;
    sum->card_model = is_first ? part->card_model : sum->card_model;
    if (is_first || !part->description)
        sum->description = part->description;
}
