#include "import/log_file.h"

#include "base/text.h"
#include "import/ldms.h"
#include "import/reverse_map.h"
#include "import/sacct_csv.h"
#include "import/sacct_table.h"
#include "import/sonar_csv.h"
#include "import/sonar_json.h"
#include "import/xalt.h"
#include "import/xalt_syslog.h"

enum {

    /* A file that begins with this many bad lines is not a log. */
    BAD_LINES_OF_FOREIGN_FILE = 1000,
    LINES_BETWEEN_PROGRESS = 1024,
};

struct log_file {
    struct log_reading *reading;
    const char *path;
    struct sonar_csv *csv;
    struct json_reader *json;
    struct sacct_table *table; /* once its header has come */
    GError *header_error;
    struct xalt_syslog *syslog; /* once such a line has come */
    struct line_mark before_line;
    /* The lines of a JSON value that is still open, in case it turns out to be cut. */
    GString *open_text;
    size_t open_line;
    size_t good_lines;
};

static void skip_line(struct log_file *file, size_t number, const char *reason)
{
    if (file->reading->bad_lines++ < NAMED_BAD_LINES)
        g_ptr_array_add(file->reading->complaints, g_strdup_printf("%s:%zu: %s", file->path, number, reason));
}

static void read_json_value(struct log_file *file, size_t number)
{
    g_autoptr(GError) error = NULL;
    const struct json *value = json_reader_value(file->json);
    struct log_context *log = &file->reading->log;
    if (ldms_matches(value)          ? ldms_read(value, log, &error)
        : xalt_matches(value)        ? xalt_read(value, NULL, log, &error)
        : reverse_map_matches(value) ? reverse_map_read(value, log, &error)
                                     : sonar_json_read(value, log, &error))
        file->good_lines++;
    else
        skip_line(file, number, error->message);
}

/* After a cut, the next envelope may begin in mid-line. */
static bool find_next_envelope(struct cursor *text)
{
    static const char *const starts[] = {"{\"meta\":", "{\"msgno\":"};
    for (text->at += !cursor_done(*text); cursor_find(text, "{\"m");)
        for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
            if (cursor_literal(&(struct cursor){text->at, text->end}, starts[i] + strlen("{\"m"))) {
                text->at -= strlen("{\"m");
                return true;
            }
    return false;
}

/* Reads the values that begin in a line. True if the last is still open, and then text is that one's. */
static bool read_json_values(struct log_file *file, struct cursor *text, size_t number)
{
    for (cursor_skip_blanks(text); !cursor_done(*text); cursor_skip_blanks(text)) {
        g_autoptr(GError) error = NULL;
        struct cursor rest = *text;
        enum json_progress progress = json_reader_feed(file->json, &rest, &error);
        if (progress == JSON_INCOMPLETE)
            return true;
        if (progress == JSON_COMPLETE) {
            read_json_value(file, number);
            *text = rest;
            continue;
        }
        skip_line(file, number, error->message);
        if (!find_next_envelope(text))
            break;
    }
    return false;
}

static void begin_json(struct log_file *file, struct cursor text, size_t number)
{
    if (!read_json_values(file, &text, number))
        return;
    g_string_append_len(file->open_text, text.at, (gssize)cursor_left(text));
    file->open_line = number;
}

/* Gives up an open value, and saves the one-line envelopes that it had swallowed. */
static void abandon_json(struct log_file *file, const char *reason)
{
    skip_line(file, file->open_line, reason);
    struct cursor swallowed = cursor_over(file->open_text->str, file->open_text->len);
    for (size_t number = file->open_line; !cursor_done(swallowed); number++) {
        struct cursor text = cursor_until(&swallowed, '\n');
        json_reader_reset(file->json);
        if (number == file->open_line ? find_next_envelope(&text) : cursor_left(text) > 1 && *text.at == '{')
            read_json_values(file, &text, number);
    }
    json_reader_reset(file->json);
    g_string_truncate(file->open_text, 0);
}

/* False if the line does not belong to the open value after all. */
static bool continue_json(struct log_file *file, struct cursor text, size_t number)
{
    g_autoptr(GError) error = NULL;
    struct cursor line_end = cursor_of("\n"), rest = text;
    enum json_progress progress = json_reader_feed(file->json, &line_end, &error);
    if (progress == JSON_INCOMPLETE)
        progress = json_reader_feed(file->json, &rest, &error);
    if (progress == JSON_INVALID || file->open_text->len + cursor_left(text) > MAX_LINE_BYTES) {
        abandon_json(file, error ? "the JSON is cut short or not valid" : "the JSON is longer than 32 MiB");
        return false;
    }
    if (progress == JSON_INCOMPLETE) {
        g_string_append_c(file->open_text, '\n');
        g_string_append_len(file->open_text, text.at, (gssize)cursor_left(text));
        return true;
    }
    read_json_value(file, file->open_line);
    g_string_truncate(file->open_text, 0);
    begin_json(file, rest, number);
    return true;
}

static void read_csv_line(struct log_file *file, struct line *line)
{
    g_autoptr(GError) error = NULL;
    struct log_context *log = &file->reading->log;
    struct csv_fields split;
    bool is_split = csv_split(line, &split, &error);
    bool is_good = is_split && sonar_csv_read(file->csv, &split, line->terminated, log, &error);
    if (is_split && !is_good && sacct_csv_matches(&split)) {
        g_clear_error(&error);
        is_good = sacct_csv_read(&split, line->terminated, log, &error);
    }
    if (is_good)
        file->good_lines++;
    else
        skip_line(file, line->number, error->message);
}

