/* jobsight load: what was used on each node, over time. */
#include "analysis/load.h"
#include "analysis/capacity.h"
#include "base/hostlist.h"
#include "query/answer.h"
#include "query/figures.h"
#include "query/selection.h"

static const struct option_spec load_options[] = {
    {"hourly", NULL, OPTION_FLAG, NULL, "Averages by hour (the default)"},
    {"half-hourly", NULL, OPTION_FLAG, NULL, "By half hour"},
    {"half-daily", NULL, OPTION_FLAG, NULL, "By half day"},
    {"daily", NULL, OPTION_FLAG, NULL, "By day"},
    {"weekly", NULL, OPTION_FLAG, NULL, "By week, from Monday"},
    {"none", NULL, OPTION_FLAG, NULL, "Every sample"},
    {"group", NULL, OPTION_FLAG, NULL, "Add the nodes up"},
    {"all", NULL, OPTION_FLAG, NULL, "All rows (the default)"},
    {"last", NULL, OPTION_FLAG, NULL, "Only each node's latest"},
    {"compact", NULL, OPTION_FLAG, NULL, "Leave out the times with no samples"},
    {0},
};

static const struct {
    const char *option;
    int64_t length_ms;
} buckets[] = {
    {"hourly", HOUR_MS}, {"half-hourly", HOUR_MS / 2}, {"half-daily", DAY_MS / 2},
    {"daily", DAY_MS},   {"weekly", WEEK_MS},          {"none", 0},
};

/* What the rows of one table have in common. */
struct load_table {
    const struct load_series *series;
    GPtrArray *hosts;
    const char *cluster; /* NULL unless it is needed to tell the node from another */
    struct capacity capacity;
    char *description;
    int64_t now_ms;
};

struct shown_load {
    const struct load_table *table;
    int64_t time_ms;
    const struct totals *totals;
    const struct whole_means *whole; /* may be NULL */
};

enum {
    RELATIVE = 16
};

static struct value get_figure(void *data, int argument)
{
    const struct shown_load *row = data;
    enum level level = (enum level)(argument & ~RELATIVE);
    double mean = totals_average(row->totals, level);
    return value_of_number(argument & RELATIVE ? level_relative(level, mean, &row->table->capacity)
                                               : level_in_field_unit(level, mean));
}

static struct value get_rate(void *row, int amount)
{
    return rate_in_field_unit((enum amount)amount, totals_per_second(((const struct shown_load *)row)->totals,
                                                                     (enum amount)amount));
}

static struct value get_whole(void *row, int figure)
{
    const struct whole_means *whole = ((const struct shown_load *)row)->whole;
    return value_of_count(whole && whole->known >> figure & 1 ? whole->mean[figure] : NAN);
}

enum fact {
    TIME,
    NOW,
    GPUS,
    HOSTS,
};

static struct value get_fact(void *data, int fact)
{
    const struct shown_load *row = data;
    if (fact == HOSTS)
        return value_of_names(row->table->hosts);
    if (fact == GPUS)
        return value_of_integer(row->totals->known & KNOWN_GPU_SET ? row->totals->gpu_set : UNKNOWN);
    return value_of_integer(fact == NOW ? row->table->now_ms : row->time_ms);
}

#define RELATIVE_FIELD(names, level, help)                                                                   \
    {                                                                                                        \
        names, KIND_NUMBER(PERCENT, NEAREST), get_figure, (level) | RELATIVE, FIELD_NEEDS_CAPACITY, help     \
    }

#define WHOLE_FIELD(name, unit, figure, help)                                                                \
    {                                                                                                        \
        "node-" name, KIND_COUNT_OF(unit), get_whole, figure, FIELD_OF_WHOLE_NODE, help                      \
    }

