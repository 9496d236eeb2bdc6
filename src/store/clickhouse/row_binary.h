/* ClickHouse's format RowBinary, and literals in its SQL. */
#pragma once

#include "model/wire.h"
#include "store/table.h"

const char *row_binary_type(enum column_type type);

void row_binary_put_number(GByteArray *out, int64_t number);
/* With no row, zeros and NULLs. */
void row_binary_put(GByteArray *out, const struct column_spec *columns, size_t count, const void *row);

int64_t row_binary_number(struct wire *in);
struct cursor row_binary_bytes(struct wire *in);
/* The row's texts go to a chunk, and its bytes stay in the wire. With no row, it skips one. */
void row_binary_read(struct wire *in, const struct column_spec *columns, size_t count, void *row,
                     GStringChunk *texts);

/* Whatever a text holds, it stays a text. */
void sql_append_cell(GString *sql, struct cell cell);

/* The columns that are written: the table's own, then the derived ones. NULL past the last. */
const struct column_spec *row_binary_column(const struct table_spec *table, size_t index);
