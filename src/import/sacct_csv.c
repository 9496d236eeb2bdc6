#include "import/sacct_csv.h"

#include "import/allocation.h"
#include "import/json_fields.h"

#include <math.h>

enum syntax {
    SYNTAX_TEXT,
    SYNTAX_NATURAL,
    SYNTAX_SECONDS,
    SYNTAX_MINUTES,
    SYNTAX_CLOCK, /* [D-][HH:]MM:SS[.frac] */
    SYNTAX_SIZE,
    SYNTAX_TIME,
};

/* The writer leaves out what is zero or unknown. */
static const struct {
    const char *name;
    enum metric metric;
    enum syntax syntax;
} columns[] = {
    {"v", METRIC_SONAR_VERSION, SYNTAX_TEXT},
    {"User", METRIC_USER, SYNTAX_TEXT},
    {"Account", METRIC_ACCOUNT, SYNTAX_TEXT},
    {"JobName", METRIC_JOB_NAME, SYNTAX_TEXT},
    {"Partition", METRIC_PARTITION, SYNTAX_TEXT},
    {"Reservation", METRIC_RESERVATION, SYNTAX_TEXT},
    {"Layout", METRIC_LAYOUT, SYNTAX_TEXT},
    {"NodeList", METRIC_NODE_LIST, SYNTAX_TEXT},
    {"AllocTRES", METRIC_ALLOCATED_TRES, SYNTAX_TEXT},
    {"ReqTRES", METRIC_REQUESTED_TRES, SYNTAX_TEXT},
    {"Submit", METRIC_SUBMITTED_AT_MS, SYNTAX_TIME},
    {"Start", METRIC_BEGAN_AT_MS, SYNTAX_TIME},
    {"End", METRIC_ENDED_AT_MS, SYNTAX_TIME},
    {"ElapsedRaw", METRIC_ELAPSED_MS, SYNTAX_SECONDS},
    {"TimelimitRaw", METRIC_TIME_LIMIT_MS, SYNTAX_MINUTES},
    {"UserCPU", METRIC_USER_CPU_MS, SYNTAX_CLOCK},
    {"SystemCPU", METRIC_SYSTEM_CPU_MS, SYNTAX_CLOCK},
    {"AveCPU", METRIC_AVERAGE_CPU_MS, SYNTAX_CLOCK},
    {"MinCPU", METRIC_MIN_CPU_MS, SYNTAX_CLOCK},
    {"Suspended", METRIC_SUSPENDED_MS, SYNTAX_CLOCK},
    {"ReqMem", METRIC_REQUESTED_KIB, SYNTAX_SIZE},
    {"MaxRSS", METRIC_MAX_RESIDENT_KIB, SYNTAX_SIZE},
    {"AveRSS", METRIC_AVERAGE_RESIDENT_KIB, SYNTAX_SIZE},
    {"MaxVMSize", METRIC_MAX_VIRTUAL_KIB, SYNTAX_SIZE},
    {"AveVMSize", METRIC_AVERAGE_VIRTUAL_KIB, SYNTAX_SIZE},
    {"AveDiskRead", METRIC_AVERAGE_READ_KIB, SYNTAX_SIZE},
    {"AveDiskWrite", METRIC_AVERAGE_WRITTEN_KIB, SYNTAX_SIZE},
    {"ReqCPUS", METRIC_REQUESTED_CPUS, SYNTAX_NATURAL},
    {"ReqNodes", METRIC_REQUESTED_NODES, SYNTAX_NATURAL},
    {"Priority", METRIC_PRIORITY, SYNTAX_NATURAL},
};

/* The last field of that name, if it is not empty. */
static bool find_value(const struct csv_fields *split, const char *name, struct cursor *value)
{
    for (size_t i = split->count; i-- > 0;) {
        *value = split->fields[i];
        if (cursor_literal(value, name) && cursor_char(value, '='))
            return !cursor_done(*value);
    }
    *value = cursor_of("");
    return false;
}

bool sacct_csv_matches(const struct csv_fields *fields)
{
    struct cursor value;
    return find_value(fields, "JobIDRaw", &value) || find_value(fields, "JobID", &value) ||
           find_value(fields, "error", &value);
}

static bool parse_clock(struct cursor text, int64_t *duration_ms)
{
    const int64_t most = 1000000000;
    int64_t days = 0, seconds = 0, part = 0;
    if (memchr(text.at, '-', cursor_left(text)) &&
        (!parse_natural(cursor_until(&text, '-'), &days) || days > most))
        return false;
    int parts = 0;
    do {
        if (!cursor_natural(&text, &part) || part > most || ++parts > 3)
            return false;
        seconds = seconds * 60 + part;
    } while (cursor_char(&text, ':'));
    *duration_ms = days * DAY_MS + seconds * SECOND_MS;
    return parts > 1 && (cursor_done(text) || (cursor_char(&text, '.') && parse_natural(text, &part)));
}

