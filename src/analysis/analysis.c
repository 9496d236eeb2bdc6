#include "analysis/analysis.h"

#include "analysis/records.h"
#include "base/order.h"

static bool keep_text(void *text, const struct record_ref *record)
{
    g_free(*(char **)text);
    *(char **)text = g_strdup(ref_text(record, METRIC_DOCUMENT));
    return true;
}

/* The newest document of a kind for each cluster. They were checked when they were imported. */
static void read_documents(struct analysis *analysis, enum record_kind kind)
{
    for (guint i = 0; i < analysis->nodes->len && node_is_cluster(analysis->nodes->pdata[i]); i++) {
        struct node *cluster = analysis->nodes->pdata[i];
        g_autofree char *text = NULL;
        records_walk(analysis, cluster, TOPIC_CONFIGURATION, kind, ALL_TIME, keep_text, &text);
        if (text && kind == KIND_CLUSTER_ALIASES)
            site_aliases_apply(text, analysis->configs, NULL);
        struct site_config *config =
            text && kind == KIND_CONFIGURATION ? site_config_parse(text, NULL) : NULL;
        if (config) {
            config->cluster = cluster->cluster;
            g_ptr_array_add(analysis->configs, config);
        }
    }
}

/* A node in no named cluster takes any configuration that lists it, and one of no named cluster goes for any
 * node. */
static void apply_configuration(struct node *node, const struct site_config *config)
{
    const struct configured_nodes *configured = site_config_find(config, node->name);
    bool is_own = config->cluster == node->cluster;
    if (is_own || (!node->config && (!*config->cluster || (!*node->cluster && configured)))) {
        node->config = config;
        node->configured = configured;
    }
}

static guint name_list_hash(gconstpointer key)
{
    const GPtrArray *names = key;
    uint64_t hash = 0;
    for (guint i = 0; i < names->len; i++)
        hash = hash_step(hash, (uintptr_t)names->pdata[i]);
    return (guint)hash;
}

static gboolean name_list_equal(gconstpointer a, gconstpointer b)
{
    const GPtrArray *left = a, *right = b;
    return left->len == right->len &&
           (left->len == 0 || memcmp(left->pdata, right->pdata, left->len * sizeof(gpointer)) == 0);
}

struct analysis *analysis_new(struct catalog *catalog, struct window window, int64_t now_ms)
{
    struct analysis *analysis = g_new0(struct analysis, 1);
    *analysis = (struct analysis){
        .catalog = catalog,
        .window = window,
        .now_ms = now_ms,
        .nodes = nodes_from_catalog(catalog),
        .configs = g_ptr_array_new_with_free_func((GDestroyNotify)site_config_free),
        .uses_summaries = catalog_database(catalog) != NULL,
        .names = g_string_chunk_new(4096),
        .name_lists =
            g_hash_table_new_full(name_list_hash, name_list_equal, (GDestroyNotify)g_ptr_array_unref, NULL),
    };
    pthread_mutex_init(&analysis->names_lock, NULL);
    read_documents(analysis, KIND_CONFIGURATION);
    for (guint c = 0; c < analysis->configs->len; c++)
        for (guint n = 0; n < analysis->nodes->len; n++)
            apply_configuration(analysis->nodes->pdata[n], analysis->configs->pdata[c]);
    read_documents(analysis, KIND_CLUSTER_ALIASES);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    g_ptr_array_unref(analysis->nodes);
    g_ptr_array_unref(analysis->configs);
    g_hash_table_unref(analysis->name_lists);
    g_clear_pointer(&analysis->by_short_name, g_hash_table_unref);
    g_clear_pointer(&analysis->strangers, g_ptr_array_unref);
    g_string_chunk_free(analysis->names);
    pthread_mutex_destroy(&analysis->names_lock);
    catalog_free(analysis->catalog);
    g_free(analysis);
}

/* Whether its configuration does more than give a node's capacity. */
static bool sums_are_configured(const struct node *node)
{
    return (node->config && node->config->excluded_users->len > 0) ||
           (node->configured &&
            (node->configured->has_cross_node_jobs || node->configured->trusts_gpu_memory_pct));
}

