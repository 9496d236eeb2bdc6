/* The envelope of type "sample". Sonar leaves out any key whose value is zero. */
#include "import/json_fields.h"
#include "import/sonar_json.h"

#define KIB 1024

static const struct json_field system_fields[] = {
    {"boot", METRIC_BOOTED_AT_MS, FIELD_TIME, 0, UNKNOWN},
    {"used_memory", METRIC_USED_MEMORY_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"load1", METRIC_LOAD1_MICRO, FIELD_DECIMAL, 0, UNKNOWN},
    {"load5", METRIC_LOAD5_MICRO, FIELD_DECIMAL, 0, UNKNOWN},
    {"load15", METRIC_LOAD15_MICRO, FIELD_DECIMAL, 0, UNKNOWN},
    {"runnable_entities", METRIC_RUNNABLE_TASKS, FIELD_NATURAL, 0, UNKNOWN},
    {"existing_entities", METRIC_EXISTING_TASKS, FIELD_NATURAL, 0, UNKNOWN},
    {0},
};

static const struct json_field card_fields[] = {
    {"index", METRIC_INDEX, FIELD_NATURAL, 0, 0},
    {"uuid", METRIC_DEVICE, FIELD_TEXT, 0, UNKNOWN},
    {"failing", METRIC_GPU_FAILING, FIELD_NATURAL, 0, 0},
    {"fan", METRIC_FAN_PCT, FIELD_NATURAL, 0, 0},
    {"compute_mode", METRIC_COMPUTE_MODE, FIELD_TEXT, 0, UNKNOWN},
    {"performance_state", METRIC_PERFORMANCE_STATE, FIELD_EXTENDED, 0, UNKNOWN},
    {"memory", METRIC_GPU_KIB, FIELD_NATURAL, 0, 0},
    {"ce_util", METRIC_GPU_PCT_MICRO, FIELD_DECIMAL, 0, 0},
    {"memory_util", METRIC_GPU_MEMORY_PCT_MICRO, FIELD_DECIMAL, 0, 0},
    {"temperature", METRIC_TEMPERATURE_C, FIELD_SIGNED, 0, 0},
    {"power", METRIC_POWER_MW, FIELD_NATURAL, 1000, 0},
    {"power_limit", METRIC_POWER_LIMIT_MW, FIELD_NATURAL, 1000, 0},
    {"ce_clock", METRIC_CLOCK_MHZ, FIELD_NATURAL, 0, 0},
    {"memory_clock", METRIC_MEMORY_CLOCK_MHZ, FIELD_NATURAL, 0, 0},
    {0},
};

static const struct json_field disk_fields[] = {
    {"name", METRIC_DEVICE, FIELD_TEXT, 0, UNKNOWN},
    {"major", METRIC_DEVICE_MAJOR, FIELD_NATURAL, 0, 0},
    {"minor", METRIC_DEVICE_MINOR, FIELD_NATURAL, 0, 0},
    {0},
};

static const struct json_field job_fields[] = {
    {"job", METRIC_JOB, FIELD_NATURAL, 0, 0},
    {"epoch", METRIC_SONAR_EPOCH, FIELD_NATURAL, 0, 0},
    {"user", METRIC_USER, FIELD_TEXT, 0, UNKNOWN},
    {0},
};