static const struct field_spec fields[] = {
    {"host Hostname", KIND_HOSTS, get_fact, HOSTS, 0, "The node, or nodes"},
    {"datetime DateTime", KIND_TIME, get_fact, TIME, 0, "The start of the bucket, or the sample's time"},
    {"date Date", KIND_TIME, get_fact, TIME, FIELD_DATE, "Its date"},
    {"time Time", KIND_TIME, get_fact, TIME, FIELD_CLOCK, "Its time of day"},
    {"cpu Cpu", KIND_NUMBER(PERCENT, DOWN), get_figure, LEVEL_CPU_PCT, 0, "CPU use, where 100 is one core"},
    {"mem VirtualGB", KIND_NUMBER(GIB, DOWN), get_figure, LEVEL_VIRTUAL_KIB, 0,
     "Virtual data and stack in GiB"},
    {"res ResidentGB", KIND_NUMBER(GIB, DOWN), get_figure, LEVEL_RESIDENT_KIB, 0, "Resident memory in GiB"},
    {"gpu Gpu", KIND_NUMBER(PERCENT, DOWN), get_figure, LEVEL_GPU_PCT, FIELD_OF_GPUS,
     "GPU use, where 100 is one card"},
    {"gpumem GpuGB", KIND_NUMBER(GIB, DOWN), get_figure, LEVEL_GPU_KIB, FIELD_OF_GPUS, "GPU memory in GiB"},
    RELATIVE_FIELD("rcpu RelativeCpu", LEVEL_CPU_PCT, "Percent of the cores"),
    RELATIVE_FIELD("rmem RelativeVirtualMem", LEVEL_VIRTUAL_KIB, "Virtual memory as percent of the memory"),
    RELATIVE_FIELD("rres RelativeResidentMem", LEVEL_RESIDENT_KIB,
                   "Resident memory as percent of the memory"),
    RELATIVE_FIELD("rgpu RelativeGpu", LEVEL_GPU_PCT, "Percent of the cards"),
    RELATIVE_FIELD("rgpumem RelativeGpuMem", LEVEL_GPU_KIB, "Percent of the GPU memory"),
    {"sm Sm", KIND_NUMBER(PERCENT, DOWN), get_figure, LEVEL_GPU_SM_PCT, FIELD_OF_GPUS,
     "SM activity, where 100 is all of one card"},
    RATE_FIELDS(get_rate),
    WHOLE_FIELD("eth-in", BYTES, WHOLE_ETHERNET_IN, "Bytes a second into its Ethernet ports"),
    WHOLE_FIELD("eth-out", BYTES, WHOLE_ETHERNET_OUT, "And out of them"),
    WHOLE_FIELD("rdma-in", BYTES, WHOLE_RDMA_IN, "Bytes a second into its InfiniBand and RDMA ports"),
    WHOLE_FIELD("rdma-out", BYTES, WHOLE_RDMA_OUT, "And out of them"),
    WHOLE_FIELD("disk-read", BYTES, WHOLE_DISK_IN, "Bytes a second read from its disks"),
    WHOLE_FIELD("disk-written", BYTES, WHOLE_DISK_OUT, "And written to them"),
    WHOLE_FIELD("nfs-read", BYTES, WHOLE_NFS_IN, "Bytes a second that it read from NFS servers"),
    WHOLE_FIELD("nfs-written", BYTES, WHOLE_NFS_OUT, "And wrote to them"),
    WHOLE_FIELD("lustre-read", BYTES, WHOLE_LUSTRE_IN, "Bytes a second that it read from Lustre"),
    WHOLE_FIELD("lustre-written", BYTES, WHOLE_LUSTRE_OUT, "And wrote to it"),
    WHOLE_FIELD("cpupower", NONE, WHOLE_CPU_WATTS, "Watts of all its CPUs and memory"),
    WHOLE_FIELD("gpupower", NONE, WHOLE_GPU_WATTS, "Watts of all its cards"),
    WHOLE_FIELD("scratch", KIB, WHOLE_SCRATCH_KIB, "KiB of its scratch space in use"),
    {"gpus Gpus", KIND_GPUS, get_fact, GPUS, 0, "The cards in use"},
    {"now Now", KIND_TIME, get_fact, NOW, 0, "The present time"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "date,time,cpu,mem,gpu,gpumem"},
    {"devices", "sm," RATE_NAMES},
    {"network", "node-eth-in,node-eth-out,node-rdma-in,node-rdma-out"},
    {"storage", "node-disk-read,node-disk-written,node-nfs-read,node-nfs-written,node-lustre-read,node-"
                "lustre-written,node-scratch"},
    {"power", "node-cpupower,node-gpupower"},
    {"Default", "Date,Time,Cpu,ResidentGB,Gpu,GpuGB,Gpus"},
    {0},
};

