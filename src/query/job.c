/* jobsight job: the report on one job. */
#include "base/text.h"
#include "query/array_view.h"
#include "query/job_fields.h"

#include <inttypes.h>

#define DEFAULT_REFRESH_MS (2 * SECOND_MS)
#define LEAST_REFRESH_MS 100
/* Following takes at most one part in this many of a core. */
#define CPU_BUDGET 10

static const struct option_spec job_options[] = {
    {"user", "u", OPTION_LIST, "NAME", "Whose last job (your own)"},
    {"commands", NULL, OPTION_FLAG, NULL, "Chart each of its commands over time"},
    {"follow", NULL, OPTION_FLAG, NULL, "Add its latest sample, and refresh until it ends"},
    {"interval", NULL, OPTION_DURATION, "T", "Time between looks for new samples (2s)"},
    {0},
};

/* What --follow carries from one look at the store to the next. */
struct watch {
    struct job_name name;
    bool follows;
    bool goes_on;
    char *shown; /* tells the last view from the next */
};

/* False if nothing is new. */
static bool note_progress(struct watch *watch, const struct found_job *found)
{
    GString *state = g_string_new(NULL);
    watch->goes_on = false;
    for (guint i = 0; i < found->rows->len; i++) {
        struct job_facts *facts = job_row_facts(found->rows->pdata[i]);
        g_string_append_printf(state, "%s %" PRId64 " ", job_outcome(facts),
                               facts->job->sources ? facts->job->totals.end_ms : 0);
        watch->goes_on |= words_contain("running pending", job_outcome(facts));
    }
    const struct job_row *first = found->rows->pdata[0];
    if (watch->name.is_last)
        watch->name = (struct job_name){.id = found->array ? found->array : first->job->key.id};
    bool is_new = g_strcmp0(watch->shown, state->str) != 0;
    g_free(watch->shown);
    watch->shown = g_string_free(state, FALSE);
    return is_new;
}

static void report_on(struct selection *selection, const struct found_job *found, bool follows)
{
    const struct request *request = selection->request;
    bool json = options_flag(request->options, "json");
    if (found->array) {
        g_auto(ArrayView) view = array_view_of(found);
        view.refreshes = follows;
        request->sink->array(request->sink->context, &view, json);
        return;
    }
    for (guint i = 0; i < found->rows->len; i++) {
        struct job_row *row = found->rows->pdata[i];
        selection_set_job(selection, row->job->key.id);
        struct scan_plan plan = selection_plan(selection, GROUP_BY_RULE);
        g_auto(JobView) view = job_view_of(row, &plan, options_flag(request->options, "commands"));
        view.earlier_runs = found->earlier_runs;
        view.now =
            follows && row->job->is_running ? job_now_find(selection->analysis, &plan, row->job) : NULL;

        view.refreshes = follows && i == 0;
        request->sink->report(request->sink->context, &view, json);
    }
}

static bool look(const struct request *request, struct watch *watch, GError **error)
{
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !job_lookup_open(&selection, request, watch->name.is_last, error))
        return false;
    g_auto(JobContext) context = job_context_of(&selection, FIELD_OF_SCHEDULER);
    g_auto(FoundJob) found = {0};
    if (!job_lookup(&context, &selection, &answer, watch->name, &found, error))
        return false;
    if (watch->follows && !note_progress(watch, &found))
        return true;
    if (options_has(request->options, "fmt")) {
        answer_sort(&answer, found.rows);
        answer_table(&answer, found.rows);
    } else {
        report_on(&selection, &found, watch->follows);
    }
    return true;
}

static bool run_job(const struct request *request, GError **error)
{
    const GPtrArray *operands = options_operands(request->options);
    struct watch watch = {.follows = options_flag(request->options, "follow")};
    if (operands->len > 1)
        return fail_usage(error, "give one job id, or 'last'; 'jobsight compare' takes several");
    if (!job_name_parse(operands->len > 0 ? operands->pdata[0] : "last", &watch.name, error))
        return false;
    struct request again = *request;
    int64_t interval_ms =
        MAX(LEAST_REFRESH_MS, options_number(request->options, "interval", DEFAULT_REFRESH_MS));
    bool has_looked = look(&again, &watch, error);
    again.warner = NULL;
    while (has_looked && watch.goes_on && !*request->failure &&
           request->sink->is_open(request->sink->context)) {
        int64_t cost_ms = time_now() - again.now_ms;
        g_usleep((gulong)MAX(interval_ms, MIN(cost_ms * CPU_BUDGET, MINUTE_MS)) * 1000);
        again.now_ms = time_now();
        has_looked = look(&again, &watch, error);
    }
    g_free(watch.shown);
    return has_looked;
}

const struct verb verb_job = {
    .name = "job",
    .operands = "[ID|last]",
    .operands_are_no_logs = true,
    .summary = "Report on one job, by default your latest",
    .options = (const struct option_spec *const[]){job_options, window_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &job_fields,
    .privacy = PRIVACY_PERSONAL,
    .run = run_job,
};