static const struct json_field process_fields[] = {
    {"cmd", METRIC_COMMAND, FIELD_TEXT, 0, UNKNOWN},
    {"pid", METRIC_PID, FIELD_NATURAL, 0, 0},
    {"ppid", METRIC_PARENT_PID, FIELD_NATURAL, 0, UNKNOWN},
    {"rolledup", METRIC_ROLLED_UP, FIELD_NATURAL, 0, UNKNOWN},
    {"virtual_memory", METRIC_VIRTUAL_KIB, FIELD_NATURAL, 0, 0},
    {"resident_memory", METRIC_RESIDENT_KIB, FIELD_NATURAL, 0, 0},
    {"cpu_avg", METRIC_CPU_LIFE_PCT_MICRO, FIELD_DECIMAL, 0, 0},
    {"cpu_util", METRIC_CPU_MOMENT_PCT_MICRO, FIELD_DECIMAL, 0, 0},
    {"cpu_time", METRIC_CPU_MS, FIELD_NATURAL, SECOND_MS, 0},
    {"num_threads", METRIC_THREADS, FIELD_LESS_ONE, 0, 1},
    {"data_read", METRIC_READ_BYTES, FIELD_NATURAL, KIB, 0},
    {"data_written", METRIC_WRITTEN_BYTES, FIELD_NATURAL, KIB, 0},
    {"data_cancelled", METRIC_CANCELLED_BYTES, FIELD_NATURAL, KIB, 0},
    {"in_container", METRIC_IN_CONTAINER, FIELD_BOOLEAN, 0, UNKNOWN},
    {0},
};

static const struct json_field process_card_fields[] = {
    {"index", METRIC_INDEX, FIELD_NATURAL, 0, 0},
    {"gpu_util", METRIC_GPU_PCT_MICRO, FIELD_DECIMAL, 0, 0},
    {"gpu_memory_util", METRIC_GPU_MEMORY_PCT_MICRO, FIELD_DECIMAL, 0, 0},
    {"gpu_memory", METRIC_GPU_KIB, FIELD_NATURAL, 0, 0},
    {0},
};

struct sample {
    const struct envelope *envelope;
    struct log_context *log;
    struct builder *builder;
    int64_t core_count;
    int64_t failing_cards;
    size_t process_count;
};

static bool read_cores(struct sample *sample, const struct json *cpus, GError **error)
{
    g_autoptr(GArray) busy_ms = g_array_sized_new(FALSE, FALSE, sizeof(int64_t), 256);
    for (const struct json *core = json_items(cpus); core; core = core->next) {
        int64_t value = 0;
        if (!json_integer(core, &value) || value < 0 || __builtin_mul_overflow(value, SECOND_MS, &value))
            return fail(error, "'cpus' has a value that is not valid");
        g_array_append_val(busy_ms, value);
    }
    sample->core_count = busy_ms->len > 0 ? (int64_t)busy_ms->len : UNKNOWN;
    if (!sample->log->only_processes)
        builder_add_indexed(sample->builder, KIND_CORE_SAMPLE, sample->envelope->time_ms, METRIC_CPU_MS,
                            (const int64_t *)(void *)busy_ms->data, busy_ms->len);
    return true;
}

static bool read_disk(const struct sample *sample, const struct json *disk, GError **error)
{
    struct record record;
    record_begin(&record, KIND_DISK_SAMPLE, sample->envelope->time_ms);
    if (!json_fields_copy(disk, disk_fields, &record, error))
        return false;
    const struct json *counter = json_items(json_member(disk, "stats"));
    for (int metric = METRIC_DISK_READS; counter && metric <= METRIC_DISK_FLUSHING_MS;
         metric += METRIC_SHAPES, counter = counter->next) {
        int64_t value = 0;
        record_set(&record, (enum metric)metric, json_integer(counter, &value) ? value : UNKNOWN);
    }
    builder_add(sample->builder, &record);
    return true;
}

static bool read_system(struct sample *sample, const struct json *system, GError **error)
{
    struct record record;
    record_begin(&record, KIND_NODE_SAMPLE, sample->envelope->time_ms);
    if (!json_fields_copy(system, system_fields, &record, error) ||
        !read_cores(sample, json_member(system, "cpus"), error))
        return false;
    builder_add(sample->builder, &record);
    for (const struct json *card = json_items(json_member(system, "gpus")); card; card = card->next) {
        record_begin(&record, KIND_CARD_SAMPLE, sample->envelope->time_ms);
        if (!json_fields_copy(card, card_fields, &record, error))
            return false;
        if (record_number(&record, METRIC_GPU_FAILING) != 0)
            sample->failing_cards |= card_bit(record_number(&record, METRIC_INDEX));
        builder_add(sample->builder, &record);
    }
    for (const struct json *disk = json_items(json_member(system, "disks")); disk; disk = disk->next)
        if (!sample->log->only_processes && !read_disk(sample, disk, error))
            return false;
    return true;
}