static bool parse_size(struct cursor text, int64_t *kib)
{
    static const char letters[] = "KMGTP";
    g_autofree char *word = g_strndup(text.at, cursor_left(text));
    char *end = NULL;
    double number = g_ascii_strtod(word, &end);
    const char *letter = *end ? strchr(letters, *end) : NULL;
    number = ceil(number * pow(1024, letter ? (double)(letter - letters) : -1));
    if (!cursor_at_digit(text) || end[letter != NULL] || !(number < 9e18))
        return false;
    *kib = (int64_t)number;
    return true;
}

static bool parse_number(enum syntax syntax, struct cursor text, int64_t *number)
{
    *number = UNKNOWN;
    if (cursor_equals(text, "Unknown") || cursor_equals(text, "None") || cursor_equals(text, "UNLIMITED") ||
        cursor_equals(text, "Partition_Limit"))
        return true;
    switch (syntax) {
    case SYNTAX_CLOCK:
        return parse_clock(text, number);
    case SYNTAX_SIZE:
        return parse_size(text, number);
    case SYNTAX_TIME:
        return sonar_time_parse(text, number);
    default:
        return parse_natural(text, number) && !__builtin_mul_overflow(*number,
                                                                      syntax == SYNTAX_MINUTES   ? MINUTE_MS
                                                                      : syntax == SYNTAX_SECONDS ? SECOND_MS
                                                                                                 : 1,
                                                                      number);
    }
}

static bool read_columns(const struct csv_fields *split, struct record *record, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        struct cursor text;
        int64_t number = 0;
        if (!find_value(split, columns[i].name, &text))
            continue;
        if (columns[i].syntax == SYNTAX_TEXT)
            record_set_span(record, columns[i].metric, text);
        else if (parse_number(columns[i].syntax, text, &number))
            record_set(record, columns[i].metric, number);
        else
            return fail(error, "'%.*s' is not a valid %s", (int)MIN(cursor_left(text), 40), text.at,
                        columns[i].name);
    }
    return true;
}

/* "FIRST<mark>SECOND", as in "12_3" for an array, "12+1" for a het job and "0:9" for an exit code. */
static void read_pair(struct cursor text, char mark, enum metric first, enum metric second,
                      struct record *record)
{
    int64_t left = 0, right = 0;
    if (!cursor_natural(&text, &left) || !cursor_char(&text, mark))
        return;
    record_set(record, first, left);
    record_set(record, second, cursor_natural(&text, &right) ? right : UNKNOWN);
}

static bool read_identity(const struct csv_fields *split, struct record *record, GError **error)
{
    struct cursor text;
    int64_t id = 0;
    if (!find_value(split, "JobIDRaw", &text) || !parse_natural(cursor_until(&text, '.'), &id))
        return fail(error, "there is no valid JobIDRaw");
    record_set(record, METRIC_JOB, id);
    if (!cursor_done(text))
        record_set_span(record, METRIC_JOB_STEP, text);
    find_value(split, "JobID", &text);
    read_pair(text, '_', METRIC_ARRAY_JOB, METRIC_ARRAY_TASK, record);
    read_pair(text, '+', METRIC_HET_JOB, METRIC_HET_OFFSET, record);
    find_value(split, "ExitCode", &text);
    read_pair(text, ':', METRIC_EXIT_CODE, METRIC_EXIT_SIGNAL, record);
    return true;
}

bool sacct_csv_read(const struct csv_fields *fields, bool terminated, struct log_context *log, GError **error)
{
    struct cursor value, last = fields->fields[fields->count - 1];
    if (find_value(fields, "error", &value)) {
        log->counts.others++;
        return true;
    }
    /* The name comes last, and is the only field that is no worse for being cut. */
    if (!terminated && !cursor_literal(&last, "JobName="))
        return fail(error, "the last line has no line end, and may be cut");
    size_t ids = 0;
    for (size_t i = 0; i < fields->count; i++) {
        value = fields->fields[i];
        ids += cursor_literal(&value, "JobIDRaw=");
    }
    if (ids > 1)
        return fail(error, "two lines are run together");

    struct record record;
    record_begin(&record, KIND_ALLOCATION, UNKNOWN);
    if (!read_identity(fields, &record, error) || !read_columns(fields, &record, error))
        return false;
    /* A line does not say when it was written. Its job's last event, on the day of its file, is the nearest.
     */
    for (int metric = METRIC_SUBMITTED_AT_MS; metric <= METRIC_ENDED_AT_MS; metric += METRIC_SHAPES)
        record.time_ms = MAX(record.time_ms, record_number(&record, (enum metric)metric));
    if (record.time_ms == UNKNOWN)
        return fail(error, "there is no End");
    if (log->day_ms != UNKNOWN)
        record.time_ms = CLAMP(record.time_ms, log->day_ms, log->day_ms + DAY_MS - SECOND_MS);
    find_value(fields, "State", &value);
    allocation_add(log, NULL, &record, value, !terminated);
    return true;
}
