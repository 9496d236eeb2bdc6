/* jobsight software: the census. */
#include "base/text.h"
#include "expr/pattern.h"
#include "query/answer.h"
#include "query/job_row.h"
#include "query/software_fields.h"

static const struct option_spec software_options[] = {
    {"by", NULL, OPTION_TEXT, "WHAT", "program, application, module, library, package..."},
    {"per", NULL, OPTION_TEXT, "WHAT", "Break each down by user, project, size or month"},
    {"match", NULL, OPTION_TEXT, "REGEX", "Only names or paths that match, in any letter case"},
    {"uses", NULL, OPTION_LIST, "NAME,...", "Only runs that use any of these, such as pytorch"},
    {"mpi", NULL, OPTION_FLAG, NULL, "Only runs of several tasks"},
    {"serial", NULL, OPTION_FLAG, NULL, "Only runs of one"},
    {"unwanted", NULL, OPTION_FLAG, NULL, "Only runs that a rule of the site's flags"},
    {"unused", NULL, OPTION_FLAG, NULL, "List the modules that nobody ran instead"},
    {"users-of", NULL, OPTION_LIST, "NAME,...", "List who uses any of these instead"},
    {"paths", NULL, OPTION_FLAG, NULL, "Tell files of one name apart"},
    {"top", "n", OPTION_NATURAL, "N", "Only the first N rows"},
    {"unweighted", NULL, OPTION_FLAG, NULL, "Count each sampled run of XALT's once, as it does"},
    {"no-summaries", NULL, OPTION_FLAG, NULL, NULL},
    {0},
};

static const char *const breakdown_names[BREAKDOWNS] = {"nothing", "user", "project", "size", "month"};

/* People write plurals too. */
static bool parse_choice(const struct options *options, const char *option, const char *const *names,
                         int count, int *choice, GError **error)
{
    const char *given = options_text(options, option);
    g_autofree char *word = given ? g_strdelimit(g_ascii_strdown(given, -1), "_", '-') : NULL;
    g_autoptr(GString) all = g_string_new(NULL);
    for (int i = 0; word && i < count; i++) {
        size_t length = strlen(names[i]);
        if (strcmp(word, names[i]) == 0 ||
            (strncmp(word, names[i], length - 1) == 0 &&
             strcmp(word + length - 1,
                    names[i][length - 1] == 'y' ? "ies" : (char[]){names[i][length - 1], 's', '\0'}) == 0)) {
            *choice = i;
            return true;
        }
        g_string_append_printf(all, "%s%s", i == 0 ? "" : i + 1 == count ? " or " : ", ", names[i]);
    }
    return !word || fail_value(error, option, all->str, given);
}

static bool takes_name(void *pattern, const struct software_name *name)
{
    return pattern_test(pattern, name->name) == TRUTH_YES ||
           (name->path && pattern_test(pattern, name->path) == TRUTH_YES);
}

static bool parse_grouping(const struct options *options, struct grouping *grouping, GError **error)
{
    static const char *const exclusive[][2] = {{"mpi", "serial"},  {"unused", "users-of"},
                                               {"unused", "per"},  {"unused", "uses"},
                                               {"users-of", "by"}, {"users-of", "uses"}};
    for (size_t i = 0; i < G_N_ELEMENTS(exclusive); i++)
        if (options_has(options, exclusive[i][0]) && options_has(options, exclusive[i][1]))
            return fail_conflict(error, exclusive[i][0], exclusive[i][1]);
    int dimension = options_flag(options, "unused") ? BY_MODULE : BY_PROGRAM, breakdown = 0;
    if (!parse_choice(options, "by", dimension_names, DIMENSIONS, &dimension, error) ||
        !parse_choice(options, "per", breakdown_names + 1, BREAKDOWNS - 1, &breakdown, error))
        return false;
    *grouping =
        (struct grouping){(enum dimension)dimension,
                          options_has(options, "users-of"),
                          options_has(options, "per") ? (enum breakdown)(breakdown + 1) : PER_NOTHING,
                          options_flag(options, "paths"),
                          options_flag(options, "unweighted"),
                          .takes_serial = !options_flag(options, "mpi"),
                          .takes_mpi = !options_flag(options, "serial"),
                          .takes_only_unwanted = options_flag(options, "unwanted"),
                          .used = options_list(options, options_has(options, "uses") ? "uses" : "users-of")};
    return !options_flag(options, "unused") || dimension == BY_MODULE ||
           fail_usage(error, "--unused lists modules; leave out --by");
}

