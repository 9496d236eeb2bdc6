#include "model/block.h"

#include "base/order.h"
#include "model/column_codec.h"

#include <string.h>

struct block *block_keep(struct block *block)
{
    block->extra_references++;
    return block;
}

static void table_clear(struct table *table)
{
    for (size_t c = 0; c < table->column_count; c++)
        g_free(table->columns[c].values);
    g_free(table->columns);
    g_free(table->starts);
    g_free(table->ticks);
}

void block_drop_table(struct block *block, struct table *table)
{
    table_clear(table);
    block->table_count--;
    memmove(table, table + 1, (size_t)(block->tables + block->table_count - table) * sizeof *table);
}

void block_free(struct block *block)
{
    if (!block || block->extra_references-- > 0)
        return;
    for (size_t t = 0; t < block->table_count; t++)
        table_clear(&block->tables[t]);
    g_free(block->tables);
    g_free(block->times);
    g_free(block->texts);
    g_free(block->text_data);
    g_free(block->writer);
    g_free(block->name);
    g_clear_pointer(&block->encoded, g_bytes_unref);
    g_free(block);
}

int origin_compare(const struct origin *left, const struct origin *right)
{
    int order = strcmp(left->cluster, right->cluster);
    order = order ? order : strcmp(left->node, right->node);
    order = order ? order : ORDER(left->topic, right->topic);
    order = order ? order : ORDER(left->source, right->source);
    return order ? order : strcmp(left->owner, right->owner);
}

bool origin_equal(const struct origin *left, const struct origin *right)
{
    return left->node == right->node && left->cluster == right->cluster && left->topic == right->topic &&
           left->source == right->source && left->owner == right->owner;
}

const char *source_name(enum source source)
{
    static const char *const names[] = {
        [SOURCE_RUN] = "run",   [SOURCE_AGENT] = "agent", [SOURCE_SONAR] = "sonar",
        [SOURCE_LDMS] = "ldms", [SOURCE_SLURM] = "slurm", [SOURCE_XALT] = "xalt"};
    return source > 0 && (size_t)source < G_N_ELEMENTS(names) ? names[source] : "other";
}

static bool starts_are_valid(const struct table *table)
{
    for (size_t s = 0; s < table->series_count; s++)
        if (table->starts[s] >= table->starts[s + 1])
            return false;
    return table->starts[0] == 0 && table->starts[table->series_count] == (int64_t)table->row_count;
}

static bool ticks_are_valid(const struct table *table, size_t time_count)
{
    for (size_t s = 0; s < table->series_count; s++) {
        int64_t previous = -1;
        for (int64_t row = table->starts[s]; row < table->starts[s + 1]; row++) {
            if (table->ticks[row] <= previous)
                return false;
            previous = table->ticks[row];
        }
        if (previous >= (int64_t)time_count)
            return false;
    }
    return true;
}

static bool unpack_table(struct block *block, struct table *table)
{
    if (table->ticks)
        return true;
    if (block->damaged)
        return false;
    table->starts = column_unpack(table->packed_starts, table->series_count + 1, NULL);
    if (table->starts && starts_are_valid(table))
        table->ticks = column_unpack(table->packed_ticks, table->row_count, table->starts);
    if (table->ticks && !ticks_are_valid(table, block->time_count))
        g_clear_pointer(&table->ticks, g_free);
    block->damaged = !table->ticks;
    return table->ticks != NULL;
}

struct table *block_table(struct block *block, enum record_kind kind)
{
    for (size_t t = 0; t < block->table_count; t++)
        if (block->tables[t].kind == kind)
            return unpack_table(block, &block->tables[t]) ? &block->tables[t] : NULL;
    return NULL;
}

static bool texts_are_valid(const int64_t *values, size_t count, size_t text_count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != UNKNOWN && (uint64_t)values[i] >= text_count)
            return false;
    return true;
}

static const int64_t *unpack_column(struct block *block, struct table *table, struct column *column)
{
    if (column->values)
        return column->values;
    bool is_key = metric_is_key(column->metric);
    size_t count = is_key ? table->series_count : table->row_count;
    column->values = column_unpack(column->packed, count, is_key ? NULL : table->starts);
    if (column->values && metric_is_text(column->metric) &&
        !texts_are_valid(column->values, count, block->text_count))
        g_clear_pointer(&column->values, g_free);
    block->damaged = block->damaged || !column->values;
    return column->values;
}

const int64_t *block_column(struct block *block, struct table *table, enum metric metric)
{
    for (size_t c = 0; c < table->column_count; c++)
        if (table->columns[c].metric == metric)
            return unpack_column(block, table, &table->columns[c]);
    return NULL;
}

bool block_unpack_all(struct block *block, GError **error)
{
    for (size_t t = 0; t < block->table_count && unpack_table(block, &block->tables[t]); t++)
        for (size_t c = 0; c < block->tables[t].column_count; c++)
            unpack_column(block, &block->tables[t], &block->tables[t].columns[c]);
    return !block->damaged || fail(error, "a column is malformed");
}

size_t block_row_count(const struct block *block)
{
    size_t rows = 0;
    for (size_t t = 0; t < block->table_count; t++)
        rows += block->tables[t].row_count;
    return rows;
}
