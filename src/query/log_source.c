#include "query/log_source.h"

#include "analysis/capacity.h"
#include "analysis/filter.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"

const struct option_spec source_options[] = {
    {"data-dir", "data-path", OPTION_LOCAL, "DIR", "Read one cluster's yyyy/mm/dd tree of logs"},
    {"jobanalyzer-dir", NULL, OPTION_LOCAL, "DIR", "Read a site's logs, of one --cluster"},
    {"config-file", NULL, OPTION_LOCAL, "FILE", "The nodes' capacities, in sonalyze's format"},
    {"no-summaries", NULL, OPTION_FLAG, NULL, "Work everything out from the samples"},
    /* sonalyze's, which are refused with advice, or mean nothing here. */
    {"database-uri", NULL, OPTION_LOCAL, "URI", NULL},

    {"verbose", "v", OPTION_FLAG, NULL, NULL},
    {"cache", NULL, OPTION_TEXT, "SIZE", NULL},
    {"cpuprofile", NULL, OPTION_LOCAL, "FILE", NULL},
    {0},
};

GPtrArray *site_clusters(const char *site, GError **error)
{
    g_autofree char *data = g_build_filename(site, "data", NULL);
    g_autoptr(GPtrArray) names = directory_list(data, error);
    g_autoptr(GPtrArray) configs = g_ptr_array_new_with_free_func((GDestroyNotify)site_config_free);
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *tree = g_build_filename(data, name, NULL);
        g_autofree char *path = g_strdup_printf("%s/cluster-config/%s-config.json", site, name);
        if (name[0] == '.' || !g_file_test(tree, G_FILE_TEST_IS_DIR))
            continue;
        struct site_config *config =
            g_file_test(path, G_FILE_TEST_EXISTS) ? site_config_load(path, error) : site_config_new(name);
        if (!config)
            return NULL;
        config->cluster = g_intern_string(name);
        g_ptr_array_add(configs, config);
    }
    g_autofree char *path = g_build_filename(site, "cluster-config", "cluster-aliases.json", NULL);
    if (!names || !g_file_test(path, G_FILE_TEST_EXISTS))
        return names ? g_steal_pointer(&configs) : NULL;
    guint with_data = configs->len;
    g_autofree char *aliases = site_file_read(path, error);
    if (!aliases || !site_aliases_apply(aliases, configs, error)) {
        g_prefix_error(error, "%s%s", aliases ? path : "", aliases ? ": " : "");
        return NULL;
    }
    g_ptr_array_set_size(configs, (gint)with_data);
    return g_steal_pointer(&configs);
}

static bool choose_cluster(struct log_source *source, const char *site, const char *name, GError **error)
{
    g_autoptr(GPtrArray) configs = site_clusters(site, error);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (guint i = 0; configs && i < configs->len; i++) {
        struct site_config *config = configs->pdata[i];
        g_ptr_array_add(known, (gpointer)config->cluster);
        if (name ? strcmp(name, config->cluster) != 0 && !names_list_has(config->aliases, name)
                 : configs->len > 1)
            continue;
        source->cluster = config->cluster;
        source->tree = g_build_filename(site, "data", config->cluster, NULL);
        source->config = g_steal_pointer(&configs->pdata[i]);
        return true;
    }
    g_autofree char *names = names_join(known);
    return configs && fail_usage(error, "--cluster takes one of the site's clusters: %s",
                                 *names ? names : "it has none");
}

bool log_source_parse(struct log_source *source, const struct request *request, GError **error)
{
    const struct options *options = request->options;
    *source = (struct log_source){.request = request, .cluster = ""};
    if (options_has(options, "database-uri"))
        return fail_usage(
            error, "there is no TimescaleDB store; 'jobsight import' puts logs into a store of jobsight's "
                   "own, which --store then names");
    const char *tree = options_text(options, "data-dir"), *site = options_text(options, "jobanalyzer-dir");
    const char *config = options_text(options, "config-file"), *cluster = options_text(options, "cluster");
    if (!request->verb->operands_are_no_logs && options_operands(options)->len > 0)
        source->files = options_operands(options);
    source->is_used = tree || site || source->files;
    if ((tree != NULL) + (site != NULL) + (source->files != NULL) + options_has(options, "store") > 1)
        return fail_usage(
            error, "give just one of --store, --data-dir, --jobanalyzer-dir and files%s",
            source->files && request->dialect->flags_end_at_operand ? ", which come after all flags" : "");

    if (site && !choose_cluster(source, site, cluster, error))
        return false;
    if (tree && !g_file_test(tree, G_FILE_TEST_IS_DIR))
        return fail_usage(error, "--data-dir %s is not a directory", tree);
    if (config) {
        site_config_free(source->config);
        if (!(source->config = site_config_load(config, error)))
            return false;
    }
    if (tree) {
        source->tree = g_strdup(tree);
        source->cluster = cluster && harvest_accepts_name(cursor_of(cluster)) ? cluster
                          : source->config                                    ? source->config->cluster
                                                                              : "";
    }
    return true;
}