struct inquiry {
    struct answer *answer;
    const struct selection *selection;
    struct census *census;
    struct namer *namer;
    struct grouping grouping;
};

/* A person's table has only the columns that say something. */
static void fit_layout(const struct inquiry *inquiry, const GPtrArray *groups)
{
    const struct grouping *grouping = &inquiry->grouping;
    bool has_versions = false, has_gpus = false, has_objections = false;
    for (guint i = 0; i < groups->len; i++) {
        const struct software_group *group = groups->pdata[i];
        has_versions |= group->name.version != NULL;
        has_gpus |= group->usage[USAGE_GPU_US] > 0;
        has_objections |= group->objection != NULL;
    }
    bool is_split = grouping->breakdown != PER_NOTHING,
         is_of_one = grouping->is_by_user || grouping->breakdown == PER_USER;
    g_autofree char *words = g_strconcat(
        "name,", has_versions ? "version," : "", grouping->dimension == BY_PACKAGE ? "kind," : "",
        is_split ? breakdown_names[grouping->breakdown] : "", is_split ? "," : "", "runs,jobs,",
        is_of_one ? "" : "users,", is_split || grouping->dimension == BY_PACKAGE ? "" : "binaries,",
        "core_hours,cpu_hours,", has_gpus ? "gpu_hours," : "", "share", grouping->is_by_user ? ",last" : "",
        is_split && inquiry->answer->layout.format == FORMAT_FIXED ? ",histogram" : "",
        grouping->tells_paths_apart ? ",path" : "", has_objections ? ",unwanted" : "", NULL);
    struct layout *layout = &inquiry->answer->layout;
    if (layout->has_default_fields && layout->format != FORMAT_TYPED_JSON)
        layout_set_fields(layout, &software_fields,
                          options_flag(inquiry->answer->request->options, "unused") ? "name,loaded" : words);
}

static guint show(const struct inquiry *inquiry, GArray *lines)
{
    struct answer *answer = inquiry->answer;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < lines->len; i++)
        if (answer_takes(answer, &g_array_index(lines, struct software_line, i)))
            g_ptr_array_add(shown, &g_array_index(lines, struct software_line, i));
    answer_sort(answer, shown);
    g_ptr_array_set_size(shown,
                         (gint)MIN(shown->len, options_number(answer->request->options, "top", G_MAXINT)));
    double longest_us = 0;
    for (guint i = 0; i < shown->len; i++)
        longest_us = fmax(longest_us, ((struct software_line *)shown->pdata[i])->group->charged_us);
    for (guint i = 0; longest_us > 0 && i < shown->len; i++) {
        struct software_line *line = shown->pdata[i];
        line->bar_length =
            (size_t)fmin(LONGEST_BAR, round(line->group->charged_us / longest_us * LONGEST_BAR));
    }
    answer_table(answer, shown);
    return shown->len;
}

static void explain_nothing(const struct inquiry *inquiry, const struct software_groups *found)
{
    const struct grouping *grouping = &inquiry->grouping;
    const struct request *request = inquiry->answer->request;
    const char *hint = grouping->dimension == BY_PACKAGE ? "; only compiled ones show without a hook"
                       : grouping->dimension == BY_FUNCTION
                           ? "; they take jobsight-ld, and function-libraries in [software]"
                           : "";
    if (found->all_rows == 0)
        warn_empty(inquiry->selection, "software");
    else if (grouping->is_by_user)
        warn_user(request->warner,
                  "nobody used that; 'jobsight software --by library --match TEXT' and the like find names");
    else
        warn_user(request->warner, "no run has a %s that passes the filters%s",
                  dimension_names[grouping->dimension], hint);
}

static void list_groups(const struct inquiry *inquiry)
{
    struct software_groups found = software_groups_find(inquiry->selection->analysis, inquiry->census,
                                                        inquiry->namer, &inquiry->grouping);
    g_autoptr(GPtrArray) groups = found.groups;
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct software_line));
    for (guint i = 0; i < groups->len; i++) {
        const struct software_group *group = groups->pdata[i];
        g_array_append_vals(
            lines,
            &(struct software_line){group, inquiry->grouping.breakdown,
                                    found.all_charged_us > 0 ? group->charged_us / found.all_charged_us : NAN,
                                    0, UNKNOWN},
            1);
    }
    fit_layout(inquiry, groups);
    if (show(inquiry, lines) == 0)
        explain_nothing(inquiry, &found);
    else if (inquiry->grouping.dimension == BY_MODULE && module_map_is_empty(namer_modules(inquiry->namer)))
        warn_user(inquiry->answer->request->warner,
                  "these modules were loaded; to see which were run, import Lmod's reverse map");
}

