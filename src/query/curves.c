/* jobsight curves: what a chart of one job, or of one node's cards, is drawn from. */
#include "analysis/curves.h"
#include "base/text.h"
#include "query/figures.h"
#include "query/job_lookup.h"

static const struct option_spec curves_options[] = {
    {"by", NULL, OPTION_TEXT, "WHAT", "node, command or card"},
    {"zoom", NULL, OPTION_LIST, "FROM,TO", "Only this part of the job's time"},
    WIDTH_OPTION,
    {0},
};

static struct value get_name(void *row, int unused)
{
    (void)unused;
    return value_of_text(((const struct curve_point *)row)->name);
}

/* A step may be shorter than the second that a time is printed to. */
static struct value get_seconds(void *row, int is_length)
{
    struct window time = ((const struct curve_point *)row)->time;
    return value_of_number((double)(is_length ? time.to_ms - time.from_ms : time.from_ms) / SECOND_MS);
}

static struct value get_figure(void *row, int argument)
{
    const struct curve_point *point = row;
    int figure = argument % CURVE_FIGURES;
    double value = (argument < CURVE_FIGURES ? point->mean : point->peak)[figure];
    return figure == ACTIVITY_CPU || figure == ACTIVITY_GPU ? value_to_chart(value) : value_of_count(value);
}

#define SHARE KIND_NUMBER(PERCENT, NEAREST)
#define PEAK(figure) (CURVE_FIGURES + (figure))

static const struct field_spec fields[] = {
    {"name", KIND_TEXT, get_name, 0, 0, "The node, command or card"},
    {"at", KIND_NUMBER(NONE, HUNDREDTHS), get_seconds, false, 0,
     "The start of the step, in seconds since 1970"},
    {"step", KIND_NUMBER(NONE, HUNDREDTHS), get_seconds, true, 0, "Its length in seconds"},
    {"cpu", SHARE, get_figure, ACTIVITY_CPU, 0, "CPU use, where 100 is one core"},
    {"res", KIND_COUNT_OF(KIB), get_figure, ACTIVITY_MEMORY, 0, "Resident memory in KiB"},
    {"gpu", SHARE, get_figure, ACTIVITY_GPU, 0, "GPU use, where 100 is one card"},
    {"gpumem", KIND_COUNT_OF(KIB), get_figure, ACTIVITY_GPU_MEMORY, 0, "GPU memory in KiB"},
    {"read", KIND_COUNT_OF(BYTES), get_figure, CURVE_READ, 0, "Bytes a second from storage"},
    {"written", KIND_COUNT_OF(BYTES), get_figure, CURVE_WRITTEN, 0, "And to it"},
    {"cpu_peak", SHARE, get_figure, PEAK(ACTIVITY_CPU), 0, "The highest sample in the step"},
    {"res_peak", KIND_COUNT_OF(KIB), get_figure, PEAK(ACTIVITY_MEMORY), 0, "The same"},
    {"gpu_peak", SHARE, get_figure, PEAK(ACTIVITY_GPU), 0, "The same"},
    {"gpumem_peak", KIND_COUNT_OF(KIB), get_figure, PEAK(ACTIVITY_GPU_MEMORY), 0, "The same"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "name,at,cpu,res,gpu,gpumem"},
    {"peaks", "cpu_peak,res_peak,gpu_peak,gpumem_peak"},
    {"all", "name,at,step,cpu,res,gpu,gpumem,read,written,peaks"},
    {0},
};

static bool parse_plan(const struct request *request, struct curve_plan *plan, GError **error)
{
    const char *by = options_text(request->options, "by");
    const GPtrArray *zoom = options_list(request->options, "zoom");
    *plan = (struct curve_plan){g_strcmp0(by, "card") == 0      ? CURVES_BY_CARD
                                : g_strcmp0(by, "command") == 0 ? CURVES_BY_COMMAND
                                                                : CURVES_BY_NODE,
                                ALL_TIME, 0, 0};
    if (by && !words_contain("node command card", by))
        return fail_value(error, "by", "node, command or card", by);
    if (zoom && (zoom->len != 2 ||
                 !time_parse_typed(zoom->pdata[0], WINDOW_START, request->now_ms, &plan->window.from_ms) ||
                 !time_parse_typed(zoom->pdata[1], WINDOW_END, request->now_ms, &plan->window.to_ms)))
        return fail_usage(error, "--zoom takes two times, with a comma between");
    return parse_width(request->options, &plan->most_points, error);
}

static GArray *find_of_job(const struct request *request, struct selection *selection, const char *id,
                           struct curve_plan *plan, GError **error)
{
    struct job_name name;
    if (!job_name_parse(id, &name, error) || !job_lookup_open(selection, request, name.is_last, error))
        return NULL;
    g_auto(JobContext) context = job_context_of(selection, FIELD_OF_SCHEDULER);
    g_auto(FoundJob) found = {0};
    if (!job_lookup(&context, selection, NULL, name, &found, error) ||
        (found.rows->len > 1 && !fail_usage(error, "%s has several tasks or parts; name one of them", id)))
        return NULL;
    const struct job *job = ((const struct job_row *)found.rows->pdata[0])->job;
    selection_set_job(selection, job->key.id);
    return curves_of_job(selection->analysis, (struct scan_plan[]){selection_plan(selection, GROUP_BY_RULE)},
                         job, plan);
}

static GArray *find_of_cards(const struct request *request, struct selection *selection,
                             struct curve_plan *plan, GError **error)
{
    if (!selection_parse(selection, request, &(struct selection_defaults){.is_of_machines = true}, error) ||
        !selection_open(selection, NEED_NODE_SAMPLES, error))
        return NULL;
    const struct node *chosen = NULL;
    guint count = 0;
    for (guint i = 0; i < selection->analysis->nodes->len; i++) {
        const struct node *node = selection->analysis->nodes->pdata[i];
        if (node->sources && filter_takes_node(&selection->filter, node) && ++count)
            chosen = node;
    }
    plan->window = selection->window;
    return count == 1 ||
                   fail_as(error, ERROR_NOT_FOUND, "--host and --cluster select %u nodes, and not one", count)
               ? curves_of_cards(selection->analysis, chosen, plan)
               : NULL;
}

static bool run_curves(const struct request *request, GError **error)
{
    const GPtrArray *ids = options_operands(request->options);
    struct curve_plan plan;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!parse_plan(request, &plan, error) || !answer_prepare(&answer, request, error))
        return false;
    if (ids->len != 1 && (ids->len > 0 || plan.by != CURVES_BY_CARD))
        return fail_usage(error, "give one job id, or else --by card and --host");
    g_autoptr(GArray) points = ids->len ? find_of_job(request, &selection, ids->pdata[0], &plan, error)
                                        : find_of_cards(request, &selection, &plan, error);
    if (!points)
        return false;
    answer_list(&answer, points);
    if (points->len == 0)
        warn_user(request->warner, "there are no samples%s in that time",
                  plan.by == CURVES_BY_CARD ? " of cards" : "");
    else if (plan.left_out && plan.by != CURVES_BY_COMMAND)
        warn_user(request->warner, "these are the busiest and the least busy; %zu between them are left out",
                  plan.left_out);
    return true;
}

const struct verb verb_curves = {
    .name = "curves",
    .operands = "[ID|last]",
    .summary = "List a job's use over time, by node, command or card",
    .options = (const struct option_spec *const[]){curves_options, window_options, record_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases, .json_default = "all"},
    .privacy = PRIVACY_PERSONAL,
    .operands_are_no_logs = true,
    .run = run_curves,
};