static void read_syslog_line(struct log_file *file, struct cursor text, size_t number)
{
    g_autoptr(GError) error = NULL;
    file->syslog = file->syslog ? file->syslog : xalt_syslog_new();
    if (xalt_syslog_read(file->syslog, text, (struct line_mark){file->before_line.offset, number - 1},
                         &file->reading->log, &error))
        file->good_lines++;
    else
        skip_line(file, number, error->message);
}

static void finish_xalt(struct log_file *file)
{
    struct log_reading *reading = file->reading;
    size_t first_line = 0, partial = file->syslog ? xalt_syslog_finish(g_steal_pointer(&file->syslog),
                                                                       &reading->mark, &first_line)
                                                  : 0;
    g_autofree char *reason = g_strdup_printf("%zu record%s of XALT's from here on lack%s a chunk", partial,
                                              text_plural(partial), partial == 1 ? "s" : "");
    if (partial > 0)
        skip_line(file, first_line, reason);
    reading->log.counts.timeless_packages += xalt_finish(&reading->log);
}

static bool is_blank(struct cursor text)
{
    while (cursor_char(&text, ' ') || cursor_char(&text, '\t') || cursor_char(&text, ','))
        continue;
    return cursor_done(text);
}

static void skip_row(void *file, size_t number, const char *reason)
{
    skip_line(file, number, reason);
}

/* What stands above the header is a title. */
static bool begin_table(struct log_file *file, struct cursor text)
{
    if (file->good_lines > 0 || file->header_error)
        return false;
    file->table = sacct_table_new(text, &file->reading->log, skip_row, file, &file->header_error);
    if (file->table) {
        g_ptr_array_set_size(file->reading->complaints, 0);
        file->reading->bad_lines = 0;
    }
    return file->table != NULL;
}

static void read_line(struct log_file *file, struct line *line)
{
    struct cursor text = cursor_over(line->text, line->length);
    if (file->table)
        sacct_table_read(file->table, text, line->number);
    if (file->table || (file->open_text->len > 0 && continue_json(file, text, line->number)))
        return;
    cursor_skip_blanks(&text);
    if (is_blank(text) || begin_table(file, text))
        return;
    if (*text.at == '{' || *text.at == '[')
        begin_json(file, text, line->number);
    else if (syslog_matches(text))
        read_syslog_line(file, text, line->number);
    else
        read_csv_line(file, line);
}

static enum log_outcome read_lines(struct log_file *file, const char *path, GError **error)
{
    struct log_reading *reading = file->reading;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lines) lines = lines_open(path, reading->mark, &failure);
    if (lines)
        lines_set_limit(lines, reading->most_bytes);
    bool is_known_log = reading->mark.offset > 0, is_terminated = true;
    for (struct line line; lines && lines_next(lines, &line, &failure);) {
        file->before_line = reading->mark;
        read_line(file, &line);
        is_terminated = line.terminated;
        /* Rows cannot be read without their header. */
        if (line.terminated && file->open_text->len == 0)
            reading->mark = file->table ? (struct line_mark){0} : lines_mark(lines);
        if (!is_known_log && file->good_lines == 0 && !file->table &&
            reading->bad_lines >= BAD_LINES_OF_FOREIGN_FILE)
            break;
        if (!harvest_flush_if_full(reading->log.harvest, &failure))
            break;
        if (line.number % LINES_BETWEEN_PROGRESS == 0)
            g_atomic_int_set(&reading->kib_read, (gint)MIN(lines_bytes_read(lines) >> 10, G_MAXINT));
    }
    if (file->open_text->len > 0)
        abandon_json(file, "the JSON is cut short");
    finish_xalt(file);
    bool is_table = file->table != NULL;
    if (is_table)
        file->good_lines += sacct_table_finish(g_steal_pointer(&file->table), is_terminated);
    if (!harvest_flush(reading->log.harvest, failure ? NULL : &failure) || failure) {
        (void)fail_as(error, failure->code == ERROR_PAST_LIMIT ? ERROR_PAST_LIMIT : ERROR_FAILED, "%s: %s",
                      file->path, failure->message);
        return LOG_UNREADABLE;
    }
    if (file->good_lines == 0 && file->header_error) {
        (void)fail(error, "%s: %s", file->path, file->header_error->message);
        return LOG_FOREIGN;
    }
    if (!is_known_log && file->good_lines == 0 && reading->bad_lines > 0) {
        (void)fail(error, "%s; the file holds no record of %s", (const char *)reading->complaints->pdata[0],
                   is_table ? "sacct's" : "Sonar's, LDMS's or XALT's, and no header of sacct's");
        return LOG_FOREIGN;
    }
    return LOG_READ;
}

enum log_outcome log_file_read(struct log_reading *reading, const char *path, GError **error)
{
    g_autoptr(JsonReader) json = json_reader_new();
    g_autoptr(GString) open_text = g_string_new(NULL);
    struct log_file file = {.reading = reading,
                            .path = reading->name ? reading->name : path,
                            .csv = sonar_csv_new(),
                            .json = json,
                            .open_text = open_text};
    enum log_outcome outcome = read_lines(&file, path, error);
    sonar_csv_free(file.csv);
    g_clear_error(&file.header_error);
    return outcome;
}
