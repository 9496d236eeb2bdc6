#include "model/draft.h"

#include "base/order.h"

#include <string.h>

/* The numbers 0 to count - 1, sorted by a comparison of what they stand for. */
static uint32_t *sorted_numbers(size_t count, GCompareDataFunc compare, gpointer context)
{
    uint32_t *order = g_new(uint32_t, count + 1);
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i;
    g_qsort_with_data(order, (gint)count, sizeof *order, compare, context);
    return order;
}

static uint32_t *ranks_of(const uint32_t *order, size_t count)
{
    uint32_t *ranks = g_new0(uint32_t, count + 1);
    for (size_t i = 0; i < count; i++)
        ranks[order[i]] = (uint32_t)i;
    return ranks;
}

static gint compare_texts(gconstpointer left, gconstpointer right, gpointer context)
{
    const GPtrArray *texts = context;
    return strcmp(texts->pdata[*(const uint32_t *)left], texts->pdata[*(const uint32_t *)right]);
}

static gint compare_times(gconstpointer left, gconstpointer right, gpointer context)
{
    const int64_t *times = context;
    return ORDER(times[*(const uint32_t *)left], times[*(const uint32_t *)right]);
}

static gint compare_columns(gconstpointer left, gconstpointer right)
{
    return ORDER((*(struct draft_column *const *)left)->metric,
                 (*(struct draft_column *const *)right)->metric);
}

static gint compare_tables(gconstpointer left, gconstpointer right)
{
    return ORDER((*(struct draft_table *const *)left)->kind, (*(struct draft_table *const *)right)->kind);
}

static gint compare_series(gconstpointer left, gconstpointer right, gpointer context)
{
    const GPtrArray *keys = context;
    int order = 0;
    for (guint c = 0; c < keys->len && order == 0; c++)
        order = ORDER(draft_value(keys->pdata[c], *(const uint32_t *)left),
                      draft_value(keys->pdata[c], *(const uint32_t *)right));
    return order;
}

static gint compare_row_times(gconstpointer left, gconstpointer right, gpointer context)
{
    const struct draft_row *rows = context;
    return ORDER(rows[*(const uint32_t *)left].time, rows[*(const uint32_t *)right].time);
}

static int64_t version_of(const struct draft_table *table, uint32_t row)
{
    const struct draft_column *versions = table->by_metric[METRIC_VERSION];
    return versions && draft_value(versions, row) != UNKNOWN ? draft_value(versions, row) : 0;
}

/*
 * At equal versions a known value beats an unknown one, and then the smaller wins. Counters come first,
 * so of two readings that Sonar stamped alike this keeps the earlier, as sonalyze does.
 */
static bool row_beats(const struct draft_table *table, uint32_t challenger, uint32_t holder)
{
    if (version_of(table, challenger) != version_of(table, holder))
        return version_of(table, challenger) > version_of(table, holder);
    for (guint c = 0; c < table->values->len; c++) {
        int64_t ours = draft_value(table->values->pdata[c], challenger);
        int64_t theirs = draft_value(table->values->pdata[c], holder);
        if (ours != theirs)
            return theirs == UNKNOWN || (ours != UNKNOWN && ours < theirs);
    }
    return false;
}

/* Puts one series' rows in the order of time, drops the losers, and returns how many are left. */
static size_t settle_series(const struct draft_table *table, uint32_t *rows, size_t count)
{
    size_t ordered = 1;
    while (ordered < count && table->rows[rows[ordered - 1]].time < table->rows[rows[ordered]].time)
        ordered++;
    if (ordered == count)
        return count;
    g_qsort_with_data(rows, (gint)count, sizeof *rows, compare_row_times, table->rows);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (table->rows[rows[i]].time != table->rows[rows[kept - 1]].time)
            rows[kept++] = rows[i];
        else if (row_beats(table, rows[i], rows[kept - 1]))
            rows[kept - 1] = rows[i];
    }
    return kept;
}

/* Fills in the table's starts and row count, and returns the draft's row for each of the table's. */
static uint32_t *settle_rows(const struct draft_table *draft, const uint32_t *series_order,
                             struct table *table)
{
    g_autofree uint32_t *ranks = ranks_of(series_order, table->series_count);
    g_autofree size_t *next = g_new0(size_t, table->series_count + 1);
    for (size_t row = 0; row < draft->row_count; row++)
        next[ranks[draft->rows[row].series] + 1]++;
    for (size_t s = 0; s < table->series_count; s++)
        next[s + 1] += next[s];
    uint32_t *rows = g_new0(uint32_t, draft->row_count);
    for (size_t row = 0; row < draft->row_count; row++)
        rows[next[ranks[draft->rows[row].series]]++] = (uint32_t)row;

    table->starts = g_new0(int64_t, table->series_count + 1);
    for (size_t s = 0, first = 0; s < table->series_count; first = next[s++]) {
        size_t kept = settle_series(draft, rows + first, next[s] - first);
        if (table->row_count != first)
            memmove(rows + table->row_count, rows + first, kept * sizeof *rows);
        table->row_count += kept;
        table->starts[s + 1] = (int64_t)table->row_count;
    }
    return rows;
}

