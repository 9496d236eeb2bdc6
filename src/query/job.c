/* jobsight job: the report on one job. */
#include "analysis/job_report.h"
#include "query/answer.h"
#include "query/job_fields.h"
#include "query/selection.h"

#include <inttypes.h>

static const struct option_spec job_options[] = {
    {"user", "u", OPTION_LIST, "NAME", "Whose last job (your own)"},
    {0},
};

/* The last to start, of those that pass -q. */
static const struct job *choose_job(const struct answer *answer, const struct selection *selection,
                                    const GPtrArray *jobs)
{
    for (guint i = jobs->len; i-- > 0;) {
        if (!selection->filter.jobs && job_is_idle_session(jobs->pdata[i]))
            continue;
        struct job_row *row = job_row_new(selection->analysis, jobs->pdata[i]);
        bool passes = answer_takes(answer, row);
        job_row_free(row);
        if (passes)
            return jobs->pdata[i];
    }
    return NULL;
}

static void answer_for(struct answer *answer, struct selection *selection, const struct job *job)
{
    const struct request *request = answer->request;
    if (options_has(request->options, "fmt")) {
        g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(job_row_free);
        g_ptr_array_add(rows, job_row_new(selection->analysis, job));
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
    if (operands->len > 1 || (!is_last && !parse_natural(digits, &id)))
        return fail_usage(error, "give one job id, or 'last'");

    struct selection_defaults defaults = {
        .own_jobs_only = is_last, .all_history = true, .dropped_commands = SONAR_HEARTBEAT_COMMAND};
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, &defaults, error))
        return false;
    if (!is_last)
        selection_set_job(&selection, id);
    if (!selection_open(&selection, error))
        return false;

    struct scan_plan plan = selection_plan(&selection, GROUP_BY_RULE);
    g_autoptr(GPtrArray) jobs = jobs_find(selection.analysis, &plan, NULL);
    const struct job *job = choose_job(&answer, &selection, jobs);
    g_autofree char *what = is_last ? g_strdup("jobs") : g_strdup_printf("job %" PRId64, id);
    if (!job)
        return fail_empty(&selection, what, error);
    if (!is_last && jobs->len > 1)
        warn_namesakes(request, jobs->len);
    answer_for(&answer, &selection, job);
    return true;
}

const struct verb verb_job = {
    .name = "job",
    .operands = "[ID|last]",
    .summary = "Report on one job, by default your latest",
    .options = (const struct option_spec *const[]){job_options, window_options, answer_options,
                                                   common_options, NULL},
    .fields = &job_fields,
    .run = run_job,
};
