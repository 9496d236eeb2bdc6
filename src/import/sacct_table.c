#include "import/sacct_table.h"

#include "base/text.h"
#include "import/delimited.h"
#include "import/sacct_row.h"

enum {
    MOST_ROW_BYTES = 1 << 20,
    LONG_ROW_BYTES = 1 << 11,
    /* Of delimiters in users' texts, in one row. */
    MOST_SURPLUS = 4096,
    MOST_ATTEMPTS = 2000,
};

struct sacct_table {
    struct sacct_header header;
    char *header_line;
    char *delimiter; /* NULL if it is in columns */
    GArray *widths;  /* of those, each with the blank after it */
    bool is_free_text[SACCT_MAX_COLUMNS];
    GTimeZone *zone;
    struct log_context *log;
    sacct_complaint *complain;
    void *context;
    GString *row; /* that is not added yet */
    size_t row_line, row_pieces;
    size_t good_rows;
};

/* Whatever stands between the first two names. */
static char *find_delimiter(struct cursor header)
{
    const char *at = header.at;
    while (at < header.end && (g_ascii_isalnum(*at) || *at == '"'))
        at++;
    const char *end = at;
    while (end < header.end && !g_ascii_isalpha(*end) && *end != '"')
        end++;
    return end > at && !cursor_done(cursor_trimmed((struct cursor){at, end}))
               ? g_strstrip(g_strndup(at, (size_t)(end - at)))
           : at < end && *at == '\t' ? g_strdup("\t")
                                     : NULL;
}

static void table_free(struct sacct_table *table)
{
    for (size_t i = 0; i < table->header.count; i++)
        g_free(table->header.names[i]);
    g_hash_table_unref(table->header.places);
    g_free(table->header_line);
    g_free(table->delimiter);
    g_array_unref(table->widths);
    g_time_zone_unref(table->zone);
    g_string_free(table->row, TRUE);
    g_free(table);
}

static bool has_column(const struct sacct_table *table, const char *name)
{
    return sacct_header_find(&table->header, name) >= 0;
}

struct sacct_table *sacct_table_new(struct cursor header, struct log_context *log, sacct_complaint *complain,
                                    void *context, GError **error)
{
    header = cursor_trimmed(header);
    g_autofree char *lower = g_ascii_strdown(header.at, (gssize)MIN(cursor_left(header), 8192));
    if (!strstr(lower, "jobid") || strchr(lower, '=') || strchr(lower, '{'))
        return NULL;
    struct sacct_table *table = g_new(struct sacct_table, 1);
    *table = (struct sacct_table){.header.places = g_hash_table_new(NULL, NULL),
                                  .header_line = g_strdup(lower),
                                  .delimiter = find_delimiter(header),
                                  .widths = g_array_new(FALSE, FALSE, sizeof(size_t)),
                                  .zone = g_time_zone_new_local(),
                                  .log = log,
                                  .complain = complain,
                                  .context = context,
                                  .row = g_string_new(NULL)};
    g_autoptr(GArray) names = delimited_split(cursor_of(lower), table->delimiter ? table->delimiter : " ",
                                              SACCT_MAX_COLUMNS + MOST_SURPLUS);
    for (guint i = 0; i < names->len && table->header.count < SACCT_MAX_COLUMNS; i++) {
        struct cursor name = cursor_trimmed(g_array_index(names, struct cursor, i));
        if (!table->delimiter && cursor_done(name))
            continue;
        table->header.names[table->header.count] = g_strndup(name.at, cursor_left(name));
        table->is_free_text[table->header.count] =
            words_contain("jobname workdir comment admincomment systemcomment submitline constraints extra "
                          "container stdin stdout stderr",
                          table->header.names[table->header.count]);
        table->header.count++;
    }
    bool is_header = table->header.count > 1 && (has_column(table, "JobID") || has_column(table, "JobIDRaw"));
    if (is_header && has_column(table, "User") &&
        (has_column(table, "Start") || has_column(table, "End") || has_column(table, "Submit")))
        return table;
    if (is_header)
        (void)fail(error, "this output of sacct's needs the columns User and Start; 'jobsight slurm "
                          "--command' prints a call that has all");
    table_free(table);
    return NULL;
}

struct fitting {
    const struct sacct_table *table;
    const struct cursor *pieces;
    struct cursor fields[SACCT_MAX_COLUMNS];
    struct record record;
    int attempts;
    GError *first_error;
};

/* Gives the pieces that are too many to the users' texts, in each way in turn, until the other fields make
 * sense. */
static bool fit(struct fitting *fitting, size_t column, size_t piece, size_t surplus)
{
    const struct sacct_table *table = fitting->table;
    for (; column < table->header.count && !(surplus > 0 && table->is_free_text[column]); column++)
        fitting->fields[column] = cursor_trimmed(fitting->pieces[piece++]);
    if (column == table->header.count)
        return ++fitting->attempts && surplus == 0 &&
               sacct_row_record(&table->header, fitting->fields, table->zone, &fitting->record,
                                fitting->first_error ? NULL : &fitting->first_error);
    for (size_t taken = surplus + 1; taken-- > 0 && fitting->attempts < MOST_ATTEMPTS;) {
        fitting->fields[column] =
            cursor_trimmed((struct cursor){fitting->pieces[piece].at, fitting->pieces[piece + taken].end});
        if (fit(fitting, column + 1, piece + taken + 1, surplus - taken))
            return true;
    }
    return false;
}

