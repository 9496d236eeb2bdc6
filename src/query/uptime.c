/* jobsight uptime: when nodes were up. */
#include "analysis/availability.h"
#include "base/text.h"
#include "query/answer.h"
#include "query/selection.h"

static const struct option_spec uptime_options[] = {
    {"interval", NULL, OPTION_NUMBER, "MINUTES", "Between samples; twice that is an outage"},
    {"only-up", NULL, OPTION_FLAG, NULL, "Only the times that were up"},
    {"only-down", NULL, OPTION_FLAG, NULL, "Only the outages"},
    {"summary", NULL, OPTION_FLAG, NULL, "Percent up and outages, by cluster and node"},
    {"quick", NULL, OPTION_FLAG, NULL, "From summaries, and from the first sample on"},
    {0},
};

enum span_fact {
    DEVICE,
    HOST,
    STATE,
    START,
    END,
};

static struct value get_span_fact(void *row, int fact)
{
    const struct uptime_span *span = row;
    const char *const texts[] = {span->is_of_gpus ? "gpu" : "host", span->host, span->is_up ? "up" : "down"};
    return fact < START ? value_of_text(texts[fact])
                        : value_of_integer(fact == START ? span->time.from_ms : span->time.to_ms);
}

static const struct field_spec span_fields[] = {
    {"device Device", KIND_TEXT, get_span_fact, DEVICE, 0, "host, or gpu for its cards"},
    {"host Hostname", KIND_TEXT, get_span_fact, HOST, 0, "The node"},
    {"state State", KIND_TEXT, get_span_fact, STATE, 0, "up or down"},
    {"start Start", KIND_TIME, get_span_fact, START, 0, "From when"},
    {"end End", KIND_TIME, get_span_fact, END, 0, "Until when"},
    {0},
};

static const struct field_alias span_aliases[] = {
    {"default", "device,host,state,start,end"},
    {"Default", "Device,Hostname,State,Start,End"},
    {"all", "default"},
    {"All", "Default"},
    {0},
};

/* Of a node, or with no node of a cluster. */
struct summary_row {
    const char *cluster;
    const struct availability *node;
    double up_pct;
    int64_t down_ms;
    int64_t outages;
    int64_t nodes;
};

static struct value get_summary_fact(void *data, int fact)
{
    const struct summary_row *row = data;
    const struct value facts[] = {
        value_of_text(*row->cluster ? row->cluster : NULL), value_of_text(row->node ? row->node->host : NULL),
        value_of_number(row->up_pct), value_of_integer(row->down_ms), value_of_integer(row->outages)};
    return facts[fact];
}

static const struct field_spec summary_fields[] = {
    {"cluster", KIND_TEXT, get_summary_fact, 0, 0, "The cluster"},
    {"host", KIND_TEXT, get_summary_fact, 1, 0, "The node; unknown in the cluster's own row"},
    {"up_pct", KIND_NUMBER(PERCENT, NOT), get_summary_fact, 2, 0, "Percent of the window that it was up"},
    {"down", KIND_DURATION, get_summary_fact, 3, 0, "How long it was not"},
    {"outages", KIND_INTEGER, get_summary_fact, 4, 0, "How many times"},
    {0},
};

static const struct field_set summary_set = {
    .fields = summary_fields,
    .aliases = (const struct field_alias[]){{"default", "cluster,host,up_pct,down,outages"}, {0}}};

static GArray *summary_rows(const GArray *nodes, struct window window)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct summary_row));
    double all_ms = 0;
    for (guint i = 0, cluster_at = 0; i < nodes->len; i++) {
        const struct availability *node = &g_array_index(nodes, struct availability, i);
        if (i == 0 || node[-1].cluster != node->cluster) {
            cluster_at = rows->len;
            all_ms = 0;
            g_array_append_vals(rows, &(struct summary_row){.cluster = node->cluster}, 1);
        }
        double length_ms = (double)MAX(1, window.to_ms - MAX(window.from_ms, node->since_ms));
        struct summary_row row = {
            node->cluster,      node, 100 * (1 - (double)node->down_ms / length_ms), node->down_ms,
            node->outages->len, 1};
        struct summary_row *cluster =
            &g_array_index(g_array_append_val(rows, row), struct summary_row, cluster_at);
        cluster->down_ms += row.down_ms;
        cluster->outages += row.outages;
        cluster->nodes++;
        all_ms += length_ms;
        cluster->up_pct = 100 * (1 - (double)cluster->down_ms / all_ms);
    }
    return rows;
}

static void append_outage(GString *text, const struct outage *outage)
{
    time_append(text, "    %Y-%m-%d %H:%M", outage->time.from_ms);
    time_append(text, " to %Y-%m-%d %H:%M, ", outage->time.to_ms);
    duration_append(text, outage->time.to_ms - outage->time.from_ms);
    g_string_append(text, outage->is_silent ? ", no samples" : "");
    if (outage->scheduler_state)
        text_append_printable(g_string_append(text, ", Slurm: "), outage->scheduler_state);
    g_string_append_c(text, '\n');
}

