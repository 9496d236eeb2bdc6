/* jobsight node and config: what each node has. */
#include "analysis/capacity.h"
#include "base/text.h"
#include "query/listing.h"

struct node_row {
    const char *host;
    const char *timestamp;
    struct capacity capacity;
    const struct configured_nodes *configured; /* may be NULL */
    int64_t numa_nodes;
    const char *distances, *topology_svg, *topology_text;
};

enum node_fact {
    TIMESTAMP,
    HOST,
    DESCRIPTION,
    DISTANCES,
    TOPOLOGY_SVG,
    TOPOLOGY_TEXT,
    FIRST_NUMBER,
    CORES = FIRST_NUMBER,
    NUMA_NODES,
    MEMORY,
    CARDS,
    GPU_MEMORY,
    TRUSTS_PERCENT,
    CROSS_NODE_JOBS,
};

static struct value get_node_fact(void *data, int fact)
{
    const struct node_row *row = data;
    const struct capacity *has = &row->capacity;
    const char *const texts[] = {row->timestamp, row->host,         has->description,
                                 row->distances, row->topology_svg, row->topology_text};
    const int64_t numbers[] = {(int64_t)fmin(has->cores, 1e18),
                               row->numa_nodes,
                               (int64_t)fmin(has->memory_gib, 1e18),
                               (int64_t)fmin(has->cards, 1e18),
                               (int64_t)fmin(has->gpu_memory_gib, 1e18),
                               row->configured && row->configured->trusts_gpu_memory_pct,
                               row->configured && row->configured->has_cross_node_jobs};
    return fact < FIRST_NUMBER ? value_of_text(texts[fact]) : value_of_integer(numbers[fact - FIRST_NUMBER]);
}

static const struct field_spec node_fields[] = {
    {"timestamp Timestamp", KIND_TEXT, get_node_fact, TIMESTAMP, 0, "When it was described"},
    {"host Hostname", KIND_TEXT, get_node_fact, HOST, 0, "The node"},
    {"desc Description", KIND_TEXT, get_node_fact, DESCRIPTION, 0, "Its processors, memory and cards"},
    {"cores CpuCores", KIND_INTEGER, get_node_fact, CORES, 0, "Its logical cores"},
    {"numas NumaNodes", KIND_INTEGER, get_node_fact, NUMA_NODES, 0, "Its NUMA nodes"},
    {"mem MemGB", KIND_COUNT_OF(GIB), get_node_fact, MEMORY, 0, "Its GiB of memory"},
    {"gpus GpuCards", KIND_INTEGER, get_node_fact, CARDS, 0, "Its cards"},
    {"gpumem GpuMemGB", KIND_COUNT_OF(GIB), get_node_fact, GPU_MEMORY, 0, "Their GiB together"},
    {"gpumempct GpuMemPct", KIND_BOOLEAN, get_node_fact, TRUSTS_PERCENT, 0,
     "GPU memory is worked out from its percentage"},
    {"xnode CrossNodeJobs", KIND_BOOLEAN, get_node_fact, CROSS_NODE_JOBS, 0, "Its job ids are the cluster's"},
    {"distances Distances", KIND_TEXT, get_node_fact, DISTANCES, 0, "Between its NUMA nodes"},
    {"toposvg TopoSVG", KIND_TEXT, get_node_fact, TOPOLOGY_SVG, 0, "Its topology as SVG, in base64"},
    {"topotext TopoText", KIND_TEXT, get_node_fact, TOPOLOGY_TEXT, 0, "The same as text"},
    {0},
};

static const struct field_alias node_aliases[] = {
    {"default", "host,cores,mem,gpus,gpumem,desc"},
    {"Default", "Hostname,CpuCores,MemGB,GpuCards,GpuMemGB,Description"},
    {"all", "timestamp,host,desc,cores,numas,mem,gpus,gpumem,gpumempct,distances"},
    {"All", "Timestamp,Hostname,Description,CpuCores,NumaNodes,MemGB,GpuCards,GpuMemGB,GpuMemPct,Distances"},
    {0},
};

static const struct field_alias config_aliases[] = {
    {"default", "host,cores,mem,gpus,gpumem,xnode,desc"},
    {"Default", "Hostname,CpuCores,MemGB,GpuCards,GpuMemGB,CrossNodeJobs,Description"},
    {"all", "timestamp,host,desc,xnode,cores,mem,gpus,gpumem,gpumempct"},
    {"All", "Timestamp,Hostname,Description,CrossNodeJobs,CpuCores,MemGB,GpuCards,GpuMemGB,GpuMemPct"},
    {0},
};

struct node_search {
    struct analysis *analysis;
    GArray *rows;
};