/* A column whose only values were on losing rows is left out, as if they had never come. */
static void add_column(struct table *table, struct draft_column *draft, const uint32_t *order, size_t count)
{
    g_autofree int64_t *values = g_new(int64_t, count);
    bool any_known = false;
    for (size_t i = 0; i < count; i++) {
        values[i] = draft_value(draft, order[i]);
        any_known |= values[i] != UNKNOWN;
    }
    if (any_known)
        table->columns[table->column_count++] =
            (struct column){.metric = draft->metric, .values = g_steal_pointer(&values)};
}

static int compare_settled_columns(const void *left, const void *right)
{
    return ORDER(((const struct column *)left)->metric, ((const struct column *)right)->metric);
}

static void settle_table(struct draft_table *draft, struct table *table)
{
    g_ptr_array_sort(draft->keys, compare_columns);
    g_ptr_array_sort(draft->values, compare_columns);
    table->kind = draft->kind;
    table->series_count = draft->series.count;
    g_autofree uint32_t *series = sorted_numbers(table->series_count, compare_series, draft->keys);
    g_autofree uint32_t *rows = settle_rows(draft, series, table);

    table->ticks = g_new(int64_t, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        table->ticks[row] = draft->rows[rows[row]].time;
    table->columns = g_new0(struct column, draft->keys->len + draft->values->len + 1);
    for (guint c = 0; c < draft->keys->len; c++)
        add_column(table, draft->keys->pdata[c], series, table->series_count);
    for (guint c = 0; c < draft->values->len; c++)
        add_column(table, draft->values->pdata[c], rows, table->row_count);
    qsort(table->columns, table->column_count, sizeof *table->columns, compare_settled_columns);
}

static void renumber(int64_t *values, size_t count, const uint32_t *numbers)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != UNKNOWN)
            values[i] = numbers[values[i]];
}

static void renumber_draft_texts(GPtrArray *columns, const uint32_t *ranks)
{
    for (guint c = 0; c < columns->len; c++) {
        struct draft_column *column = columns->pdata[c];
        if (metric_is_text(column->metric))
            renumber(column->values, column->filled, ranks);
    }
}

/* Marks the texts that the block uses or, given their final numbers, renumbers them. */
static void visit_texts(struct block *block, bool *used, const uint32_t *numbers)
{
    for (struct table *table = block->tables; table < block->tables + block->table_count; table++) {
        for (struct column *column = table->columns; column < table->columns + table->column_count;
             column++) {
            if (!metric_is_text(column->metric))
                continue;
            size_t count = metric_is_key(column->metric) ? table->series_count : table->row_count;
            if (numbers)
                renumber(column->values, count, numbers);
            for (size_t i = 0; used && i < count; i++)
                if (column->values[i] != UNKNOWN)
                    used[column->values[i]] = true;
        }
    }
}

static void settle_texts(const struct draft *draft, const uint32_t *order, struct block *block)
{
    size_t count = draft->texts->len;
    g_autofree bool *used = g_new0(bool, count + 1);
    g_autofree uint32_t *numbers = g_new0(uint32_t, count + 1);
    visit_texts(block, used, NULL);
    GString *data = g_string_new(NULL);
    for (size_t rank = 0; rank < count; rank++) {
        if (!used[rank])
            continue;
        const char *text = draft->texts->pdata[order[rank]];
        g_string_append_len(data, text, (gssize)strlen(text) + 1);
        numbers[rank] = (uint32_t)block->text_count++;
    }
    visit_texts(block, NULL, numbers);

    block->text_data = g_string_free(data, FALSE);
    block->texts = g_new(const char *, block->text_count);
    const char *at = block->text_data;
    for (size_t i = 0; i < block->text_count; i++, at += strlen(at) + 1)
        block->texts[i] = at;
}

struct block *draft_settle(struct draft *draft)
{
    struct block *block = g_new0(struct block, 1);
    int64_t *times = (int64_t *)(void *)draft->times->data;
    block->time_count = draft->times->len;
    g_autofree uint32_t *time_order = sorted_numbers(block->time_count, compare_times, times);
    g_autofree uint32_t *time_ranks = ranks_of(time_order, block->time_count);
    block->times = g_new0(int64_t, block->time_count);
    for (size_t i = 0; i < block->time_count; i++)
        block->times[i] = times[time_order[i]];
    block->head.first_ms = block->times[0];
    block->head.last_ms = block->times[block->time_count - 1];

    g_autofree uint32_t *text_order = sorted_numbers(draft->texts->len, compare_texts, draft->texts);
    g_autofree uint32_t *text_ranks = ranks_of(text_order, draft->texts->len);
    g_ptr_array_sort(draft->tables, compare_tables);
    block->table_count = draft->tables->len;
    block->tables = g_new0(struct table, block->table_count);
    for (size_t t = 0; t < block->table_count; t++) {
        struct draft_table *table = draft->tables->pdata[t];
        renumber_draft_texts(table->keys, text_ranks);
        renumber_draft_texts(table->values, text_ranks);
        for (size_t row = 0; row < table->row_count; row++)
            table->rows[row].time = time_ranks[table->rows[row].time];
        settle_table(table, &block->tables[t]);
    }
    settle_texts(draft, text_order, block);
    return block;
}
