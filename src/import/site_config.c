#include "import/site_config.h"

#include "base/hostlist.h"
#include "base/json_read.h"
#include "base/text.h"
#include "import/lines.h"

#include <sys/stat.h>

static void node_kind_free(gpointer data)
{
    struct configured_nodes *kind = data;
    g_free(kind->description);
    g_free(kind->timestamp);
    g_free(kind);
}

struct site_config *site_config_new(const char *cluster)
{
    struct site_config *config = g_new(struct site_config, 1);
    *config = (struct site_config){
        .cluster = g_intern_string(cluster),
        .aliases = g_ptr_array_new_with_free_func(g_free),
        .excluded_users = g_ptr_array_new_with_free_func(g_free),
        .hosts = g_ptr_array_new_full(1, g_free),
        .by_host = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .node_kinds = g_ptr_array_new_with_free_func(node_kind_free),
    };
    return config;
}

void site_config_free(struct site_config *config)
{
    if (!config)
        return;
    g_free(config->description);
    g_ptr_array_unref(config->aliases);
    g_ptr_array_unref(config->excluded_users);
    g_ptr_array_unref(config->hosts);
    g_hash_table_unref(config->by_host);
    g_ptr_array_unref(config->node_kinds);
    g_free(config);
}

/* Fed line by line, so that an error can say where it is. */
static const struct json *parse_json(struct json_reader *reader, const char *text, GError **error)
{
    struct cursor rest = cursor_of(text);
    for (size_t number = 1; !cursor_done(rest); number++) {
        struct cursor line = cursor_until(&rest, '\n');
        line.end = rest.at;
        enum json_progress progress = json_reader_feed(reader, &line, error);
        if (progress == JSON_INCOMPLETE)
            continue;
        if (progress == JSON_COMPLETE &&
            (!line.at[strspn(line.at, " \t\r\n")] || fail(error, "text follows the JSON")))
            return json_reader_value(reader);
        g_prefix_error(error, "line %zu: ", number);
        return NULL;
    }
    (void)fail(error, "the JSON is empty or cut short");
    return NULL;
}

static bool read_count(const struct json *node, const char *key, bool is_required, int64_t *count,
                       GError **error)
{
    const struct json *value = json_member(node, key);
    *count = 0;
    if (value && (value->type != JSON_NUMBER || !parse_natural(cursor_of(value->text), count)))
        return fail(error, "'%s' must be a whole number", key);
    return *count > 0 || !is_required || fail(error, "'%s' is missing or zero", key);
}

static bool read_node_kind(const struct json *node, struct configured_nodes *kind, GError **error)
{
    const char *description = json_string(json_member(node, "description"));
    kind->description = g_strdup(description ? description : "");
    kind->timestamp = g_strdup(json_string(json_member(node, "timestamp")));
    kind->trusts_gpu_memory_pct = json_is_true(json_member(node, "gpumem_pct"));
    kind->has_cross_node_jobs = json_is_true(json_member(node, "cross_node_jobs"));
    if (!read_count(node, "cpu_cores", true, &kind->cores, error) ||
        !read_count(node, "mem_gb", true, &kind->memory_gib, error) ||
        !read_count(node, "gpu_cards", false, &kind->cards, error) ||
        !read_count(node, "gpumem_gb", false, &kind->gpu_memory_gib, error))
        return false;
    return kind->cards > 0 || (kind->gpu_memory_gib == 0 && !kind->trusts_gpu_memory_pct) ||
           fail(error, "it has GPU memory and no 'gpu_cards'");
}

static bool add_nodes(struct site_config *config, const struct json *node, GError **error)
{
    const char *pattern = json_string(json_member(node, "hostname"));
    if (!pattern || !*pattern)
        return fail(error, "a node has no 'hostname'");
    struct configured_nodes *kind = g_new0(struct configured_nodes, 1);
    g_ptr_array_add(config->node_kinds, kind);
    guint first = config->hosts->len;
    g_autoptr(GError) failure = NULL;
    if (!read_node_kind(node, kind, &failure) || !hostlist_expand(pattern, config->hosts, &failure))
        return fail(error, "node %.80s: %s", pattern, failure->message);
    for (guint i = first; i < config->hosts->len; i++)
        if (!g_hash_table_insert(config->by_host, g_strdup(config->hosts->pdata[i]), kind))
            return fail(error, "host %s is named twice", (const char *)config->hosts->pdata[i]);
    return true;
}

static void add_short_names(struct site_config *config)
{
    g_autoptr(GHashTable) added = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < config->hosts->len; i++) {
        const char *host = config->hosts->pdata[i];
        g_autofree char *name = g_strndup(host, host_short_length(host));
        if (g_hash_table_contains(added, name))
            g_hash_table_insert(config->by_host, g_strdup(name), NULL);
        else if (!g_hash_table_contains(config->by_host, name) && g_hash_table_add(added, g_strdup(name)))
            g_hash_table_insert(config->by_host, g_strdup(name), g_hash_table_lookup(config->by_host, host));
    }
}

const struct configured_nodes *site_config_find(const struct site_config *config, const char *host)
{
    const struct configured_nodes *found = g_hash_table_lookup(config->by_host, host);
    g_autofree char *name = found ? NULL : g_strndup(host, host_short_length(host));
    bool has_short_name =
        name && bsearch(&name, config->hosts->pdata, config->hosts->len, sizeof name, names_compare);
    return has_short_name ? g_hash_table_lookup(config->by_host, name) : found;
}

