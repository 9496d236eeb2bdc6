#include "import/sacct_values.h"

#include "import/log_context.h"

#include <math.h>

const struct sacct_column sacct_columns[] = {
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
    {"Elapsed", METRIC_ELAPSED_MS, SYNTAX_CLOCK},
    {"Timelimit", METRIC_TIME_LIMIT_MS, SYNTAX_CLOCK},
    {"TotalCPU", METRIC_TOTAL_CPU_MS, SYNTAX_CLOCK},
    {"AllocCPUS", METRIC_ALLOCATED_CPUS, SYNTAX_NATURAL},
    {"NCPUS", METRIC_ALLOCATED_CPUS, SYNTAX_NATURAL},
    {"NNodes", METRIC_NODES, SYNTAX_NATURAL},
    {"AllocNodes", METRIC_NODES, SYNTAX_NATURAL},
    {"NTasks", METRIC_TASKS, SYNTAX_NATURAL},
    {"QOS", METRIC_QOS, SYNTAX_TEXT},
    {0},
};

/* A million cores for three years. */
#define MOST_DAYS 1000000000

static bool parse_clock(struct cursor text, int64_t *duration_ms)
{
    const int64_t most = 1000000000;
    int64_t days = 0, seconds = 0, part = 0;
    if (memchr(text.at, '-', cursor_left(text)) && !parse_natural(cursor_until(&text, '-'), &days))
        return false;
    /* Slurm's marks for no reading are near 2^64, and can come out as so many milliseconds. */
    if (days > MOST_DAYS)
        return true;
    int parts = 0;
    do {
        if (!cursor_natural(&text, &part) || part > most || ++parts > 3)
            return false;
        seconds = seconds * 60 + part;
    } while (cursor_char(&text, ':'));
    *duration_ms = days * DAY_MS + seconds * SECOND_MS;
    bool has_fraction = cursor_char(&text, '.');
    for (int64_t place = SECOND_MS / 10; has_fraction && cursor_at_digit(text); place /= 10)
        *duration_ms += place * (*text.at++ - '0');
    return parts > 1 && cursor_done(text);
}

/* Such as "1.50K", where K is 1024. The result is in units of that size, rounded up. */
static bool parse_scaled(struct cursor text, double unit, int64_t *result)
{
    static const char letters[] = "KMGTP";
    g_autofree char *word = g_strndup(text.at, cursor_left(text));
    char *end = NULL;
    double number = g_ascii_strtod(word, &end);
    const char *letter = *end ? strchr(letters, *end) : NULL;
    number = ceil(number * pow(1024, letter ? (double)(letter - letters + 1) : 0) / unit);
    if (!cursor_at_digit(text) || end[letter != NULL] || !(number < 9e18))
        return false;
    *result = (int64_t)number;
    return true;
}

/* Unless it is told not to, sacct writes 1024 nodes as "1K", and 1536 as "1.50K". */
static bool parse_count(struct cursor text, int64_t *count)
{
    return parse_natural(text, count) ||
           (!cursor_done(text) && text.end[-1] == 'K' && parse_scaled(text, 1, count));
}

bool sacct_parse(enum sacct_syntax syntax, struct cursor text, int64_t *number)
{
    *number = UNKNOWN;
    if (cursor_equals(text, "Unknown") || cursor_equals(text, "None") || cursor_equals(text, "UNLIMITED") ||
        cursor_equals(text, "Partition_Limit") || cursor_equals(text, "INVALID") ||
        (!cursor_done(text) && text.end[-1] == '?'))
        return true;
    switch (syntax) {
    case SYNTAX_CLOCK:
        return parse_clock(text, number);
    case SYNTAX_SIZE:
        return parse_scaled(text, 1024, number);
    case SYNTAX_TIME:
        return sonar_time_parse(text, number);
    default:
        /* A data frame writes a column of whole numbers that has gaps as decimals. */
        text.end -= cursor_left(text) > 2 && text.end[-2] == '.' && text.end[-1] == '0' ? 2 : 0;
        return (syntax == SYNTAX_NATURAL ? parse_count : parse_natural)(text, number) &&
               !__builtin_mul_overflow(*number,
                                       syntax == SYNTAX_MINUTES   ? MINUTE_MS
                                       : syntax == SYNTAX_SECONDS ? SECOND_MS
                                                                  : 1,
                                       number);
    }
}

void sacct_read_pair(struct cursor text, char mark, enum metric first, enum metric second,
                     struct record *record)
{
    int64_t left = 0, right = 0;
    if (!cursor_natural(&text, &left) || !cursor_char(&text, mark))
        return;
    record_set(record, first, left);
    record_set(record, second, cursor_natural(&text, &right) ? right : UNKNOWN);
}

bool tres_find(struct cursor list, const char *name, struct cursor *value)
{
    while (!cursor_done(list)) {
        *value = cursor_until(&list, ',');
        if (cursor_literal(value, name) && cursor_char(value, '='))
            return true;
    }
    return false;
}

int64_t tres_gpus(struct cursor list)
{
    int64_t in_total = UNKNOWN, by_type = UNKNOWN, count = 0;
    while (!cursor_done(list)) {
        struct cursor value = cursor_until(&list, ','), name = cursor_until(&value, '=');
        if (!cursor_literal(&name, "gres/gpu") || !parse_natural(value, &count) || count > INT32_MAX)
            continue;
        if (cursor_done(name))
            in_total = count;
        else if (cursor_char(&name, ':'))
            by_type = MAX(0, by_type) + count;
    }
    return in_total != UNKNOWN ? in_total : by_type;
}
