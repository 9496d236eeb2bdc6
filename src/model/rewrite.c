#include "model/rewrite.h"

#include "model/builder.h"

struct field *record_field(struct record *record, enum metric metric)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->fields[i].metric == metric)
            return &record->fields[i];
    return NULL;
}

static void read_record(const struct block *block, const struct table *table, size_t series, size_t row,
                        struct record *record)
{
    record_begin(record, table->kind, block->times[table->ticks[row]]);
    for (size_t c = 0; c < table->column_count && record->count < RECORD_MAX_FIELDS; c++) {
        const struct column *column = &table->columns[c];
        size_t index = metric_is_key(column->metric) ? series : row;
        if (metric_is_text(column->metric))
            record_set_text(record, column->metric, column_text(block, column->values, index));
        else
            record_set(record, column->metric, column_value(column->values, index));
    }
}

struct block *block_rewrite(struct block *block, record_editor *editor, void *context)
{
    if (!block_unpack_all(block, NULL))
        return NULL;
    g_autoptr(Builder) builder = builder_new(&block->head.origin, block->writer);
    for (const struct table *table = block->tables; table < block->tables + block->table_count; table++) {
        for (size_t series = 0; series < table->series_count; series++) {
            for (int64_t row = table->starts[series]; row < table->starts[series + 1]; row++) {
                struct record record;
                read_record(block, table, series, (size_t)row, &record);
                if (editor(context, &record))
                    builder_add(builder, &record);
            }
        }
    }
    return builder_finish(builder);
}
