/* Private to the printer: one way to write rows. A new format is a file and an entry in printer.c. */
#pragma once

#include "base/json_write.h"
#include "query/sink.h"

#include <stdio.h>

struct table_writer {
    const struct layout *layout;
    GString *out; /* writer_flush_if_full() empties it */
    FILE *file;
    int write_error;
    GString *cell;   /* scratch */
    size_t sections; /* begun so far */
    /* Of one format or another: */
    struct json_writer *json;
    bool has_records_open;
    struct held_cells *held_cells;
    GArray *held_values;
};

/* All but begin_section and row may be NULL. */
struct format {
    void (*begin)(struct table_writer *writer);
    void (*begin_section)(struct table_writer *writer, const struct table_section *section);
    void (*row)(struct table_writer *writer, const struct value *values);
    void (*end_section)(struct table_writer *writer);
    void (*end)(struct table_writer *writer);
};

extern const struct format format_fixed, format_separated, format_json, format_html;

static inline const struct shown_field *writer_field(const struct table_writer *writer, guint index)
{
    return &g_array_index(writer->layout->fields, struct shown_field, index);
}

/* The text of a cell, until the next call. */
const char *writer_cell(struct table_writer *writer, guint index, const struct value *value);

/* The printer calls it after each row. */
void writer_flush_if_full(struct table_writer *writer);
