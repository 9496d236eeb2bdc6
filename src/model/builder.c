#include "model/builder.h"

#include "base/order.h"
#include "model/draft.h"

struct builder {
    struct origin origin;
    char *writer;
    struct draft draft;
    size_t row_count;
};

/* A key's metric and value. */
struct key_part {
    struct draft_column *column;
    int64_t value;
};

static void index_make_room(struct hash_index *index)
{
    if (2 * (index->count + 1) <= index->capacity)
        return;
    struct hash_index grown = {.capacity = MAX(64, 2 * index->capacity), .count = index->count};
    grown.slots = g_new0(struct hash_slot, grown.capacity);
    for (size_t i = 0; i < index->capacity; i++) {
        if (!index->slots[i].number_plus_one)
            continue;
        size_t at = index->slots[i].hash & (grown.capacity - 1);
        while (grown.slots[at].number_plus_one)
            at = (at + 1) & (grown.capacity - 1);
        grown.slots[at] = index->slots[i];
    }
    g_free(index->slots);
    *index = grown;
}

typedef bool is_member(const void *set, uint32_t number, const void *wanted);

/* The member's number. A new member gets the next one, and the caller adds it to the set. */
static inline uint32_t index_number(struct hash_index *index, uint32_t hash, is_member *is, const void *set,
                                    const void *wanted)
{
    index_make_room(index);
    for (size_t at = hash;; at++) {
        struct hash_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->number_plus_one) {
            *slot = (struct hash_slot){hash, (uint32_t)++index->count};
            return slot->number_plus_one - 1;
        }
        if (slot->hash == hash && is(set, slot->number_plus_one - 1, wanted))
            return slot->number_plus_one - 1;
    }
}

static bool is_text(const void *set, uint32_t number, const void *wanted)
{
    const char *known = ((const GPtrArray *)set)->pdata[number];
    const struct cursor *text = wanted;
    return strncmp(known, text->at, cursor_left(*text)) == 0 && known[cursor_left(*text)] == '\0';
}

static int64_t number_text(struct draft *draft, struct cursor text)
{
    uint64_t hash = 0;
    const char *at = text.at;
    for (; at < text.end && *at; at++)
        hash = hash * 131 + (unsigned char)*at;
    text.end = at;
    uint32_t number =
        index_number(&draft->text_index, (uint32_t)hash_step(0, hash), is_text, draft->texts, &text);
    if (number == draft->texts->len)
        g_ptr_array_add(draft->texts,
                        g_string_chunk_insert_len(draft->text_data, text.at, (gssize)cursor_left(text)));
    return number;
}

/* A column's text is often the one before. */
static inline int64_t number_text_in(struct draft *draft, struct draft_column *column, struct cursor text)
{
    size_t length = cursor_left(text);
    if (!column->last_text || column->last_text_length != length ||
        memcmp(column->last_text, text.at, length) != 0) {
        column->last_text_number = number_text(draft, text);
        column->last_text = draft->texts->pdata[column->last_text_number];
        column->last_text_length = strlen(column->last_text);
    }
    return column->last_text_number;
}

static bool is_time(const void *set, uint32_t number, const void *wanted)
{
    return g_array_index((const GArray *)set, int64_t, number) == *(const int64_t *)wanted;
}

static uint32_t number_time(struct draft *draft, int64_t time_ms)
{
    guint count = draft->times->len;
    if (count > 0 && is_time(draft->times, count - 1, &time_ms))
        return count - 1;
    uint32_t hash = (uint32_t)hash_step(0, (uint64_t)time_ms);
    uint32_t number = index_number(&draft->time_index, hash, is_time, draft->times, &time_ms);
    if (number == draft->times->len)
        g_array_append_val(draft->times, time_ms);
    return number;
}

static void column_free(gpointer data)
{
    struct draft_column *column = data;
    g_free(column->values);
    g_free(column);
}

static inline void column_set(struct draft_column *column, size_t index, int64_t value)
{
    if (G_UNLIKELY(index >= column->capacity)) {
        column->capacity = MAX(16, 2 * (index + 1));
        column->values = g_renew(int64_t, column->values, column->capacity);
    }
    while (column->filled < index)
        column->values[column->filled++] = UNKNOWN;
    column->values[index] = value;
    column->filled = index + 1;
}

