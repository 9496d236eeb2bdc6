#include "import/ldms.h"

#include <inttypes.h>
#include <pwd.h>

/* The notifier gives births in the kernel's ticks, of which every supported system has 100 a second. */
#define TICK_MS 10

bool ldms_matches(const struct json *value)
{
    return (json_member(value, "event") && json_member(value, "schema")) ||
           json_member(value, "producerName");
}

/* The notifier puts some numbers in quotes, and has -1 for what it does not know. */
static int64_t micro_of(const struct json *data, const char *key)
{
    const struct json *value = json_member(data, key);
    int64_t micro = 0;
    bool is_number =
        json_string(value) ? parse_micro(cursor_of(value->text), &micro) : json_micro(value, &micro);
    return is_number && micro >= 0 ? micro : UNKNOWN;
}

static int64_t natural_of(const struct json *data, const char *key)
{
    int64_t micro = micro_of(data, key);
    return micro == UNKNOWN ? UNKNOWN : micro / MICRO;
}

/* The messages have only uids, so names are this machine's. */
static const char *name_of_user(struct log_context *log, int64_t uid)
{
    if (log->last_user && log->last_uid == uid)
        return log->last_user;
    struct passwd entry, *found = NULL;
    char buffer[4096];
    getpwuid_r((uid_t)uid, &entry, buffer, sizeof buffer, &found);
    g_autofree char *made_up = g_strdup_printf("_user_%" PRId64, uid);
    log->last_uid = uid;
    return log->last_user = g_intern_string(found ? found->pw_name : made_up);
}

static void add_job(const struct json *message, const struct json *data, struct record *record)
{
    const char *schema = json_string(json_member(message, "schema"));
    const struct json *job = json_member(data, "job_id");
    struct cursor text = cursor_of(job && job->text ? job->text : "");
    int64_t id = 0;
    /* PBS adds its server's name. */
    if (!cursor_natural(&text, &id) || id == 0)
        return;
    record_set(record, METRIC_JOB, id);
    record_set_text(record, METRIC_SCHEDULER,
                    g_strcmp0(schema, "slurm_task_data") == 0 ? "slurm"
                    : g_strcmp0(schema, "lsf_task_data") == 0 ? "lsf"
                                                              : NULL);
}

/* A message's own time has whole seconds, so the start and the duration say it better. */
static bool begin_record(const struct json *message, const struct json *data, bool is_exit,
                         struct record *record, GError **error)
{
    int64_t sent_us = micro_of(message, "timestamp"), start_us = micro_of(data, "start");
    int64_t elapsed_us = is_exit ? micro_of(data, "duration") : 0;
    if (sent_us == UNKNOWN || sent_us / 1000 > TIME_MAX_MS / 2 || start_us / 1000 > TIME_MAX_MS / 2 ||
        elapsed_us / 1000 > TIME_MAX_MS / 2)
        return fail(error, "there is no valid 'timestamp', 'start' or 'duration'");
    if (start_us > 0 && elapsed_us == UNKNOWN)
        elapsed_us = MAX(0, sent_us - start_us);
    record_begin(record, KIND_RUN, (start_us > 0 ? start_us + elapsed_us : sent_us) / 1000);
    record_set(record, METRIC_ELAPSED_US, elapsed_us);
    record_set(record, is_exit ? METRIC_VERSION : METRIC_IS_RUNNING, 1);
    return true;
}

bool ldms_read(const struct json *message, struct log_context *log, GError **error)
{
    const char *event = json_string(json_member(message, "event"));
    bool is_exit = g_strcmp0(event, "task_exit") == 0;
    if (!is_exit && g_strcmp0(event, "task_init_priv") != 0) {
        log->counts.others++;
        return true;
    }
    const struct json *data = json_member(message, "data");
    const char *node = json_string(json_member(data, "ProducerName")),
               *program = json_string(json_member(data, "exe"));
    node = node && *node ? node : log->default_node;
    int64_t pid = natural_of(data, json_member(data, "os_pid") ? "os_pid" : "task_pid"),
            uid = natural_of(data, "uid");
    int64_t start_tick = natural_of(data, "start_tick");
    struct record record;
    if (!node || !harvest_accepts_name(cursor_of(node)))
        return fail(error, "this message of LDMS's has no 'ProducerName'; name its node with --host");
    if (pid <= 0)
        return fail(error, "there is no valid 'os_pid'");
    if (!begin_record(message, data, is_exit, &record, error))
        return false;
    add_job(message, data, &record);
    record_set(&record, natural_of(data, "is_thread") == 1 ? METRIC_THREAD_ID : METRIC_PID, pid);
    record_set(&record, METRIC_BIRTH_MS, start_tick == UNKNOWN ? UNKNOWN : start_tick * TICK_MS);
    record_set(&record, METRIC_UID, uid);
    record_set_text(&record, METRIC_USER, uid == UNKNOWN ? NULL : name_of_user(log, uid));
    record_set(&record, METRIC_GID, natural_of(data, "gid"));
    record_set_text(&record, METRIC_PROGRAM,
                    program && *program == '/' && strcmp(program, "/no-exe-data") != 0 ? program : NULL);
    /* Only messages of Slurm's jobs name a cluster, and a node's runs must all be in one. */
    builder_add(
        harvest_builder_of(log->harvest, SOURCE_LDMS, NULL, cursor_of(node), TOPIC_RUNS, record.time_ms),
        &record);
    log->counts.task_messages++;
    return true;
}