static void add_strings(GPtrArray *strings, const struct json *array)
{
    for (const struct json *item = json_items(array); item; item = item->next)
        if (json_string(item))
            g_ptr_array_add(strings, g_strdup(item->text));
}

struct site_config *site_config_parse(const char *text, GError **error)
{
    g_autoptr(JsonReader) reader = json_reader_new();
    const struct json *root = parse_json(reader, text, error);
    if (!root)
        return NULL;
    const char *name = json_string(json_member(root, "name"));
    const struct json *nodes = root->type == JSON_ARRAY ? root : json_member(root, "nodes");
    if (nodes ? nodes->type != JSON_ARRAY : !name) {
        (void)fail(error, "expected an array of nodes, or an object with 'name' and 'nodes'");
        return NULL;
    }
    g_autoptr(SiteConfig) config = site_config_new(name && harvest_accepts_name(cursor_of(name)) ? name : "");
    config->description = g_strdup(json_string(json_member(root, "description")));
    add_strings(config->aliases, json_member(root, "aliases"));
    add_strings(config->excluded_users, json_member(root, "exclude-user"));
    for (const struct json *node = json_items(nodes); node; node = node->next)
        if (!add_nodes(config, node, error))
            return NULL;
    g_ptr_array_sort(config->hosts, names_compare);
    add_short_names(config);
    return g_steal_pointer(&config);
}

char *site_file_read(const char *path, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lines) lines = lines_open(path, (struct line_mark){0}, &failure);
    GString *text = g_string_new(NULL);
    for (struct line line; lines && text->len <= SITE_CONFIG_MAX_BYTES && lines_next(lines, &line, &failure);)
        g_string_append_c(g_string_append_len(text, line.text, (gssize)line.length), '\n');
    bool is_whole = !failure && text->len <= SITE_CONFIG_MAX_BYTES;
    if (!is_whole)
        (void)fail(error, "%s: %s", path, failure ? failure->message : "is longer than 16 MiB");
    return g_string_free(text, !is_whole);
}

struct site_config *site_config_load(const char *path, GError **error)
{
    g_autofree char *text = site_file_read(path, error);
    struct site_config *config = text ? site_config_parse(text, error) : NULL;
    if (text && !config)
        g_prefix_error(error, "%s: ", path);
    return config;
}

bool site_aliases_apply(const char *text, GPtrArray *configs, GError **error)
{
    g_autoptr(JsonReader) reader = json_reader_new();
    const struct json *root = parse_json(reader, text, error);
    for (const struct json *item = json_items(root); item; item = item->next) {
        const char *alias = json_string(json_member(item, "alias")),
                   *cluster = json_string(json_member(item, "value"));
        if (!alias || !cluster || !harvest_accepts_name(cursor_of(cluster)))
            return fail(error, "each alias needs 'alias' and 'value'");
        guint at = 0;
        while (at < configs->len && strcmp(((struct site_config *)configs->pdata[at])->cluster, cluster) != 0)
            at++;
        if (at == configs->len)
            g_ptr_array_add(configs, site_config_new(cluster));
        g_ptr_array_add(((struct site_config *)configs->pdata[at])->aliases, g_strdup(alias));
    }
    return root != NULL;
}

static bool is_alias_list(const char *text)
{
    return strstr(text, "\"alias\"") && strstr(text, "\"value\"") && !strstr(text, "\"hostname\"");
}

bool site_config_is_meant(const char *path)
{
    g_autofree char *text = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? site_file_read(path, NULL) : NULL;
    return text && !strstr(text, "\"meta\"") &&
           (is_alias_list(text) || strstr(text, "\"cpu_cores\"") ||
            (strstr(text, "\"nodes\"") && strstr(text, "\"name\"")));
}

bool site_config_harvest(const char *path, struct harvest *harvest, GError **error)
{
    g_autofree char *text = site_file_read(path, error);
    if (!text)
        return false;
    bool are_aliases = is_alias_list(text);
    g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func((GDestroyNotify)site_config_free);
    g_autoptr(SiteConfig) config = are_aliases ? NULL : site_config_parse(text, error);
    if (are_aliases ? !site_aliases_apply(text, scratch, error) : !config) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    /* In a site, a configuration's file is named after its cluster. */
    g_autofree char *name = g_path_get_basename(path);
    bool is_named = g_str_has_suffix(name, "-config.json") && strstr(path, "cluster-config/");
    name[is_named ? strlen(name) - strlen("-config.json") : 0] = '\0';
    struct stat status;
    struct record record;
    record_begin(&record, are_aliases ? KIND_CLUSTER_ALIASES : KIND_CONFIGURATION,
                 stat(path, &status) == 0
                     ? CLAMP(status.st_ctim.tv_sec, 0, TIME_MAX_MS / SECOND_MS) * SECOND_MS +
                           status.st_ctim.tv_nsec / 1000000
                     : 0);
    record_set_text(&record, METRIC_DOCUMENT, text);
    builder_add(harvest_builder(harvest, config && !is_named ? config->cluster : name, cursor_of(""),
                                TOPIC_CONFIGURATION, record.time_ms),
                &record);
    return true;
}
