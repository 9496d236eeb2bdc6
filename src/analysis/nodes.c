#include "analysis/nodes.h"

#include "base/hostlist.h"
#include "base/order.h"

/* A cluster and node as some blocks spell them. */
struct spelling {
    const char *cluster;
    const char *name;
    struct node *node;
};

static guint spelling_hash(gconstpointer key)
{
    const struct spelling *spelling = key;
    return (guint)hash_step(hash_step(0, (uintptr_t)spelling->cluster), (uintptr_t)spelling->name);
}

static gboolean spelling_equal(gconstpointer a, gconstpointer b)
{
    const struct spelling *left = a, *right = b;
    return left->cluster == right->cluster && left->name == right->name;
}

static void node_free(gpointer data)
{
    struct node *node = data;
    g_ptr_array_unref(node->samples);
    g_ptr_array_unref(node->inventory);
    g_clear_pointer(&node->capacities, g_array_unref);
    g_free(node);
}

static struct node *add_node(GPtrArray *nodes, const char *cluster, const char *name)
{
    struct node *node = g_new0(struct node, 1);
    *node = (struct node){
        .cluster = cluster, .name = name, .samples = g_ptr_array_new(), .inventory = g_ptr_array_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(node->bounds); i++)
        node->bounds[i] = NO_TIME;
    g_ptr_array_add(nodes, node);
    return node;
}

static bool is_qualified(const char *name)
{
    return name[host_short_length(name)] != '\0';
}

static int compare_short_names(const char *left, const char *right)
{
    size_t left_length = host_short_length(left), right_length = host_short_length(right);
    int order = memcmp(left, right, MIN(left_length, right_length));
    return order ? order : ORDER(left_length, right_length);
}

/* By short name, and then the fuller spellings first, so that the vaguer ones find them. */
static gint compare_spellings(gconstpointer a, gconstpointer b)
{
    const struct spelling *left = *(struct spelling *const *)a, *right = *(struct spelling *const *)b;
    int order = compare_short_names(left->name, right->name);
    order = order ? order : ORDER(!*left->cluster, !*right->cluster);
    order = order ? order : ORDER(is_qualified(right->name), is_qualified(left->name));
    order = order ? order : strcmp(left->cluster, right->cluster);
    return order ? order : strcmp(left->name, right->name);
}

static struct node *only_match(const GPtrArray *nodes, guint first, const struct spelling *spelling)
{
    struct node *match = NULL;
    for (guint i = first; i < nodes->len; i++) {
        struct node *node = nodes->pdata[i];
        if ((*spelling->cluster && spelling->cluster != node->cluster) ||
            (is_qualified(spelling->name) && is_qualified(node->name) && spelling->name != node->name))
            continue;
        if (match)
            return NULL;
        match = node;
    }
    return match;
}

static void resolve(GPtrArray *spellings, GPtrArray *nodes)
{
    g_ptr_array_sort(spellings, compare_spellings);
    for (guint i = 0, first_namesake = 0; i < spellings->len; i++) {
        struct spelling *spelling = spellings->pdata[i];
        if (i > 0 &&
            compare_short_names(((struct spelling *)spellings->pdata[i - 1])->name, spelling->name) != 0)
            first_namesake = nodes->len;
        spelling->node = only_match(nodes, first_namesake, spelling);
        if (!spelling->node)
            spelling->node = add_node(nodes, spelling->cluster, spelling->name);
        if (is_qualified(spelling->name))
            spelling->node->name = spelling->name;
    }
}

static void add_entry(struct node *node, const struct catalog_entry *entry, struct window window)
{
    const struct block_head *head = &entry->head;
    if (head->origin.source < SOURCE_RUN || head->origin.source > SOURCE_SONAR)
        return;
    if (head->origin.topic == TOPIC_INVENTORY)
        g_ptr_array_add(node->inventory, (gpointer)entry);
    if (head->origin.topic != TOPIC_SAMPLES)
        return;
    g_ptr_array_add(node->samples, (gpointer)entry);
    if (head->last_ms >= time_floor(window.from_ms, DAY_MS))
        window_widen(&node->bounds[head->origin.source], (struct window){head->first_ms, head->last_ms});
}

static gint compare_entries(gconstpointer a, gconstpointer b)
{
    return ORDER((*(struct catalog_entry *const *)a)->head.first_ms,
                 (*(struct catalog_entry *const *)b)->head.first_ms);
}

static gint compare_nodes(gconstpointer a, gconstpointer b)
{
    const struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->cluster, right->cluster);
}

GPtrArray *nodes_from_catalog(const struct catalog *catalog, struct window window)
{
    const GArray *entries = catalog_entries(catalog);
    g_autoptr(GHashTable) known = g_hash_table_new(spelling_hash, spelling_equal);
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct spelling **spelling_of = g_new0(struct spelling *, entries->len + 1);
    for (guint i = 0; i < entries->len; i++) {
        const struct origin *origin = &g_array_index(entries, struct catalog_entry, i).head.origin;
        struct spelling wanted = {origin->cluster, origin->node, NULL};
        spelling_of[i] = g_hash_table_lookup(known, &wanted);
        if (spelling_of[i])
            continue;
        spelling_of[i] = g_new(struct spelling, 1);
        *spelling_of[i] = wanted;
        g_hash_table_add(known, spelling_of[i]);
        g_ptr_array_add(spellings, spelling_of[i]);
    }

    GPtrArray *nodes = g_ptr_array_new_with_free_func(node_free);
    resolve(spellings, nodes);
    for (guint i = 0; i < entries->len; i++)
        add_entry(spelling_of[i]->node, &g_array_index(entries, struct catalog_entry, i), window);
    g_ptr_array_sort(nodes, compare_nodes);
    for (guint i = 0; i < nodes->len; i++) {
        struct node *node = nodes->pdata[i];
        node->index = i;
        g_ptr_array_sort(node->samples, compare_entries);
        g_ptr_array_sort(node->inventory, compare_entries);
    }
    return nodes;
}
