#include "query/selection.h"

#include "base/hostlist.h"
#include "base/job_ids.h"
#include "base/store_name.h"
#include "base/text.h"
#include "query/access.h"
#include "store/verify.h"

const struct option_spec window_options[] = {
    {"from", "f", OPTION_TEXT, "WHEN", "Start: a date, a time, yesterday, or 6h ago"},
    {"to", "t", OPTION_TEXT, "WHEN", "End (now)"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "Only this cluster, by its name or an alias"},
    {"host", NULL, OPTION_REPEATED, "PATTERN", "Only these nodes, such as 'c[1-4],gpu*'"},
    {0},
};

const struct option_spec record_options[] = {
    {"user", "u", OPTION_LIST, "NAME,...", "Only these users; - is everyone"},
    {"exclude-user", NULL, OPTION_LIST, "NAME,...", "Not these users"},
    {"command", NULL, OPTION_LIST, "NAME,...", "Only processes with these names"},
    {"exclude-command", NULL, OPTION_LIST, "NAME,...", "Not processes with these names"},
    {"job", "j", OPTION_LIST, "ID,...", "Only these jobs"},
    {"exclude-job", NULL, OPTION_LIST, "ID,...", "Not these jobs"},
    {"exclude-system-jobs", NULL, OPTION_FLAG, NULL, "Not processes with a pid below 1000"},
    {0},
};

static bool parse_window_end(const struct request *request, const char *name, enum window_end end,
                             int64_t *time_ms, GError **error)
{
    const char *text = options_text(request->options, name);
    return !text || time_parse_typed(text, end, request->now_ms, time_ms) ||
           fail_value(error, name,
                      "a date like 2025-03-01, a time like '2025-03-01 14:30' (UTC), "
                      "yesterday, or an age like 6h or 2w",
                      text);
}

static bool parse_window(struct selection *selection, bool all_history, GError **error)
{
    const struct request *request = selection->request;
    struct window *window = &selection->window;
    bool has_from = options_has(request->options, "from");
    selection->window_is_open =
        !has_from && (selection->logs.files || (all_history && request->dialect->searches_all_history));
    *window =
        selection->window_is_open ? ALL_TIME : (struct window){request->now_ms - DAY_MS, request->now_ms};
    if (!parse_window_end(request, "from", WINDOW_START, &window->from_ms, error) ||
        !parse_window_end(request, "to", WINDOW_END, &window->to_ms, error))
        return false;
    return window->from_ms <= window->to_ms ||
           fail_usage(error, has_from
                                 ? "--from is later than the end of the window"
                                 : "--to is before the default start, which is a day ago; give --from too");
}

static void add_name(GPtrArray **names, const char *name)
{
    if (!*names)
        *names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(*names, g_strdup(name));
}

static void add_names(GPtrArray **names, const GPtrArray *given)
{
    for (guint i = 0; given && i < given->len; i++)
        add_name(names, given->pdata[i]);
}

static bool parse_ids(const struct options *options, const char *name, GArray **ids, GError **error)
{
    const GPtrArray *given = options_list(options, name);
    if (given)
        *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; given && i < given->len; i++) {
        int64_t id = 0;
        if (!job_id_parse(cursor_of(given->pdata[i]), &id))
            return fail_value(error, name, "job ids", (const char *)given->pdata[i]);
        g_array_append_val(*ids, id);
    }
    if (given)
        ids_sort(*ids);
    return true;
}

static bool parse_users(struct selection *selection, const struct selection_defaults *defaults,
                        GError **error)
{
    const GPtrArray *named = options_list(selection->request->options, "user");
    if (defaults->is_of_machines)
        return true;
    selection->is_of_others = defaults->is_of_everyone;
    if (defaults->is_of_everyone ? !viewer_looks_at_others(&selection->request->viewer, error)
                                 : !access_choose_users(selection, defaults->own_jobs_only, error))
        return false;
    add_names(&selection->filter.excluded_users, options_list(selection->request->options, "exclude-user"));
    static const char *const system_users[] = {"root", "zabbix"};
    bool drops_root = defaults->job_id_drops_root && selection->filter.jobs &&
                      selection->request->dialect->drops_root_from_job_ids;
    for (size_t i = 0; drops_root && i < G_N_ELEMENTS(system_users); i++)
        if (!names_list_has(named, system_users[i]))
            add_name(&selection->filter.excluded_users, system_users[i]);
    return true;
}

const struct selection_defaults all_jobs_defaults = {.all_history = true,
                                                     .dropped_commands = SONAR_HEARTBEAT_COMMAND};

