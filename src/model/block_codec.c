#include "model/block_codec.h"

#include "base/times.h"
#include "model/column_codec.h"
#include "model/frame.h"
#include "model/wire.h"

static size_t table_cells(const struct table *table)
{
    size_t cells = table->series_count + table->row_count;
    for (size_t c = 0; c < table->column_count; c++)
        cells += metric_is_key(table->columns[c].metric) ? table->series_count : table->row_count;
    return cells;
}

static size_t text_bytes(const struct block *block)
{
    size_t bytes = 0;
    for (size_t i = 0; i < block->text_count; i++)
        bytes += strlen(block->texts[i]) + 1;
    return bytes;
}

/* Whether a reader will take it. No column's plain form may be longer than a section can be. */
static bool within_limits(const struct block *block)
{
    const struct origin *origin = &block->head.origin;
    const char *names[] = {origin->cluster, origin->node, origin->owner, block->writer};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strlen(names[i]) > BLOCK_MAX_NAME)
            return false;
    size_t cells = block->time_count + block->text_count;
    for (size_t t = 0; t < block->table_count; t++) {
        const struct table *table = &block->tables[t];
        if (table->column_count > BLOCK_MAX_COLUMNS || table->row_count > BLOCK_MAX_BYTES / 16)
            return false;
        cells += table_cells(table);
    }
    return cells <= BLOCK_MAX_CELLS && block->table_count <= BLOCK_MAX_TABLES &&
           text_bytes(block) <= BLOCK_MAX_BYTES && block->head.first_ms >= 0 &&
           block->head.last_ms <= TIME_MAX_MS;
}

static void put_head(GByteArray *out, const struct block *block)
{
    wire_put_varint(out, block->head.origin.source);
    wire_put_varint(out, block->head.origin.topic);
    wire_put_name(out, block->head.origin.cluster);
    wire_put_name(out, block->head.origin.node);
    wire_put_name(out, block->head.origin.owner);
    wire_put_varint(out, (uint64_t)block->head.first_ms);
    wire_put_varint(out, (uint64_t)(block->head.last_ms - block->head.first_ms));
    wire_put_name(out, block->writer);
}

static void put_table(GByteArray *out, const struct table *table)
{
    wire_put_varint(out, table->kind);
    wire_put_varint(out, table->row_count);
    wire_put_varint(out, table->series_count);
    column_pack(out, table->starts, table->series_count + 1, NULL);
    column_pack(out, table->ticks, table->row_count, table->starts);
    wire_put_varint(out, table->column_count);
    for (size_t c = 0; c < table->column_count; c++) {
        const struct column *column = &table->columns[c];
        wire_put_varint(out, column->metric);
        if (metric_is_key(column->metric))
            column_pack(out, column->values, table->series_count, NULL);
        else
            column_pack(out, column->values, table->row_count, table->starts);
    }
}

GBytes *block_encode(struct block *block, GError **error)
{
    if (!block_unpack_all(block, error))
        return NULL;
    if (within_limits(block)) {
        GByteArray *out = frame_begin();
        put_head(out, block);
        wire_put_varint(out, block->time_count);
        column_pack(out, block->times, block->time_count, NULL);
        wire_put_varint(out, block->text_count);
        wire_put_section(out, (const uint8_t *)block->text_data, text_bytes(block));
        wire_put_varint(out, block->table_count);
        for (size_t t = 0; t < block->table_count; t++)
            put_table(out, &block->tables[t]);
        g_autoptr(GBytes) bytes = frame_finish(out);
        if (g_bytes_get_size(bytes) <= BLOCK_MAX_BYTES)
            return g_steal_pointer(&bytes);
    }
    (void)fail_as(error, ERROR_PAST_LIMIT, "%zu records of node '%.60s' are past the limits of a block",
                  block_row_count(block), block->head.origin.node);
    return NULL;
}

static struct wire body_of(GBytes *bytes)
{
    size_t length = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &length);
    return (struct wire){data + FRAME_HEAD_BYTES, data + length - FRAME_TAIL_BYTES, false};
}

static const char *read_interned(struct wire *in)
{
    g_autofree char *name = wire_name(in);
    return g_intern_string(name);
}

static bool read_head(struct wire *in, struct block_head *head)
{
    head->origin.source = (enum source)wire_bounded(in, UINT16_MAX);
    head->origin.topic = (enum topic)wire_bounded(in, UINT16_MAX);
    head->origin.cluster = read_interned(in);
    head->origin.node = read_interned(in);
    head->origin.owner = read_interned(in);
    head->first_ms = (int64_t)wire_bounded(in, TIME_MAX_MS);
    head->last_ms = head->first_ms + (int64_t)wire_bounded(in, (uint64_t)(TIME_MAX_MS - head->first_ms));
    return !in->failed;
}

