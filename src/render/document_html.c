/* One page with no script, and nothing from elsewhere. */
#include "render/document.h"

#include "base/text.h"

#include <math.h>

enum {
    CHART_WIDTH = 720,
    PLOT_LEFT = 40,
    PLOT_TOP = 26,
    PLOT_WIDTH = 660,
    PLOT_HEIGHT = 150,
    MOST_LABELS = 7,
};

static const char style[] =
    "*{box-sizing:border-box;print-color-adjust:exact;-webkit-print-color-adjust:exact}"
    "body{font:15px/1.5 system-ui,'Segoe "
    "UI',Helvetica,Arial,sans-serif;color:#1c2530;max-width:50em;margin:3em auto;padding:0 1.5em}"
    "h1{font-size:2em;line-height:1.2;margin:0}header p{color:#566270;margin:.4em 0 0}"
    "h2{font-size:1.3em;margin:2em 0 .5em;padding-bottom:.2em;border-bottom:2px solid "
    "#1f5f99;break-after:avoid}"
    "h2+p{break-after:avoid}p{margin:.6em 0}.note{font-size:.85em;color:#566270}"
    ".figures{display:grid;grid-template-columns:repeat(3,1fr);gap:.7em;margin:1.6em 0}"
    ".figures div{background:#eef3f8;border-radius:6px;padding:.7em 1em;font-size:.9em;color:#566270}"
    ".figures b{display:block;font-size:1.75em;line-height:1.2;color:#1f5f99}"
    "table{width:100%;border-collapse:collapse;margin:1.1em "
    "0;font-size:.9em;font-variant-numeric:tabular-nums}"
    "caption,figcaption{text-align:left;font-weight:600;font-size:15px;padding-bottom:.3em}"
    "th{font-weight:600;color:#566270;vertical-align:bottom;border-bottom:1px solid #9aa7b5}"
    "td{border-bottom:1px solid #e1e7ed}th,td{padding:.25em .5em;text-align:right}"
    ".text{text-align:left;overflow-wrap:anywhere}.bar{width:24%}.bar "
    "i{display:block;height:.75em;background:#4f8fc7;border-radius:2px}"
    "figure{margin:1.1em 0}svg{width:100%;font-size:11px}svg text{fill:#566270}"
    "figure,.figures,table.short,tr{break-inside:avoid}"
    "@page{margin:18mm}@media "
    "print{body{font-size:10pt;margin:0;padding:0;max-width:none}caption,figcaption{font-size:10pt}}";

static const char *const colours[] = {"#1f5f99", "#d9822b", "#7b8794"};

void html_append_text(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text), *escaped = g_markup_escape_text(printable, -1);
    g_string_append(out, escaped);
}

