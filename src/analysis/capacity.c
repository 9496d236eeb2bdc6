#include "analysis/capacity.h"

#include "analysis/point.h"
#include "base/order.h"

#include <inttypes.h>
#include <math.h>

struct dated_capacity {
    int64_t time_ms;
    struct capacity capacity;
};

static double known_or_zero(const int64_t *column, size_t row)
{
    return (double)MAX(0, column_value(column, row));
}

/* Such as "2x16 (hyperthreaded) MODEL, 256 GiB". */
static void describe_processors(GString *text, struct block *block, struct table *table, size_t row,
                                const struct capacity *capacity)
{
    int64_t sockets = column_value(block_column(block, table, METRIC_SOCKETS), row);
    int64_t cores = column_value(block_column(block, table, METRIC_CORES_PER_SOCKET), row);
    const char *model = column_text(block, block_column(block, table, METRIC_CPU_MODEL), row);
    if (sockets == UNKNOWN || cores == UNKNOWN)
        g_string_append_printf(text, "%.0f cores", capacity->cores);
    else
        g_string_append_printf(text, "%" PRId64 "x%" PRId64, sockets, cores);
    if (column_value(block_column(block, table, METRIC_THREADS_PER_CORE), row) > 1)
        g_string_append(text, " (hyperthreaded)");
    g_string_append_printf(text, "%s%s, %.0f GiB", model ? " " : "", model ? model : "",
                           capacity->memory_gib);
}

static void add_cards(GString *text, struct block *block, int64_t tick, struct capacity *capacity)
{
    struct table *table = block_table(block, KIND_CARD_INFO);
    if (!table)
        return;
    const int64_t *memory = block_column(block, table, METRIC_MEMORY_KIB);
    size_t first = 0;
    for (size_t row = 0; row < table->row_count; row++) {
        if (table->ticks[row] != tick)
            continue;
        first = capacity->cards++ == 0 ? row : first;
        capacity->gpu_memory_gib += known_or_zero(memory, row) / KIB_PER_GIB;
    }
    capacity->gpu_memory_gib = round(capacity->gpu_memory_gib);
    const char *model = column_text(block, block_column(block, table, METRIC_MODEL), first);
    if (capacity->cards > 0)
        g_string_append_printf(text, ", %.0fx %s @ %.0fGiB", capacity->cards, model ? model : "GPU",
                               floor(known_or_zero(memory, first) / KIB_PER_GIB));
}

static void read_descriptions(struct analysis *analysis, struct block *block, GArray *capacities)
{
    guint before = capacities->len;
    struct table *table = block_table(block, KIND_NODE_INFO);
    for (size_t row = 0; table && row < table->row_count; row++) {
        struct dated_capacity dated = {.time_ms = block->times[table->ticks[row]]};
        dated.capacity.cores = known_or_zero(block_column(block, table, METRIC_CORES), row);
        dated.capacity.memory_gib =
            known_or_zero(block_column(block, table, METRIC_MEMORY_KIB), row) / KIB_PER_GIB;
        dated.capacity.memory_gib = round(dated.capacity.memory_gib);
        g_autoptr(GString) text = g_string_new(NULL);
        describe_processors(text, block, table, row, &dated.capacity);
        add_cards(text, block, table->ticks[row], &dated.capacity);
        dated.capacity.description = g_intern_string(text->str);
        g_array_append_val(capacities, dated);
    }
    if (analysis_block_is_damaged(analysis, block))
        g_array_set_size(capacities, before);
}

static gint compare_dated(gconstpointer a, gconstpointer b)
{
    const struct dated_capacity *left = a, *right = b;
    int order = ORDER(left->time_ms, right->time_ms);
    return order ? order : strcmp(left->capacity.description, right->capacity.description);
}

struct capacity capacity_at(struct analysis *analysis, struct node *node, int64_t time_ms)
{
    if (!node->capacities) {
        node->capacities = g_array_new(FALSE, FALSE, sizeof(struct dated_capacity));
        for (guint i = 0; i < node->inventory->len; i++) {
            g_autoptr(Block) block = catalog_load(analysis->catalog, node->inventory->pdata[i]);
            if (block)
                read_descriptions(analysis, block, node->capacities);
        }
        g_array_sort(node->capacities, compare_dated);
    }
    const struct dated_capacity *dated = (const struct dated_capacity *)(void *)node->capacities->data;
    guint later = 0;
    while (later < node->capacities->len && dated[later].time_ms <= time_ms)
        later++;
    if (later > 0 && time_ms - dated[later - 1].time_ms <= INVENTORY_LOOK_BACK_MS)
        return dated[later - 1].capacity;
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
    if (is_first || !part->description)
        sum->description = part->description;
}
