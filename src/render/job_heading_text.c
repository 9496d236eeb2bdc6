#include "render/job_parts.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "render/phrases.h"

#include <inttypes.h>
#include <sys/wait.h>

enum {
    LISTED_RUNS = 5,
    NAME_WIDTH = 24
};

const char *outcome_in_words(const char *outcome)
{
    static const char *const words[][2] = {{"timeout", "timed out"},
                                           {"out-of-memory", "ran out of memory"},
                                           {"node-failure", "lost a node"},
                                           {"pending", "waiting in the queue"}};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strcmp(outcome, words[i][0]) == 0)
            return words[i][1];
    return outcome;
}

static void append_status(GString *out, int status)
{
    if (WIFSIGNALED(status))
        g_string_append_printf(out, "killed by signal %d (%s)", WTERMSIG(status),
                               g_strsignal(WTERMSIG(status)));
    else
        g_string_append_printf(out, "%s with status %d", status == 0 ? "finished" : "failed",
                               WEXITSTATUS(status));
}

static void append_outcome(GString *out, struct job_facts *facts)
{
    const struct job *job = facts->job;
    const struct allocation *run = facts->allocation;
    const char *outcome = job_outcome(facts), *state = run ? allocation_text(run, METRIC_JOB_STATE) : NULL;
    int64_t status = job_wait_status(facts);
    if (!words_contain("completed failed ended running", outcome)) {
        g_string_append(out, outcome_in_words(outcome));
    } else if (status != UNKNOWN && !(job->is_batch && job->is_running && strcmp(outcome, "running") == 0)) {
        append_status(out, (int)status);
        g_string_append(out, !run && (job->is_running || job->is_cut_off) ? "; some processes ran on" : "");
    } else if (strcmp(outcome, "ended") == 0 && state && allocation_has_ended(run)) {
        text_append_printable(out, state);
    } else {
        g_string_append(out, strcmp(outcome, "running") == 0
                                 ? (g_strcmp0(state, "SUSPENDED") == 0 ? "suspended"
                                    : job->sources                     ? "running when last sampled"
                                                                       : outcome)
                             : job->is_cut_off && !run ? "the recording was cut off"
                                                       : outcome);
    }
}

static void append_title(GString *out, struct job_row *row)
{
    struct job_facts *facts = job_row_facts(row);
    const char *name = job_name(facts) ? job_name(facts) : row->job->extras ? row->job->extras->label : NULL;
    g_autofree char *users = names_join(row->job->users), *id = job_display_id(row),
                    *printable = text_printable(name ? name : "");
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "Job %s", id);
    if (name) {
        text_append_fitted(g_string_append(title, " ("), printable, MIN(text_width(printable), NAME_WIDTH));
        g_string_append_c(title, ')');
    }
    text_append_printable(g_string_append(title, " of "), users);
    append_outcome(g_string_append(title, ": "), facts);
    text_append_wrapped(out, title->str, 0, REPORT_INDENT);
}

static void append_where(GString *out, struct job_facts *facts)
{
    const struct job *job = facts->job;
    const struct capacity *capacity = &facts->capacity;
    const char *given = facts->allocation ? allocation_text(facts->allocation, METRIC_NODE_LIST)
                        : job->extras     ? job->extras->node_list
                                          : NULL;
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    g_autofree char *pattern = hostlist_compress(hosts, true);
    struct phrases line = {out, "Where", 0};
    double nodes = job_fact(facts, FACT_NODES);
    if (hosts->len > 0)
        phrases_add(&line, "", "%s", given && nodes > hosts->len ? given : pattern);
    if (hosts->len > 0 && nodes > 1)
        phrases_add(&line, "", "(%.0f nodes)", nodes);
    if (*job->key.cluster)
        phrases_add(&line, "", "in %s", job->key.cluster);
    if (job_partition(facts))
        phrases_add(&line, ",", "partition %s", job_partition(facts));
    if (capacity->description && capacity->cores > 0)
        phrases_add(&line, ";", "%s has %.0f CPU%s and %s", nodes > 1 ? "each" : "it",
                    job_fact(facts, FACT_NODE_CPUS), job_fact(facts, FACT_NODE_CPUS) == 1 ? "" : "s",
                    size_text(job_fact(facts, FACT_NODE_KIB) * 1024).text);
    phrases_end(&line);
}

