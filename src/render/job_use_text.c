#include "render/job_parts.h"

#include "base/text.h"
#include "render/phrases.h"

#include <inttypes.h>

enum {
    BAR_WIDTH = 10
};

/* Such as "CPU      [#####     ]  50%  1.00 of 2". Without a request it is only the label. */
static struct phrases begin_line(GString *out, const char *label, double pct)
{
    struct phrases line = {out, label, 0};
    int filled = (int)fmin(BAR_WIDTH, fmax(0, round(pct / 100 * BAR_WIDTH)));
    if (!isnan(pct))
        phrases_add(&line, "", "[%.*s%*s] %3.0f%% ", filled, "##########", BAR_WIDTH - filled, "",
                    fmin(pct, 9999));
    return line;
}

static void append_source(GString *out, struct job_facts *facts)
{
    struct phrases line = {out, "Request", 0};
    double cpus = job_fact(facts, FACT_CPUS), threads = job_fact(facts, FACT_THREADS_PER_CORE);
    if (facts->source == REQUEST_UNKNOWN) {
        if (facts->job->is_batch)
            phrases_add(&line, "", "unknown; 'jobsight slurm' collects requests");
        phrases_end(&line);
        return;
    }
    phrases_add(&line, "", "%.4g CPU%s%s", cpus, cpus == 1 ? "" : "s",
                threads > 1 ? " (hardware threads)" : "");
    if (job_fact(facts, FACT_KIB) > 0)
        phrases_add(&line, ",", "%s", size_text(job_fact(facts, FACT_KIB) * 1024).text);
    if (job_fact(facts, FACT_GPUS) > 0)
        phrases_add(&line, ",", facts->gpu_is_implied ? "%.0f GPU%s since the host has some" : "%.0f GPU%s",
                    job_fact(facts, FACT_GPUS), job_fact(facts, FACT_GPUS) == 1 ? "" : "s");
    if (job_fact(facts, FACT_LIMIT_MS) > 0)
        phrases_add(&line, ",", "%s", duration_text(job_fact(facts, FACT_LIMIT_MS)).text);
    phrases_add(&line, ",", "%s",
                (const char *const[]){"from the scheduler", "from its cgroup's limits",
                                      "from its CPU affinity",
                                      "as one user's share of the host"}[facts->source]);
    phrases_end(&line);
}

static void append_cpu(GString *out, struct job_facts *facts)
{
    const struct totals *totals = &facts->job->totals;
    double busy = job_fact(facts, FACT_BUSY_CORES),
           peak = facts->job->sources ? totals_peak(totals, LEVEL_CPU_PCT) / 100 : NAN;
    busy = isnan(busy) ? totals_average(totals, LEVEL_CPU_PCT) / 100 : busy;
    struct phrases line = begin_line(out, "CPU", job_fact(facts, FACT_CPU_EFFICIENCY));
    if (isnan(job_fact(facts, FACT_CPU_MS)))
        phrases_add(&line, "", "%s", isnan(busy) ? "unknown" : "time unknown");
    else
        phrases_add(&line, "", "%s in all", cpu_time_text(job_fact(facts, FACT_CPU_MS)).text);
    if (!isnan(busy))
        phrases_add(&line, ";", "%.*f cores on average", busy < 10 ? 2 : 1, busy);
    if (!isnan(busy + peak))
        phrases_add(&line, ",", "%.*f at peak", peak < 10 ? 2 : 1, fmax(peak, busy));
    phrases_end(&line);
}