/* The jobs of each name. */
static GHashTable *count_jobs(const struct inquiry *inquiry, enum dimension dimension)
{
    struct grouping grouping = inquiry->grouping;
    grouping.dimension = dimension;
    grouping.takes_name = NULL;
    g_autoptr(GPtrArray) groups =
        software_groups_find(inquiry->selection->analysis, inquiry->census, inquiry->namer, &grouping).groups;
    GHashTable *jobs = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < groups->len; i++)
        g_hash_table_insert(jobs, (gpointer)((const struct software_group *)groups->pdata[i])->name.name,
                            GSIZE_TO_POINTER(((const struct software_group *)groups->pdata[i])->jobs));
    return jobs;
}

/* A module in a hierarchy is named NAME(PARENT:PARENT), and cannot be run without those. */
static GHashTable *parents_of(GHashTable *modules)
{
    GHashTable *parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter all;
    g_hash_table_iter_init(&all, modules);
    for (gpointer name; g_hash_table_iter_next(&all, &name, NULL);) {
        g_auto(GStrv) parts = g_strsplit_set(name, "(:)", -1);
        for (char **part = parts + 1; *part; part++)
            g_hash_table_add(parents, g_strdup(*part));
    }
    return parents;
}

static bool list_unused(const struct inquiry *inquiry, GError **error)
{
    const struct module_map *map = namer_modules(inquiry->namer);
    const struct grouping *grouping = &inquiry->grouping;
    if (!viewer_may(&inquiry->answer->request->viewer, PRIVACY_STAFF, "--unused", error))
        return false;
    if (module_map_is_empty(map))
        return fail(error, "the site's modules are not known; import what Lmod's 'spider -o xalt_rmapT "
                           "$MODULEPATH' writes, or name that file as reverse-map in [software]");
    g_autoptr(GHashTable) run = count_jobs(inquiry, BY_MODULE),
                          loaded = count_jobs(inquiry, BY_LOADED_MODULE), parents = parents_of(run);
    g_autoptr(GPtrArray) modules = module_map_list(map, grouping->filter->cluster),
                         groups = g_ptr_array_new_with_free_func(software_group_free);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct software_line));
    for (guint i = 0; i < modules->len; i++) {
        const struct software_name name = {modules->pdata[i], .path = NULL};
        g_autofree char *without_parents = g_strndup(name.name, strcspn(name.name, "("));
        if (g_hash_table_contains(run, name.name) || g_hash_table_contains(parents, without_parents) ||
            (grouping->takes_name && !grouping->takes_name(grouping->context, &name)))
            continue;

        g_ptr_array_add(groups, software_group_new(name));
        g_array_append_vals(
            lines,
            &(struct software_line){groups->pdata[groups->len - 1], PER_NOTHING, 0, 0,
                                    (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(loaded, without_parents))},
            1);
    }
    fit_layout(inquiry, groups);
    if (show(inquiry, lines) == 0)
        warn_user(inquiry->answer->request->warner,
                  "of %u module%s, all that pass the filters were run; try a later --from", modules->len,
                  text_plural(modules->len));
    return true;
}

static bool run_software(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    struct inquiry inquiry = {&answer, &selection, .census = NULL};
    const char *match = options_text(options, "match");
    g_autoptr(Pattern) pattern = match ? pattern_new(match, true, error) : NULL;
    if (match && !pattern)
        g_prefix_error(error, "--match: ");
    if ((match && !pattern) || !parse_grouping(options, &inquiry.grouping, error) ||
        !answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){.all_history = true}, error) ||
        !selection_open(&selection, 0, error))
        return false;
    g_auto(JobContext) context = job_context_of(&selection, 0);
    inquiry.census = job_context_census(&context);
    inquiry.namer = job_context_namer(&context);
    inquiry.grouping.filter = &selection.filter;
    inquiry.grouping.takes_name = pattern ? takes_name : NULL;
    inquiry.grouping.context = pattern;
    if (options_flag(options, "unused"))
        return list_unused(&inquiry, error);
    list_groups(&inquiry);
    return true;
}

const struct verb verb_software = {
    .name = "software",
    .summary = "Count the programs, modules, libraries and packages in use",
    .options = (const struct option_spec *const[]){software_options, window_options, record_options,
                                                   answer_options, common_options, NULL},
    .fields = &software_fields,
    .privacy = PRIVACY_PERSONAL,
    .run = run_software,
};
