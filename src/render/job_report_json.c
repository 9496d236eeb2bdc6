#include "render/job_report.h"

#include "base/json_write.h"
#include "base/text.h"
#include "query/job_software.h"
#include "render/job_parts.h"

#include <math.h>
#include <sys/wait.h>

static void put_status(struct json_writer *json, int64_t wait_status)
{
    int status = (int)wait_status;
    bool is_known = wait_status != UNKNOWN;
    json_put_number(json_key(json, "exit_status"),
                    is_known && WIFEXITED(status) ? (double)WEXITSTATUS(status) : NAN);
    json_put_number(json_key(json, "signal"),
                    is_known && WIFSIGNALED(status) ? (double)WTERMSIG(status) : NAN);
}

static void put_outcome(struct json_writer *json, const struct job_view *view)
{
    struct job_facts *facts = job_row_facts(view->row);
    const struct job *job = facts->job;
    const struct job_ending *ending = &view->ending;
    bool has_ended = facts->allocation && allocation_has_ended(facts->allocation);
    json_put_string(json_key(json, "state"), job->is_running && !has_ended ? "running"
                                             : job->is_cut_off             ? "cut_off"
                                                                           : "ended");
    json_put_string(json_key(json, "outcome"), job_outcome(facts));
    put_status(json, job_wait_status(facts));
    if (!ending->command || words_contain("completed ended running", job_outcome(facts))) {
        json_put_null(json_key(json, "ending"));
        return;
    }
    json_open_object(json_key(json, "ending"));
    json_put_string(json_key(json, "name"), ending->command);
    json_put_string(json_key(json, "host"), ending->host);
    put_status(json, ending->wait_status);
    json_close_object(json);
}

static void put_place(struct json_writer *json, const struct job *job)
{
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    json_put_strings(json_key(json, "hosts"), hosts);
    json_put_time(json_key(json, "start"), job->totals.start_ms);
    json_put_time(json_key(json, "end"), job->totals.end_ms);
}

static void put_earlier_runs(struct json_writer *json, const struct job_view *view)
{
    double cpu_ms = job_fact(job_row_facts(view->row), FACT_CPU_MS);
    json_open_array(json_key(json, "earlier_runs"));
    for (guint i = 0; view->earlier_runs && i < view->earlier_runs->len; i++) {
        struct job_facts *facts = job_row_facts(view->earlier_runs->pdata[i]);
        json_open_object(json);
        put_place(json, facts->job);
        json_put_string(json_key(json, "outcome"), job_outcome(facts));
        json_put_number(json_key(json, "cpu_seconds"), round(job_fact(facts, FACT_CPU_MS)) / SECOND_MS);
        json_close_object(json);
        add_known(&cpu_ms, job_fact(facts, FACT_CPU_MS));
    }
    json_close_array(json);
    json_put_number(json_key(json, "all_runs_cpu_seconds"), round(cpu_ms) / SECOND_MS);
}

static void put_use(struct json_writer *json, struct job_facts *facts)
{
    const struct totals *totals = &facts->job->totals;
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"duration_seconds", (double)(totals->end_ms - totals->start_ms) / SECOND_MS},
        {"cpu_seconds", round(job_fact(facts, FACT_CPU_MS)) / SECOND_MS},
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

static void put_curve(struct json_writer *json, const struct curve *curve, double scale)
{
    json_open_array(json);
    for (size_t i = 0; i < CHART_COLUMNS; i++)
        json_put_number(json, round(curve->mean[i]) * scale);
    json_close_array(json);
}