/* A value that is too wide is cut and ends in "+". Of a name or a state, the beginning is still of use. */
static GArray *split_columns(const struct sacct_table *table, struct cursor line)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct cursor));
    for (guint i = 0; i < table->widths->len; i++) {
        struct cursor piece = cursor_trimmed(
            cursor_over(line.at, MIN(cursor_left(line), g_array_index(table->widths, size_t, i))));
        line.at += MIN(cursor_left(line), g_array_index(table->widths, size_t, i));
        if (!cursor_done(piece) && piece.end[-1] == '+' && !table->is_free_text[i] &&
            !words_contain("state jobid jobidraw", table->header.names[i]))
            piece.end = piece.at;
        g_array_append_val(pieces, piece);
    }
    return pieces;
}

static GArray *split(const struct sacct_table *table, struct cursor text)
{
    return delimited_split(text, table->delimiter, SACCT_MAX_COLUMNS + MOST_SURPLUS);
}

static bool fit_row(const struct sacct_table *table, struct fitting *fitting)
{
    struct cursor text = cursor_over(table->row->str, table->row->len);
    g_autoptr(GArray) pieces = table->delimiter ? split(table, text) : split_columns(table, text);
    *fitting = (struct fitting){.table = table, .pieces = (const struct cursor *)(void *)pieces->data};
    return pieces->len >= table->header.count && fit(fitting, 0, 0, pieces->len - table->header.count);
}

/* A delimiter in a name can make the first of its lines look whole. */
static bool may_go_on(const struct sacct_table *table)
{
    struct fitting fitting = {0};
    bool is_wrong = table->row->len < LONG_ROW_BYTES && !fit_row(table, &fitting);
    g_clear_error(&fitting.first_error);
    return is_wrong;
}

static void add_row(struct sacct_table *table)
{
    if (table->row->len == 0)
        return;
    struct fitting fitting;
    if (fit_row(table, &fitting)) {
        sacct_row_add(&table->header, fitting.fields, &fitting.record, table->log);
        table->good_rows++;
    } else {
        table->complain(table->context, table->row_line,
                        fitting.first_error ? fitting.first_error->message
                                            : "the row does not have the header's columns");
    }
    g_clear_error(&fitting.first_error);
    g_string_truncate(table->row, 0);
}

static bool is_made_of(struct cursor text, const char *letters)
{
    while (!cursor_done(text) && *text.at && strchr(letters, *text.at))
        text.at++;
    return cursor_done(text);
}

static void read_ruler(struct sacct_table *table, struct cursor line)
{
    g_array_set_size(table->widths, 0);
    while (!cursor_done(line) && table->widths->len < table->header.count) {
        size_t width = cursor_left(cursor_until(&line, ' ')) + 1;
        g_array_append_val(table->widths, width);
    }
}

/* Whether it has the header's columns, and in the column of the id a number. */
static bool is_whole_row(const struct sacct_table *table, const GArray *pieces, bool may_be_short)
{
    int id = MAX(sacct_header_find(&table->header, "JobID"), sacct_header_find(&table->header, "JobIDRaw"));
    return (may_be_short ? pieces->len > (guint)MAX(id, 1) : pieces->len >= table->header.count) &&
           cursor_at_digit(cursor_trimmed(g_array_index(pieces, struct cursor, id)));
}

/* Whether a line is the rest of the row before it, in which a user's text has a line end. */
static bool continues_row(const struct sacct_table *table, struct cursor line, const GArray *pieces)
{
    if (table->row->len == 0 || table->row->len >= MOST_ROW_BYTES)
        return false;
    size_t columns = table->header.count;
    bool is_short = table->row_pieces < columns;
    if (is_short && table->is_free_text[table->row_pieces - 1] &&
        table->row_pieces + pieces->len - 1 <= columns)
        return true;
    /* With -p, each row ends in the delimiter. */
    bool lacks_end = !*table->header.names[columns - 1] &&
                     !g_str_has_suffix(table->row->str, table->delimiter) &&
                     !g_str_has_suffix(table->row->str, "\"\"");
    if (is_whole_row(table, pieces, false) || (!lacks_end && is_made_of(line, " \t,;|")))
        return false;
    return is_short || lacks_end ||
           (table->is_free_text[columns - 1] && !is_whole_row(table, pieces, true)) || may_go_on(table);
}

void sacct_table_read(struct sacct_table *table, struct cursor line, size_t number)
{
    struct cursor bare = cursor_trimmed(line);
    if (cursor_left(bare) == strlen(table->header_line) &&
        g_ascii_strncasecmp(bare.at, table->header_line, cursor_left(bare)) == 0)
        return;
    if (!table->delimiter && !cursor_done(bare) && is_made_of(line, "- ")) {
        read_ruler(table, line);
        return;
    }
    g_autoptr(GArray) pieces = table->delimiter ? split(table, line) : NULL;
    if (pieces && continues_row(table, line, pieces)) {
        g_string_append_len(g_string_append_c(table->row, '\n'), line.at, (gssize)cursor_left(line));
        table->row_pieces += pieces->len - 1;
    } else if (!is_made_of(line, " \t,;|")) {
        add_row(table);
        g_string_append_len(table->row, line.at, (gssize)cursor_left(line));
        table->row_line = number;
        table->row_pieces = pieces ? pieces->len : 0;
    }
}

size_t sacct_table_finish(struct sacct_table *table, bool is_terminated)
{
    /* Only a name is no worse for being cut, and the time that a row cannot do without shows it. */
    const char *last = table->header.names[table->header.count - 1];
    if (!is_terminated && table->row->len > 0 && *last && !table->is_free_text[table->header.count - 1] &&
        !words_contain("end start submit", last))
        table->complain(table->context, table->row_line, "the last line has no line end, and may be cut");
    else
        add_row(table);
    size_t good_rows = table->good_rows;
    table_free(table);
    return good_rows;
}