static void append_summary_row(GString *text, const struct summary_row *row)
{
    g_string_append(text, row->node ? "  " : *row->cluster ? "\nCluster " : "\nAll nodes");
    text_append_printable(text, row->node ? row->node->host : row->cluster);
    if (!row->node)
        g_string_append_printf(text, " (%d node%s)", (int)row->nodes, text_plural((guint64)row->nodes));
    /* Any outage at all keeps it below 100. */
    g_string_append_printf(text, ": %.2f%% up", MIN(row->up_pct, row->outages > 0 ? 99.99 : 100));
    if (row->outages > 0) {
        g_string_append_printf(text, ", %d outage%s, down for ", (int)row->outages,
                               text_plural((guint64)row->outages));
        duration_append(text, row->down_ms);
    }
    g_string_append_c(text, '\n');
    for (guint i = 0; row->node && i < row->node->outages->len; i++)
        append_outage(text, &g_array_index(row->node->outages, struct outage, i));
}

static void show_summary(struct answer *answer, const struct selection *selection, const GArray *spans,
                         struct window window)
{
    const struct request *request = answer->request;
    g_autoptr(GArray) nodes = availability_find(selection->analysis, &selection->filter, spans, window);
    g_autoptr(GArray) rows = summary_rows(nodes, window);
    if (options_has(request->options, "fmt") || options_flag(request->options, "json") ||
        !answer_streams(answer)) {
        answer_list(answer, rows);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    time_append(text, "Uptime from %Y-%m-%d %H:%M", window.from_ms);
    time_append(text, " to %Y-%m-%d %H:%M UTC\n", window.to_ms);
    for (guint i = 0; i < rows->len; i++) {
        struct summary_row *row = &g_array_index(rows, struct summary_row, i);
        if (!row->node || answer_takes(answer, row))
            append_summary_row(text, row);
    }
    request->sink->text(request->sink->context, text->str);
}

static bool run_uptime(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    bool is_summary = options_flag(options, "summary");
    double minutes = (double)options_number(options, "interval", 0) / MICRO;
    if (minutes == 0 &&
        (options_has(options, "interval") || (request->dialect->needs_uptime_interval && !is_summary)))
        return fail_usage(error, "--interval takes the minutes between samples");
    if (!options_allow_one(options, "only-up only-down", error))
        return false;
    for (const struct option_spec *option = record_options; options_flag(options, "quick") && option->name;
         option++)
        if (options_has(options, option->name) || minutes > 0)
            return fail_conflict(error, minutes > 0 ? "interval" : option->name, "quick");
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare_fields(&answer, request, is_summary ? &summary_set : request->verb->fields, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error) ||
        !selection_open(&selection, NEED_PROCESSES | NEED_INVENTORY | (is_summary ? NEED_CLUSTER_STATE : 0),
                        error))
        return false;

    struct uptime_plan plan = {selection_sampled_window(&selection), (int64_t)fmin(minutes * MINUTE_MS, 1e15),
                               options_flag(options, "quick")};
    /* What is yet to come is no outage. */
    if (request->now_ms > plan.window.from_ms && !selection.window_is_open)
        plan.window.to_ms = MIN(plan.window.to_ms, request->now_ms);
    if (plan.is_quick) {
        plan.window = uptime_known_window(selection.analysis, &selection.filter);
        plan.window.from_ms = MIN(plan.window.from_ms, plan.window.to_ms);
        analysis_set_window(selection.analysis, plan.window);
    }
    struct scan_plan scan = selection_plan(&selection, GROUP_BY_NODE);
    g_autoptr(GArray) spans = uptime_find(selection.analysis, &scan, &plan);
    if (spans->len == 0)
        warn_empty(&selection, "samples");
    if (is_summary && !plan.is_quick && spans->len > 0 &&
        uptime_known_window(selection.analysis, &selection.filter).from_ms - plan.window.from_ms > DAY_MS)
        warn_user(request->warner,
                  "the time before the first sample counts as an outage; --quick leaves it out");
    if (is_summary) {
        show_summary(&answer, &selection, spans, plan.window);
        return true;
    }
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(struct uptime_span));
    for (guint i = 0; i < spans->len; i++)
        if (!options_flag(options,
                          g_array_index(spans, struct uptime_span, i).is_up ? "only-down" : "only-up"))
            g_array_append_val(wanted, g_array_index(spans, struct uptime_span, i));
    if (answer_list(&answer, wanted) == 0 && spans->len > 0)
        warn_user(request->warner, "no stretch of time is of that kind; try fewer filters");
    return true;
}

const struct verb verb_uptime = {
    .name = "uptime",
    .operands = "[LOG...]",
    .summary = "Show when nodes and their GPUs were up",
    .options = (const struct option_spec *const[]){window_options, record_options, uptime_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = span_fields, .aliases = span_aliases},
    .privacy = PRIVACY_PUBLIC,
    .run = run_uptime,
};