static const struct field_set load_fields = {
    .fields = fields,
    .aliases = aliases,
    .own_default = "date,time,cpu,res,gpu,gpumem",
    .json_default = "host,datetime,cpu,mem,res,gpu,gpumem,devices",
};

static bool parse_bucket(const struct request *request, int64_t *bucket_ms, GError **error)
{
    const struct options *options = request->options;
    bool latest_sample = options_flag(options, "last") && !options_flag(options, "group") &&
                         !request->dialect->last_load_is_bucket;
    *bucket_ms = latest_sample ? 0 : HOUR_MS;
    const char *chosen = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(buckets); i++) {
        if (!options_flag(options, buckets[i].option))
            continue;
        if (chosen)
            return fail_conflict(error, chosen, buckets[i].option);
        chosen = buckets[i].option;
        *bucket_ms = buckets[i].length_ms;
    }
    if (!options_allow_one(options, "all last", error))
        return false;
    return *bucket_ms > 0 || !options_flag(options, "group") ||
           fail_usage(error, "--group needs buckets, since nodes are not sampled at the same times");
}

static void table_free(gpointer data)
{
    struct load_table *table = data;
    g_ptr_array_unref(table->hosts);
    g_free(table->description);
    g_free(table);
}

static struct load_table *table_new(struct analysis *analysis, const struct load_series *series,
                                    bool needs_capacity)
{
    struct load_table *table = g_new0(struct load_table, 1);
    *table = (struct load_table){.series = series, .hosts = g_ptr_array_new(), .now_ms = analysis->now_ms};
    GString *description = g_string_new(NULL);
    for (guint i = 0; i < series->nodes->len; i++) {
        const struct load_node *node = &g_array_index(series->nodes, struct load_node, i);
        struct capacity capacity =
            needs_capacity ? capacity_at(analysis, node->node, node->first_sample_ms) : (struct capacity){0};
        capacity_add(&table->capacity, &capacity, i == 0);
        g_string_append_printf(description, "%s%s", i ? "|||" : "",
                               capacity.description ? capacity.description : "Unknown");
        g_ptr_array_add(table->hosts, (gpointer)node->node->name);
    }
    const struct node *first = g_array_index(series->nodes, struct load_node, 0).node;
    for (guint i = first->index - (first->index > 0);
         series->nodes->len == 1 && i <= first->index + 1 && i < analysis->nodes->len; i++)
        if (i != first->index &&
            strcmp(((const struct node *)analysis->nodes->pdata[i])->name, first->name) == 0)
            table->cluster = first->cluster;
    table->description = g_string_free(description, FALSE);
    return table;
}

/* Returns how many have a capacity. */
static guint drop_unknown_nodes(const struct answer *answer, struct analysis *analysis, GPtrArray *all)
{
    guint known = 0;
    for (guint i = all->len; i-- > 0;) {
        const struct load_node *node =
            &g_array_index(((struct load_series *)all->pdata[i])->nodes, struct load_node, 0);
        if (capacity_at(analysis, node->node, node->first_sample_ms).description)
            known++;
        else if (answer->request->dialect->drops_nodes_without_capacity)
            g_ptr_array_remove_index(all, i);
    }
    return known;
}

