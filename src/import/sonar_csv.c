#include "import/sonar_csv.h"

#include "base/order.h"
#include "import/cut_counter.h"
#include "import/sonar_csv_extras.h"

/* In the order that Sonar writes them. */
enum tag {
    TAG_VERSION,
    TAG_TIME,
    TAG_HOST,
    TAG_USER,
    TAG_COMMAND,
    TAG_CORES,
    TAG_MEMORY,
    TAG_JOB,
    TAG_EPOCH,
    TAG_PID,
    TAG_PARENT,
    TAG_CPU_PCT,
    TAG_VIRTUAL,
    TAG_RESIDENT,
    TAG_GPUS,
    TAG_GPU_PCT,
    TAG_GPU_MEMORY_PCT,
    TAG_GPU_KIB,
    TAG_CPU_TIME,
    TAG_GPU_FAILING,
    TAG_ROLLED_UP,
    TAG_LOAD,
    TAG_GPUINFO,
    TAG_COUNT,
};

enum syntax {
    SYNTAX_TEXT,
    SYNTAX_NATURAL,
    SYNTAX_DECIMAL,
    SYNTAX_SECONDS,
    SYNTAX_GPU_LIST,
};

#define NAME(text) text, sizeof(text) - 1

static const struct {
    char name[12];
    size_t name_length;
    enum syntax syntax;
    enum metric metric;
    int64_t when_absent;
} tags[TAG_COUNT] = {
    [TAG_VERSION] = {NAME("v"), SYNTAX_TEXT, METRIC_SONAR_VERSION, UNKNOWN},
    [TAG_TIME] = {NAME("time"), SYNTAX_TEXT, METRIC_NONE, UNKNOWN},
    [TAG_HOST] = {NAME("host"), SYNTAX_TEXT, METRIC_NONE, UNKNOWN},
    [TAG_USER] = {NAME("user"), SYNTAX_TEXT, METRIC_USER, UNKNOWN},
    [TAG_COMMAND] = {NAME("cmd"), SYNTAX_TEXT, METRIC_COMMAND, UNKNOWN},
    [TAG_CORES] = {NAME("cores"), SYNTAX_NATURAL, METRIC_CORES, UNKNOWN},
    [TAG_MEMORY] = {NAME("memtotalkib"), SYNTAX_NATURAL, METRIC_MEMORY_KIB, UNKNOWN},
    [TAG_JOB] = {NAME("job"), SYNTAX_NATURAL, METRIC_JOB, 0},
    [TAG_EPOCH] = {NAME("epoch"), SYNTAX_NATURAL, METRIC_SONAR_EPOCH, UNKNOWN},
    [TAG_PID] = {NAME("pid"), SYNTAX_NATURAL, METRIC_PID, 0},
    [TAG_PARENT] = {NAME("ppid"), SYNTAX_NATURAL, METRIC_PARENT_PID, UNKNOWN},
    [TAG_CPU_PCT] = {NAME("cpu%"), SYNTAX_DECIMAL, METRIC_CPU_LIFE_PCT_MICRO, 0},
    [TAG_VIRTUAL] = {NAME("cpukib"), SYNTAX_NATURAL, METRIC_VIRTUAL_KIB, 0},
    [TAG_RESIDENT] = {NAME("rssanonkib"), SYNTAX_NATURAL, METRIC_RESIDENT_KIB, UNKNOWN},
    [TAG_GPUS] = {NAME("gpus"), SYNTAX_GPU_LIST, METRIC_GPU_SET, 0},
    [TAG_GPU_PCT] = {NAME("gpu%"), SYNTAX_DECIMAL, METRIC_GPU_PCT_MICRO, 0},
    [TAG_GPU_MEMORY_PCT] = {NAME("gpumem%"), SYNTAX_DECIMAL, METRIC_GPU_MEMORY_PCT_MICRO, 0},
    [TAG_GPU_KIB] = {NAME("gpukib"), SYNTAX_NATURAL, METRIC_GPU_KIB, 0},
    [TAG_CPU_TIME] = {NAME("cputime_sec"), SYNTAX_SECONDS, METRIC_CPU_MS, 0},
    [TAG_GPU_FAILING] = {NAME("gpufail"), SYNTAX_NATURAL, METRIC_GPU_FAILING, UNKNOWN},
    [TAG_ROLLED_UP] = {NAME("rolledup"), SYNTAX_NATURAL, METRIC_ROLLED_UP, UNKNOWN},
    [TAG_LOAD] = {NAME("load"), SYNTAX_TEXT, METRIC_NONE, UNKNOWN},
    [TAG_GPUINFO] = {NAME("gpuinfo"), SYNTAX_TEXT, METRIC_NONE, UNKNOWN},
};

#define BIT(tag) (UINT32_C(1) << (tag))