static void append_memory(GString *out, struct job_facts *facts)
{
    const struct totals *totals = &facts->job->totals;
    double need = job_fact(facts, FACT_NEED_KIB), nodes = job_fact(facts, FACT_NODES);
    /* The oldest versions of Sonar have only virtual memory. */
    enum level level = isnan(need) && isnan(totals_peak(totals, LEVEL_RESIDENT_KIB)) ? LEVEL_VIRTUAL_KIB
                                                                                     : LEVEL_RESIDENT_KIB;
    struct phrases line = begin_line(out, "Memory", job_fact(facts, FACT_MEMORY_EFFICIENCY));
    bool is_split = nodes > 1 && !isnan(need);
    need = isnan(need) && facts->job->sources ? totals_peak(totals, level) : need;
    if (isnan(need))
        phrases_add(&line, "", "unknown");
    else
        phrases_add(&line, "", "%s %s at peak%s", size_text(need * 1024).text,
                    level == LEVEL_VIRTUAL_KIB ? "virtual" : "resident",
                    is_split ? " on its fullest node" : "");
    if (facts->job->sources && is_split)
        phrases_add(&line, ",", "%s on all", size_text(totals_peak(totals, level) * 1024).text);
    else if (facts->job->sources && !isnan(totals_average(totals, level)))
        phrases_add(&line, ",", "%s on average", size_text(totals_average(totals, level) * 1024).text);
    phrases_end(&line);
}

char *job_seff_difference(struct job_facts *facts)
{
    const struct allocation *run = facts->allocation;
    const struct job *job = facts->job;
    double seff = run && job->sources && allocation_has_ended(run) && run->tasks_resident_kib >= 0
                      ? (double)run->tasks_resident_kib
                      : NAN;
    double ours = job->nodes->len > 1 ? totals_peak(&job->totals, LEVEL_RESIDENT_KIB)
                                      : job_fact(facts, FACT_NEED_KIB),
           cache = job_cgroup_figure(job, USE_CGROUP_CACHE_KIB);
    if (!(fabs(seff - ours) > fmax(ours / 10, 4096)))
        return NULL;
    bool is_one_times_all = run->tasks > 1 && run->tasks_resident_kib == run->steps_resident_kib * run->tasks;
    const char *why =
        seff < ours
            ? "Slurm samples seldom, which can miss a peak, and does not add steps that run side by side."
        : cache > (seff - ours) / 2
            ? "Slurm counts file cache, which the kernel gives back when memory is needed."
        : is_one_times_all ? "It takes the peak of the largest task for every task, and counts pages that "
                             "they share in each."
                           : "Slurm counts shared pages once for each process, and may count libraries and "
                             "other file cache.";
    return g_strdup_printf("seff says %s. %s", size_text(seff * 1024).text, why);
}

static void append_cgroup(GString *out, struct job_facts *facts)
{
    static const struct {
        enum use_figure figure;
        const char *what;
    } parts[] = {{USE_CGROUP_RESIDENT_KIB, "in use"},
                 {USE_CGROUP_CACHE_KIB, "of cache"},
                 {USE_CGROUP_KERNEL_PEAK_KIB, "of both together"}};
    struct phrases line = {out, "Cgroup", 0};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!isnan(job_cgroup_figure(facts->job, parts[i].figure)))
            phrases_add(&line, ",", "%s%s %s", line.label ? "at most " : "",
                        size_text(job_cgroup_figure(facts->job, parts[i].figure) * 1024).text, parts[i].what);
    double kills = job_fact(facts, FACT_OOM_KILLS);
    if (kills > 0)
        phrases_add(&line, ";", "%.0f process%s killed for want of memory", kills,
                    kills == 1 ? " was" : "es were");
    phrases_end(&line);
}

static void append_threads(GString *out, struct job_facts *facts)
{
    struct phrases line = {out, "Threads", 0};
    double peak = facts->job->sources ? totals_peak(&facts->job->totals, LEVEL_THREADS) : NAN;
    if (peak > 0)
        phrases_add(&line, "", "%.0f at most", peak);
    if (peak > 0 && !isnan(job_fact(facts, FACT_RUNNABLE)))
        phrases_add(&line, ";", "on average %.1f ready to run", job_fact(facts, FACT_RUNNABLE));
    if (peak > 0 && job_fact(facts, FACT_USABLE_CPUS) > 0)
        phrases_add(&line, ",", "on %.4g CPU%s", job_fact(facts, FACT_USABLE_CPUS),
                    job_fact(facts, FACT_USABLE_CPUS) == 1 ? "" : "s");
    phrases_end(&line);
}

