/* jobsight overview: how full the clusters or nodes were, and whether they were up. */
#include "analysis/overview.h"
#include "base/text.h"
#include "query/answer.h"
#include "query/figures.h"
#include "query/selection.h"

static const struct option_spec overview_options[] = {
    {"by", NULL, OPTION_TEXT, "WHAT", "cluster, over time; or node, over the whole window"},
    WIDTH_OPTION,
    {0},
};

static struct value get_figure(void *row, int offset)
{
    return value_to_chart(G_STRUCT_MEMBER(double, row, offset));
}

static struct value get_hours(void *row, int level)
{
    return value_of_number(round(((const struct overview_row *)row)->hours[level] * 1e4) / 1e4);
}

/* A short outage of one node in thousands must still show. */
static struct value get_nodes_up(void *data, int unused)
{
    (void)unused;
    return value_of_number(
        fmax(0, floor(((const struct overview_row *)data)->nodes_up * 1000 + 1e-6) / 1000));
}

#define AT(member) ((int)offsetof(struct overview_row, member))
#define SHARE KIND_NUMBER(PERCENT, NEAREST)
#define COUNT KIND_NUMBER(NONE, NEAREST)

static const struct field_spec fields[] = {
    {"cluster", KIND_TEXT, get_member_name, AT(cluster), 0, "The cluster"},
    {"host", KIND_TEXT, get_member_name, AT(host), 0, "The node, with --by node"},
    {"start", KIND_TIME, get_member_integer, AT(time.from_ms), 0, "From when"},
    {"end", KIND_TIME, get_member_integer, AT(time.to_ms), 0, "Until when"},
    {"cpu", SHARE, get_figure, AT(mean_pct[ACTIVITY_CPU]), 0, "Percent of the cores that sent samples"},
    {"res", SHARE, get_figure, AT(mean_pct[ACTIVITY_MEMORY]), 0, "The same of their memory"},
    {"gpu", SHARE, get_figure, AT(mean_pct[ACTIVITY_GPU]), 0, "Of their cards"},
    {"gpumem", SHARE, get_figure, AT(mean_pct[ACTIVITY_GPU_MEMORY]), 0, "And of their cards' memory"},
    {"cpu_peak", SHARE, get_figure, AT(peak_pct[ACTIVITY_CPU]), 0, "The highest in that time"},
    {"res_peak", SHARE, get_figure, AT(peak_pct[ACTIVITY_MEMORY]), 0, "The same"},
    {"gpu_peak", SHARE, get_figure, AT(peak_pct[ACTIVITY_GPU]), 0, "The same"},
    {"gpumem_peak", SHARE, get_figure, AT(peak_pct[ACTIVITY_GPU_MEMORY]), 0, "The same"},
    {"cpu_hours", COUNT, get_hours, ACTIVITY_CPU, 0, "Core-hours that were used"},
    {"gpu_hours", COUNT, get_hours, ACTIVITY_GPU, 0, "Hours that cards were busy"},
    {"nodes", COUNT, get_figure, AT(nodes), 0, "How many there were"},
    {"up", KIND_NUMBER(NONE, HUNDREDTHS), get_nodes_up, 0, 0, "How many were up, on average"},
    {"down", COUNT, get_figure, AT(nodes_down_at_end), 0, "How many were down at the end"},
    {"cores", COUNT, get_figure, AT(cores), 0, "All of theirs"},
    {"cards", COUNT, get_figure, AT(cards), 0, "All of theirs"},
    {"pending", COUNT, get_figure, AT(pending), 0, "Jobs that waited in the queue, on average"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "cluster,start,cpu,res,gpu,gpumem,nodes,up,pending"},
    {"peaks", "cpu_peak,res_peak,gpu_peak,gpumem_peak"},
    {"all",
     "cluster,host,start,end,cpu,res,gpu,gpumem,peaks,cpu_hours,gpu_hours,nodes,up,down,cores,cards,pending"},
    {0},
};

static bool run_overview(const struct request *request, GError **error)
{
    const char *by = options_text(request->options, "by");
    int64_t width = 0;
    if (by && !words_contain("cluster node", by))
        return fail_value(error, "by", "cluster or node", by);
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!parse_width(request->options, &width, error) || !answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error))
        return false;
    selection.splits_thinned_jobs = true;
    if (!selection_open(&selection, NEED_PROCESSES | NEED_CAPACITY | NEED_INVENTORY | NEED_CLUSTER_STATE,
                        error))
        return false;
    bool is_by_node = by && *by == 'n';
    g_autoptr(GArray) rows = is_by_node ? overview_of_nodes(selection.analysis, &selection.filter)
                                        : overview_over_time(selection.analysis, &selection.filter, width);
    if (is_by_node && answer.layout.has_default_fields && answer.layout.format != FORMAT_TYPED_JSON)
        layout_set_fields(&answer.layout, answer.fields, "cluster,host,cpu,res,gpu,gpumem,up,down");
    answer_list(&answer, rows);
    if (rows->len == 0)
        warn_empty(&selection, "samples");
    return true;
}

const struct verb verb_overview = {
    .name = "overview",
    .operands = "[LOG...]",
    .summary = "Show how full clusters or nodes were, and whether up",
    .options = (const struct option_spec *const[]){window_options, overview_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases, .json_default = "all"},
    .privacy = PRIVACY_PUBLIC,
    .run = run_overview,
};
