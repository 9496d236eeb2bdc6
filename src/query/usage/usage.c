/* jobsight usage: hours by user, project and so on. */
#include "query/answer.h"
#include "query/figures.h"
#include "query/usage/shared_figures.h"

static const struct option_spec usage_options[] = {
    {"by", NULL, OPTION_TEXT, "WHAT", "user, project, cluster, node, discipline..."},
    {"per", NULL, OPTION_TEXT, "PERIOD", "day, week, month, quarter or year"},
    {"period", NULL, OPTION_TEXT, "WHEN", "Such as 2025-Q1, in place of --from and --to"},
    {"quick", NULL, OPTION_FLAG, NULL, "Split jobs by time, and not by their samples"},
    {0},
};

enum usage_column {
    NAME,
    CLUSTER,
    PERIOD,
    JOBS,
    USERS,
    PROJECTS,
    NODES,
};

static const char *cluster_of(const struct usage_group *group)
{
    return group->cluster && *group->cluster ? group->cluster : NULL;
}

static struct value get_column(void *row, int column)
{
    const struct usage_group *group = row;
    if (column == PERIOD)
        return value_of_text(group->period ? period_label(group->period, MAX(0, group->period_ms)) : NULL);
    if (column < PERIOD)
        return value_of_text(column == NAME ? group->name : cluster_of(group));
    if (group->sum && column != JOBS)
        return value_of_integer(column == USERS   ? group->sum->users
                                : column == NODES ? group->sum->nodes
                                                  : group->sum->projects);
    return value_of_integer(column == JOBS ? (int64_t)group->jobs
                                           : g_hash_table_size(column == USERS   ? group->users
                                                               : column == NODES ? group->nodes
                                                                                 : group->projects));
}

static struct value get_wait(void *group, int pct)
{
    const struct usage_sum *sum = ((const struct usage_group *)group)->sum;
    return value_of_count(sum ? sum->waits_ms[(pct > 50) + (pct > 90)]
                              : usage_group_wait_ms(group, pct / 100.0));
}

static const struct field_spec fields[] = {
    {"period", KIND_TEXT, get_column, PERIOD, 0, "With --per, such as 2025-03"},
    {"name", KIND_TEXT, get_column, NAME, 0, "The user, project or whatever; none for the rest of the work"},
    {"cluster", KIND_TEXT, get_column, CLUSTER, 0, "Of a user, a partition or a node"},
    {"jobs", KIND_INTEGER, get_column, JOBS, 0,
     "Jobs that ran then, so a long one counts in several periods"},
    {"users", KIND_INTEGER, get_column, USERS, 0, "Their distinct users"},
    {"projects", KIND_INTEGER, get_column, PROJECTS, 0, "Their distinct projects"},
    {"nodes", KIND_INTEGER, get_column, NODES, 0, "Their distinct nodes"},
    {"wait", KIND_DURATION, get_wait, 50, 0, "The median wait in the queue of the jobs that began"},
    {"wait_90", KIND_DURATION, get_wait, 90, 0, "The wait that nine in ten stayed within"},
    {"wait_max", KIND_DURATION, get_wait, 100, 0, "The longest"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "name,jobs,users,nodes,cpu_hours,alloc_cpu_hours,cpu_eff,gpu_hours,gpu_eff,wait"},
    {"all",
     "period,name,cluster,jobs,jobs_begun,users,projects,nodes,cpu_hours,gpu_hours,mem_hours,alloc_cpu_hours,"
     "alloc_gpu_hours,alloc_mem_hours,cpu_eff,gpu_eff,mem_eff,node_hours,energy_kwh,wait,wait_90,wait_max"},
    {0},
};

static bool parse_request(const struct options *options, enum usage_key *key, struct split *split,
                          GError **error)
{
    const char *by = options_text(options, "by"), *per = options_text(options, "per"),
               *period = options_text(options, "period");
    while (by && *key < USAGE_BY_NOTHING && g_ascii_strcasecmp(usage_key_names[*key], by) != 0)
        ++*key;
    if (*key == USAGE_BY_NOTHING)
        return fail_value(error, "by",
                          "user, project, cluster, partition, node, card, discipline, "
                          "framework, task, application or command",
                          by);
    split->is_by_node = *key == USAGE_BY_NODE;
    if (per && !period_named(per, &split->period))
        return fail_value(error, "per", "day, week, month, quarter or year", per);
    if (period && (options_has(options, "from") || options_has(options, "to")))
        return fail_conflict(error, options_has(options, "from") ? "from" : "to", "period");
    return !period || period_parse(period, (enum period[1]){0}, &split->window) ||
           fail_value(error, "period", PERIOD_FORMS, period);
}

static void choose_default_fields(struct answer *answer, const struct usage_table *table)
{
    bool has_gpus = false, has_clusters = false;
    for (guint i = 0; i < table->groups->len; i++) {
        const struct usage_group *group = table->groups->pdata[i];
        has_gpus |= group->tally.of[TALLY_ALLOCATED + RESOURCE_GPU] > 0;
        has_clusters |= g_strcmp0(cluster_of(group), cluster_of(table->groups->pdata[0])) != 0;
    }
    g_autofree char *words =
        g_strconcat(table->period ? "period," : "", has_clusters ? "cluster," : "", "default", NULL);
    if (answer->layout.has_default_fields && answer->layout.format != FORMAT_TYPED_JSON)
        layout_set_fields(&answer->layout, answer->fields, words);
    if (!has_gpus)
        answer_drop_gpu_fields(answer);
}

static bool run_usage(const struct request *request, GError **error)
{
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    g_auto(JobContext) jobs = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &all_jobs_defaults, error))
        return false;
    enum usage_key key = USAGE_BY_USER;
    struct split split = {.window = selection.window,
                          .goes_by_time = options_flag(request->options, "quick")};
    if (!parse_request(request->options, &key, &split, error))
        return false;
    /* The last moment of a typed window is the first of the next. */
    split.window.to_ms -= split.window.to_ms % SECOND_MS == 0 && split.window.to_ms > split.window.from_ms;
    selection.window = usage_reach(split.window);
    selection.splits_thinned_jobs = true;
    g_autoptr(UsageTable) table = usage_table_new(key, split.period);
    struct split rest = split;
    if (!figures_fill_table(&selection, &rest, table, error))
        return false;
    if (table->groups->len == 0 || rest.window.from_ms <= rest.window.to_ms) {
        selection.window = usage_reach(rest.window);
        if (!selection_open(&selection, needs_of_fields(FIELD_OF_FACTS), error))
            return false;
        jobs = job_context_of(&selection, FIELD_OF_FACTS);
        usage_walk(&selection, &jobs, &rest, usage_table_add, table);
    }
    usage_table_sort(table);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < table->groups->len; i++)
        if (answer_takes(&answer, table->groups->pdata[i]))
            g_ptr_array_add(shown, table->groups->pdata[i]);
    choose_default_fields(&answer, table);
    answer_sort(&answer, shown);
    answer_table(&answer, shown);
    selection.window = split.window;
    selection.window_is_open &= !options_has(request->options, "period");
    if (table->groups->len == 0)
        warn_empty(&selection, "jobs");
    return true;
}

const struct verb verb_usage = {
    .name = "usage",
    .operands = "[LOG...]",
    .summary = "Add up hours by user, project, cluster and more",
    .options = (const struct option_spec *const[]){usage_options, window_options, record_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields,
                                        .more = (const struct field_spec *const[]){tally_fields, NULL},
                                        .aliases = aliases,
                                        .json_default = "all"},
    .privacy = PRIVACY_PERSONAL,
    .run = run_usage,
};
