#include "import/sacct_csv.h"

#include "import/allocation.h"
#include "import/json_fields.h"
#include "import/sacct_values.h"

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

/* The writer leaves out what is zero or unknown. */
static bool read_columns(const struct csv_fields *split, struct record *record, GError **error)
{
    struct cursor text;
    if (find_value(split, "v", &text))
        record_set_span(record, METRIC_SONAR_VERSION, text);
    for (const struct sacct_column *column = sacct_columns; column->name; column++) {
        int64_t number = 0;
        if (!find_value(split, column->name, &text) ||
            (column->syntax != SYNTAX_TEXT && record_number(record, column->metric) != UNKNOWN))
            continue;
        if (column->syntax == SYNTAX_TEXT)
            record_set_span(record, column->metric, text);
        else if (sacct_parse(column->syntax, text, &number))
            record_set(record, column->metric,
                       column->syntax == SYNTAX_CLOCK && number > 0 ? time_floor(number, SECOND_MS) : number);
        else
            return fail_invalid(error, text, column->name);
    }
    return true;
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
    sacct_read_pair(text, '_', METRIC_ARRAY_JOB, METRIC_ARRAY_TASK, record);
    sacct_read_pair(text, '+', METRIC_HET_JOB, METRIC_HET_OFFSET, record);
    find_value(split, "ExitCode", &text);
    sacct_read_pair(text, ':', METRIC_EXIT_CODE, METRIC_EXIT_SIGNAL, record);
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
