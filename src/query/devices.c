/* jobsight devices: what passed through each port, disk and network file system of a node. */
#include "analysis/flows.h"
#include "query/answer.h"
#include "query/figures.h"
#include "query/selection.h"

enum fact {
    TIME,
    HOST,
    CLASS,
    DEVICE,
    WATTS
};

static struct value get_fact(void *row, int fact)
{
    const struct flow *flow = row;
    switch (fact) {
    case TIME:
        return value_of_integer(flow->time_ms);
    case HOST:
        return value_of_text(flow->node->name);
    case CLASS:
        return value_of_text(flow->class);
    case DEVICE:
        return value_of_text(flow->device);
    default:
        return value_of_number(flow->of[FLOW_ENERGY_MJ] / (double)flow->span_ms);
    }
}

static struct value get_figure(void *row, int figure)
{
    const struct flow *flow = row;
    return value_of_count(figure < FLOW_FIRST_LEVEL ? flow->of[figure] * SECOND_MS / (double)flow->span_ms
                                                    : flow->of[figure]);
}

static const struct field_spec fields[] = {
    {"time", KIND_TIME, get_fact, TIME, 0, "The sample's time"},
    {"host", KIND_TEXT, get_fact, HOST, 0, "The node"},
    {"class", KIND_TEXT, get_fact, CLASS, 0, "What kind of device it is"},
    {"device", KIND_TEXT, get_fact, DEVICE, 0, "Its name"},
    {"in", KIND_COUNT_OF(BYTES), get_figure, FLOW_RECEIVED_BYTES, 0, "Bytes a second received or read"},
    {"out", KIND_COUNT_OF(BYTES), get_figure, FLOW_SENT_BYTES, 0, "Bytes a second sent or written"},
    {"power", KIND_NUMBER(NONE, NEAREST), get_fact, WATTS, 0, "Watts"},
    {"used", KIND_COUNT_OF(KIB), get_figure, FLOW_USED_KIB, 0, "KiB of scratch space in use"},
    {"size", KIND_COUNT_OF(KIB), get_figure, FLOW_SIZE_KIB, 0, "KiB of it in all"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "time,host,class,device,in,out,power,used,size"},
    {0},
};

struct flow_output {
    const struct answer *answer;
    GArray *held;
    size_t shown;
};

static void add_flow(void *context, const struct flow *flow)
{
    struct flow_output *output = context;
    if (!answer_takes(output->answer, (void *)flow))
        return;
    output->shown++;
    if (answer_streams(output->answer))
        answer_row(output->answer, (void *)flow);
    else
        g_array_append_vals(output->held, flow, 1);
}

static bool run_devices(const struct request *request, GError **error)
{
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error) ||
        !selection_open(&selection, 0, error))
        return false;
    g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof(struct flow));
    struct flow_output output = {&answer, held, 0};
    answer.layout.time_step_ms = SECOND_MS;
    answer_begin(&answer);
    answer_section(&answer, NULL);
    for (guint i = 0; i < selection.analysis->nodes->len; i++) {
        struct node *node = selection.analysis->nodes->pdata[i];
        if (filter_takes_node(&selection.filter, node))
            flows_walk(selection.analysis, node, selection.window, SOURCE_AGENT, add_flow, &output);
    }
    answer_rows(&answer, held);
    answer_end(&answer);
    if (output.shown == 0)
        warn_empty(&selection, "readings of devices");
    return true;
}

const struct verb verb_devices = {
    .name = "devices",
    .summary = "List the traffic of nodes' ports, disks and file systems",
    .options = (const struct option_spec *const[]){window_options, answer_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases, .json_default = "default"},
    .privacy = PRIVACY_STAFF,
    .run = run_devices,
};
