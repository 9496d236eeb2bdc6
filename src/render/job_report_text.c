#include "render/job_report.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/value.h"
#include "render/chart.h"
#include "render/job_devices.h"
#include "render/phrases.h"

#include <inttypes.h>
#include <sys/wait.h>

enum {
    CHART_WIDTH = 56,
    CHART_LINES = 2,
    COMMAND_WIDTH = 28,
    LISTED_COMMANDS = 5,
    NOTICEABLE_PCT = 5,
    NOTICEABLE_CPU_MS = 100,
};

static void append_kib(GString *out, double kib)
{
    text_append_size(out, kib * 1024);
}

static void append_cores(GString *out, double pct)
{
    g_string_append_printf(out, "%.*f", pct < 1000 ? 2 : 1, pct / 100);
}

static void append_outcome(GString *out, const struct job *job)
{
    int status = (int)job->wait_status;
    if (job->wait_status != UNKNOWN && WIFSIGNALED(status))
        g_string_append_printf(out, "killed by signal %d (%s)", WTERMSIG(status),
                               g_strsignal(WTERMSIG(status)));
    else if (job->wait_status != UNKNOWN)
        g_string_append_printf(out, "%s with status %d", status == 0 ? "finished" : "failed",
                               WEXITSTATUS(status));
    if (job->wait_status != UNKNOWN && (job->is_running || job->is_cut_off))
        g_string_append(out, "; some processes ran on");
    else if (job->wait_status == UNKNOWN)
        g_string_append(out, job->is_running   ? "running when last sampled"
                             : job->is_cut_off ? "the recording was cut off"
                                               : "ended");
}

static void append_heading(GString *out, const struct job_report *report)
{
    const struct job *job = report->job;
    const struct totals *totals = &job->totals;
    g_autofree char *users = names_join(job->users);
    g_string_append_printf(out, "Job %" PRId64, job->key.id);
    if (job->key.task)
        g_string_append_printf(out, "[%" PRId64 "]", job->key.task - 1);
    if (report->cgroup.label) {
        text_append_printable(g_string_append(out, " ("), report->cgroup.label);
        g_string_append_c(out, ')');
    }
    g_string_append(out, " of ");
    text_append_printable(out, users);
    g_string_append(out, ": ");
    append_outcome(out, job);

    g_autoptr(GPtrArray) hosts = job_hosts(job);
    g_autofree char *pattern = hostlist_compress(hosts, true);
    g_string_append_printf(out, "\n" REPORT_LABEL, "Where");
    text_append_printable(out, pattern);
    if (hosts->len > 1)
        g_string_append_printf(out, " (%u nodes)", hosts->len);
    if (*job->key.cluster)
        text_append_printable(g_string_append(out, " in "), job->key.cluster);

    g_string_append_printf(out, "\n" REPORT_LABEL, "Time");
    duration_append(out, totals->end_ms - totals->start_ms);
    time_append(out, ", from %Y-%m-%d %H:%M:%S", totals->start_ms);
    bool same_day = totals->start_ms / DAY_MS == totals->end_ms / DAY_MS;
    time_append(out, same_day ? " to %H:%M:%S UTC\n" : " to %Y-%m-%d %H:%M:%S UTC\n", totals->end_ms);
}

static void append_cpu(GString *out, const struct job_report *report)
{
    const struct totals *totals = &report->job->totals;
    g_string_append_printf(out, REPORT_LABEL, "CPU");
    duration_append(out, (int64_t)fmin(totals->amount[AMOUNT_CPU_MS], 1e18));
    g_string_append(out, " in all");
    if (!isnan(totals_average(totals, LEVEL_CPU_PCT))) {
        append_cores(g_string_append(out, "; "), totals_average(totals, LEVEL_CPU_PCT));
        append_cores(g_string_append(out, " cores on average, "), totals_peak(totals, LEVEL_CPU_PCT));
        g_string_append(out, " at peak");
    }
    if (report->capacity.description && report->capacity.cores > 0)
        g_string_append_printf(out, ", of %.0f", report->capacity.cores);
    g_string_append_c(out, '\n');
}

static void append_memory(GString *out, const struct job_report *report)
{
    const struct totals *totals = &report->job->totals;
    /* The oldest versions of Sonar have only virtual memory. */
    bool has_resident = !isnan(totals_peak(totals, LEVEL_RESIDENT_KIB));
    enum level level = has_resident ? LEVEL_RESIDENT_KIB : LEVEL_VIRTUAL_KIB;
    g_string_append_printf(out, REPORT_LABEL, "Memory");
    if (isnan(totals_peak(totals, level))) {
        g_string_append(out, "unknown\n");
        return;
    }
    append_kib(out, totals_peak(totals, level));
    g_string_append(out, has_resident ? " resident at peak" : " virtual at peak");
    if (!isnan(totals_average(totals, level))) {
        append_kib(g_string_append(out, ", "), totals_average(totals, level));
        g_string_append(out, " on average");
    }
    if (report->capacity.description && report->capacity.memory_gib > 0)
        append_kib(g_string_append(out, ", of "), report->capacity.memory_gib * KIB_PER_GIB);
    g_string_append_c(out, '\n');
}

/* Begins the line with the first figure that is known. */
static void append_known_kib(GString *line, double kib, const char *what)
{
    if (isnan(kib))
        return;
    append_kib(g_string_append(line, line->len ? ", " : ""), kib);
    g_string_append(line, what);
}

