/* jobsight job: the report on one job. */
#include "analysis/job_report.h"
#include "analysis/job_summaries.h"
#include "base/job_ids.h"
#include "query/answer.h"
#include "query/job_fields.h"
#include "query/selection.h"

#include <inttypes.h>

static const struct option_spec job_options[] = {
    {"user", "u", OPTION_LIST, "NAME", "Whose last job (your own)"},
    {0},
};

struct choice {
    const struct answer *answer;
    const struct selection *selection;
    const GPtrArray *allocations;
};

static bool may_be_chosen(void *context, const struct job *job)
{
    const struct choice *choice = context;
    if (!choice->selection->filter.jobs && job_is_idle_session(job))
        return false;
    struct job_row *row = job_row_new(choice->selection->analysis, job, choice->allocations);
    bool passes = answer_takes(choice->answer, row);
    job_row_free(row);
    return passes;
}

static void answer_for(struct answer *answer, struct selection *selection, const struct job *job,
                       const GPtrArray *allocations)
{
    const struct request *request = answer->request;
    if (options_has(request->options, "fmt")) {
        g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(job_row_free);
        g_ptr_array_add(rows, job_row_new(selection->analysis, job, allocations));
        answer_table(answer, rows);
        return;
    }
    selection_set_job(selection, job->key.id);
    struct scan_plan plan = selection_plan(selection, GROUP_BY_RULE);
    g_autoptr(JobReport) report = job_report_find(selection->analysis, &plan, job);
    request->sink->report(request->sink->context, report, options_flag(request->options, "json"));
}

static bool run_job(const struct request *request, GError **error)
{
    const GPtrArray *operands = options_operands(request->options);
    const char *named = operands->len > 0 ? operands->pdata[0] : "last";
    bool is_last = strcmp(named, "last") == 0;
    int64_t id = 0;
    /* The marks of a job list may be pasted along. */
    struct cursor digits = cursor_over(named, strcspn(named, "<>!"));
    if (operands->len > 1 || (!is_last && !job_id_parse(digits, &id)))
        return fail_usage(error, "give one job id, or 'last'");

    struct selection_defaults defaults = {
        .own_jobs_only = is_last, .all_history = true, .dropped_commands = SONAR_HEARTBEAT_COMMAND};
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, &defaults, error))
        return false;
    if (!is_last)
        selection_set_job(&selection, id);
    if (!selection_open(&selection, needs_of_fields(answer.traits) | NEED_CAPACITY, error))
        return false;

    struct scan_plan plan = selection_plan(&selection, GROUP_BY_RULE);
    g_autoptr(GPtrArray) allocations =
        answer.traits & FIELD_OF_SCHEDULER
            ? allocations_find(selection.analysis, &selection.filter, selection_allocation_window(&selection))
            : NULL;
    struct choice choice = {&answer, &selection, allocations};
    g_autoptr(JobList) jobs =
        jobs_gather(selection.analysis, &plan, &(struct job_limit){1, may_be_chosen, &choice});
    g_autoptr(Job) job = NULL;
    for (guint i = job_list_length(jobs); !job && i-- > 0;)
        if (!may_be_chosen(&choice, job = job_list_get(jobs, i)))
            g_clear_pointer(&job, job_free);
    g_autofree char *what = is_last ? g_strdup("jobs") : g_strdup_printf("job %" PRId64, id);
    if (!job)
        return fail_empty(&selection, what, error);
    if (!is_last && job_list_length(jobs) > 1)
        warn_namesakes(request, job_list_length(jobs));
    answer_for(&answer, &selection, job, allocations);
    return true;
}

const struct verb verb_job = {
    .name = "job",
    .operands = "[ID|last]",
    .operands_are_no_logs = true,
    .summary = "Report on one job, by default your latest",
    .options = (const struct option_spec *const[]){job_options, window_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &job_fields,
    .run = run_job,
};
