#include "render/job_report.h"

#include "base/json_write.h"
#include "base/text.h"
#include "render/job_devices.h"

#include <math.h>
#include <sys/wait.h>

static void put_outcome(struct json_writer *json, const struct job *job)
{
    int status = (int)job->wait_status;
    bool is_known = job->wait_status != UNKNOWN;
    json_put_string(json_key(json, "state"), job->is_running   ? "running"
                                             : job->is_cut_off ? "cut_off"
                                                               : "ended");
    json_put_number(json_key(json, "exit_status"),
                    is_known && WIFEXITED(status) ? (double)WEXITSTATUS(status) : NAN);
    json_put_number(json_key(json, "signal"),
                    is_known && WIFSIGNALED(status) ? (double)WTERMSIG(status) : NAN);
}

static void put_use(struct json_writer *json, const struct totals *totals)
{
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"duration_seconds", (double)(totals->end_ms - totals->start_ms) / SECOND_MS},
        {"cpu_seconds", round(totals_amount(totals, AMOUNT_CPU_MS)) / SECOND_MS},
        {"cpu_avg_cores", totals_average(totals, LEVEL_CPU_PCT) / 100},
        {"cpu_peak_cores", totals_peak(totals, LEVEL_CPU_PCT) / 100},
        {"memory_avg_bytes", round(totals_average(totals, LEVEL_RESIDENT_KIB) * 1024)},
        {"memory_peak_bytes", round(totals_peak(totals, LEVEL_RESIDENT_KIB) * 1024)},
        {"virtual_peak_bytes", round(totals_peak(totals, LEVEL_VIRTUAL_KIB) * 1024)},
        {"threads_peak", totals_peak(totals, LEVEL_THREADS)},

    };
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        json_put_number(json_key(json, figures[i].key), figures[i].value);
}

static void put_commands(struct json_writer *json, const GArray *commands)
{
    json_open_array(json_key(json, "commands"));
    for (guint i = 0; i < commands->len; i++) {
        const struct command_use *use = &g_array_index(commands, struct command_use, i);
        json_open_object(json);
        json_put_string(json_key(json, "name"), use->name);
        json_put_integer(json_key(json, "processes"), (int64_t)use->processes);
        json_put_number(json_key(json, "cpu_seconds"), round(use->cpu_ms) / SECOND_MS);
        json_put_number(json_key(json, "memory_peak_bytes"), round(use->peak_kib * 1024));
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_cgroup(struct json_writer *json, const struct job_cgroup_totals *cgroup)
{
    if (!cgroup->is_known) {
        json_put_string(json, NULL);
        return;
    }
    json_open_object(json);
    json_put_string(json_key(json, "scheduler"), cgroup->scheduler);
    json_put_string(json_key(json, "label"), cgroup->label);
    json_put_number(json_key(json, "cpu_seconds"), cgroup->cpu_ms / SECOND_MS);
    json_put_number(json_key(json, "cpu_limit_cores"), cgroup->cpu_limit_cores);
    json_put_number(json_key(json, "memory_peak_bytes"), cgroup->resident_peak_kib * 1024);
    json_put_number(json_key(json, "cache_peak_bytes"), cgroup->cache_peak_kib * 1024);
    json_put_number(json_key(json, "kernel_peak_bytes"), cgroup->kernel_peak_kib * 1024);
    json_put_number(json_key(json, "memory_limit_bytes"), cgroup->memory_limit_kib * 1024);
    json_put_number(json_key(json, "oom_kills"), cgroup->oom_kills);
    json_close_object(json);
}

static void put_evidence(struct json_writer *json, const struct job_evidence *evidence)
{
    json_open_array(json_key(json, "event_sources"));
    if (evidence->has_starts)
        json_put_string(json, "perf");
    if (evidence->has_ends)
        json_put_string(json, "taskstats");
    json_close_array(json);
    json_put_number(json_key(json, "lost_events"),
                    evidence->has_starts || evidence->has_ends ? (double)evidence->lost_events : NAN);
}

void job_report_append_json(GString *out, const struct job_report *report)
{
    const struct job *job = report->job;
    g_autoptr(JsonWriter) json = json_writer_new(out);
    g_autofree char *users = names_join(job->users);
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    json_open_object(json);
    json_put_integer(json_key(json, "job"), job->key.id);
    json_put_number(json_key(json, "array_task"), job->key.task ? (double)(job->key.task - 1) : NAN);
    json_put_string(json_key(json, "user"), users);
    json_put_string(json_key(json, "cluster"), *job->key.cluster ? job->key.cluster : NULL);
    json_put_strings(json_key(json, "hosts"), hosts);
    json_put_boolean(json_key(json, "batch"), job->is_batch);
    json_put_time(json_key(json, "start"), job->totals.start_ms);
    json_put_time(json_key(json, "end"), job->totals.end_ms);
    put_outcome(json, job);
    put_use(json, &job->totals);
    job_devices_put_json(json, report);
    json_put_number(json_key(json, "unattributed_cpu_seconds"),
                    report->evidence.is_known ? round(report->unattributed_cpu_ms) / SECOND_MS : NAN);
    put_cgroup(json_key(json, "cgroup"), &report->cgroup);
    put_commands(json, report->commands);
    put_evidence(json, &report->evidence);
    json_put_integer(json_key(json, "samples"), (int64_t)job->totals.samples);
    json_open_array(json_key(json, "sources"));
    for (enum source source = SOURCE_RUN; source <= SOURCE_SONAR; source++)
        if (job->sources & 1U << source)
            json_put_string(json, source_name(source));
    json_close_array(json);
    json_close_object(json);
    g_string_append_c(out, '\n');
}
