#include "import/sacct_row.h"

#include "base/job_ids.h"
#include "base/times.h"
#include "import/allocation.h"
#include "import/json_fields.h"
#include "import/sacct_values.h"

struct row {
    const struct sacct_header *header;
    const struct cursor *fields;
    GTimeZone *zone;
};

int sacct_header_find(const struct sacct_header *header, const char *name)
{
    gpointer known = NULL;
    if (g_hash_table_lookup_extended(header->places, name, NULL, &known))
        return GPOINTER_TO_INT(known) - 1;
    int place = (int)header->count - 1;
    while (place >= 0 && g_ascii_strcasecmp(header->names[place], name) != 0)
        place--;
    g_hash_table_insert(header->places, (gpointer)name, GINT_TO_POINTER(place + 1));
    return place;
}

/* Empty if there is no such column. */
static struct cursor field_of(const struct row *row, const char *name)
{
    int place = sacct_header_find(row->header, name);
    return place < 0 ? cursor_of("") : row->fields[place];
}

/* Of an id such as "12_[1-9:2,15%4]", and otherwise UNKNOWN. */
static int64_t count_waiting(struct cursor id)
{
    int64_t count = 0;
    if (!cursor_find(&id, "_["))
        return UNKNOWN;
    for (int64_t first = 0, last = 0, stride = 1; cursor_natural(&id, &first); stride = 1) {
        if (!cursor_char(&id, '-') || !cursor_natural(&id, &last))
            last = first;
        if (cursor_char(&id, ':'))
            cursor_natural(&id, &stride);
        count = MIN(INT32_MAX, count + CLAMP(last - first, 0, INT32_MAX) / MAX(1, stride) + 1);
        if (!cursor_char(&id, ','))
            break;
    }
    return count;
}

static bool read_identity(const struct row *row, struct record *record, GError **error)
{
    struct cursor shown = field_of(row, "JobID"), raw = field_of(row, "JobIDRaw"),
                  step = cursor_done(raw) ? shown : raw;
    struct cursor number = cursor_until(&step, '.'), whole = shown, job = cursor_until(&whole, '.');
    int64_t id = 0;
    /* Tasks that wait are still part of their array's own record. */
    record_set(record, METRIC_PENDING_JOBS, count_waiting(job));
    if (memchr(number.at, '[', cursor_left(number)))
        number = cursor_until(&number, '_');
    if (!parse_natural(number, &id))
        return cursor_natural(&number, &id) && (cursor_char(&number, '_') || cursor_char(&number, '+'))
                   ? fail(error, "a part of an array or heterogeneous job needs the column JobIDRaw")
                   : fail_invalid(error, number, "job id");
    record_set(record, METRIC_JOB, id);
    if (!cursor_done(step))
        record_set_span(record, METRIC_JOB_STEP, step);
    else if (cursor_done(field_of(row, "User")))
        return fail(error, "the job has no User");
    else
        record_set_span(record, METRIC_USER, field_of(row, "User"));
    sacct_read_pair(job, '_', METRIC_ARRAY_JOB, METRIC_ARRAY_TASK, record);
    sacct_read_pair(job, '+', METRIC_HET_JOB, METRIC_HET_OFFSET, record);
    sacct_read_pair(field_of(row, "ExitCode"), ':', METRIC_EXIT_CODE, METRIC_EXIT_SIGNAL, record);
    if (job_id_parse_sluid(field_of(row, "OriginalSLUID"), &id) ||
        job_id_parse_sluid(field_of(row, "SLUID"), &id))
        record_set(record, METRIC_SLUID, id);
    return true;
}

static bool has_metric(const struct record *record, enum metric metric)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->fields[i].metric == metric)
            return true;
    return false;
}

static bool read_columns(const struct row *row, struct record *record, GError **error)
{
    for (const struct sacct_column *column = sacct_columns; column->name; column++) {
        struct cursor text = field_of(row, column->name);
        int64_t number = 0;
        if (cursor_done(text) || column->syntax == SYNTAX_TIME || column->metric == METRIC_USER ||
            column->metric == METRIC_REQUESTED_KIB || has_metric(record, column->metric) ||
            (column->metric == METRIC_NODE_LIST && cursor_equals(text, "None assigned")))
            continue;
        if (column->syntax == SYNTAX_TEXT)
            record_set_span(record, column->metric, text);
        else if (sacct_parse(column->syntax, text, &number))
            record_set(record, column->metric, number);
        else
            return fail_invalid(error, text, column->name);
    }
    struct cursor tasks_memory, tasks_cpu;
    int64_t kib = UNKNOWN, cpu_ms = UNKNOWN;
    if (tres_find(field_of(row, "TRESUsageInTot"), "cpu", &tasks_cpu) &&
        sacct_parse(SYNTAX_CLOCK, tasks_cpu, &cpu_ms))
        record_set(record, METRIC_TASKS_CPU_MS, cpu_ms);
    if (tres_find(field_of(row, "TRESUsageInTot"), "mem", &tasks_memory) &&
        sacct_parse(SYNTAX_SIZE, tasks_memory, &kib))
        record_set(record, METRIC_TASKS_RESIDENT_KIB, kib);
    return true;
}