/* The opening tag may have attributes. */
static void append_element(GString *out, const char *tag, const char *text)
{
    g_string_append_printf(out, "<%s>", tag);
    html_append_text(out, text);
    g_string_append_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

static void append_table(GString *out, const struct part *part)
{
    g_string_append(out, part->rows->len < 25 ? "<table class=\"short\">" : "<table>");
    if (part->text)
        append_element(out, "caption", part->text);
    for (guint r = 0; r < part->rows->len; r++) {
        char **cells = part->rows->pdata[r];
        g_string_append(out, r == 0 ? "<thead><tr>" : "\n<tr>");
        for (guint c = 0; cells[c]; c++)
            append_element(out,
                           c < part->text_columns ? r ? "td class=\"text\"" : "th class=\"text\""
                           : r                    ? "td"
                                                  : "th",
                           cells[c]);
        if (part->values->len > 0 && r > 0)
            g_string_append_printf(out, "<td class=\"bar\"><i style=\"width:%.1f%%\"></i></td>",
                                   fmin(fmax(g_array_index(part->values, double, r - 1), 0), 1) * 100);
        g_string_append(out, r > 0                   ? "</tr>"
                             : part->values->len > 0 ? "<th></th></tr></thead>"
                                                     : "</tr></thead>");
    }
    g_string_append(out, "</table>");
}

static double x_of(const struct part *part, guint row)
{
    return PLOT_LEFT + PLOT_WIDTH * (row + 0.5) / (part->rows->len - 1);
}

/* It is broken where a value is unknown. */
static void append_line(GString *out, const struct part *part, guint series, guint count)
{
    g_string_append_printf(out,
                           "<path fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-linejoin=\"round\" "
                           "stroke-linecap=\"round\"%s d=\"",
                           colours[series % G_N_ELEMENTS(colours)],
                           series == 2 ? " stroke-dasharray=\"4 4\"" : "");
    bool is_drawing = false;
    for (guint row = 0; row + 1 < part->rows->len; row++) {
        double pct = g_array_index(part->values, double, row *count + series);
        if (!isnan(pct))
            g_string_append_printf(out, "%c%.1f %.1f%s", is_drawing ? 'L' : 'M', x_of(part, row),
                                   PLOT_TOP + PLOT_HEIGHT * (1 - fmin(pct, 100) / 100),
                                   is_drawing ? "" : "h0");
        is_drawing = !isnan(pct);
    }
    g_string_append(out, "\"/>");
}

static void append_chart(GString *out, const struct part *part)
{
    char **names = (char **)part->rows->pdata[0] + 1;
    append_element(g_string_append(out, "<figure>"), "figcaption", part->text);
    g_string_append_printf(out, "<svg role=\"img\" viewBox=\"0 0 %d %d\">", CHART_WIDTH,
                           PLOT_TOP + PLOT_HEIGHT + 22);
    for (int pct = 0; pct <= 100; pct += 25) {
        int y = PLOT_TOP + PLOT_HEIGHT - PLOT_HEIGHT * pct / 100;
        g_string_append_printf(out,
                               "<path d=\"M%d %dh%d\" stroke=\"#e1e7ed\"/><text x=\"%d\" y=\"%d\" "
                               "text-anchor=\"end\">%d%%</text>",
                               PLOT_LEFT, y, PLOT_WIDTH, PLOT_LEFT - 6, y + 4, pct);
    }
    for (guint row = 0; row + 1 < part->rows->len; row += (part->rows->len - 2) / MOST_LABELS + 1) {
        g_autofree char *tag = g_strdup_printf("text x=\"%.0f\" y=\"%d\" text-anchor=\"middle\"",
                                               x_of(part, row), PLOT_TOP + PLOT_HEIGHT + 17);
        append_element(out, tag, *(char **)part->rows->pdata[row + 1]);
    }
    for (guint series = 0; names[series]; series++) {
        g_autofree char *tag = g_strdup_printf("text x=\"%u\" y=\"14\"", PLOT_LEFT + 20 + series * 140);
        g_string_append_printf(out, "\n<path d=\"M%u 10h14\" stroke-width=\"3\" stroke=\"%s\"/>",
                               PLOT_LEFT + series * 140, colours[series % G_N_ELEMENTS(colours)]);
        append_element(out, tag, names[series]);
        append_line(out, part, series, g_strv_length(names));
    }
    g_string_append(out, "</svg></figure>");
}

static void append_figures(GString *out, const struct part *part)
{
    g_string_append(out, "<div class=\"figures\">");
    for (guint r = 0; r < part->rows->len; r++) {
        append_element(g_string_append(out, "<div>"), "b", ((char **)part->rows->pdata[r])[0]);
        html_append_text(out, ((char **)part->rows->pdata[r])[1]);
        g_string_append(out, "</div>");
    }
    g_string_append(out, "</div>");
}

void document_append_html(GString *out, const struct document *document)
{
    g_string_append(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta "
                         "name=\"viewport\" content=\"width=device-width\">\n");
    append_element(out, "title", document->title);
    g_string_append_printf(out, "\n<style>%s</style>\n<header>", style);
    append_element(out, "h1", document->title);
    append_element(out, "p", document->subtitle);
    g_string_append(out, "</header>\n");
    for (guint i = 0; i < document->parts->len; i++) {
        const struct part *part = document->parts->pdata[i];
        if (part->kind < PART_FIGURES)
            append_element(out,
                           part->kind == PART_HEADING ? "h2"
                           : part->kind == PART_NOTE  ? "p class=\"note\""
                                                      : "p",
                           part->text);
        else if (part->rows->len > 1)
            (part->kind == PART_TABLE   ? append_table
             : part->kind == PART_CHART ? append_chart
                                        : append_figures)(out, part);
        g_string_append_c(out, '\n');
    }
    g_string_append(out, "</html>\n");
}
