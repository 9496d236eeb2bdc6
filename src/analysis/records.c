#include "analysis/records.h"

#include "base/order.h"
#include "model/merger.h"

#include <math.h>

int64_t ref_number(const struct record_ref *record, enum metric metric)
{
    return column_value(block_column(record->block, record->table, metric),
                        metric_is_key(metric) ? record->series : record->row);
}

double ref_figure(const struct record_ref *record, enum metric metric)
{
    int64_t number = ref_number(record, metric);
    return number < 0 ? NAN : (double)number;
}

const char *ref_text(const struct record_ref *record, enum metric metric)
{
    int64_t number = ref_number(record, metric);
    return number == UNKNOWN ? NULL : record->block->texts[number];
}

struct batch_job ref_batch_job(const struct record_ref *record)
{
    /* Sonar marks the ids that are not the scheduler's, and only since 0.13. */
    bool is_batch =
        record->table->kind == KIND_ALLOCATION || ref_text(record, METRIC_SCHEDULER) ||
        (record->block->head.origin.source == SOURCE_SONAR && ref_number(record, METRIC_SONAR_EPOCH) <= 0);
    return (struct batch_job){record->node->cluster, is_batch ? ref_number(record, METRIC_JOB) : 0};
}

const char *ref_name(struct analysis *analysis, const struct record_ref *record, enum metric metric)
{
    const char *text = ref_text(record, metric);
    return text ? analysis_name(analysis, text) : NULL;
}

void block_list_records(struct block *block, const struct node *node, enum record_kind kind,
                        struct window window, GArray *records)
{
    struct table *table = block_table(block, kind);
    for (size_t series = 0; table && series < table->series_count; series++) {
        for (size_t row = (size_t)table->starts[series]; row < (size_t)table->starts[series + 1]; row++) {
            struct record_ref record = {node, block, table, series, row, block->times[table->ticks[row]]};
            if (record.time_ms >= window.from_ms && record.time_ms <= window.to_ms)
                g_array_append_val(records, record);
        }
    }
}

struct day_of_records {
    struct analysis *analysis;
    const struct node *node;
    enum record_kind kind;
    struct window window;
    GPtrArray *blocks;
    GArray *records;
    struct window by_agent;
};

static bool is_of_whole_node(enum record_kind kind)
{
    return kind == KIND_NODE_SAMPLE || kind == KIND_CORE_SAMPLE || kind == KIND_CARD_SAMPLE ||
           kind == KIND_DISK_SAMPLE;
}

static bool add_block(void *context, struct block *block, GError **error)
{
    (void)error;
    struct day_of_records *day = context;
    struct table *table = block_table(block, day->kind);
    for (size_t c = 0; table && c < table->column_count; c++)
        block_column(block, table, table->columns[c].metric);
    if (analysis_block_is_damaged(day->analysis, block) || !table)
        return true;
    g_ptr_array_add(day->blocks, block_keep(block));
    block_list_records(block, day->node, day->kind, day->window, day->records);
    if (block->head.origin.source == SOURCE_AGENT && is_of_whole_node(day->kind))
        window_widen(&day->by_agent, (struct window){block->head.first_ms, block->head.last_ms});
    return true;
}

static gint compare_records(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct record_ref *)a)->time_ms, ((const struct record_ref *)b)->time_ms);
}

static bool walk_day(struct day_of_records *day, const struct catalog_entry *entries, size_t count,
                     record_handler *handler, void *context)
{
    G_GNUC_UNUSED g_autoptr(GPtrArray) blocks = day->blocks =
        g_ptr_array_new_with_free_func((GDestroyNotify)block_free);
    g_autoptr(GArray) records = day->records = g_array_new(FALSE, FALSE, sizeof(struct record_ref));
    day->by_agent = NO_TIME;
    for (enum source source = SOURCE_RUN; source <= LAST_SOURCE; source++) {
        g_autoptr(Merger) merger =
            merger_new(MERGED_BLOCK_ROWS, add_block, day, catalog_warner(day->analysis->catalog));
        for (size_t i = 0; i < count; i++) {
            const struct block_head *head = &entries[i].head;
            struct block *block = head->origin.source == source && head->last_ms >= day->window.from_ms &&
                                          head->first_ms <= day->window.to_ms
                                      ? catalog_load(day->analysis->catalog, &entries[i])
                                      : NULL;
            if (block)
                merger_add(merger, block, NULL);
        }
        merger_finish(merger, NULL);
    }
    g_array_sort(records, compare_records);
    for (guint i = 0; i < records->len; i++) {
        const struct record_ref *record = &g_array_index(records, struct record_ref, i);
        bool is_hidden = record->block->head.origin.source != SOURCE_AGENT &&
                         record->time_ms >= day->by_agent.from_ms && record->time_ms <= day->by_agent.to_ms;
        if (!is_hidden && !handler(context, record))
            return false;
    }
    return true;
}

void records_walk(struct analysis *analysis, const struct node *node, enum topic topic, enum record_kind kind,
                  struct window window, record_handler *handler, void *context)
{
    g_autoptr(GArray) all = node_entries(analysis->catalog, node, topic, window);
    const struct catalog_entry *entries = (const struct catalog_entry *)(void *)all->data;
    struct day_of_records day = {.analysis = analysis, .node = node, .kind = kind, .window = window};
    for (guint first = 0, end = 0; first < all->len; first = end) {
        for (int64_t last_day = entries[first].head.last_ms / DAY_MS;
             end < all->len && entries[end].head.first_ms / DAY_MS <= last_day; end++)
            last_day = MAX(last_day, entries[end].head.last_ms / DAY_MS);
        if (!walk_day(&day, entries + first, end - first, handler, context))
            return;
    }
}