static void put_commands(struct json_writer *json, const struct job_report *report)
{
    json_open_array(json_key(json, "commands"));
    for (guint i = 0; i < report->commands->len; i++) {
        const struct command_use *use = &g_array_index(report->commands, struct command_use, i);
        json_open_object(json);
        json_put_string(json_key(json, "name"), use->name);
        json_put_integer(json_key(json, "processes"), use->processes);
        json_put_number(json_key(json, "cpu_seconds"), round(use->cpu_ms) / SECOND_MS);
        json_put_number(json_key(json, "memory_peak_bytes"), round(use->peak_kib * 1024));
        json_put_integer(json_key(json, "ranks"), use->ranks);
        json_put_number(json_key(json, "rank_least_cpu_seconds"), use->least_cpu_ms / SECOND_MS);
        json_put_number(json_key(json, "rank_most_cpu_seconds"), use->most_cpu_ms / SECOND_MS);
        if (i < report->command_curves->len) {
            put_curve(json_key(json, "cpu_cores_over_time"),
                      &g_array_index(report->command_curves, struct command_curves, i).cpu_pct, 0.01);
            put_curve(json_key(json, "memory_bytes_over_time"),
                      &g_array_index(report->command_curves, struct command_curves, i).resident_kib, 1024);
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_software(struct json_writer *json, struct job_row *row)
{
    static const struct {
        const char *key;
        enum dimension dimension;
    } lists[] = {{"programs", BY_PROGRAM},
                 {"modules", BY_MODULE},
                 {"packages", BY_PACKAGE},
                 {"containers", BY_CONTAINER}};
    if (!job_software_names(row, BY_PROGRAM)) {
        json_put_null(json_key(json, "software"));
        return;
    }
    json_open_object(json_key(json, "software"));
    for (enum dimension label = BY_APPLICATION; label <= BY_TASK; label++)
        json_put_string(json_key(json, dimension_names[label]), job_label(row, label));
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        json_put_strings(json_key(json, lists[i].key), job_software_names(row, lists[i].dimension));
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

void job_report_append_json(GString *out, const struct job_view *view)
{
    const struct job_report *report = view->report;
    struct job_facts *facts = job_row_facts(view->row);
    const struct job *job = facts->job;
    const struct allocation *run = facts->allocation;
    int64_t task = run && allocation_number(run, METRIC_ARRAY_JOB) > 0
                       ? allocation_number(run, METRIC_ARRAY_TASK)
                       : job->key.task - 1;
    g_autoptr(JsonWriter) json = json_writer_new(out);
    g_autofree char *users = names_join(job->users), *id = job_display_id(view->row);
    json_open_object(json);
    json_put_integer(json_key(json, "job"), job->key.id);
    json_put_string(json_key(json, "id"), id);
    json_put_number(json_key(json, "array_task"), task >= 0 ? (double)task : NAN);
    json_put_string(json_key(json, "name"), job_name(facts));
    json_put_string(json_key(json, "user"), users);
    json_put_string(json_key(json, "cluster"), *job->key.cluster ? job->key.cluster : NULL);
    json_put_string(json_key(json, "partition"), job_partition(facts));
    json_put_boolean(json_key(json, "batch"), job->is_batch);
    put_place(json, job);
    json_put_number(json_key(json, "queued_seconds"), run ? allocation_wait_ms(run) / SECOND_MS : NAN);
    put_outcome(json, view);
    put_earlier_runs(json, view);
    put_use(json, job_row_facts(view->row));
    job_use_put_json(json, view);
    job_devices_put_json(json, report);
    json_put_number(json_key(json, "unattributed_cpu_seconds"),
                    report->evidence.is_known ? round(report->unattributed_cpu_ms) / SECOND_MS : NAN);
    put_commands(json, report);
    put_software(json, view->row);
    put_evidence(json, &report->evidence);
    json_put_integer(json_key(json, "samples"), (int64_t)job->totals.samples);
    json_open_array(json_key(json, "sources"));
    for (enum source source = SOURCE_RUN; source <= SOURCE_SONAR; source++)
        if (job->sources & 1U << source)
            json_put_string(json, source_name(source));
    json_close_array(json);
    if (view->now)
        job_now_put_json(json, view->now);
    advice_put_json(json, &view->advice, 0);
    json_close_object(json);
    g_string_append_c(out, '\n');
}