bool block_peek(GBytes *bytes, struct block_head *head, GError **error)
{
    struct wire in = body_of(bytes);
    return read_head(&in, head) || fail(error, "the block's head is malformed");
}

static bool read_times(struct wire *in, struct block *block)
{
    block->time_count = wire_bounded(in, BLOCK_MAX_BYTES / 16);
    struct section section = wire_section(in);
    if (in->failed || block->time_count == 0)
        return false;
    block->times = column_unpack(section, block->time_count, NULL);
    if (!block->times)
        return false;
    for (size_t i = 1; i < block->time_count; i++)
        if (block->times[i] <= block->times[i - 1])
            return false;
    return block->times[0] == block->head.first_ms &&
           block->times[block->time_count - 1] == block->head.last_ms;
}

static bool read_texts(struct wire *in, struct block *block)
{
    size_t count = wire_bounded(in, BLOCK_MAX_CELLS);
    struct section section = wire_section(in);
    if (in->failed || count > section.full_length)
        return false;
    block->text_data = (char *)section_expand(section);
    if (!block->text_data)
        return false;
    block->texts = g_new(const char *, count);
    const char *at = block->text_data, *end = at + section.full_length;
    for (; block->text_count < count && at < end; at += strlen(at) + 1) {
        if (block->text_count > 0 && strcmp(block->texts[block->text_count - 1], at) >= 0)
            return false;
        block->texts[block->text_count++] = at;
    }
    return block->text_count == count && at == end;
}

static bool read_table(struct wire *in, struct table *table)
{
    table->kind = (enum record_kind)wire_bounded(in, UINT16_MAX);
    table->row_count = wire_bounded(in, BLOCK_MAX_BYTES / 16);
    table->series_count = wire_bounded(in, table->row_count);
    table->packed_starts = wire_section(in);
    table->packed_ticks = wire_section(in);
    table->column_count = wire_bounded(in, BLOCK_MAX_COLUMNS);
    table->columns = g_new0(struct column, table->column_count);
    for (size_t c = 0; c < table->column_count; c++) {
        table->columns[c].metric = (enum metric)wire_bounded(in, METRIC_MAX);
        table->columns[c].packed = wire_section(in);
        if (c > 0 && table->columns[c].metric <= table->columns[c - 1].metric)
            return false;
    }
    return !in->failed && table->series_count > 0;
}

static bool read_tables(struct wire *in, struct block *block)
{
    block->table_count = wire_bounded(in, BLOCK_MAX_TABLES);
    block->tables = g_new0(struct table, block->table_count);
    size_t cells = block->time_count + block->text_count;
    for (size_t t = 0; t < block->table_count; t++) {
        if (!read_table(in, &block->tables[t]) ||
            (t > 0 && block->tables[t].kind <= block->tables[t - 1].kind))
            return false;
        cells += table_cells(&block->tables[t]);
    }
    return !in->failed && in->at == in->end && block->table_count > 0 && cells <= BLOCK_MAX_CELLS;
}

struct block_outline block_outline(GBytes *bytes)
{
    struct wire in = body_of(bytes);
    const uint8_t *start = in.at;
    wire_varint(&in);
    wire_varint(&in);
    for (int name = 0; name < 3; name++)
        g_free(wire_name(&in));
    struct block_outline outline = {cursor_over((const char *)start, (size_t)(in.at - start)), 0};
    wire_varint(&in);
    wire_varint(&in);
    g_free(wire_name(&in));
    size_t cells = wire_bounded(&in, BLOCK_MAX_CELLS);
    wire_section(&in);
    cells += wire_bounded(&in, BLOCK_MAX_CELLS);
    size_t text_bytes = wire_section(&in).full_length;
    for (size_t tables = wire_bounded(&in, BLOCK_MAX_TABLES); tables > 0; tables--) {
        struct table table = {0};
        read_table(&in, &table);
        cells += (table.column_count + 1) * table.row_count;
        g_free(table.columns);
    }
    outline.unpacked_bytes = text_bytes + cells * sizeof(int64_t);
    return outline;
}

struct block *block_decode(GBytes *bytes, GError **error)
{
    size_t available = 0, length = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &available);
    enum frame_state state = frame_check(data, available, &length);
    if (state != FRAME_WHOLE || length != available) {
        (void)fail(error, "%s", frame_state_text(state == FRAME_WHOLE ? FRAME_DAMAGED : state));
        return NULL;
    }
    g_autoptr(Block) block = g_new0(struct block, 1);
    block->encoded = g_bytes_ref(bytes);
    struct wire in = body_of(bytes);
    read_head(&in, &block->head);
    block->writer = wire_name(&in);
    if (in.failed || !read_times(&in, block) || !read_texts(&in, block) || !read_tables(&in, block)) {
        (void)fail(error, "the block is malformed, or past the format's limits");
        return NULL;
    }
    return g_steal_pointer(&block);
}
