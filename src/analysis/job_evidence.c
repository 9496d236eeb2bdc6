#include "analysis/job_evidence.h"

#include "analysis/job_records.h"
#include "base/text.h"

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
