/* A profile's matrix as a page with one chart, which needs no script and nothing from elsewhere. */
#include "render/document.h"
#include "render/format.h"

enum {
    PLOT_LEFT = 70,
    PLOT_TOP = 10,
    PLOT_WIDTH = 880,
    PLOT_HEIGHT = 400,
    GRID_STEPS = 4,
};

static void begin_section(struct table_writer *writer, const struct table_section *section)
{
    writer->held_values = g_array_new(FALSE, FALSE, sizeof(struct value));
    g_string_append(writer->out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>");
    html_append_text(writer->out, section->title);
    g_string_append(writer->out,
                    "</title>\n<style>body{font:14px sans-serif;max-width:70em;margin:2em auto}"
                    "path{fill:none;stroke-width:2;stroke-linecap:round}li{list-style:none}</style>\n<h1>");
    html_append_text(writer->out, section->title);
    g_string_append(writer->out, "</h1>\n");
}

static void add_row(struct table_writer *writer, const struct value *values)
{
    g_array_append_vals(writer->held_values, values, writer->layout->fields->len);
}

struct plot {
    const struct value *values;
    guint columns, rows;
    int64_t first_ms, last_ms;
    double highest;
};

static void append_axes(struct table_writer *writer, const struct plot *plot)
{
    GString *out = writer->out;
    for (int step = 0; step <= GRID_STEPS; step++) {
        int y = PLOT_TOP + PLOT_HEIGHT - PLOT_HEIGHT * step / GRID_STEPS;
        g_string_append_printf(out,
                               "<path d=\"M%d %dh%d\" stroke=\"#ddd\"/><text x=\"%d\" y=\"%d\" "
                               "text-anchor=\"end\">%.4g</text>\n",
                               PLOT_LEFT, y, PLOT_WIDTH, PLOT_LEFT - 8, y + 5,
                               plot->highest * step / GRID_STEPS);
    }
    for (int end = 0; end < 2; end++) {
        g_string_append_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">",
                               PLOT_LEFT + end * PLOT_WIDTH, PLOT_TOP + PLOT_HEIGHT + 22,
                               end ? "end" : "start");
        layout_append_time(out, writer->layout, 0, end ? plot->last_ms : plot->first_ms);
        g_string_append(out, " UTC</text>\n");
    }
}

/* Steps of the golden angle keep neighbours' colours apart. */
static void append_colour(GString *out, guint column)
{
    g_string_append_printf(out, "hsl(%u,65%%,42%%)", (73 + column * 137) % 360);
}

static void append_line(GString *out, const struct plot *plot, guint column)
{
    g_string_append(out, "<path stroke=\"");
    append_colour(out, column);
    g_string_append(out, "\" d=\"");
    bool drawing = false;
    for (const struct value *row = plot->values; row < plot->values + (size_t)plot->rows * plot->columns;
         row += plot->columns) {
        if (row[column].state == VALUE_KNOWN) {
            double across =
                (double)(row[0].integer - plot->first_ms) / (double)MAX(1, plot->last_ms - plot->first_ms);
            g_string_append_printf(out, "%c%.1f %.1f%s", drawing ? 'L' : 'M', PLOT_LEFT + across * PLOT_WIDTH,
                                   PLOT_TOP + PLOT_HEIGHT * (1 - row[column].number / plot->highest),
                                   drawing ? "" : "h0");
        }
        drawing = row[column].state == VALUE_KNOWN;
    }
    g_string_append(out, "\"/>\n");
}

static void end_section(struct table_writer *writer)
{
    g_autoptr(GArray) held = g_steal_pointer(&writer->held_values);
    struct plot plot = {.values = (const struct value *)(void *)held->data,
                        .columns = writer->layout->fields->len};
    plot.rows = held->len / plot.columns;
    if (plot.rows == 0)
        return;
    plot.first_ms = plot.values[0].integer;
    plot.last_ms = plot.values[held->len - plot.columns].integer;
    for (guint i = 0; i < held->len; i++)
        if (plot.values[i].state == VALUE_KNOWN)
            plot.highest = MAX(plot.highest, plot.values[i].number);
    plot.highest = plot.highest > 0 ? plot.highest : 1;

    GString *out = writer->out;
    g_string_append_printf(out, "<svg role=\"img\" viewBox=\"0 0 %d %d\">\n", PLOT_LEFT + PLOT_WIDTH + 10,
                           PLOT_TOP + PLOT_HEIGHT + 30);
    append_axes(writer, &plot);
    for (guint column = 1; column < plot.columns; column++)
        append_line(out, &plot, column);
    g_string_append(out, "</svg>\n<ul>\n");
    for (guint column = 1; column < plot.columns; column++) {
        g_string_append(out, "<li style=\"color:");
        append_colour(out, column);
        g_string_append(out, "\">&#9632; ");
        html_append_text(out, writer_field(writer, column)->label);
        g_string_append(out, "</li>\n");
    }
    g_string_append(out, "</ul>\n</html>\n");
}

const struct format format_html = {
    .begin_section = begin_section, .row = add_row, .end_section = end_section};
