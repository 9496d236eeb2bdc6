#include "render/job_report.h"

#include "base/text.h"
#include "query/job_software.h"
#include "render/job_parts.h"
#include "render/phrases.h"

#include <inttypes.h>

enum {
    COMMAND_WIDTH = 28,
    LISTED_COMMANDS = 5,
    NOTICEABLE_PCT = 5,
    NOTICEABLE_CPU_MS = 100,
};

static void append_command(GString *out, const struct command_use *use, double all_cpu_ms)
{
    g_autoptr(GString) name = g_string_new(NULL);
    text_append_printable(name, use->name);
    if (use->children_cpu_ms > use->cpu_ms / 2 && use->children_cpu_ms >= all_cpu_ms / 100)
        g_string_append(name, " + children");
    text_append_fitted(out, name->str, COMMAND_WIDTH);
    g_string_append_printf(out, " %9" PRId64 " %9s %5.0f%% %12s\n", use->processes,
                           cpu_time_text(use->cpu_ms).text,
                           all_cpu_ms > 0 ? use->cpu_ms / all_cpu_ms * 100 : 0,
                           isnan(use->peak_kib) ? "-" : size_text(use->peak_kib * 1024).text);
}

static void append_commands(GString *out, const struct job_view *view)
{
    const GArray *commands = view->report->commands;
    guint listed = view->shows_commands ? commands->len : MIN(commands->len, LISTED_COMMANDS);
    g_string_append_printf(out, "\n%-*s %9s %9s %6s %12s\n", COMMAND_WIDTH, "Command", "Processes",
                           "CPU time", "Share", "Peak memory");
    for (guint i = 0; i < listed; i++)
        append_command(out, &g_array_index(commands, struct command_use, i),
                       view->row->job->totals.amount[AMOUNT_CPU_MS]);
    if (commands->len > listed)
        g_string_append_printf(out, "and %u more, which --commands lists\n", commands->len - listed);
}

/* Only what the table of commands does not say. */
static void append_software(GString *out, struct job_row *row)
{
    const char *application = job_label(row, BY_APPLICATION), *framework = job_label(row, BY_FRAMEWORK),
               *task = job_label(row, BY_TASK);
    struct phrases line = {out, "Software", 0};
    if (framework || task || job_label(row, BY_DISCIPLINE))
        phrases_add(&line, ",", "%s", application);
    if (framework && g_strcmp0(framework, application) != 0)
        phrases_add(&line, ",", "on %s", framework);
    if (task)
        phrases_add(&line, ";", "%s", task);
    phrases_end(&line);
}

static void append_evidence(GString *out, const struct job_report *report)
{
    const struct job *job = report->job;
    static const char *const names[] = {
        [SOURCE_RUN] = "jobsight run", [SOURCE_AGENT] = "the agent", [SOURCE_SONAR] = "Sonar"};
    g_string_append_printf(out, "From %zu sample%s", job->totals.samples, text_plural(job->totals.samples));
    const char *joiner = " by ";
    for (enum source source = SOURCE_RUN; source <= SOURCE_SONAR; source++) {
        if (job->sources & 1U << source) {
            g_string_append(g_string_append(out, joiner), names[source]);
            joiner = " and ";
        }
    }
    g_string_append(out, job->sources == 1U << SOURCE_RUN
                             ? (job->is_batch ? ", which sees only what ran under it.\n" : ".\n")
                         : report->evidence.has_ends ? ", and the end of each process.\n"
                                                     : "; use after the last is missing.\n");
    double unattributed_pct = report->unattributed_cpu_ms / job->totals.amount[AMOUNT_CPU_MS] * 100;
    if (unattributed_pct >= NOTICEABLE_PCT && report->unattributed_cpu_ms >= NOTICEABLE_CPU_MS)
        g_string_append_printf(
            out, "%.0f%% of the CPU time is unattributed: only a parent or the cgroup counted it.\n",
            unattributed_pct);
    if (report->evidence.lost_events > 0)
        g_string_append_printf(
            out, "%" PRId64 " process events were lost on its nodes, so some runs may be missing.\n",
            report->evidence.lost_events);
}

/* What keeps findings from being made. */
static void append_gaps(GString *out, struct job_facts *facts)
{
    const struct settings *settings = facts->site->settings;
    double unseen = facts->job->sources ? job_fact(facts, FACT_NODES) - facts->job->nodes->len : 0,
           covered_pct = job_fact(facts, FACT_COVERED_PCT);
    if (facts->job->sources == 0)
        g_string_append(out, "\nFrom Slurm's accounting alone: no sample has the job.\n");
    else if (covered_pct < 100 - NOTICEABLE_PCT)
        g_string_append_printf(out, "Samples cover %.0f%% of its time.\n", covered_pct);
    if (job_fact(facts, FACT_MISSES_RANKS) > 0)
        g_string_append(out, "What its srun started is missing: put 'jobsight run --' right before srun.\n");
    if (unseen > 0)
        g_string_append_printf(out, "No sample has it on %.0f of its nodes.\n", unseen);
    if (job_fact(facts, FACT_HAS_EVIDENCE) == 0)
        g_string_append_printf(out,
                               "Advice on its use needs %" PRId64 " samples over %s, or a runtime of %s.\n",
                               settings->least_samples, duration_text((double)settings->least_ms).text,
                               duration_text((double)settings->enough_ms).text);
}

void job_report_append_text(GString *out, const struct job_view *view)
{
    struct job_facts *facts = job_row_facts(view->row);
    job_heading_append_text(out, view);
    job_use_append_text(out, view);
    if (facts->allocation && !allocation_has_begun(facts->allocation))
        return;
    if (facts->job->sources) {
        job_devices_append_text(out, view->report);
        append_software(out, view->row);
        job_charts_append_text(out, view);
        if (view->now)
            job_now_append_text(out, view);
        if (!view->now || view->shows_commands)
            append_commands(out, view);
        append_evidence(out, view->report);
    }
    append_gaps(out, facts);
    advice_append_text(out, &view->advice, 0);
}