static const char *kept_text(struct analysis *analysis, const struct record_ref *record, enum metric metric)
{
    return ref_text(record, metric) ? analysis_name(analysis, ref_text(record, metric)) : NULL;
}

static bool add_description(void *context, const struct record_ref *record)
{
    const struct node_search *search = context;
    g_autoptr(GString) time = g_string_new(ref_text(record, METRIC_TIME_AS_WRITTEN));
    if (time->len == 0)
        time_append_iso(time, time_floor(record->time_ms, SECOND_MS));
    struct node_row row = {
        .host = record->node->name,
        .timestamp = analysis_name(search->analysis, time->str),
        .capacity = capacity_described(search->analysis, record),
        .numa_nodes = ref_number(record, METRIC_NUMA_NODES),
        .distances = kept_text(search->analysis, record, METRIC_NUMA_DISTANCES),
        .topology_svg = kept_text(search->analysis, record, METRIC_TOPOLOGY_SVG),
        .topology_text = kept_text(search->analysis, record, METRIC_TOPOLOGY_TEXT),
    };
    g_array_append_val(search->rows, row);
    return true;
}

/* Leaves out the hosts that have rows already. */
static void add_configured(const struct selection *selection, GArray *rows)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++)
        g_hash_table_add(listed, (gpointer)node_day_of(g_array_index(rows, struct node_row, i).host, 0).node);
    for (guint c = 0; c < selection->analysis->configs->len; c++) {
        const struct site_config *config = selection->analysis->configs->pdata[c];
        for (guint i = 0; i < config->hosts->len; i++) {
            const char *host = config->hosts->pdata[i];
            const struct configured_nodes *configured = site_config_find(config, host);
            struct node_row row = {
                host, configured->timestamp, capacity_configured(configured), configured, UNKNOWN, NULL, NULL,
                NULL};
            if (filter_takes_node(&selection->filter,
                                  &(struct node){.name = host, .cluster = config->cluster}) &&
                (g_hash_table_size(listed) == 0 || !g_hash_table_contains(listed, node_day_of(host, 0).node)))
                g_array_append_val(rows, row);
        }
    }
}

/* config is the capacity that queries use: each node's newest description, or else what is configured. */
static bool run_node(const struct request *request, GError **error)
{
    bool is_config = request->verb == &verb_config;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error))
        return false;
    /* A configuration by itself is source enough. */
    selection.logs.is_used |= selection.logs.config && !options_has(request->options, "store");
    bool has_logs = selection.logs.tree || selection.logs.files;
    if (!selection_open(&selection, !has_logs ? 0 : is_config ? NEED_CAPACITY : NEED_INVENTORY, error))
        return false;

    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct node_row));
    struct window window = selection.window;
    window.from_ms = MAX(0, window.from_ms - (is_config ? INVENTORY_LOOK_BACK_MS : 0));
    for (guint i = 0; i < selection.analysis->nodes->len; i++) {
        const struct node *node = selection.analysis->nodes->pdata[i];
        guint before = rows->len;
        if (filter_takes_node(&selection.filter, node))
            records_walk(selection.analysis, node, TOPIC_INVENTORY, KIND_NODE_INFO, window, add_description,
                         &(struct node_search){selection.analysis, rows});
        if ((is_config || options_flag(request->options, "newest")) && rows->len > before + 1)
            g_array_remove_range(rows, before, rows->len - before - 1);
        if (is_config && rows->len > before)
            g_array_index(rows, struct node_row, before).configured = node->configured;
    }
    if (is_config || rows->len == 0)
        add_configured(&selection, rows);
    g_array_sort(rows, names_compare);
    if (answer_list(&answer, rows) == 0)
        warn_empty(&selection, "node descriptions");
    return true;
}

static const struct option_spec node_options[] = {
    {"newest", NULL, OPTION_FLAG, NULL, "Only each node's last description"},
    {0},
};

const struct verb verb_node = {
    .name = "node",
    .operands = "[LOG...]",
    .summary = "List the nodes' descriptions",
    .options = (const struct option_spec *const[]){window_options, node_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields =
        &(const struct field_set){.fields = node_fields, .aliases = node_aliases, .json_default = "all"},
    .privacy = PRIVACY_MACHINE,
    .run = run_node,
};

const struct verb verb_config = {
    .name = "config",
    .operands = "[LOG...]",
    .summary = "List the capacity that each node is taken to have",
    .options = listing_options,
    .fields =
        &(const struct field_set){.fields = node_fields, .aliases = config_aliases, .json_default = "all"},
    .privacy = PRIVACY_MACHINE,
    .run = run_node,
};
