#include "import/benchmarks.h"

#include "import/sheet.h"

#include <math.h>

enum column {
    PROGRAM,
    NODE_TYPE,
    TIME,
};

static const struct sheet_column columns[] = {
    {"program application app command", true},
    {"nodetype node type", true},
    {"time runtime seconds times timesec timeseconds runtimes minutes timemin timeminutes hours timeh "
     "timehours",
     true},
    {0},
};

static bool read_time(struct sheet *sheet, guint row, double *seconds, GError **error)
{
    const char *heading = sheet_heading(sheet, TIME);
    g_autofree char *text = g_strdelimit(g_ascii_strdown(sheet_text(sheet, row, TIME), -1), ",", '.');
    struct cursor clock = cursor_of(text);
    int64_t hours = 0, minutes = 0, whole = 0, ms = 0;
    *seconds = NAN;
    if (cursor_natural(&clock, &hours) && cursor_char(&clock, ':') && cursor_natural(&clock, &minutes)) {
        if (!cursor_char(&clock, ':'))
            return sheet_fail(sheet, row, TIME, "could be hours or minutes; write it as H:MM:SS", error);
        if (cursor_natural(&clock, &whole) && cursor_done(clock))
            *seconds = ((double)hours * 60 + (double)minutes) * 60 + (double)whole;
    } else if (strpbrk(text, "dhms") || !g_ascii_isdigit(*text)) {
        *seconds = duration_parse(cursor_of(text), &ms) ? (double)ms / SECOND_MS : NAN;
    } else if (sheet_number(sheet, row, TIME, seconds, error)) {
        *seconds *= strstr(heading, "min") ? 60 : strchr(heading, 'h') ? 3600 : 1;
    } else {
        return false;
    }
    return *seconds > 0 || sheet_fail(sheet, row, TIME, "is no time such as 95.5, 1:30:00 or 1h30m", error);
}

static void benchmark_clear(gpointer data)
{
    g_free(((struct benchmark *)data)->program);
    g_free(((struct benchmark *)data)->node_type);
}

GArray *benchmarks_read(const char *path, GError **error)
{
    g_autofree char *text = sheet_file_text(path, error);
    g_autoptr(Sheet) sheet = text ? sheet_parse(path, text, columns, error) : NULL;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct benchmark));
    g_array_set_clear_func(all, benchmark_clear);
    for (guint i = 0; sheet && i < sheet_rows(sheet); i++) {
        g_array_append_vals(all,
                            &(struct benchmark){g_ascii_strdown(sheet_text(sheet, i, PROGRAM), -1),
                                                g_ascii_strdown(sheet_text(sheet, i, NODE_TYPE), -1), 0},
                            1);
        struct benchmark *row = &g_array_index(all, struct benchmark, i);
        if (*row->program && *row->node_type ? !read_time(sheet, i, &row->seconds, error)
                                             : !sheet_fail(sheet, i, *row->program ? NODE_TYPE : PROGRAM,
                                                           "the program or the node type is missing", error))
            return NULL;
    }
    return sheet ? g_steal_pointer(&all) : NULL;
}