/* Before Slurm 21.08 it is for each CPU or node. 0 is all of a node's memory, or no request. */
static bool read_memory_request(const struct row *row, struct record *record, GError **error)
{
    struct cursor text = field_of(row, "ReqMem");
    int64_t kib = 0, times = 1;
    if (cursor_done(text) || has_metric(record, METRIC_JOB_STEP))
        return true;
    if (text.end[-1] == 'c')
        times =
            MAX(record_number(record, METRIC_ALLOCATED_CPUS), record_number(record, METRIC_REQUESTED_CPUS));
    else if (text.end[-1] == 'n')
        times = MAX(record_number(record, METRIC_NODES), record_number(record, METRIC_REQUESTED_NODES));
    text.end -= text.end[-1] == 'c' || text.end[-1] == 'n';
    if (!sacct_parse(SYNTAX_SIZE, text, &kib))
        return fail_invalid(error, text, "ReqMem");
    if (kib > 0 && times > 0 && !__builtin_mul_overflow(kib, times, &kib))
        record_set(record, METRIC_REQUESTED_KIB, kib);
    return true;
}

/* The hour that is repeated when summer time ends has two meanings, the earlier first. */
static bool read_time(const struct row *row, const char *name, struct window *meanings, GError **error)
{
    struct cursor text = field_of(row, name);
    int64_t time_ms = UNKNOWN;
    bool is_epoch = parse_natural(text, &time_ms) && time_ms < TIME_MAX_MS / SECOND_MS;
    time_ms = is_epoch ? time_ms * SECOND_MS : UNKNOWN;
    if (!is_epoch && !cursor_done(text) && !sacct_parse(SYNTAX_TIME, text, &time_ms))
        return fail(error, "'%.*s' is not a valid %s; run sacct with SLURM_TIME_FORMAT=standard",
                    (int)MIN(cursor_left(text), 40), text.at, name);
    *meanings = (struct window){time_ms, time_ms};
    if (is_epoch || time_ms == UNKNOWN || cursor_left(text) > strlen("2025-03-01T10:00:00"))
        return true;
    *meanings = NO_TIME;
    for (GTimeType type = G_TIME_TYPE_STANDARD; type <= G_TIME_TYPE_DAYLIGHT; type++) {
        gint64 seconds = time_ms / SECOND_MS;
        int interval = g_time_zone_adjust_time(row->zone, type, &seconds);
        int64_t utc_ms =
            CLAMP((seconds - g_time_zone_get_offset(row->zone, interval)) * SECOND_MS, 0, TIME_MAX_MS);
        window_widen(meanings, (struct window){utc_ms, utc_ms});
    }
    return true;
}

static bool read_times(const struct row *row, struct record *record, GError **error)
{
    struct window submit, start, end;
    if (!read_time(row, "Submit", &submit, error) || !read_time(row, "Start", &start, error) ||
        !read_time(row, "End", &end, error))
        return false;
    int64_t length_ms = CLAMP(record_number(record, METRIC_ELAPSED_MS), 0, TIME_MAX_MS) +
                        CLAMP(record_number(record, METRIC_SUSPENDED_MS), 0, TIME_MAX_MS);
    if (start.from_ms != UNKNOWN && end.from_ms != UNKNOWN) {
        /* Its length tells which are meant. */
        if (end.from_ms - start.from_ms < length_ms - MINUTE_MS)
            end.from_ms = end.to_ms;
        if (end.from_ms - start.from_ms > length_ms + MINUTE_MS && length_ms > 0)
            start.from_ms = start.to_ms;
    }
    record_set(record, METRIC_SUBMITTED_AT_MS, submit.from_ms);
    record_set(record, METRIC_BEGAN_AT_MS, start.from_ms);
    record_set(record, METRIC_ENDED_AT_MS, end.from_ms);
    /* A row does not say when it was printed, but one that runs has run until then. */
    record->time_ms = end.from_ms != UNKNOWN     ? end.from_ms
                      : start.from_ms != UNKNOWN ? MIN(start.from_ms + length_ms, TIME_MAX_MS)
                                                 : submit.from_ms;
    return record->time_ms != UNKNOWN || fail(error, "it has no Submit, Start or End");
}

bool sacct_row_record(const struct sacct_header *header, const struct cursor *fields, GTimeZone *zone,
                      struct record *record, GError **error)
{
    const struct row row = {header, fields, zone};
    struct cursor state = field_of(&row, "State");
    record_begin(record, KIND_ALLOCATION, UNKNOWN);
    if (!cursor_done(state) && !g_ascii_isupper(*state.at) && *state.at != '?')
        return fail_invalid(error, state, "State");
    return read_identity(&row, record, error) && read_columns(&row, record, error) &&
           read_memory_request(&row, record, error) && read_times(&row, record, error);
}

void sacct_row_add(const struct sacct_header *header, const struct cursor *fields, struct record *record,
                   struct log_context *log)
{
    const struct row row = {header, fields, NULL};
    struct cursor cluster = field_of(&row, "Cluster"), state = field_of(&row, "State");
    g_autofree char *name =
        harvest_accepts_name(cluster) ? g_strndup(cluster.at, cursor_left(cluster)) : NULL;
    allocation_set_state(record, cursor_until(&state, '+'), false);
    /* What Slurm says of a job that has ended can still change, as its steps end and its database catches up.
     */
    if (log->asked_at_ms > record->time_ms)
        record_set(record, METRIC_VERSION,
                   record_number(record, METRIC_VERSION) +
                       (log->asked_at_ms / SECOND_MS - record->time_ms / SECOND_MS) * 8);
    /* So that all that is said of a running job on one day merges into one record. */
    if (record_number(record, METRIC_ENDED_AT_MS) == UNKNOWN &&
        record_number(record, METRIC_BEGAN_AT_MS) != UNKNOWN)
        record->time_ms = MAX(record_number(record, METRIC_BEGAN_AT_MS), time_floor(record->time_ms, DAY_MS));
    builder_add(harvest_builder_of(log->harvest, SOURCE_SLURM, name && *name ? name : NULL, cursor_of(""),
                                   TOPIC_ALLOCATIONS, record->time_ms),
                record);
    log->counts.scheduler_records++;
}
