#include "render/document.h"

#include "base/text.h"

#include <math.h>

enum {
    PAGE_WIDTH = 80,
    WIDEST_CELL = 28,
    BAR_WIDTH = 12,
};

static void append_heading(GString *out, const char *text, char line)
{
    g_autofree char *printable = text_printable(text),
                    *rule = g_strnfill(MIN(text_width(printable), PAGE_WIDTH), line);
    g_string_append_printf(out, "%s\n%s\n", printable, rule);
}

static void append_table(GString *out, const struct part *part, guint text_columns)
{
    guint columns = g_strv_length(part->rows->pdata[0]);
    g_autofree size_t *widths = g_new0(size_t, columns);
    for (guint i = 0; i < part->rows->len * columns; i++) {
        g_autofree char *cell = text_printable(((char **)part->rows->pdata[i / columns])[i % columns]);
        widths[i % columns] =
            MAX(widths[i % columns], MIN(text_width(cell), part->kind == PART_TABLE ? WIDEST_CELL : 60));
    }
    double room = PAGE_WIDTH - 2;
    for (guint c = 0; c < columns; c++)
        room -= (double)widths[c] + 2;
    for (guint r = 0; r < part->rows->len; r++) {
        for (guint c = 0; c < columns; c++) {
            g_autofree char *cell = text_printable(((char **)part->rows->pdata[r])[c]);
            size_t pad = (part->kind == PART_FIGURES ? c == 0 : c >= text_columns)
                             ? widths[c] - MIN(widths[c], text_width(cell))
                             : 0;
            g_string_append_printf(out, "  %*s", (int)pad, "");
            text_append_fitted(out, cell, widths[c] - pad);
        }
        double bar = r > 0 && r <= part->values->len ? g_array_index(part->values, double, r - 1) : 0;
        g_string_append_printf(out, "  %.*s",
                               (int)lround(fmin(fmax(bar, 0), 1) * fmax(0, fmin(room, BAR_WIDTH))),
                               "############");
        while (out->str[out->len - 1] == ' ')
            g_string_truncate(out, out->len - 1);
        g_string_append_c(out, '\n');
    }
}

void document_append_text(GString *out, const struct document *document)
{
    append_heading(out, document->title, '=');
    text_append_wrapped(out, document->subtitle, 0, 0);
    for (guint i = 0; i < document->parts->len; i++) {
        const struct part *part = document->parts->pdata[i];
        /* A table has its figures. */
        if (part->kind == PART_CHART || (part->kind == PART_TABLE && part->rows->len < 2))
            continue;
        g_string_append(out, part->kind == PART_HEADING ? "\n\n" : "\n");
        if (part->kind == PART_HEADING)
            append_heading(out, part->text, '-');
        else if (part->text)
            text_append_wrapped(out, part->text, 0, 0);
        if (part->rows->len > 0)
            append_table(out, part, part->text_columns);
    }
}
