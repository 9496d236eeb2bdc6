/* The envelopes of type "job" and "cluster". */
#include "import/allocation.h"
#include "import/json_fields.h"
#include "import/sonar_json.h"

static const struct json_field job_fields[] = {
    {"job_id", METRIC_JOB, FIELD_NATURAL, 0, 0},
    {"job_step", METRIC_JOB_STEP, FIELD_TEXT, 0, UNKNOWN},
    {"job_name", METRIC_JOB_NAME, FIELD_TEXT, 0, UNKNOWN},
    {"user_name", METRIC_USER, FIELD_TEXT, 0, UNKNOWN},
    {"account", METRIC_ACCOUNT, FIELD_TEXT, 0, UNKNOWN},
    {"partition", METRIC_PARTITION, FIELD_TEXT, 0, UNKNOWN},
    {"reservation", METRIC_RESERVATION, FIELD_TEXT, 0, UNKNOWN},
    {"distribution", METRIC_LAYOUT, FIELD_TEXT, 0, UNKNOWN},
    {"array_job_id", METRIC_ARRAY_JOB, FIELD_NATURAL, 0, UNKNOWN},
    {"array_task_id", METRIC_ARRAY_TASK, FIELD_NATURAL, 0, UNKNOWN},
    {"het_job_id", METRIC_HET_JOB, FIELD_NATURAL, 0, UNKNOWN},
    {"het_job_offset", METRIC_HET_OFFSET, FIELD_NATURAL, 0, UNKNOWN},
    {"submit_time", METRIC_SUBMITTED_AT_MS, FIELD_TIME, 0, UNKNOWN},
    {"start_time", METRIC_BEGAN_AT_MS, FIELD_TIME, 0, UNKNOWN},
    {"end_time", METRIC_ENDED_AT_MS, FIELD_TIME, 0, UNKNOWN},
    {"time_limit", METRIC_TIME_LIMIT_MS, FIELD_EXTENDED, SECOND_MS, UNKNOWN},
    {"priority", METRIC_PRIORITY, FIELD_EXTENDED, 0, UNKNOWN},
    {"suspend_time", METRIC_SUSPENDED_MS, FIELD_NATURAL, SECOND_MS, UNKNOWN},
    {"exit_code", METRIC_EXIT_CODE, FIELD_SIGNED, 0, UNKNOWN},
    {"requested_cpus", METRIC_REQUESTED_CPUS, FIELD_NATURAL, 0, UNKNOWN},
    {"requested_node_count", METRIC_REQUESTED_NODES, FIELD_NATURAL, 0, UNKNOWN},
    {"requested_memory_per_node", METRIC_REQUESTED_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"requested_resources", METRIC_REQUESTED_TRES, FIELD_TEXT, 0, UNKNOWN},
    {0},
};

static const struct json_field sacct_fields[] = {
    {"ElapsedRaw", METRIC_ELAPSED_MS, FIELD_NATURAL, SECOND_MS, UNKNOWN},
    {"UserCPU", METRIC_USER_CPU_MS, FIELD_NATURAL, SECOND_MS, UNKNOWN},
    {"SystemCPU", METRIC_SYSTEM_CPU_MS, FIELD_NATURAL, SECOND_MS, UNKNOWN},
    {"AveCPU", METRIC_AVERAGE_CPU_MS, FIELD_NATURAL, SECOND_MS, UNKNOWN},
    {"MinCPU", METRIC_MIN_CPU_MS, FIELD_NATURAL, SECOND_MS, UNKNOWN},
    {"MaxRSS", METRIC_MAX_RESIDENT_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"AveRSS", METRIC_AVERAGE_RESIDENT_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"MaxVMSize", METRIC_MAX_VIRTUAL_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"AveVMSize", METRIC_AVERAGE_VIRTUAL_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"AveDiskRead", METRIC_AVERAGE_READ_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {"AveDiskWrite", METRIC_AVERAGE_WRITTEN_KIB, FIELD_NATURAL, 0, UNKNOWN},
    {0},
};

/* With commas between them. The caller frees it. */
static char *join_strings(const struct json *array)
{
    GString *text = g_string_new(NULL);
    for (const struct json *item = json_items(array); item; item = item->next)
        if (json_string(item))
            g_string_append(text->len ? g_string_append_c(text, ',') : text, item->text);
    return g_string_free(text, FALSE);
}

static const char *nonempty(const char *text)
{
    return text && *text ? text : NULL;
}

bool sonar_jobs_read(const struct envelope *envelope, struct log_context *log, GError **error)
{
    for (const struct json *job = json_items(json_member(envelope->attributes, "slurm_jobs")); job;
         job = job->next) {
        const struct json *sacct = json_member(job, "sacct");
        struct record record;
        record_begin(&record, KIND_ALLOCATION, envelope->time_ms);
        if (!json_fields_copy(job, job_fields, &record, error) ||
            !json_fields_copy(sacct, sacct_fields, &record, error))
            return false;
        g_autofree char *nodes = join_strings(json_member(job, "nodes"));
        const char *allocated = nonempty(json_string(json_member(job, "allocated_resources")));
        const char *state = json_string(json_member(job, "job_state"));
        record_set_text(&record, METRIC_NODE_LIST, nonempty(nodes));
        record_set_text(&record, METRIC_ALLOCATED_TRES,
                        allocated ? allocated : nonempty(json_string(json_member(sacct, "AllocTRES"))));
        record_set_text(&record, METRIC_SONAR_VERSION, envelope->version);
        allocation_add(log, envelope->cluster, &record, cursor_of(state ? state : ""), false);
    }
    return true;
}

static void add_groups(const struct envelope *envelope, enum record_kind kind, struct log_context *log)
{
    bool are_states = kind == KIND_NODE_STATE;
    int64_t index = 0;
    for (const struct json *group =
             json_items(json_member(envelope->attributes, are_states ? "nodes" : "partitions"));
         group; group = group->next) {
        g_autofree char *nodes = join_strings(json_member(group, are_states ? "names" : "nodes"));
        g_autofree char *states = are_states ? join_strings(json_member(group, "states")) : NULL;
        struct record record;
        record_begin(&record, kind, envelope->time_ms);
        record_set(&record, METRIC_INDEX, index++);
        record_set_text(&record, METRIC_TIME_AS_WRITTEN, envelope->time_text);
        record_set_text(&record, METRIC_NODE_LIST, nodes);
        record_set_text(&record, METRIC_NODE_STATES, states);
        record_set_text(&record, METRIC_PARTITION, json_string(json_member(group, "name")));
        builder_add(harvest_builder(log->harvest, envelope->cluster, envelope->node, TOPIC_CLUSTER_STATE,
                                    envelope->time_ms),
                    &record);
        log->counts.scheduler_records++;
    }
}

bool sonar_cluster_read(const struct envelope *envelope, struct log_context *log, GError **error)
{
    (void)error;
    add_groups(envelope, KIND_NODE_STATE, log);
    add_groups(envelope, KIND_PARTITION, log);
    return true;
}
