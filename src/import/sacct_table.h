/* What sacct prints: a header and rows, delimited or in columns. */
#pragma once

#include "import/log_context.h"

struct sacct_table;

typedef void sacct_complaint(void *context, size_t line, const char *reason);

/* NULL if the line is no such header. Also sets the error if it is one that lacks what is needed. */
struct sacct_table *sacct_table_new(struct cursor header, struct log_context *log, sacct_complaint *complain,
                                    void *context, GError **error);
/* A row is added once the next has begun, since a name may hold line ends. */
void sacct_table_read(struct sacct_table *table, struct cursor line, size_t number);
/* Adds the last row, and frees the table. Returns how many rows were good. */
size_t sacct_table_finish(struct sacct_table *table, bool is_terminated);