static struct draft_column *find_column(struct draft_table *table, enum metric metric)
{
    GPtrArray *columns = metric_is_key(metric) ? table->keys : table->values;
    for (guint c = 0; c < columns->len; c++)
        if (((struct draft_column *)columns->pdata[c])->metric == metric)
            return columns->pdata[c];
    struct draft_column *column = g_new0(struct draft_column, 1);
    column->metric = metric;
    g_ptr_array_add(columns, column);
    if (metric < QUICK_METRICS)
        table->by_metric[metric] = column;
    return column;
}

static inline struct draft_column *column_for(struct draft_table *table, enum metric metric)
{
    return metric < QUICK_METRICS && table->by_metric[metric] ? table->by_metric[metric]
                                                              : find_column(table, metric);
}

static void table_free(gpointer data)
{
    struct draft_table *table = data;
    g_ptr_array_unref(table->keys);
    g_ptr_array_unref(table->values);
    g_free(table->series.slots);
    g_free(table->rows);
    g_free(table);
}

static struct draft_table *table_for(struct draft *draft, enum record_kind kind)
{
    for (guint t = 0; t < draft->tables->len; t++)
        if (((struct draft_table *)draft->tables->pdata[t])->kind == kind)
            return draft->tables->pdata[t];
    struct draft_table *table = g_new0(struct draft_table, 1);
    table->kind = kind;
    table->keys = g_ptr_array_new_with_free_func(column_free);
    table->values = g_ptr_array_new_with_free_func(column_free);
    g_ptr_array_add(draft->tables, table);
    return table;
}

struct key {
    const struct key_part *parts;
    size_t count;
};

static bool is_series(const void *set, uint32_t number, const void *wanted)
{
    const struct draft_table *table = set;
    const struct key *key = wanted;
    for (size_t i = 0; i < key->count; i++)
        if (draft_value(key->parts[i].column, number) != key->parts[i].value)
            return false;
    if (key->count == table->keys->len)
        return true;
    size_t known = 0;
    for (guint c = 0; c < table->keys->len; c++)
        known += draft_value(table->keys->pdata[c], number) != UNKNOWN;
    return known == key->count;
}

static inline uint32_t number_series(struct draft_table *table, const struct key_part *parts, size_t count)
{
    uint64_t hash = 0; /* a sum, because the parts come in any order */
    for (size_t i = 0; i < count; i++)
        hash += hash_step((uint64_t)parts[i].column->metric << 40, (uint64_t)parts[i].value);
    size_t known_series = table->series.count;
    uint32_t number =
        index_number(&table->series, (uint32_t)hash, is_series, table, &(struct key){parts, count});
    for (size_t i = 0; number == known_series && i < count; i++)
        column_set(parts[i].column, number, parts[i].value);
    return number;
}

static inline size_t add_row(struct builder *builder, struct draft_table *table, uint32_t series,
                             uint32_t time)
{
    if (G_UNLIKELY(table->row_count == table->row_capacity)) {
        table->row_capacity = MAX(16, 2 * table->row_capacity);
        table->rows = g_renew(struct draft_row, table->rows, table->row_capacity);
    }
    table->rows[table->row_count] = (struct draft_row){series, time};
    builder->row_count++;
    return table->row_count++;
}

static void draft_begin(struct draft *draft)
{
    *draft = (struct draft){
        .tables = g_ptr_array_new_with_free_func(table_free),
        .texts = g_ptr_array_new(),
        .text_data = g_string_chunk_new(1024),
        .times = g_array_new(FALSE, FALSE, sizeof(int64_t)),
    };
}

static void draft_clear(struct draft *draft)
{
    g_ptr_array_unref(draft->tables);
    g_ptr_array_unref(draft->texts);
    g_string_chunk_free(draft->text_data);
    g_array_unref(draft->times);
    g_free(draft->text_index.slots);
    g_free(draft->time_index.slots);
}

struct builder *builder_new(const struct origin *origin, const char *writer)
{
    struct builder *builder = g_new0(struct builder, 1);
    builder->origin = *origin;
    builder->origin.cluster = g_intern_string(origin->cluster ? origin->cluster : "");
    builder->origin.node = g_intern_string(origin->node ? origin->node : "");
    builder->origin.owner = g_intern_string(origin->owner ? origin->owner : "");
    builder->writer = g_strdup(writer);
    draft_begin(&builder->draft);
    return builder;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    draft_clear(&builder->draft);
    g_free(builder->writer);
    g_free(builder);
}