static void add_node_balance(struct phrases *line, struct job_facts *facts)
{
    const struct job *job = facts->job;
    const struct job_node *least = NULL, *most = NULL;
    for (guint i = 0; job->sources && i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        least = least && !(part->use.of[USE_CPU_MS] < least->use.of[USE_CPU_MS]) ? least : part;
        most = most && part->use.of[USE_CPU_MS] < most->use.of[USE_CPU_MS] ? most : part;
    }
    double run_ms = fmax(1, job_fact(facts, FACT_RUN_MS));
    if (least && least != most && !isnan(least->use.of[USE_CPU_MS]))
        phrases_add(line, "", "nodes: from %.2f cores (%s) to %.2f (%s)", least->use.of[USE_CPU_MS] / run_ms,
                    least->node->short_name, most->use.of[USE_CPU_MS] / run_ms, most->node->short_name);
    if (job_fact(facts, FACT_NODES) > 1 && job_fact(facts, FACT_IDLE_NODES) > 0)
        phrases_add(line, ";", "%.0f of %.0f nodes idle", job_fact(facts, FACT_IDLE_NODES),
                    job_fact(facts, FACT_NODES));
    phrases_end(line);
}

static void append_balance(GString *out, const struct job_view *view)
{
    struct job_facts *facts = job_row_facts(view->row);
    const struct command_use *busiest =
        view->report->commands->len > 0 ? (const struct command_use *)view->report->commands->data : NULL;
    struct phrases line = {out, "Balance", 0};
    add_node_balance(&line, facts);
    if (busiest && busiest->ranks > 1 && busiest->most_cpu_ms > 0) {
        phrases_add(&line, "", "%" PRId64 " ranks of %s", busiest->ranks, busiest->name);
        phrases_add(&line, ":", "from %s to %s of CPU time", duration_text(busiest->least_cpu_ms).text,
                    duration_text(busiest->most_cpu_ms).text);
        phrases_end(&line);
    }
    if (!isnan(job_fact(facts, FACT_CARD_BALANCE)))
        phrases_add(&line, "", "cards: the least busy did %.0f%% of the work of the busiest",
                    job_fact(facts, FACT_CARD_BALANCE));
    phrases_end(&line);
}

void job_use_append_text(GString *out, const struct job_view *view)
{
    struct job_facts *facts = job_row_facts(view->row);
    append_source(out, facts);
    if (facts->allocation && !allocation_has_begun(facts->allocation))
        return;
    g_string_append_c(out, '\n');
    append_cpu(out, facts);
    append_memory(out, facts);
    double gpu_pct = job_fact(facts, FACT_GPU_EFFICIENCY), gpus = job_fact(facts, FACT_GPUS),
           time_pct = job_fact(facts, FACT_TIME_EFFICIENCY);
    struct phrases line = begin_line(out, "GPUs", gpu_pct);
    if (!isnan(gpu_pct))
        phrases_add(&line, "", "%.2f of %.0f card%s busy on average", gpu_pct / 100 * gpus, gpus,
                    gpus == 1 ? "" : "s");
    else if (gpus > 0 && !facts->gpu_is_implied && !totals_use_gpus(&facts->job->totals))
        phrases_add(&line, "", "use unknown");
    phrases_end(&line);
    line = begin_line(out, "Limit", time_pct);
    if (!isnan(time_pct))
        phrases_add(&line, "", "%s of %s", duration_text(job_fact(facts, FACT_RUN_MS)).text,
                    duration_text(job_fact(facts, FACT_LIMIT_MS)).text);
    phrases_end(&line);
    append_threads(out, facts);
    append_balance(out, view);
    append_cgroup(out, facts);
    g_autofree char *seff = job_seff_difference(facts);
    if (seff)
        paragraph_append(out, "Slurm", seff);
}