static void append_when(GString *out, struct job_facts *facts)
{
    const struct allocation *run = facts->allocation;
    struct window time = {facts->job->totals.start_ms, facts->job->totals.end_ms};
    if (run && allocation_has_ended(run) && allocation_has_begun(run) &&
        allocation_run_ms(run) >= job_fact(facts, FACT_RUN_MS))
        time = allocation_time(run);
    struct phrases line = {out, "Time", 0};
    g_autoptr(GString) span = g_string_new(NULL);
    if (run && !allocation_has_begun(run)) {
        time_append(span, "submitted %Y-%m-%d %H:%M:%S UTC", time.from_ms);
    } else {
        g_string_append(span, duration_text(job_fact(facts, FACT_RUN_MS)).text);
        time_append(span, ", from %Y-%m-%d %H:%M:%S", time.from_ms);
        time_append(span,
                    time.from_ms / DAY_MS == time.to_ms / DAY_MS ? " to %H:%M:%S UTC"
                                                                 : " to %Y-%m-%d %H:%M:%S UTC",
                    time.to_ms);
    }
    phrases_add(&line, "", "%s", span->str);
    if (run && allocation_wait_ms(run) >= SECOND_MS)
        phrases_add(&line, ";", "queued %s", duration_text(allocation_wait_ms(run)).text);
    int64_t suspended_ms = run ? allocation_number(run, METRIC_SUSPENDED_MS) : UNKNOWN;
    if (suspended_ms > 0)
        phrases_add(&line, ";", "suspended %s, which is left out", duration_text((double)suspended_ms).text);
    phrases_end(&line);
}

static void append_ending(GString *out, const struct job_view *view)
{
    const struct job_ending *ending = &view->ending;
    if (!ending->command || words_contain("completed ended running", job_outcome(job_row_facts(view->row))))
        return;
    g_autoptr(GString) how =
        g_string_new(ending->wait_status > 0 && WIFSIGNALED(ending->wait_status) ? "was " : NULL);
    struct phrases line = {out, "Ending", 0};
    if (ending->wait_status > 0)
        append_status(how, (int)ending->wait_status);
    else
        g_string_append(how, "was the last at work");
    phrases_add(&line, "", "%s", ending->command);
    if (view->row->job->nodes->len > 1 && ending->host)
        phrases_add(&line, "", "on %s", ending->host);
    phrases_add(&line, "", "%s", how->str);
    /* Without privilege, only its parent learns how a process ended. */
    int64_t status = job_wait_status(job_row_facts(view->row));
    int number =
        ending->wait_status <= 0 && status > 0 && WIFEXITED((int)status) ? WEXITSTATUS((int)status) - 128 : 0;
    if (number > 0 && number < 32)
        phrases_add(&line, ";", "status %d stands for signal %d (%s)", 128 + number, number,
                    g_strsignal(number));
    phrases_end(&line);
}

static void append_earlier_runs(GString *out, const struct job_view *view)
{
    const GPtrArray *runs = view->earlier_runs;
    struct phrases line = {out, "Earlier", 0};
    double cpu_ms = job_fact(job_row_facts(view->row), FACT_CPU_MS);
    for (guint i = 0; i < runs->len; i++) {
        struct job_facts *facts = job_row_facts(runs->pdata[i]);
        const char *nodes = allocation_text(facts->allocation, METRIC_NODE_LIST);
        add_known(&cpu_ms, job_fact(facts, FACT_CPU_MS));
        if (runs->len - i > LISTED_RUNS)
            continue;
        g_autoptr(GString) start = g_string_new(NULL);
        time_append(start, "%Y-%m-%d %H:%M:%S", facts->job->totals.start_ms);
        phrases_add(&line, "", "run %u: %s from %s", i + 1, duration_text(job_fact(facts, FACT_RUN_MS)).text,
                    start->str);
        if (nodes)
            phrases_add(&line, "", "on %s", nodes);
        phrases_add(&line, ",", "%s", outcome_in_words(job_outcome(facts)));
        phrases_end(&line);
    }
    if (runs->len > 0 && !isnan(cpu_ms))
        phrases_add(&line, "", "all runs together took %s of CPU time; below is the last",
                    cpu_time_text(cpu_ms).text);
    phrases_end(&line);
}

void job_heading_append_text(GString *out, const struct job_view *view)
{
    append_title(out, view->row);
    append_where(out, job_row_facts(view->row));
    append_when(out, job_row_facts(view->row));
    append_ending(out, view);
    if (view->earlier_runs)
        append_earlier_runs(out, view);
}