void builder_add(struct builder *builder, const struct record *record)
{
    struct draft *draft = &builder->draft;
    struct draft_table *table = table_for(draft, record->kind);
    struct key_part parts[RECORD_MAX_FIELDS];
    size_t part_count = 0;
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        struct draft_column *column = column_for(table, field->metric);
        int64_t value =
            metric_is_text(field->metric) ? number_text_in(draft, column, field->text) : field->number;
        if (metric_is_key(field->metric))
            parts[part_count++] = (struct key_part){column, value};
        else
            column_set(column, table->row_count, value);
    }
    add_row(builder, table, number_series(table, parts, part_count), number_time(draft, record->time_ms));
}

void builder_add_indexed(struct builder *builder, enum record_kind kind, int64_t time_ms, enum metric metric,
                         const int64_t *values, size_t count)
{
    if (count == 0)
        return;
    struct draft_table *table = table_for(&builder->draft, kind);
    struct key_part part = {column_for(table, METRIC_INDEX), 0};
    struct draft_column *column = column_for(table, metric);
    uint32_t time = number_time(&builder->draft, time_ms);
    for (size_t i = 0; i < count; i++, part.value++) {
        /* Series usually get their indexes' own numbers, which saves the search. */
        bool in_place = table->keys->len == 1 && draft_value(part.column, i) == part.value;
        uint32_t series = in_place ? (uint32_t)i : number_series(table, &part, 1);
        column_set(column, add_row(builder, table, series, time), values[i]);
    }
}

static int64_t adopt_value(struct draft *draft, const struct block *block, const struct column *column,
                           size_t index)
{
    int64_t value = column->values[index];
    return value != UNKNOWN && metric_is_text(column->metric)
               ? number_text(draft, cursor_of(block->texts[value]))
               : value;
}

static uint32_t adopt_series(struct draft *draft, struct draft_table *target, const struct block *block,
                             const struct table *table, size_t series)
{
    struct key_part parts[BLOCK_MAX_COLUMNS];
    size_t count = 0;
    for (size_t c = 0; c < table->column_count && count < BLOCK_MAX_COLUMNS; c++) {
        const struct column *column = &table->columns[c];
        if (metric_is_key(column->metric) && column->values[series] != UNKNOWN)
            parts[count++] = (struct key_part){column_for(target, column->metric),
                                               adopt_value(draft, block, column, series)};
    }
    return number_series(target, parts, count);
}

static void adopt_rows(struct builder *builder, const struct block *block, const struct table *table,
                       size_t series, size_t first, size_t end)
{
    struct draft *draft = &builder->draft;
    struct draft_table *target = table_for(draft, table->kind);
    for (size_t c = 0; c < table->column_count; c++) {
        const struct column *column = &table->columns[c];
        if (metric_is_key(column->metric))
            continue;
        struct draft_column *values = column_for(target, column->metric);
        for (size_t row = first; row < end; row++)
            column_set(values, target->row_count + row - first, adopt_value(draft, block, column, row));
    }
    uint32_t number = adopt_series(draft, target, block, table, series);
    for (size_t row = first; row < end; row++)
        add_row(builder, target, number, number_time(draft, block->times[table->ticks[row]]));
}

void builder_add_block(struct builder *builder, const struct block *block, struct window window)
{
    for (size_t t = 0; t < block->table_count; t++) {
        const struct table *table = &block->tables[t];
        for (size_t series = 0; series < table->series_count; series++) {
            size_t first = (size_t)table->starts[series], end = (size_t)table->starts[series + 1];
            while (first < end && block->times[table->ticks[first]] < window.from_ms)
                first++;
            while (first < end && block->times[table->ticks[end - 1]] > window.to_ms)
                end--;
            if (first < end)
                adopt_rows(builder, block, table, series, first, end);
        }
    }
}

size_t builder_row_count(const struct builder *builder)
{
    return builder->row_count;
}

struct block *builder_finish(struct builder *builder)
{
    if (builder->row_count == 0)
        return NULL;
    struct block *block = draft_settle(&builder->draft);
    block->head.origin = builder->origin;
    block->writer = g_strdup(builder->writer);
    draft_clear(&builder->draft);
    draft_begin(&builder->draft);
    builder->row_count = 0;
    return block;
}
