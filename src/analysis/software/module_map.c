#include "analysis/software/module_map.h"

#include "analysis/records.h"
#include "base/text.h"
#include "import/reverse_map.h"
#include "software/list.h"

#include <limits.h>

struct module_map {
    struct analysis *analysis;
    GHashTable *by_directory;
    GHashTable *latest; /* lists, by cluster; under NULL those of the settings */
};

/* A module's libexec and site-packages are on no path that Lmod maps. Its version tells a prefix of its own
 * from one that is shared, such as /usr/local. */
static void add_prefix(struct module_map *map, struct cursor directory, const char *module)
{
    const char *version = strchr(module, '/');
    g_autofree char *whole = g_strndup(directory.at, cursor_left(directory)),
                    *prefix = g_path_get_dirname(whole);
    g_autofree char *number = version ? g_strndup(version + 1, strcspn(version + 1, "(")) : NULL;
    if (number && *number && words_contain("bin lib lib64", file_name(whole)) &&
        strstr(file_name(prefix), number) && !g_hash_table_contains(map->by_directory, prefix))
        g_hash_table_insert(map->by_directory, g_steal_pointer(&prefix), (gpointer)module);
}

static void take_items(struct module_map *map, const char *list)
{
    FOR_EACH_ITEM (item, list) {
        struct cursor directory = cursor_until(&item, '\t');
        g_autofree char *text = g_strndup(item.at, cursor_left(item));
        const char *module = analysis_name(map->analysis, text);
        g_hash_table_insert(map->by_directory, g_strndup(directory.at, cursor_left(directory)),
                            (gpointer)module);
        add_prefix(map, directory, module);
    }
}

static void take_list(struct module_map *map, const char *cluster, char *list)
{
    if (list && g_strcmp0(list, g_hash_table_lookup(map->latest, cluster)) != 0)
        take_items(map, list);
    g_hash_table_insert(map->latest, (gpointer)cluster, list);
}

static bool take_record(void *map, const struct record_ref *record)
{
    take_list(map, record->node->cluster, g_strdup(ref_text(record, METRIC_DOCUMENT)));
    return true;
}

struct module_map *module_map_new(struct analysis *analysis, char *const *files)
{
    struct module_map *map = g_new(struct module_map, 1);
    *map = (struct module_map){analysis, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (guint i = 0; i < analysis->nodes->len && node_is_cluster(analysis->nodes->pdata[i]); i++)
        records_walk(analysis, analysis->nodes->pdata[i], TOPIC_MODULES, KIND_MODULE_MAP, ALL_TIME,
                     take_record, map);
    g_autoptr(GPtrArray) items = list_new();
    for (; *files; files++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *list = reverse_map_load(*files, &error);
        list_add_all(items, list);
        if (error)
            warn_user(catalog_warner(analysis->catalog), "reverse-map in [software]: %s", error->message);
    }
    if (items->len > 0) {
        g_hash_table_remove_all(map->latest);
        take_list(map, NULL, list_join(items));
    }
    return map;
}

void module_map_free(struct module_map *map)
{
    if (!map)
        return;
    g_hash_table_unref(map->by_directory);
    g_hash_table_unref(map->latest);
    g_free(map);
}

bool module_map_is_empty(const struct module_map *map)
{
    return g_hash_table_size(map->by_directory) == 0;
}

const char *module_map_find(const struct module_map *map, struct cursor path)
{
    char directory[PATH_MAX];
    size_t length = module_map_is_empty(map) ? 0 : MIN(cursor_left(path), sizeof directory - 1);
    memcpy(directory, path.at, length);
    for (char *end = directory + length; end && end > directory; end = strrchr(directory, '/')) {
        *end = '\0';
        const char *module = g_hash_table_lookup(map->by_directory, directory);
        if (module)
            return module;
    }
    return NULL;
}

GPtrArray *module_map_list(const struct module_map *map, const char *cluster)
{
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, map->latest);
    for (gpointer of, list; g_hash_table_iter_next(&all, &of, &list);) {
        FOR_EACH_ITEM (item, !cluster || !of || !*(const char *)of || strcmp(of, cluster) == 0
                                 ? (const char *)list
                                 : NULL) {
            cursor_until(&item, '\t');
            g_autofree char *module = g_strndup(item.at, cursor_left(item));
            gpointer name = (gpointer)analysis_name(map->analysis, module);
            if (g_hash_table_add(met, name))
                g_ptr_array_add(names, name);
        }
    }
    g_ptr_array_sort(names, names_compare);
    return names;
}
