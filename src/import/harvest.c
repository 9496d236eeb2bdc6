#include "import/harvest.h"

#include "model/merger.h"

#include <inttypes.h>

enum {
    MAX_OPEN_BUILDERS = 4096
};

struct bin {
    const char *cluster;
    char *node;
    enum source source;
    enum topic topic;
    int64_t day_ms;
    struct builder *builder;
};

struct harvest {
    enum source source;
    harvested_block_handler *handler;
    void *context;
    const char *cluster;
    bool cluster_is_forced;
    GPtrArray *bins;
    GHashTable *by_key;
    struct bin *current;
    size_t rows_in_others;
};

static void bin_free(gpointer data)
{
    struct bin *bin = data;
    g_free(bin->node);
    builder_free(bin->builder);
    g_free(bin);
}

struct harvest *harvest_new(enum source source, harvested_block_handler *handler, void *context)
{
    struct harvest *harvest = g_new0(struct harvest, 1);
    *harvest = (struct harvest){.source = source, .handler = handler, .context = context, .cluster = ""};
    harvest->bins = g_ptr_array_new_with_free_func(bin_free);
    harvest->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return harvest;
}

void harvest_free(struct harvest *harvest)
{
    if (!harvest)
        return;
    g_ptr_array_unref(harvest->bins);
    g_hash_table_unref(harvest->by_key);
    g_free(harvest);
}

void harvest_set_cluster(struct harvest *harvest, const char *cluster, bool forced)
{
    harvest->cluster = g_intern_string(cluster);
    harvest->cluster_is_forced = forced;
}

bool harvest_accepts_name(struct cursor name)
{
    return !cursor_done(name) && cursor_left(name) <= BLOCK_MAX_NAME &&
           !memchr(name.at, '\0', cursor_left(name));
}

static struct bin *find_bin(struct harvest *harvest, enum source source, const char *cluster,
                            struct cursor node, enum topic topic, int64_t day_ms)
{
    g_autofree char *key = g_strdup_printf("%d %d %" PRId64 " %zu %s%.*s", source, topic, day_ms,
                                           strlen(cluster), cluster, (int)cursor_left(node), node.at);
    struct bin *bin = g_hash_table_lookup(harvest->by_key, key);
    if (bin)
        return bin;
    bin = g_new0(struct bin, 1);
    *bin = (struct bin){
        g_intern_string(cluster), g_strndup(node.at, cursor_left(node)), source, topic, day_ms, NULL};
    bin->builder = builder_new(&(struct origin){source, topic, cluster, bin->node, NULL}, "");
    g_ptr_array_add(harvest->bins, bin);
    g_hash_table_insert(harvest->by_key, g_steal_pointer(&key), bin);
    return bin;
}

struct builder *harvest_builder(struct harvest *harvest, const char *cluster, struct cursor node,
                                enum topic topic, int64_t time_ms)
{
    return harvest_builder_of(harvest, harvest->source, cluster, node, topic, time_ms);
}

struct builder *harvest_builder_of(struct harvest *harvest, enum source source, const char *cluster,
                                   struct cursor node, enum topic topic, int64_t time_ms)
{
    if (harvest->cluster_is_forced || !cluster || !harvest_accepts_name(cursor_of(cluster)))
        cluster = harvest->cluster;
    int64_t day_ms = time_floor(time_ms, DAY_MS);
    struct bin *bin = harvest->current;
    if (bin && bin->day_ms == day_ms && bin->source == source && bin->topic == topic &&
        cursor_equals(node, bin->node) && (cluster == bin->cluster || strcmp(cluster, bin->cluster) == 0))
        return bin->builder;
    harvest->rows_in_others += bin ? builder_row_count(bin->builder) : 0;
    harvest->current = find_bin(harvest, source, cluster, node, topic, day_ms);
    harvest->rows_in_others -= builder_row_count(harvest->current->builder);
    return harvest->current->builder;
}

bool harvest_flush(struct harvest *harvest, GError **error)
{
    bool handled = true;
    for (guint i = 0; handled && i < harvest->bins->len; i++) {
        struct block *block = builder_finish(((struct bin *)harvest->bins->pdata[i])->builder);
        handled = !block || harvest->handler(harvest->context, block, error);
    }
    g_hash_table_remove_all(harvest->by_key);
    g_ptr_array_set_size(harvest->bins, 0);
    harvest->current = NULL;
    harvest->rows_in_others = 0;
    return handled;
}

bool harvest_flush_if_full(struct harvest *harvest, GError **error)
{
    size_t rows =
        harvest->rows_in_others + (harvest->current ? builder_row_count(harvest->current->builder) : 0);
    return (rows < MERGED_BLOCK_ROWS && harvest->bins->len < MAX_OPEN_BUILDERS) ||
           harvest_flush(harvest, error);
}