void analysis_configure(struct analysis *analysis, struct site_config *config)
{
    for (guint i = 0; i < analysis->nodes->len; i++) {
        struct node *node = analysis->nodes->pdata[i];
        analysis->uses_summaries &= !sums_are_configured(node);
        node->config = config;
        node->configured = site_config_find(config, node->name);
        analysis->uses_summaries &= !sums_are_configured(node);
    }
    g_ptr_array_set_size(analysis->configs, 0);
    g_ptr_array_add(analysis->configs, config);
}

const char *analysis_cluster_named(const struct analysis *analysis, const char *name)
{
    for (guint c = 0; c < analysis->configs->len; c++) {
        const struct site_config *config = analysis->configs->pdata[c];
        if (g_ptr_array_find_with_equal_func(config->aliases, name, g_str_equal, NULL))
            return config->cluster;
    }
    return name;
}

void analysis_set_window(struct analysis *analysis, struct window window)
{
    analysis->window = window;
    for (guint i = 0; i < analysis->nodes->len; i++) {
        struct node *node = analysis->nodes->pdata[i];
        node->has_bounds = false;
        g_clear_pointer(&node->capacities, g_array_unref);
    }
}

static void list_by_short_name(gpointer data, gpointer table)
{
    const struct node *node = data;
    if (!g_hash_table_contains(table, node->short_name))
        g_hash_table_insert(table, (gpointer)node->short_name, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(table, node->short_name), data);
}

struct node *analysis_node_named(struct analysis *analysis, const char *cluster, const char *name)
{
    if (!analysis->by_short_name) {
        analysis->by_short_name = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
        analysis->strangers = nodes_new();
        g_ptr_array_foreach(analysis->nodes, list_by_short_name, analysis->by_short_name);
    }
    const GPtrArray *namesakes = g_hash_table_lookup(analysis->by_short_name, node_day_of(name, 0).node);
    for (guint i = 0; namesakes && i < namesakes->len; i++) {
        struct node *node = namesakes->pdata[i];
        if (node->cluster == cluster || (!node->is_uploaded && (!*node->cluster || !*cluster)))
            return node;
    }
    struct node *node =
        nodes_add(analysis->strangers, &(struct origin){.cluster = cluster, .node = g_intern_string(name)});
    list_by_short_name(node, analysis->by_short_name);
    return node;
}

const char *analysis_name(struct analysis *analysis, const char *text)
{
    pthread_mutex_lock(&analysis->names_lock);
    const char *name = g_string_chunk_insert_const(analysis->names, text);
    pthread_mutex_unlock(&analysis->names_lock);
    return name;
}

const GPtrArray *analysis_name_list(struct analysis *analysis, const GPtrArray *names)
{
    GPtrArray *kept = g_hash_table_lookup(analysis->name_lists, names);
    if (kept)
        return kept;
    kept = g_ptr_array_sized_new(names->len);
    for (guint i = 0; i < names->len; i++)
        g_ptr_array_add(kept, names->pdata[i]);
    g_hash_table_add(analysis->name_lists, kept);
    return kept;
}

struct window analysis_bounds(struct analysis *analysis, struct node *node, enum source source)
{
    if (!node->has_bounds) {
        for (size_t i = 0; i < SOURCE_SLOTS; i++)
            node->bounds[i] = NO_TIME;
        for (guint i = 0; i < node->origins->len; i++) {
            const struct origin *origin = &g_array_index(node->origins, struct origin, i);
            if (origin->topic == TOPIC_SAMPLES)
                catalog_bounds(analysis->catalog, origin, analysis->window, &node->bounds[origin->source]);
        }
        node->has_bounds = true;
    }
    return node->bounds[source];
}

struct window analysis_all_bounds(struct analysis *analysis, struct node *node)
{
    struct window all = NO_TIME;
    for (enum source source = SOURCE_RUN; source <= SOURCE_SONAR; source++)
        window_widen(&all, analysis_bounds(analysis, node, source));
    return all;
}

bool analysis_block_is_damaged(const struct analysis *analysis, const struct block *block)
{
    if (block->damaged)
        warn_user(catalog_warner(analysis->catalog), "%s: a column is malformed; skipped", block->name);
    return block->damaged;
}