struct sample_line {
    uint32_t present;
    enum tag last;                  /* TAG_COUNT if the last field is not one of ours */
    struct cursor texts[TAG_COUNT]; /* of those that are present */
    int64_t numbers[TAG_COUNT];
    int64_t time_ms;
};

/* What a process's line before this one had. */
struct earlier_line {
    uint64_t process;
    int64_t time_ms;
    enum tag last;
    int64_t last_number;
};

enum {
    REMEMBERED_PROCESSES = 1024
};

struct sonar_csv {
    GString *time_text; /* all lines of a sample have one time */
    int64_t time_ms;
    GArray *core_times;
    int64_t absent_numbers[TAG_COUNT];
    enum tag follower[TAG_COUNT + 1];
    struct earlier_line earlier[REMEMBERED_PROCESSES];
};

struct sonar_csv *sonar_csv_new(void)
{
    struct sonar_csv *csv = g_new0(struct sonar_csv, 1);
    csv->time_text = g_string_new(NULL);
    csv->core_times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (enum tag tag = 0; tag < TAG_COUNT; tag++)
        csv->absent_numbers[tag] = tags[tag].when_absent;
    return csv;
}

void sonar_csv_free(struct sonar_csv *csv)
{
    if (!csv)
        return;
    g_string_free(csv->time_text, TRUE);
    g_array_unref(csv->core_times);
    g_free(csv);
}

static bool parse_gpu_list(struct cursor text, int64_t *set)
{
    *set = cursor_equals(text, "unknown") ? GPU_SET_UNNAMED : 0;
    if (*set || cursor_equals(text, "none"))
        return true;
    do {
        int64_t index = 0;
        if (!cursor_natural(&text, &index))
            return false;
        *set |= card_bit(index);
    } while (cursor_char(&text, ','));
    return cursor_done(text);
}

static inline bool parse_number(enum syntax syntax, struct cursor text, int64_t *number)
{
    switch (syntax) {
    case SYNTAX_NATURAL:
        return parse_natural(text, number);
    case SYNTAX_DECIMAL:
        return parse_micro(text, number);
    case SYNTAX_SECONDS:
        return parse_natural(text, number) && !__builtin_mul_overflow(*number, SECOND_MS, number);
    case SYNTAX_GPU_LIST:
        return parse_gpu_list(text, number);
    default:
        return true;
    }
}

static bool bad_value(enum tag tag, struct cursor text, GError **error)
{
    return fail_invalid(error, text, tags[tag].name);
}

static inline bool set_field(struct sample_line *line, enum tag tag, struct cursor text, GError **error)
{
    line->present |= BIT(tag);
    line->last = tag;
    line->texts[tag] = text;
    return parse_number(tags[tag].syntax, text, &line->numbers[tag]) || bad_value(tag, text, error);
}

/* Names are too short for memcmp() to be worth its call. */
static inline bool has_tag(struct cursor field, enum tag tag)
{
    size_t length = tags[tag].name_length;
    const char *name = tags[tag].name;
    if (cursor_left(field) <= length || field.at[length] != '=')
        return false;
    if (length >= 4)
        return memcmp(field.at, name, 4) == 0 && memcmp(field.at + length - 4, name + length - 4, 4) == 0 &&
               (length <= 8 || memcmp(field.at + 4, name + 4, 4) == 0);
    return field.at[0] == name[0] && field.at[length / 2] == name[length / 2] &&
           field.at[length - 1] == name[length - 1];
}

/* Nearly always it is the one that followed the last tag the time before. */
static inline enum tag find_tag(struct sonar_csv *csv, struct cursor field, enum tag after)
{
    if (has_tag(field, csv->follower[after]))
        return csv->follower[after];
    for (enum tag tag = 0; tag < TAG_COUNT; tag++)
        if (has_tag(field, tag))
            return csv->follower[after] = tag;
    return TAG_COUNT;
}

static bool parse_tagged(struct sonar_csv *csv, const struct csv_fields *split, struct sample_line *line,
                         GError **error)
{
    for (size_t i = 0; i < split->count; i++) {
        struct cursor field = split->fields[i];
        enum tag tag = line->last = find_tag(csv, field, line->last);
        if (tag == TAG_COUNT)
            continue;
        field.at += tags[tag].name_length + 1;
        /* Sonar was killed in mid-line, and its next line went on from there. */
        if ((tag == TAG_TIME && (line->present & BIT(TAG_TIME))) ||
            (tag == TAG_VERSION && memchr(field.at, '=', cursor_left(field))))
            return fail(error, "two lines are run together");
        if (!set_field(line, tag, field, error))
            return false;
    }
    return true;
}

