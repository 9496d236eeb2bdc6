/* Aligned columns. */
#include "base/text.h"
#include "render/format.h"

enum {
    COLUMN_GAP = 2
};

static void hold(struct table_writer *writer, const char *text)
{
    text_append_printable(writer->held, text);
    g_string_append_c(writer->held, '\0');
}

static void begin_section(struct table_writer *writer, const struct table_section *section)
{
    const struct layout *layout = writer->layout;
    if (section->is_stream)
        g_string_append(writer->out, "*\n");
    if (section->title) {
        text_append_printable(writer->out, section->title);
        g_string_append_c(writer->out, '\n');
    }
    if (!layout_has_header(layout))
        return;
    for (guint i = 0; i < layout->fields->len; i++)
        hold(writer, writer_field(writer, i)->label);
    if (layout->tag)
        hold(writer, "tag");
}

static void add_row(struct table_writer *writer, const struct value *values)
{
    for (guint i = 0; i < writer->layout->fields->len; i++)
        hold(writer, writer_cell(writer, i, &values[i]));
    if (writer->layout->tag)
        hold(writer, writer->layout->tag);
}

static void end_section(struct table_writer *writer)
{
    size_t columns = writer->layout->fields->len + (writer->layout->tag != NULL), column = 0;
    g_autofree size_t *widths = g_new0(size_t, columns);
    const char *end = writer->held->str + writer->held->len;
    for (const char *cell = writer->held->str; cell < end;
         cell += strlen(cell) + 1, column = (column + 1) % columns) {
        size_t width = text_width(cell);
        widths[column] = MAX(widths[column], width);
    }
    /* Padding is owed until more text follows, so that no line ends in spaces. */
    size_t owed = 0;
    for (const char *cell = writer->held->str; cell < end; cell += strlen(cell) + 1) {
        if (*cell) {
            size_t start = writer->out->len;
            memset(g_string_set_size(writer->out, start + owed)->str + start, ' ', owed);
            g_string_append(writer->out, cell);
            owed = 0;
        }
        owed += widths[column] + COLUMN_GAP - text_width(cell);
        if (++column == columns) {
            g_string_append_c(writer->out, '\n');
            column = owed = 0;
        }
    }
    g_string_truncate(writer->held, 0);
}

const struct format format_fixed = {
    .begin_section = begin_section, .row = add_row, .end_section = end_section};