bool selection_parse(struct selection *selection, const struct request *request,
                     const struct selection_defaults *defaults, GError **error)
{
    const struct options *options = request->options;
    *selection = (struct selection){.request = request};
    struct record_filter *filter = &selection->filter;

    filter->excludes_system = options_flag(options, "exclude-system-jobs");
    add_names(&filter->commands, options_list(options, "command"));
    add_names(&filter->excluded_commands, options_list(options, "exclude-command"));
    g_auto(GStrv) dropped = g_strsplit(defaults->dropped_commands ? defaults->dropped_commands : "", " ", -1);
    for (char **command = dropped; *command; command++)
        add_name(&filter->excluded_commands, *command);

    const GPtrArray *hosts = options_list(options, "host");
    filter->hosts = hosts ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (guint i = 0; hosts && i < hosts->len; i++)
        if (!hostlist_expand(hosts->pdata[i], filter->hosts, error))
            return false;
    return parse_ids(options, "job", &filter->jobs, error) &&
           parse_ids(options, "exclude-job", &filter->excluded_jobs, error) &&
           parse_users(selection, defaults, error) && log_source_parse(&selection->logs, request, error) &&
           parse_window(selection, defaults->all_history || filter->jobs, error);
}

void selection_set_job(struct selection *selection, int64_t job)
{
    g_clear_pointer(&selection->filter.jobs, g_array_unref);
    selection->filter.jobs = g_array_new(FALSE, FALSE, sizeof job);
    g_array_append_val(selection->filter.jobs, job);
}

unsigned needs_of_fields(unsigned traits)
{
    return NEED_PROCESSES | (traits & (FIELD_NEEDS_CAPACITY | FIELD_OF_FACTS) ? NEED_CAPACITY : 0) |
           (traits & (FIELD_OF_SCHEDULER | FIELD_OF_FACTS) ? NEED_ALLOCATIONS : 0);
}

static struct catalog *open_store(const struct selection *selection, GError **error)
{
    const struct request *request = selection->request;
    /* A user's own store is simply empty until their first run, but a store that is named must be there. */
    if (options_has(request->options, "store") && !store_is_shared(request_store(request)) &&
        !store_exists(request_store(request), error))
        return NULL;
    if (request->dialect->reads_sonalyze_defaults && !store_exists(request_store(request), NULL)) {
        (void)fail_usage(error, "name the data: -data-dir, -jobanalyzer-dir, -store or files");
        return NULL;
    }
    return catalog_open_store(
        request_store(request),
        selection->is_personal ? &(struct uploader){request->viewer.user, request->viewer.homes} : NULL,
        (struct catalog_trouble){request->warner, request->failure}, error);
}

bool selection_open(struct selection *selection, unsigned needs, GError **error)
{
    const struct request *request = selection->request;
    struct log_source *logs = &selection->logs;
    struct catalog *catalog =
        logs->is_used ? log_source_read(logs, selection->window, selection->filter.hosts, needs, error)
                      : open_store(selection, error);
    if (!catalog)
        return false;
    struct analysis *analysis = selection->analysis =
        analysis_new(catalog, selection->window, request->now_ms);
    analysis->uses_summaries &= !options_flag(request->options, "no-summaries");
    if (logs->config)
        analysis_configure(analysis, g_steal_pointer(&logs->config));
    const char *cluster = options_text(request->options, "cluster");
    if (cluster && !logs->is_used)
        selection->filter.cluster = analysis_cluster_named(analysis, cluster);
    access_open(selection);
    if (!selection->window_is_open && !selection->splits_thinned_jobs &&
        selection->window.from_ms < catalog_thinned_before(catalog)) {
        g_autoptr(GString) day = g_string_new(NULL);
        time_append(day, "%Y-%m-%d", catalog_thinned_before(catalog));
        warn_user(
            request->warner,
            "before %s the samples are thinned; there are only whole jobs, daily load, uptime and software",
            day->str);
    }
    return true;
}

void selection_clear(struct selection *selection)
{
    access_clear(selection);
    g_clear_pointer(&selection->analysis, analysis_free);
    log_source_clear(&selection->logs);
    record_filter_clear(&selection->filter);
}

struct window selection_sampled_window(const struct selection *selection)
{
    struct window sampled = NO_TIME, window = selection->window;
    for (guint i = 0; selection->window_is_open && i < selection->analysis->nodes->len; i++)
        window_widen(&sampled,
                     analysis_all_bounds(selection->analysis, selection->analysis->nodes->pdata[i]));
    if (sampled.from_ms > sampled.to_ms)
        return selection->window_is_open
                   ? (struct window){selection->request->now_ms, selection->request->now_ms}
                   : window;
    return (struct window){sampled.from_ms, window.to_ms == TIME_MAX_MS ? sampled.to_ms : window.to_ms};
}

