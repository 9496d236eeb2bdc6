#include "store/clickhouse/row_binary.h"

#include <inttypes.h>
#include <math.h>

const char *row_binary_type(enum column_type type)
{
    return type == COLUMN_REAL                           ? "Nullable(Float64)"
           : type == COLUMN_NAMES                        ? "Array(String)"
           : type == COLUMN_TEXT                         ? "Nullable(String)"
           : type == COLUMN_NAME || type == COLUMN_BYTES ? "String"
                                                         : "Int64";
}

const struct column_spec *row_binary_column(const struct table_spec *table, size_t index)
{
    if (index < table->column_count)
        return &table->columns[index];
    index -= table->column_count;
    return table->derived && index < table->derived->count ? &table->derived->columns[index] : NULL;
}

void row_binary_put_number(GByteArray *out, int64_t number)
{
    number = GINT64_TO_LE(number);
    g_byte_array_append(out, (const guint8 *)&number, sizeof number);
}

static void put_bytes(GByteArray *out, struct cursor bytes)
{
    wire_put_varint(out, cursor_left(bytes));
    g_byte_array_append(out, (const guint8 *)bytes.at, (guint)cursor_left(bytes));
}

static void put_names(GByteArray *out, const GPtrArray *names)
{
    wire_put_varint(out, names ? names->len : 0);
    for (guint i = 0; names && i < names->len; i++)
        put_bytes(out, cursor_of(names->pdata[i]));
}

static bool put_is_known(GByteArray *out, bool is_known)
{
    g_byte_array_append(out, &(guint8){!is_known}, 1);
    return is_known;
}

union real {
    double value;
    int64_t bits;
};

void row_binary_put(GByteArray *out, const struct column_spec *columns, size_t count, const void *row)
{
    for (const struct column_spec *column = columns; column < columns + count; column++) {
        if (column->type == COLUMN_REAL) {
            /* Adding turns -0 into 0, as SQLite does. */
            union real real = {row ? COLUMN_OF(const double, column, row) + 0.0 : NAN};
            if (put_is_known(out, !isnan(real.value)))
                row_binary_put_number(out, real.bits);
        } else if (column->type == COLUMN_BYTES) {
            put_bytes(out, row ? COLUMN_OF(const struct cursor, column, row) : cursor_of(""));
        } else if (column->type == COLUMN_NAMES) {
            put_names(out, row ? COLUMN_OF(GPtrArray *const, column, row) : NULL);
        } else if (column->type == COLUMN_NAME || column->type == COLUMN_TEXT) {
            const char *text = row ? COLUMN_OF(const char *const, column, row) : NULL;
            if (column->type == COLUMN_NAME || put_is_known(out, text != NULL))
                put_bytes(out, cursor_of(text ? text : ""));
        } else {
            row_binary_put_number(out, row ? column_get_number(column, row) : 0);
        }
    }
}

static struct cursor take(struct wire *in, uint64_t length)
{
    if ((in->failed |= length > (uint64_t)(in->end - in->at)))
        return cursor_of("");
    in->at += length;
    return cursor_over((const char *)in->at - length, length);
}

int64_t row_binary_number(struct wire *in)
{
    int64_t number = 0;
    struct cursor bytes = take(in, sizeof number);
    memcpy(&number, bytes.at, cursor_left(bytes));
    return GINT64_FROM_LE(number);
}

struct cursor row_binary_bytes(struct wire *in)
{
    return take(in, wire_varint(in));
}

void row_binary_read(struct wire *in, const struct column_spec *columns, size_t count, void *row,
                     GStringChunk *texts)
{
    for (const struct column_spec *column = columns; column < columns + count; column++) {
        bool is_null = (column->type == COLUMN_REAL || column->type == COLUMN_TEXT) && *take(in, 1).at;
        bool is_string =
            column->type == COLUMN_NAME || column->type == COLUMN_TEXT || column->type == COLUMN_BYTES;
        struct cursor bytes = is_string && !is_null ? row_binary_bytes(in) : cursor_of("");
        int64_t number = is_string || is_null ? 0 : row_binary_number(in);
        if (!row)
            continue;
        const char *text = is_string && !is_null && column->type != COLUMN_BYTES
                               ? g_string_chunk_insert_len(texts, bytes.at, (gssize)cursor_left(bytes))
                               : NULL;
        if (column->type == COLUMN_REAL)
            COLUMN_OF(double, column, row) = is_null ? NAN : (union real){.bits = number}.value;
        else if (column->type == COLUMN_BYTES)
            COLUMN_OF(struct cursor, column, row) = bytes;
        else if (column->type == COLUMN_TEXT)
            COLUMN_OF(const char *, column, row) = text;
        else if (text)
            column_set_name(column, row, text);
        else
            column_set_number(column, row, number);
    }
}

void sql_append_cell(GString *sql, struct cell cell)
{
    if (!cell.text) {
        g_string_append_printf(sql, "%" PRId64, cell.number);
        return;
    }
    g_string_append_c(sql, '\'');
    for (const char *at = cell.text; *at; at++) {
        if (g_ascii_isalnum(*at))
            g_string_append_c(sql, *at);
        else
            g_string_append_printf(sql, "\\x%02X", (guchar)*at);
    }
    g_string_append_c(sql, '\'');
}