static GArray *table_rows(const struct load_table *table, const struct selection *selection,
                          int64_t bucket_ms)
{
    static const struct totals nothing = {0};
    const struct options *options = selection->request->options;
    const GArray *found = table->series->rows;
    bool only_last = options_flag(options, "last");
    bool pads = bucket_ms > 0 && !only_last && !options_flag(options, "compact") &&
                options_number(options, "all", true);
    struct window padded = selection->window;
    if (selection->logs.files)
        padded = selection_sampled_window(selection);
    else if (selection->window_is_open)
        padded = (struct window){g_array_index(found, struct load_row, 0).time_ms,
                                 g_array_index(found, struct load_row, found->len - 1).time_ms};

    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct shown_load));
    int64_t next_ms = pads ? load_bucket_start(padded.from_ms, bucket_ms) : 0;
    for (guint i = only_last ? found->len - 1 : 0; i <= found->len; i++) {
        const struct load_row *row = i < found->len ? &g_array_index(found, struct load_row, i) : NULL;
        for (; pads && (row ? next_ms < row->time_ms : next_ms <= padded.to_ms); next_ms += bucket_ms)
            g_array_append_vals(rows, &(struct shown_load){table, next_ms, &nothing, NULL}, 1);
        if (row) {
            g_array_append_vals(rows, &(struct shown_load){table, row->time_ms, &row->totals, &row->whole},
                                1);
            next_ms = row->time_ms + bucket_ms;
        }
    }
    return rows;
}

static bool shows_host(const struct layout *layout)
{
    for (guint i = 0; i < layout->fields->len; i++)
        if (g_array_index(layout->fields, struct shown_field, i).spec->kind.type == TYPE_HOSTS)
            return true;
    return false;
}

/* Returns how many rows it showed. */
static guint show_table(const struct answer *answer, const struct load_table *table, const GArray *rows)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++)
        if (answer_takes(answer, &g_array_index(rows, struct shown_load, i)))
            g_ptr_array_add(shown, &g_array_index(rows, struct shown_load, i));
    if (shown->len == 0)
        return 0;
    answer_sort(answer, shown);

    g_autofree char *name = hostlist_compress(table->hosts, false);
    g_autofree char *title =
        shows_host(&answer->layout)
            ? NULL
            : g_strconcat("HOST: ", name, table->cluster ? " in " : NULL, table->cluster, NULL);
    g_autofree char *cards = g_strdup_printf("%.0f", table->capacity.cards);
    const char *const system[] = {"hostname", name,  "description", table->description,
                                  "gpucards", cards, NULL};
    answer_section(answer, &(struct table_section){.title = title, .system = system});
    for (guint i = 0; i < shown->len; i++)
        answer_row(answer, shown->pdata[i]);
    return shown->len;
}

static void fit_layout(struct answer *answer, const GPtrArray *all, bool more_may_come)
{
    bool any_gpu = more_may_come;
    for (guint s = 0; s < all->len; s++) {
        const GArray *rows = ((const struct load_series *)all->pdata[s])->rows;
        for (guint i = 0; i < rows->len; i++) {
            const struct load_row *row = &g_array_index(rows, struct load_row, i);
            any_gpu = any_gpu || totals_use_gpus(&row->totals);
            if (i > 0 && answer->request->dialect->scales_tables)
                layout_tell_times_apart(&answer->layout, row[-1].time_ms, row->time_ms);
        }
    }
    if (!any_gpu)
        answer_drop_gpu_fields(answer);
}

/* sonalyze's JSON describes each node. */
static unsigned needs_of(const struct answer *answer)
{
    bool describes =
        answer->layout.format == FORMAT_STRING_JSON || answer->layout.format == FORMAT_NATIVE_JSON;
    return needs_of_fields(answer->traits | (describes ? FIELD_NEEDS_CAPACITY : 0));
}

/* Nodes are read in batches, and shown as they come, so that memory does not grow with their number. */
struct load_output {
    struct answer *answer;
    const struct selection *selection;
    int64_t bucket_ms;
    GPtrArray *waiting; /* of struct load_series */
    bool has_begun;
    size_t nodes, nodes_with_capacity, rows;
};

/* Where each row names its node. */
static bool sorts_across_nodes(const struct answer *answer)
{
    enum output_format format = answer->layout.format;
    return !answer_streams(answer) && shows_host(&answer->layout) && format != FORMAT_STRING_JSON &&
           format != FORMAT_NATIVE_JSON;
}

