#include "analysis/job_records.h"

bool job_has_record(const struct job *job, const struct record_ref *record)
{
    bool has_scheduler = ref_text(record, METRIC_SCHEDULER) != NULL;
    const char *user = ref_text(record, METRIC_USER);
    /* A job may have several users, of whom the viewer sees one. */
    return ref_number(record, METRIC_JOB) == job->key.id && (!user || names_list_has(job->users, user)) &&
           has_scheduler == job->is_batch &&
           job_task_key(ref_number(record, METRIC_JOB_TASK)) == job->key.task &&
           (has_scheduler || ref_number(record, METRIC_JOB_BIRTH_MS) == job->key.birth_ms);
}

struct window job_time_on_node(const struct job *job, const struct job_node *part)
{
    return (struct window){job->totals.start_ms, MAX(job->totals.end_ms, part->last_row_ms + 1)};
}

struct job_walk {
    const struct job *job;
    record_handler *handler;
    void *context;
};

static bool pass_on(void *context, const struct record_ref *record)
{
    const struct job_walk *walk = context;
    int64_t run_root = ref_number(record, METRIC_RUN_ROOT);
    bool has_runs = walk->job->sources & 1U << SOURCE_RUN;
    bool is_best = record->block->head.origin.source == SOURCE_RUN
                       ? run_root == ref_number(record, METRIC_RECORDED_BY)
                       : run_root == UNKNOWN || !has_runs;
    return !is_best || !job_has_record(walk->job, record) || walk->handler(walk->context, record);
}

void job_records_walk(struct analysis *analysis, const struct job *job, const struct job_node *part,
                      enum record_kind kind, record_handler *handler, void *context)
{
    if (job->sources != 1U << SOURCE_SONAR)
        records_walk(analysis, part->node, TOPIC_SAMPLES, kind, job_time_on_node(job, part), pass_on,
                     &(struct job_walk){job, handler, context});
}