static bool parse_gpu_mask(struct cursor text, int64_t *set)
{
    enum {
        MASK_BITS = 32
    };
    *set = 0;
    if (cursor_done(text) || cursor_left(text) > MASK_BITS)
        return false;
    for (; text.at < text.end && (*text.at == '0' || *text.at == '1'); text.at++)
        *set = *set * 2 + (*text.at - '0');
    *set = *set == UINT32_MAX ? GPU_SET_UNNAMED : *set;
    return cursor_done(text);
}

static bool parse_untagged(const struct csv_fields *split, struct sample_line *line, GError **error)
{
    static const enum tag order[] = {
        TAG_TIME,    TAG_HOST, TAG_CORES,   TAG_USER,           TAG_JOB,     TAG_COMMAND,  TAG_CPU_PCT,
        TAG_VIRTUAL, TAG_GPUS, TAG_GPU_PCT, TAG_GPU_MEMORY_PCT, TAG_GPU_KIB, TAG_CPU_TIME,
    };
    enum {
        WITHOUT_GPUS = 8,
        WITH_GPUS = 12
    };
    if (split->count < WITHOUT_GPUS)
        return fail(error, "expected Sonar's name=value fields, separated by commas");
    set_field(line, TAG_VERSION, cursor_of("0.6.0"), NULL);
    for (size_t i = 0; i < WITHOUT_GPUS; i++)
        if (!set_field(line, order[i], split->fields[i], error))
            return false;
    /* sonalyze never looked at the rest, so a fault there does not cost the line. */
    bool has_rest =
        split->count >= WITH_GPUS && parse_gpu_mask(split->fields[WITHOUT_GPUS], &line->numbers[TAG_GPUS]);
    for (size_t i = WITHOUT_GPUS + 1; has_rest && i < MIN(split->count, G_N_ELEMENTS(order)); i++)
        if (!set_field(line, order[i], split->fields[i], NULL))
            line->numbers[order[i]] = UNKNOWN;
    line->numbers[TAG_PID] = line->numbers[TAG_JOB];
    line->numbers[TAG_CPU_TIME] = line->present & BIT(TAG_CPU_TIME) ? line->numbers[TAG_CPU_TIME] : UNKNOWN;
    for (enum tag tag = TAG_GPUS; !has_rest && tag <= TAG_GPU_KIB; tag++)
        line->numbers[tag] = UNKNOWN;
    return true;
}

static bool is_heartbeat(const struct sample_line *line)
{
    return (line->present & BIT(TAG_COMMAND)) &&
           cursor_equals(line->texts[TAG_COMMAND], SONAR_HEARTBEAT_COMMAND);
}

static bool check_required(struct sonar_csv *csv, struct sample_line *line, GError **error)
{
    if (is_heartbeat(line) && !(line->present & BIT(TAG_USER))) {
        line->present |= BIT(TAG_USER);
        line->texts[TAG_USER] = cursor_of(SONAR_HEARTBEAT_USER);
    }
    for (enum tag tag = TAG_VERSION; tag <= TAG_COMMAND; tag++)
        if (!(line->present & BIT(tag)) || cursor_done(line->texts[tag]))
            return fail(error, "there is no %s", tags[tag].name);
    if (!harvest_accepts_name(line->texts[TAG_HOST]))
        return bad_value(TAG_HOST, line->texts[TAG_HOST], error);

    struct cursor time = line->texts[TAG_TIME];
    if (cursor_left(time) != csv->time_text->len ||
        memcmp(time.at, csv->time_text->str, cursor_left(time)) != 0) {
        g_string_truncate(csv->time_text, 0);
        if (!sonar_time_parse(time, &csv->time_ms))
            return bad_value(TAG_TIME, time, error);
        g_string_append_len(csv->time_text, time.at, (gssize)cursor_left(time));
    }
    line->time_ms = csv->time_ms;
    return true;
}

/* From these versions on, Sonar leaves the field out when it is zero. Before them it has no such field. */
static void apply_version_defaults(struct sample_line *line)
{
    enum {
        MINOR_WITH_RESIDENT = 8,
        MINOR_WITH_EPOCH = 13
    };
    struct cursor version = line->texts[TAG_VERSION];
    int64_t major = 0, minor = 0;
    if (!cursor_natural(&version, &major) || !cursor_char(&version, '.') || !cursor_natural(&version, &minor))
        return;
    if (line->numbers[TAG_RESIDENT] == UNKNOWN && (major > 0 || minor >= MINOR_WITH_RESIDENT))
        line->numbers[TAG_RESIDENT] = 0;
    if (line->numbers[TAG_EPOCH] == UNKNOWN && (major > 0 || minor >= MINOR_WITH_EPOCH))
        line->numbers[TAG_EPOCH] = 0;
}

