#include "import/benchmarks.h"

#include "base/text.h"
#include "base/times.h"
#include "import/delimited.h"

#include <math.h>
#include <sys/stat.h>

enum {
    MOST_BYTES = 4 << 20,
    MOST_COLUMNS = 256
};
enum column {
    PROGRAM,
    NODE_TYPE,
    TIME,
    COLUMNS
};

struct header {
    const char *delimiter; /* NULL until it is found */
    guint places[COLUMNS];
    double unit_s;
};

static char *lower_field(const GArray *fields, guint index)
{
    struct cursor field =
        index < fields->len ? cursor_trimmed(g_array_index(fields, struct cursor, index)) : cursor_of("");
    return g_ascii_strdown(field.at, (gssize)cursor_left(field));
}

static bool try_header(struct cursor line, const char *delimiter, struct header *header)
{
    static const struct {
        const char *names;
        enum column column;
        double unit_s;
    } known[] = {{"program application app command", PROGRAM, 0},
                 {"nodetype node type", NODE_TYPE, 0},
                 {"time runtime seconds times timesec timeseconds runtimes", TIME, 1},
                 {"minutes timemin timeminutes", TIME, 60},
                 {"hours timeh timehours", TIME, 3600}};
    g_autoptr(GArray) fields = delimited_split(line, delimiter, MOST_COLUMNS);
    unsigned found = 0;
    for (guint i = 0; i < fields->len; i++) {
        g_autofree char *name = lower_field(fields, i);
        char *end = name;
        for (const char *at = name; *at; at++)
            if (g_ascii_isalpha(*at))
                *end++ = *at;
        *end = 0;
        for (size_t k = 0; k < G_N_ELEMENTS(known); k++) {
            if (!words_contain(known[k].names, name) || found >> known[k].column & 1)
                continue;
            found |= 1U << known[k].column;
            header->places[known[k].column] = i;
            header->unit_s = known[k].column == TIME ? known[k].unit_s : header->unit_s;
        }
    }
    header->delimiter = found + 1 == 1U << COLUMNS ? delimiter : NULL;
    return header->delimiter;
}

/* NULL if it is a time, and otherwise what is wrong. */
static const char *parse_time(char *text, double unit_s, double *seconds)
{
    int64_t hours = 0, minutes = 0, whole = 0, ms = 0;
    const char *comma = strchr(text, ',');
    if (comma && *text != '0' && strspn(comma + 1, "0123456789") == 3)
        return "could have thousands or decimals; write it without the comma";
    struct cursor clock = cursor_of(g_strdelimit(text, ",", '.'));
    char *end = NULL;
    *seconds = g_ascii_strtod(text, &end) * unit_s;
    if (*end && cursor_natural(&clock, &hours) && cursor_char(&clock, ':') &&
        cursor_natural(&clock, &minutes)) {
        if (!cursor_char(&clock, ':'))
            return "could be hours or minutes; write it as H:MM:SS";
        *seconds = cursor_natural(&clock, &whole) && cursor_done(clock)
                       ? ((double)hours * 60 + (double)minutes) * 60 + (double)whole
                       : NAN;
    } else if (*end) {
        *seconds = duration_parse(cursor_of(text), &ms) ? (double)ms / SECOND_MS : NAN;
    }
    return *seconds > 0 && isfinite(*seconds) ? NULL : "is no time such as 95.5, 1:30:00 or 1h30m";
}

static void benchmark_clear(gpointer data)
{
    g_free(((struct benchmark *)data)->program);
    g_free(((struct benchmark *)data)->node_type);
}

GArray *benchmarks_parse(const char *name, const char *text, GError **error)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct benchmark));
    struct header header = {0};
    size_t number = 0;
    g_array_set_clear_func(all, benchmark_clear);
    g_autofree char *plain = text_as_typed(text);
    for (const char *at = plain; *at; at += g_str_has_prefix(at, "\r\n") ? 2 : *at != 0) {
        struct cursor line = cursor_over(at, strcspn(at, "\r\n"));
        at = line.end;
        number++;
        if (!header.delimiter) {
            (void)(try_header(line, ",", &header) || try_header(line, ";", &header) ||
                   try_header(line, "\t", &header) || try_header(line, "|", &header));
            continue;
        }
        if (*line.at == '#' || line.at + strspn(line.at, ",;|\t \"") >= line.end)
            continue;
        g_autoptr(GArray) fields = delimited_split(line, header.delimiter, MOST_COLUMNS);
        g_autofree char *time = lower_field(fields, header.places[TIME]), *typed = g_strdup(time);
        struct benchmark row = {lower_field(fields, header.places[PROGRAM]),
                                lower_field(fields, header.places[NODE_TYPE]), 0};
        const char *mistake = parse_time(time, header.unit_s, &row.seconds);
        g_array_append_val(all, row);
        if (!*row.program || !*row.node_type)
            (void)fail(error, "%s:%zu: the program or the node type is missing", name, number);
        else if (mistake)
            (void)fail(error, "%s:%zu: '%s' %s", name, number, typed, mistake);
        if (mistake || !*row.program || !*row.node_type)
            return NULL;
    }
    return header.delimiter ||
                   fail(error, "%s: no line names the columns 'program', 'node type' and 'time'", name)
               ? g_steal_pointer(&all)
               : NULL;
}

GArray *benchmarks_read(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    struct stat status;
    gsize length = 0;
    if (stat(path, &status) == 0 && (status.st_size > MOST_BYTES || S_ISCHR(status.st_mode)))
        (void)fail(error, "%s: a table of benchmarks has at most 4 MiB", path);
    else if (g_file_get_contents(path, &text, &length, error) &&
             (strlen(text) == length ||
              fail(error, "%s: this is not plain text; save it as CSV in UTF-8", path)))
        return benchmarks_parse(path, text, error);
    return NULL;
}