static void show_as_one_table(struct load_output *output)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(table_free);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct shown_load));
    for (guint i = 0; i < output->waiting->len; i++) {
        g_ptr_array_add(tables, table_new(output->selection->analysis, output->waiting->pdata[i],
                                          needs_of(output->answer) & NEED_CAPACITY));
        g_autoptr(GArray) rows = table_rows(tables->pdata[i], output->selection, output->bucket_ms);
        g_array_append_vals(all, rows->data, rows->len);
    }
    answer_section(output->answer, NULL);
    output->rows = answer_rows(output->answer, all);
}

static void show_waiting(struct load_output *output, bool more_may_come)
{
    struct answer *answer = output->answer;
    if (!output->has_begun) {
        fit_layout(answer, output->waiting, more_may_come);
        answer_begin(answer);
        output->has_begun = true;
    }
    if (sorts_across_nodes(answer)) {
        show_as_one_table(output);
        return;
    }
    for (guint i = 0; i < output->waiting->len; i++) {
        struct load_table *table = table_new(output->selection->analysis, output->waiting->pdata[i],
                                             needs_of(answer) & NEED_CAPACITY);
        g_autoptr(GArray) rows = table_rows(table, output->selection, output->bucket_ms);
        output->rows += show_table(answer, table, rows);
        table_free(table);
    }
    g_ptr_array_set_size(output->waiting, 0);
}

static bool show_load(struct load_output *output, GError **error)
{
    struct analysis *analysis = output->selection->analysis;
    bool is_grouped = options_flag(output->selection->request->options, "group");
    bool needs_capacity = output->answer->traits & FIELD_NEEDS_CAPACITY;
    struct record_filter filter = output->selection->filter;
    struct scan_plan plan = selection_plan(output->selection, GROUP_BY_NODE);
    plan.filter = &filter;
    while (filter.end_node < analysis->nodes->len) {
        filter.first_node = filter.end_node;
        filter.end_node =
            load_batch_end(analysis, &output->selection->filter, filter.first_node, output->bucket_ms);
        g_autoptr(GPtrArray) batch = load_find(analysis, &plan, output->bucket_ms);
        output->nodes += batch->len;
        output->nodes_with_capacity +=
            needs_capacity ? drop_unknown_nodes(output->answer, analysis, batch) : batch->len;
        for (guint i = 0; i < batch->len; i++) {
            if (output->answer->traits & FIELD_OF_WHOLE_NODE)
                load_add_whole_node(analysis, batch->pdata[i], output->bucket_ms);
            g_ptr_array_add(output->waiting, batch->pdata[i]);
        }
        g_ptr_array_set_free_func(batch, NULL);
        if (is_grouped)
            load_group(output->waiting);
        else if (output->nodes_with_capacity > 0 && filter.end_node < analysis->nodes->len &&
                 !sorts_across_nodes(output->answer))
            show_waiting(output, true);
    }
    if (output->nodes > 0 && output->nodes_with_capacity == 0)
        return fail_without_capacity(error);
    show_waiting(output, false);
    answer_end(output->answer);
    return true;
}

static bool run_load(const struct request *request, GError **error)
{
    struct selection_defaults defaults = {.dropped_commands =
                                              request->dialect->drops_shells ? SONALYZE_SHELLS : NULL};
    int64_t bucket_ms = 0;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!parse_bucket(request, &bucket_ms, error) || !answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &defaults, error) ||
        !selection_open(&selection, needs_of(&answer), error))
        return false;
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func(load_series_free);
    struct load_output output = {
        .answer = &answer, .selection = &selection, .bucket_ms = bucket_ms, .waiting = waiting};
    if (!show_load(&output, error))
        return false;
    if (output.nodes == 0)
        warn_empty(&selection, "samples");
    else if (output.rows == 0)
        warn_user(request->warner, "no row passes -q");
    return true;
}

const struct verb verb_load = {
    .name = "load",
    .operands = "[LOG...]",
    .summary = "Show what was used on each node, over time",
    .options = (const struct option_spec *const[]){window_options, record_options, load_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &load_fields,
    .privacy = PRIVACY_PUBLIC,
    .run = run_load,
};
