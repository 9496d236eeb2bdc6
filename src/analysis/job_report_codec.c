/* The report on a large job, as it is stored after its summary. */
#include "analysis/job_details.h"
#include "analysis/job_report.h"
#include "analysis/transfer.h"

bool job_is_large(const struct job *job)
{
    /* A day of ours has ten times the samples of one of Sonar's. */
    int64_t most_node_days = job->sources == 1U << SOURCE_SONAR ? 40 : 4;
    return job->nodes->len * (job->totals.end_ms / DAY_MS - job->totals.start_ms / DAY_MS + 1) >
           most_node_days;
}

static void transfer_flag(struct transfer *transfer, bool *flag)
{
    int64_t number = *flag;
    transfer_integer(transfer, &number);
    *flag = number != 0;
}

static void transfer_text(struct transfer *transfer, const char **text)
{
    transfer_name(transfer, text);
    *text = *text ? *text : "";
}

#define TRANSFER_EACH(transfer, ...)                                                                         \
    for (double *const *figure = (double *const[]){__VA_ARGS__, NULL}; *figure; figure++)                    \
    transfer_figures(transfer, *figure, 1)

static void transfer_lists(struct transfer *transfer, struct job_report *report)
{
    for (guint i = 0, count = transfer_length(transfer, report->commands); i < count; i++) {
        struct command_use *use = &g_array_index(report->commands, struct command_use, i);
        transfer_text(transfer, &use->name);
        transfer_integer(transfer, &use->processes);
        transfer_integer(transfer, &use->ranks);
        TRANSFER_EACH(transfer, &use->cpu_ms, &use->children_cpu_ms, &use->peak_kib, &use->least_cpu_ms,
                      &use->most_cpu_ms);
    }
    for (guint i = 0, count = transfer_length(transfer, report->links); i < count; i++) {
        struct job_link *link = &g_array_index(report->links, struct job_link, i);
        transfer_text(transfer, &link->interface);
        transfer_text(transfer, &link->peer);
        transfer_name(transfer, &link->network);
        transfer_name(transfer, &link->peer_host);
        transfer_flag(transfer, &link->is_within_job);
        TRANSFER_EACH(transfer, &link->sent_bytes, &link->received_bytes);
    }
    for (guint i = 0, count = transfer_length(transfer, report->flows); i < count; i++) {
        struct job_flow *flow = &g_array_index(report->flows, struct job_flow, i);
        transfer_text(transfer, &flow->class);
        transfer_text(transfer, &flow->device);
        transfer_figures(transfer, flow->of, FLOW_FIGURES);
    }
}

static void transfer_report(struct transfer *transfer, struct job_report *report)
{
    struct capacity *capacity = &report->capacity;
    struct job_evidence *evidence = &report->evidence;
    TRANSFER_EACH(transfer, &capacity->cores, &capacity->memory_gib, &capacity->cards,
                  &capacity->gpu_memory_gib, &capacity->threads_per_core, &report->unattributed_cpu_ms);
    for (const char **const *name =
             (const char **const[]){&capacity->description, &capacity->card_model, &evidence->gpu_failure,
                                    &report->ending.command, &report->ending.host, NULL};
         *name; name++)
        transfer_name(transfer, *name);
    for (bool *const *flag = (bool *const[]){&evidence->is_known, &evidence->has_starts, &evidence->has_ends,
                                             &evidence->has_all_tcp, NULL};
         *flag; flag++)
        transfer_flag(transfer, *flag);
    transfer_integer(transfer, &evidence->lost_events);
    transfer_integer(transfer, &report->ending.wait_status);
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        transfer_figures(transfer, report->curves[level].mean, CHART_COLUMNS);
    transfer_lists(transfer, report);
}

void job_report_put(GByteArray *out, const struct job_report *report)
{
    transfer_report(&(struct transfer){.out = out}, (struct job_report *)report);
}

struct job_report *job_report_unpack(struct analysis *analysis, struct job *job)
{
    job_unpack_details(analysis, job);
    struct wire in = job->packed_rest;
    if (in.failed || in.at == in.end)
        return NULL;
    g_autoptr(JobReport) report = job_report_new(job);
    transfer_report(&(struct transfer){NULL, &in, analysis}, report);
    return in.failed ? NULL : g_steal_pointer(&report);
}