static void append_cgroup(GString *out, const struct job_cgroup_totals *cgroup)
{
    g_autoptr(GString) use = g_string_new(NULL);
    append_known_kib(use, cgroup->resident_peak_kib, " in use");
    append_known_kib(use, cgroup->cache_peak_kib, " of cache");
    append_known_kib(use, cgroup->kernel_peak_kib, " of both together");
    if (use->len)
        g_string_append_printf(out, REPORT_LABEL "at most %s\n", "Cgroup", use->str);
    g_autoptr(GString) limits = g_string_new(NULL);
    if (!isnan(cgroup->cpu_limit_cores))
        g_string_printf(limits, "%g CPU%s", cgroup->cpu_limit_cores, cgroup->cpu_limit_cores == 1 ? "" : "s");
    append_known_kib(limits, cgroup->memory_limit_kib, " of memory");
    if (cgroup->oom_kills > 0)
        g_string_append_printf(limits, "%s%.0f process%s killed for want of memory", limits->len ? "; " : "",
                               cgroup->oom_kills, cgroup->oom_kills == 1 ? " was" : "es were");
    if (limits->len)
        g_string_append_printf(out, REPORT_LABEL "%s\n", "Limits", limits->str);
}

static void append_chart(GString *out, const struct job_report *report, const char *label, enum level level)
{
    double means[CHART_WIDTH], highest = NAN;
    job_report_chart(report, level, means, CHART_WIDTH);
    for (size_t i = 0; i < CHART_WIDTH; i++)
        highest = fmax(highest, means[i]);
    if (isnan(highest))
        return;
    /* A moment above the peak is the kernel's coarse counting, and an idle job's noise must not fill the
     * chart. */
    highest = fmin(highest, totals_peak(&report->job->totals, level));
    if (level != LEVEL_RESIDENT_KIB)
        highest = fmax(highest, 100);
    for (int line = 0; line < CHART_LINES; line++) {
        g_string_append_printf(out, REPORT_LABEL, line == 0 ? label : "");
        chart_append_line(out, means, CHART_WIDTH, highest, line, CHART_LINES);
        g_string_append_c(out, ' ');
        if (line > 0)
            g_string_append_c(out, '0');
        else if (level == LEVEL_RESIDENT_KIB)
            append_kib(out, highest);
        else
            g_string_append_printf(out, "%.1f %s", highest / 100, level == LEVEL_CPU_PCT ? "cores" : "cards");
        g_string_append_c(out, '\n');
    }
}

static void append_charts(GString *out, const struct job_report *report)
{
    const struct totals *totals = &report->job->totals;
    if (totals->samples < 2)
        return;
    g_string_append_c(out, '\n');
    append_chart(out, report, "CPU", LEVEL_CPU_PCT);
    append_chart(out, report, "Memory", LEVEL_RESIDENT_KIB);
    if (totals_use_gpus(totals)) {
        append_chart(out, report, "GPU", LEVEL_GPU_PCT);
        append_chart(out, report, "GPU SM", LEVEL_GPU_SM_PCT);
    }
    g_autoptr(GString) length = g_string_new(NULL);
    duration_append(length, totals->end_ms - totals->start_ms);
    g_string_append_printf(out, REPORT_LABEL "0%*s\n", "", CHART_WIDTH - 1, length->str);
}

static void append_command(GString *out, const struct command_use *use, double all_cpu_ms)
{
    g_autoptr(GString) name = g_string_new(NULL);
    text_append_printable(name, use->name);
    if (use->children_cpu_ms > use->cpu_ms / 2 && use->children_cpu_ms >= all_cpu_ms / 100)
        g_string_append(name, " + children");
    text_append_fitted(out, name->str, COMMAND_WIDTH);
    g_autoptr(GString) time = g_string_new(NULL);
    g_autoptr(GString) memory = g_string_new(isnan(use->peak_kib) ? "-" : NULL);
    duration_append(time, (int64_t)fmin(use->cpu_ms, 1e18));
    if (!isnan(use->peak_kib))
        append_kib(memory, use->peak_kib);
    g_string_append_printf(out, " %9zu %9s %5.0f%% %12s\n", use->processes, time->str,
                           all_cpu_ms > 0 ? use->cpu_ms / all_cpu_ms * 100 : 0, memory->str);
}

static void append_commands(GString *out, const struct job_report *report)
{
    const GArray *commands = report->commands;
    g_string_append_printf(out, "\n%-*s %9s %9s %6s %12s\n", COMMAND_WIDTH, "Command", "Processes",
                           "CPU time", "Share", "Peak memory");
    for (guint i = 0; i < MIN(commands->len, LISTED_COMMANDS); i++)
        append_command(out, &g_array_index(commands, struct command_use, i),
                       report->job->totals.amount[AMOUNT_CPU_MS]);
    if (commands->len > LISTED_COMMANDS)
        g_string_append_printf(out, "and %u more\n", commands->len - LISTED_COMMANDS);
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
    g_string_append(out, job->sources == 1U << SOURCE_RUN ? ".\n"
                         : report->evidence.has_ends      ? ", and the end of each process.\n"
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

void job_report_append_text(GString *out, const struct job_report *report)
{
    append_heading(out, report);
    append_cpu(out, report);
    append_memory(out, report);
    append_cgroup(out, &report->cgroup);
    job_devices_append_text(out, report);
    append_charts(out, report);
    append_commands(out, report);
    append_evidence(out, report);
}