void log_source_clear(struct log_source *source)
{
    g_clear_pointer(&source->tree, g_free);
    g_clear_pointer(&source->config, site_config_free);
}

/* By its name and day. A file with another name is read, since only its content tells. */
static bool is_needed(const struct log_path *log, struct window window, const GPtrArray *hosts,
                      unsigned needs)
{
    static const unsigned needs_of_topic[] = {
        [TOPIC_SAMPLES] = NEED_PROCESSES | NEED_NODE_SAMPLES,
        [TOPIC_INVENTORY] = NEED_INVENTORY | NEED_CAPACITY,
        [TOPIC_ALLOCATIONS] = NEED_ALLOCATIONS,
        [TOPIC_CLUSTER_STATE] = NEED_CLUSTER_STATE,
    };
    enum topic topic = TOPIC_SAMPLES;
    g_autofree char *node = NULL;
    if (log->day_ms == UNKNOWN)
        return false;
    bool is_named = log_name_parse(log->path, &topic, &node);
    if (is_named && (!(needs & needs_of_topic[topic]) || (node && !hostlist_selects(hosts, node))))
        return false;
    unsigned may_serve = is_named ? needs & needs_of_topic[topic] : needs;
    int64_t before_ms = may_serve & NEED_CAPACITY        ? INVENTORY_LOOK_BACK_MS
                        : may_serve & NEED_CLUSTER_STATE ? DAY_MS
                                                         : 0;
    /* A file is dated when it is written, so a late sample lies in the next day's. */
    int64_t late_ms = topic == TOPIC_SAMPLES && needs & NEED_LATE_SAMPLES ? HOUR_MS : 0;
    return log->day_ms + DAY_MS > window.from_ms - before_ms - late_ms &&
           log->day_ms <= window.to_ms + late_ms;
}

GArray *log_source_list(const struct log_source *source, struct window window, const GPtrArray *hosts,
                        unsigned needs, GError **error)
{
    g_autoptr(GArray) logs = log_paths_new();
    for (guint i = 0; source->files && i < source->files->len; i++)
        if (!log_paths_add(logs, source->files->pdata[i], ALL_TIME, error))
            return NULL;
    if (source->files)
        return g_steal_pointer(&logs);

    g_autoptr(GArray) all = log_paths_new();
    struct window days = {window.from_ms - (needs & NEED_CAPACITY ? INVENTORY_LOOK_BACK_MS : DAY_MS),
                          window.to_ms + DAY_MS};
    if (!log_paths_add(all, source->tree, days, error))
        return NULL;
    for (guint i = 0; i < all->len; i++) {
        struct log_path *log = &g_array_index(all, struct log_path, i);
        if (is_needed(log, window, hosts, needs)) {
            g_array_append_vals(logs, log, 1);
            log->path = NULL;
        }
    }
    return g_steal_pointer(&logs);
}

bool log_source_run(const struct log_source *source, struct log_batch *batch, const GArray *logs,
                    GError **error)
{
    batch->forced_cluster = source->tree && *source->cluster ? source->cluster : NULL;
    batch->default_cluster = "";
    batch->warner = source->request->warner;
    return log_batch_read(batch, logs, error) &&
           (batch->files_failed == 0 || source->tree ||
            fail(error, "%zu file%s could not be read", batch->files_failed,
                 text_plural(batch->files_failed)));
}

static bool add_blocks(void *catalog, const struct log_path *log, const GPtrArray *blocks,
                       const struct line_mark *end, GError **error)
{
    (void)end;
    (void)error;
    for (guint i = 0; i < blocks->len; i++)
        catalog_add(catalog, blocks->pdata[i], log->path);
    return true;
}

struct catalog *log_source_read(const struct log_source *source, struct window window, const GPtrArray *hosts,
                                unsigned needs, GError **error)
{
    g_autoptr(GArray) logs =
        needs ? log_source_list(source, window, hosts, needs | NEED_LATE_SAMPLES, error) : log_paths_new();
    g_autoptr(Catalog) catalog = catalog_new((struct catalog_trouble){source->request->warner, NULL});
    struct log_batch batch = {
        .only_processes = !(needs & NEED_NODE_SAMPLES), .context = catalog, .take = add_blocks};
    return logs && log_source_run(source, &batch, logs, error) ? g_steal_pointer(&catalog) : NULL;
}