struct window selection_allocation_window(const struct selection *selection)
{
    struct window window = selection->window;
    return selection->logs.is_used ? ALL_TIME
                                   : (struct window){time_floor(window.from_ms, DAY_MS),
                                                     time_floor(window.to_ms, DAY_MS) + DAY_MS - 1};
}

struct scan_plan selection_plan(const struct selection *selection, enum job_grouping grouping)
{
    bool is_load = grouping == GROUP_BY_NODE;
    return (struct scan_plan){
        .filter = &selection->filter,
        .grouping = grouping,
        .counts_from_start = !is_load,
        .corrects_shells = !selection->request->dialect->drops_shells,
        .has_heartbeats = is_load && filter_takes_idle_samples(&selection->filter),
    };
}

/* Of all samples in the catalog, whatever the selection. In a large one, some origins stand for all. */
static struct window stored_times(struct catalog *catalog, GPtrArray *clusters)
{
    struct window stored = NO_TIME;
    for (guint i = 0; i < catalog_origins(catalog)->len; i++) {
        const struct origin *origin = &g_array_index(catalog_origins(catalog), struct origin, i);
        if (origin->topic != TOPIC_CONFIGURATION && i % (catalog_origins(catalog)->len / 500 + 1) == 0)
            catalog_bounds(catalog, origin, ALL_TIME, &stored);
        if (*origin->cluster)
            names_add(clusters, origin->cluster);
    }
    return stored;
}

static char *explain_empty(const struct selection *selection, const char *what)
{
    const struct request *request = selection->request;
    const struct record_filter *filter = &selection->filter;
    g_autoptr(GPtrArray) clusters = g_ptr_array_new();
    struct window stored = stored_times(selection->analysis->catalog, clusters), asked = selection->window;
    bool has_none = stored.from_ms > stored.to_ms;
    if (has_none && request->viewer.role < VIEWER_OWNER)
        return g_strdup_printf("no %s: the server has no samples yet", what);
    if (has_none && !selection->logs.is_used)
        return g_strdup_printf("no %s: the store %s has no samples yet; try 'jobsight run -- COMMAND' or "
                               "'jobsight import PATH'",
                               what, request_store(request));

    GString *text = g_string_new(NULL);
    g_autofree char *users = filter->users ? names_join(filter->users) : NULL;
    g_string_printf(text, "no %s%s%s", what, users ? " of " : "", users ? users : "");
    if (!selection->window_is_open) {
        time_append(text, " from %Y-%m-%d %H:%M", asked.from_ms);
        time_append(text, " to %Y-%m-%d %H:%M UTC", asked.to_ms);
    }
    bool misses_all = stored.to_ms < asked.from_ms || stored.from_ms > asked.to_ms;
    if (filter->cluster && !names_list_has(clusters, filter->cluster)) {
        g_autofree char *known = names_join(clusters);
        g_string_append_printf(text, "; the store has no cluster '%s'%s%s", filter->cluster,
                               *known ? ", only " : "", known);
    } else if (has_none) {
        g_string_append(text, "; no log has such records then, so check the path, --host, --from and --to");
    } else if (!misses_all && users && !options_has(request->options, "user") &&
               request->viewer.role >= VIEWER_STAFF) {
        g_string_append(text, "; try '-u -' for everyone's");
    } else if (misses_all || stored.from_ms < asked.from_ms) {
        time_append(text, "; there are records up to %Y-%m-%d", stored.to_ms);
        time_append(text, ", try --from %Y-%m-%d", stored.from_ms);
    } else {
        g_string_append(text, "; check the filters");
    }
    return g_string_free(text, FALSE);
}

void warn_empty(const struct selection *selection, const char *what)
{
    g_autofree char *why = explain_empty(selection, what);
    if (!selection->request->failure || !*selection->request->failure)
        warn_user(selection->request->warner, "%s", why);
}

bool fail_empty(const struct selection *selection, const char *what, GError **error)
{
    g_autofree char *why = explain_empty(selection, what);
    return fail_as(error, ERROR_NOT_FOUND, "%s", why);
}

void warn_namesakes(const struct request *request, size_t count)
{
    warn_user(request->warner,
              "%zu jobs have this id, and this is the newest; --host, --user or --to picks another", count);
}

bool fail_without_capacity(GError **error)
{
    return fail(error,
                "a relative field needs the nodes' capacity, and none is known; give --config-file, add "
                "Sonar's sysinfo files, or run jobsight-agent on the nodes");
}
