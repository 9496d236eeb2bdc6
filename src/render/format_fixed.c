/* Aligned columns. */
#include "base/files.h"
#include "base/text.h"
#include "render/format.h"

enum {
    COLUMN_GAP = 2,
    HELD_BYTES_IN_MEMORY = 4 << 20,
};

/* The cells that wait for their table's end, each ending in NUL. A long table's first rows are in a file. */
struct held_cells {
    GString *latest;
    int fd;
    GArray *parts_in_file; /* their lengths, as size_t */
    bool file_is_full;
    size_t columns;
    size_t widths[];
};

static void hold(struct held_cells *held, size_t column, const char *text)
{
    size_t start = held->latest->len;
    text_append_printable(held->latest, text);
    size_t width = text_width(held->latest->str + start);
    held->widths[column] = MAX(held->widths[column], width);
    g_string_append_c(held->latest, '\0');
}

static void move_to_file(struct held_cells *held)
{
    held->fd = held->fd < 0 ? temporary_file_open() : held->fd;
    held->file_is_full = held->fd < 0 || !write_all(held->fd, held->latest->str, held->latest->len);
    if (held->file_is_full)
        return;
    g_array_append_val(held->parts_in_file, held->latest->len);
    g_string_truncate(held->latest, 0);
}

static void begin_section(struct table_writer *writer, const struct table_section *section)
{
    const struct layout *layout = writer->layout;
    size_t columns = layout->fields->len + (layout->tag != NULL);
    struct held_cells *held = writer->held_cells = g_malloc0(sizeof *held + columns * sizeof *held->widths);
    held->latest = g_string_new(NULL);
    held->fd = -1;
    held->parts_in_file = g_array_new(FALSE, FALSE, sizeof(size_t));
    held->columns = columns;
    if (section->is_stream)
        g_string_append(writer->out, "*\n");
    if (section->title) {
        text_append_printable(writer->out, section->title);
        g_string_append_c(writer->out, '\n');
    }
    for (guint i = 0; layout_has_header(layout) && i < columns; i++)
        hold(held, i, i < layout->fields->len ? writer_field(writer, i)->label : "tag");
}

static void add_row(struct table_writer *writer, const struct value *values)
{
    struct held_cells *held = writer->held_cells;
    for (guint i = 0; i < held->columns; i++)
        hold(held, i,
             i < writer->layout->fields->len ? writer_cell(writer, i, &values[i]) : writer->layout->tag);
    if (held->latest->len >= HELD_BYTES_IN_MEMORY && !held->file_is_full)
        move_to_file(held);
}

static void write_rows(struct table_writer *writer, const char *cells, size_t length)
{
    const struct held_cells *held = writer->held_cells;
    /* Padding is owed until more text follows, so that no line ends in spaces. */
    size_t owed = 0, column = 0;
    for (const char *cell = cells; cell < cells + length; cell += strlen(cell) + 1) {
        if (*cell) {
            size_t start = writer->out->len;
            memset(g_string_set_size(writer->out, start + owed)->str + start, ' ', owed);
            g_string_append(writer->out, cell);
            owed = 0;
        }
        owed += held->widths[column] + COLUMN_GAP - text_width(cell);
        if (++column == held->columns) {
            g_string_append_c(writer->out, '\n');
            writer_flush_if_full(writer);
            column = owed = 0;
        }
    }
}

static void end_section(struct table_writer *writer)
{
    struct held_cells *held = writer->held_cells;
    off_t offset = 0;
    for (guint i = 0; i < held->parts_in_file->len && !writer->write_error; i++) {
        size_t length = g_array_index(held->parts_in_file, size_t, i);
        g_autofree char *cells = g_malloc(length);
        if (pread(held->fd, cells, length, offset) == (ssize_t)length)
            write_rows(writer, cells, length);
        else
            writer->write_error = EIO;
        offset += (off_t)length;
    }
    write_rows(writer, held->latest->str, held->latest->len);
    if (held->fd >= 0)
        close(held->fd);
    g_array_unref(held->parts_in_file);
    g_string_free(held->latest, TRUE);
    g_clear_pointer(&writer->held_cells, g_free);
}

const struct format format_fixed = {
    .begin_section = begin_section, .row = add_row, .end_section = end_section};