static bool add_process_cards(const struct sample *sample, const struct json *cards, struct record *process,
                              GError **error)
{
    static const enum metric summed[] = {METRIC_GPU_PCT_MICRO, METRIC_GPU_MEMORY_PCT_MICRO, METRIC_GPU_KIB};
    int64_t set = 0, sums[G_N_ELEMENTS(summed)] = {0};
    for (const struct json *card = json_items(cards); card; card = card->next) {
        struct record use;
        record_begin(&use, KIND_CARD_SAMPLE, 0);
        if (!json_fields_copy(card, process_card_fields, &use, error))
            return false;
        set |= card_bit(record_number(&use, METRIC_INDEX));
        for (size_t i = 0; i < G_N_ELEMENTS(summed); i++)
            if (__builtin_add_overflow(sums[i], record_number(&use, summed[i]), &sums[i]))
                return fail(error, "'gpus' has a value that is not valid");
    }
    record_set(process, METRIC_GPU_SET, set);
    for (size_t i = 0; i < G_N_ELEMENTS(summed); i++)
        record_set(process, summed[i], sums[i]);
    record_set(process, METRIC_GPU_FAILING, set & sample->failing_cards ? 1 : UNKNOWN);
    return true;
}

static void begin_process(const struct sample *sample, struct record *record)
{
    record_begin(record, KIND_PROCESS_SAMPLE, sample->envelope->time_ms);
    record_set_text(record, METRIC_SONAR_VERSION, sample->envelope->version);
    record_set(record, METRIC_CORES, sample->core_count);
}

static bool read_job(struct sample *sample, const struct json *job, GError **error)
{
    struct record record;
    begin_process(sample, &record);
    if (!json_fields_copy(job, job_fields, &record, error))
        return false;
    size_t shared_fields = record.count;
    for (const struct json *process = json_items(json_member(job, "processes")); process;
         process = process->next) {
        record.count = shared_fields;
        if (!json_fields_copy(process, process_fields, &record, error) ||
            !add_process_cards(sample, json_member(process, "gpus"), &record, error))
            return false;
        log_add_process(sample->log, sample->builder, &record);
        sample->process_count++;
    }
    return true;
}

static void add_heartbeat(const struct sample *sample)
{
    struct record record;
    begin_process(sample, &record);
    record_set_text(&record, METRIC_USER, SONAR_HEARTBEAT_USER);
    record_set_text(&record, METRIC_COMMAND, SONAR_HEARTBEAT_COMMAND);
    json_fields_copy(NULL, job_fields, &record, NULL);
    json_fields_copy(NULL, process_fields, &record, NULL);
    add_process_cards(sample, NULL, &record, NULL);
    log_add_process(sample->log, sample->builder, &record);
}

static bool read_sample(struct sample *sample, GError **error)
{
    const struct json *attributes = sample->envelope->attributes;
    if (!read_system(sample, json_member(attributes, "system"), error))
        return false;
    for (const struct json *job = json_items(json_member(attributes, "jobs")); job; job = job->next)
        if (!read_job(sample, job, error))
            return false;
    if (sample->process_count == 0)
        add_heartbeat(sample);
    return true;
}

bool sonar_sample_read(const struct envelope *envelope, struct log_context *log, GError **error)
{
    struct sample sample = {
        .envelope = envelope,
        .log = log,
        .builder = harvest_builder(log->harvest, envelope->cluster, envelope->node, TOPIC_SAMPLES,
                                   envelope->time_ms),
    };
    /* As with a bad line of CSV, the sample's records before a bad one are kept. */
    bool whole = read_sample(&sample, error);
    log->counts.process_samples += sample.process_count;
    log->counts.heartbeats += whole && sample.process_count == 0;
    return whole;
}
