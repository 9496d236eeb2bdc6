#include "analysis/jobs.h"

#include "analysis/capacity.h"
#include "model/commands.h"

/* A job is not running just because it was in the last sample of a node that fell silent this long before its
 * others. */
#define NODE_SILENCE_MS (2 * SONAR_INTERVAL_MS)

void job_free(gpointer data)
{
    struct job *job = data;

    g_array_unref(job->nodes);
    timeline_clear(&job->timeline);
    job_extras_free(job->extras);
    g_free(job->own_rest);
    g_free(job);
}

void job_keep_rest(struct job *job)
{
    struct wire *rest = &job->packed_rest;
    size_t length = (size_t)(rest->end - rest->at);
    job->own_rest = length ? memcpy(g_malloc(length), rest->at, length) : NULL;
    *rest = length ? (struct wire){job->own_rest, (uint8_t *)job->own_rest + length, rest->failed}
                   : (struct wire){0};
}

void job_classify(struct analysis *analysis, struct job *job)
{
    int64_t present_ms = MIN(analysis->now_ms, analysis->window.to_ms), in_last_sample_ms = 0;
    /* A run sees its command from the start, so only the window can cut that off. */
    struct window sampled = {job->sources == 1U << SOURCE_RUN ? analysis->window.from_ms : INT64_MAX, 0};
    /* A run that has ended since a node's last sample is only a step of a batch job. */
    bool outlasts_runs = job->is_batch && job->sources & 1U << SOURCE_RUN;
    int64_t last_row_ms = 0;
    for (guint i = 0; i < job->nodes->len; i++)
        last_row_ms = MAX(last_row_ms, g_array_index(job->nodes, struct job_node, i).last_row_ms);
    /* One node that was sampled well before and after the job settles it. */
    for (guint i = 0; i < job->nodes->len && (sampled.from_ms >= job->totals.start_ms ||
                                              sampled.to_ms - NODE_SILENCE_MS <= last_row_ms);
         i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        for (enum source source = SOURCE_AGENT; source <= SOURCE_SONAR; source++) {
            struct window bounds =
                job->sources & 1U << source ? analysis_bounds(analysis, part->node, source) : NO_TIME;
            window_widen(&sampled, bounds);
            if (part->last_row_ms == bounds.to_ms || (outlasts_runs && part->last_row_ms > bounds.to_ms))
                in_last_sample_ms = MAX(in_last_sample_ms, bounds.to_ms);
        }
    }
    job->is_primordial = job->totals.start_ms <= sampled.from_ms;
    job->is_cut_off = job->runs_due.from_ms < present_ms;
    job->is_running = job->runs_due.to_ms >= present_ms ||
                      (in_last_sample_ms > 0 && in_last_sample_ms >= sampled.to_ms - NODE_SILENCE_MS);
}

struct capacity job_capacity(struct analysis *analysis, const struct job *job)
{
    struct capacity sum = {0};
    for (guint i = 0; i < job->nodes->len; i++) {
        struct node *node = g_array_index(job->nodes, struct job_node, i).node;
        struct capacity part = capacity_at(analysis, node, job->totals.start_ms);
        /* The agent dates a job from its start, which may be long before it first described the node. */
        if (!part.description && job->sources & 1U << SOURCE_AGENT)
            part = capacity_at(analysis, node, job->totals.end_ms);
        capacity_add(&sum, &part, i == 0);
    }
    return sum;
}

unsigned job_card_count(const struct job *job)
{
    unsigned count = 0;
    for (guint i = 0; job->totals.gpu_set != GPU_SET_UNNAMED && i < job->nodes->len; i++)
        count +=
            (unsigned)__builtin_popcountll((uint64_t)g_array_index(job->nodes, struct job_node, i).gpu_set);
    return count;
}

char *job_command_list(const struct job *job)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0, count = 0; i < job->commands->len; i++)
        if (job->commands->len == 1 || strcmp(job->commands->pdata[i], UNATTRIBUTED_COMMAND) != 0)
            g_string_append(g_string_append(list, count++ ? "," : ""), job->commands->pdata[i]);
    return g_string_free(list, FALSE);
}

GPtrArray *job_hosts(const struct job *job)
{
    GPtrArray *hosts = g_ptr_array_sized_new(job->nodes->len);
    for (guint i = 0; i < job->nodes->len; i++)
        g_ptr_array_add(hosts, (gpointer)g_array_index(job->nodes, struct job_node, i).node->name);
    return hosts;
}

bool job_is_idle_session(const struct job *job)
{
    const double noticeable_cpu_pct = 5;
    if (!job->is_batch && job->sources == 1U << SOURCE_AGENT && job->wait_status != UNKNOWN &&
        job->totals.end_ms - job->totals.start_ms < SECOND_MS / 2)
        return true;
    for (guint i = 0; i < job->commands->len; i++)
        if (!is_session_command(job->commands->pdata[i]) &&
            strcmp(job->commands->pdata[i], UNATTRIBUTED_COMMAND) != 0)
            return false;
    bool is_busy = totals_average(&job->totals, LEVEL_CPU_PCT) >= noticeable_cpu_pct &&
                   (job->sources & 1U << SOURCE_SONAR || totals_amount(&job->totals, AMOUNT_CPU_MS) >= 100);
    return !job->is_batch && !(job->sources & 1U << SOURCE_RUN) && !is_busy;
}
