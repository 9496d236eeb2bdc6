/* csv, csvnamed and awk. */
#include "base/text.h"
#include "render/cell.h"
#include "render/format.h"

static void quote_from(GString *out, size_t start)
{
    g_autofree char *text = g_strdup(out->str + start);
    g_string_append_c(g_string_truncate(out, start), '"');
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *at);
    }
    g_string_append_c(out, '"');
}

/* name may be NULL. Text that comes from users is kept from being a formula in a spreadsheet. */
static void put_cell(struct table_writer *writer, bool is_first, const char *name, const char *text,
                     bool from_users)
{
    GString *out = writer->out;
    bool for_awk = writer->layout->format == FORMAT_AWK;
    if (!is_first)
        g_string_append_c(out, for_awk ? ' ' : ',');
    size_t start = out->len;
    if (name)
        g_string_append_c(g_string_append(out, name), '=');
    else if (for_awk && !*text)
        g_string_append_c(out, '.');
    else if (!for_awk && from_users && *text && strchr("=+-@", *text))
        g_string_append_c(out, '\'');
    text_append_printable(out, text);
    if (for_awk)
        g_strdelimit(out->str + start, " ", '_');
    else if (strpbrk(out->str + start, ",\"") || out->str[start] == ' ')
        quote_from(out, start);
}

static void begin_section(struct table_writer *writer, const struct table_section *section)
{
    const struct layout *layout = writer->layout;
    if (section->is_stream && layout->controls & CONTROL_SEPARATOR)
        g_string_append(writer->out, "*\n");
    if (section->titles_csv) {
        text_append_printable(writer->out, section->title);
        g_string_append_c(writer->out, '\n');
    }
    if (!layout_has_header(layout))
        return;
    for (guint i = 0; i < layout->fields->len; i++)
        put_cell(writer, i == 0, NULL, writer_field(writer, i)->label, true);
    if (layout->tag)
        put_cell(writer, false, NULL, "tag", false);
    g_string_append_c(writer->out, '\n');
}

static void add_row(struct table_writer *writer, const struct value *values)
{
    const struct layout *layout = writer->layout;
    bool is_named = layout->format == FORMAT_CSV_NAMED, is_first = true;
    for (guint i = 0; i < layout->fields->len; i++) {
        const struct shown_field *field = writer_field(writer, i);
        const char *text = writer_cell(writer, i, &values[i]);
        bool left_out = layout->controls & CONTROL_NO_DEFAULTS && layout->format != FORMAT_AWK &&
                        cell_is_default(field, text);
        if (left_out && is_named)
            continue;
        enum value_type type = field->spec->kind.type;
        put_cell(writer, is_first, is_named ? field->label : NULL, left_out ? "" : text,
                 type == TYPE_TEXT || type == TYPE_HOSTS);
        is_first = false;
    }
    if (layout->tag)
        put_cell(writer, is_first, is_named ? "tag" : NULL, layout->tag, false);
    g_string_append_c(writer->out, '\n');
}

const struct format format_separated = {.begin_section = begin_section, .row = add_row};