static uint64_t process_hash(const struct sample_line *line)
{
    uint64_t hash = hash_step(cursor_left(line->texts[TAG_COMMAND]), (uint64_t)line->numbers[TAG_JOB] << 8);
    return hash_step(hash, (uint64_t)line->numbers[TAG_PID]) | 1;
}

/*
 * A last line needs no line end, but one without may be cut. It is taken as whole if it ends in the field
 * that its process's line before did, with a value that cannot have lost a digit. Where this file has no such
 * line, it is taken on trial: analysis sets it against the lines of other files.
 */
static bool looks_whole(const struct sonar_csv *csv, const struct sample_line *line, bool last_is_quoted)
{
    if (last_is_quoted && line->last > TAG_GPU_KIB)
        return true;
    if (line->last == TAG_COUNT || line->last == TAG_LOAD || line->last == TAG_GPUINFO)
        return false;
    if (is_heartbeat(line))
        return true;
    uint64_t process = process_hash(line);
    const struct earlier_line *earlier = &csv->earlier[(process >> 1) % REMEMBERED_PROCESSES];
    if (earlier->process != process)
        return line->last >= TAG_CPU_TIME;
    if (earlier->last != line->last)
        return line->last > earlier->last || (earlier->last >= TAG_LOAD && line->last >= TAG_CPU_TIME);
    if (line->last == TAG_CPU_TIME)
        return !cpu_time_may_be_cut(line->numbers[TAG_CPU_TIME], earlier->last_number,
                                    line->numbers[TAG_CPU_PCT], line->time_ms - earlier->time_ms);
    return 3 * (double)line->numbers[line->last] >= (double)earlier->last_number;
}

static void remember(struct sonar_csv *csv, const struct sample_line *line)
{
    uint64_t process = process_hash(line);
    csv->earlier[(process >> 1) % REMEMBERED_PROCESSES] = (struct earlier_line){
        process, line->time_ms, line->last, line->last < TAG_COUNT ? line->numbers[line->last] : 0};
}

static void add_records(const struct sonar_csv *csv, const struct sample_line *line, bool terminated,
                        struct log_context *log)
{
    struct builder *builder =
        harvest_builder(log->harvest, NULL, line->texts[TAG_HOST], TOPIC_SAMPLES, line->time_ms);
    struct record record;
    record_begin(&record, KIND_PROCESS_SAMPLE, line->time_ms);
    /* If the line was cut after all, the whole one replaces it when the log is imported again. */
    record_set(&record, METRIC_VERSION, terminated ? UNKNOWN : -1);
#pragma GCC unroll 32
    for (enum tag tag = 0; tag < TAG_COUNT; tag++) {
        if (tags[tag].syntax != SYNTAX_TEXT)
            record_set(&record, tags[tag].metric, line->numbers[tag]);
        else if (tags[tag].metric)
            record_set_span(&record, tags[tag].metric, line->texts[tag]);
    }
    log_add_process(log, builder, &record);
    if (log->only_processes)
        return;
    if (line->present & BIT(TAG_LOAD))
        builder_add_indexed(builder, KIND_CORE_SAMPLE, line->time_ms, METRIC_CPU_MS,
                            (const int64_t *)(void *)csv->core_times->data, csv->core_times->len);
    if (line->present & BIT(TAG_GPUINFO))
        sonar_gpuinfo_read(line->texts[TAG_GPUINFO], line->time_ms, builder);
}

bool sonar_csv_read(struct sonar_csv *csv, const struct csv_fields *fields, bool terminated,
                    struct log_context *log, GError **error)
{
    struct sample_line line;
    line.present = 0;
    line.last = TAG_COUNT;
    memcpy(line.numbers, csv->absent_numbers, sizeof line.numbers);
    struct cursor first = fields->fields[0];
    bool tagged = cursor_left(first) > 1 && memchr(first.at + 1, '=', cursor_left(first) - 1);
    if (!(tagged ? parse_tagged(csv, fields, &line, error) : parse_untagged(fields, &line, error)) ||
        !check_required(csv, &line, error))
        return false;
    if (!terminated && (log->is_growing || !looks_whole(csv, &line, fields->last_is_quoted)))
        return fail(error, "the last line has no line end, and may be cut");
    if ((line.present & BIT(TAG_LOAD)) && !sonar_load_decode(line.texts[TAG_LOAD], csv->core_times))
        return bad_value(TAG_LOAD, line.texts[TAG_LOAD], error);
    if ((line.present & BIT(TAG_GPUINFO)) && !sonar_gpuinfo_read(line.texts[TAG_GPUINFO], line.time_ms, NULL))
        return bad_value(TAG_GPUINFO, line.texts[TAG_GPUINFO], error);

    apply_version_defaults(&line);
    remember(csv, &line);
    add_records(csv, &line, terminated, log);
    ++*(is_heartbeat(&line) ? &log->counts.heartbeats : &log->counts.process_samples);
    return true;
}
