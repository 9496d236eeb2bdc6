#include "analysis/job_context.h"

#include "analysis/job_records.h"
#include "base/text.h"

#include <math.h>

struct cgroup_walk {
    struct analysis *analysis;
    const struct job *job;
    struct job_cgroup_totals of_node;
};

static bool add_cgroup_sample(void *context, const struct record_ref *record)
{
    struct cgroup_walk *walk = context;
    const char *scheduler = ref_text(record, METRIC_SCHEDULER), *label = ref_text(record, METRIC_JOB_LABEL);
    if (!job_has_record(walk->job, record))
        return true;
    struct job_cgroup_totals *totals = &walk->of_node;
    totals->is_known = true;
    totals->scheduler = scheduler ? analysis_name(walk->analysis, scheduler) : NULL;
    totals->label = label ? analysis_name(walk->analysis, label) : NULL;
    totals->cpu_ms = fmax(totals->cpu_ms, ref_figure(record, METRIC_CPU_MS));
    totals->resident_peak_kib = fmax(totals->resident_peak_kib, ref_figure(record, METRIC_RESIDENT_KIB));
    totals->cache_peak_kib = fmax(totals->cache_peak_kib, ref_figure(record, METRIC_CACHE_KIB));
    totals->kernel_peak_kib = fmax(totals->kernel_peak_kib, ref_figure(record, METRIC_KERNEL_PEAK_KIB));
    totals->memory_limit_kib = fmax(totals->memory_limit_kib, ref_figure(record, METRIC_MEMORY_LIMIT_KIB));
    totals->oom_kills = fmax(totals->oom_kills, ref_figure(record, METRIC_OOM_KILLS));
    /* A new cgroup has the whole node until its limits are set, so the last reading counts. */
    double cores =
        fmin(ref_figure(record, METRIC_CPU_LIMIT_MICRO) / MICRO, ref_figure(record, METRIC_ALLOWED_CPUS));
    totals->cpu_limit_cores = isnan(cores) ? totals->cpu_limit_cores : cores;
    return true;
}

struct job_cgroup_totals job_cgroup_totals(struct analysis *analysis, const struct job *job)
{
    const struct job_cgroup_totals unknown = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NULL, NULL, false};
    struct job_cgroup_totals sum = unknown;
    for (guint i = 0; i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        struct cgroup_walk walk = {analysis, job, unknown};
        if (node_has_source(part->node, SOURCE_AGENT))
            records_walk(analysis, part->node, TOPIC_SAMPLES, KIND_JOB_SAMPLE, job_time_on_node(job, part),
                         add_cgroup_sample, &walk);
        const struct job_cgroup_totals *one = &walk.of_node;
        add_known(&sum.cpu_ms, one->cpu_ms);
        add_known(&sum.resident_peak_kib, one->resident_peak_kib);
        add_known(&sum.cache_peak_kib, one->cache_peak_kib);
        add_known(&sum.kernel_peak_kib, one->kernel_peak_kib);
        add_known(&sum.memory_limit_kib, one->memory_limit_kib);
        add_known(&sum.cpu_limit_cores, one->cpu_limit_cores);
        add_known(&sum.oom_kills, one->oom_kills);
        sum.scheduler = one->scheduler ? one->scheduler : sum.scheduler;
        sum.label = one->label ? one->label : sum.label;
        sum.is_known |= one->is_known;
    }
    return sum;
}

struct evidence_walk {
    struct analysis *analysis;
    const struct job *job;
    struct job_evidence *evidence;
    GHashTable *lost_before; /* by the start of the agent or run */
};

static bool add_watch(void *context, const struct record_ref *record)
{
    struct evidence_walk *walk = context;
    const struct job *job = walk->job;
    int64_t run_root = ref_number(record, METRIC_RECORDED_BY),
            lost = CLAMP(ref_number(record, METRIC_LOST_EVENTS), 0, INT32_MAX);
    if (!(job->sources & 1U << record->block->head.origin.source) ||
        (run_root != UNKNOWN && !job->is_batch && run_root != job->key.id))
        return true;
    gpointer start = GSIZE_TO_POINTER(ref_number(record, METRIC_STARTED_AT_MS));
    int64_t lost_before = GPOINTER_TO_INT(g_hash_table_lookup(walk->lost_before, start));
    g_hash_table_insert(walk->lost_before, start, GINT_TO_POINTER(lost));
    if (record->time_ms < job->totals.start_ms)
        return true;
    struct job_evidence *evidence = walk->evidence;
    const char *sources = ref_text(record, METRIC_EVENT_SOURCES);
    evidence->has_starts = (evidence->has_starts || !evidence->is_known) && words_contain(sources, "perf");
    evidence->has_ends = (evidence->has_ends || !evidence->is_known) && words_contain(sources, "taskstats");
    evidence->has_all_tcp =
        (evidence->has_all_tcp || !evidence->is_known) && ref_number(record, METRIC_TRACES_TCP) > 0;
    if (ref_number(record, METRIC_GPU_FAILING) > 0 && ref_text(record, METRIC_GPU_FAILURE))
        evidence->gpu_failure = analysis_name(walk->analysis, ref_text(record, METRIC_GPU_FAILURE));
    evidence->lost_events += MAX(0, lost - lost_before);
    evidence->is_known = true;
    return true;
}

struct job_evidence job_evidence(struct analysis *analysis, const struct job *job)
{
    struct job_evidence evidence = {0};
    for (guint i = 0; job->sources != 1U << SOURCE_SONAR && i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        g_autoptr(GHashTable) lost_before = g_hash_table_new(NULL, NULL);
        /* The sample before the job tells what had been lost by then. */
        struct window window = job_time_on_node(job, part);
        window.from_ms -= HOUR_MS + MINUTE_MS;
        records_walk(analysis, part->node, TOPIC_SAMPLES, KIND_WATCH, window, add_watch,
                     &(struct evidence_walk){analysis, job, &evidence, lost_before});
    }
    return evidence;
}
