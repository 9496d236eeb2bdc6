#include "analysis/nodes.h"

#include "base/hostlist.h"
#include "base/order.h"

static void node_free(gpointer data)
{
    struct node *node = data;
    g_array_unref(node->origins);
    g_clear_pointer(&node->capacities, g_array_unref);
    g_free(node);
}

GPtrArray *nodes_new(void)
{
    return g_ptr_array_new_with_free_func(node_free);
}

struct node *nodes_add(GPtrArray *nodes, const struct origin *origin)
{
    struct node *node = g_new0(struct node, 1);
    *node = (struct node){
        .cluster = origin->cluster,
        .name = origin->node,
        .short_name = node_day_of(origin->node, 0).node,
        .origins = g_array_new(FALSE, FALSE, sizeof *origin),
        .is_uploaded = origin->owner && *origin->owner,
    };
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
static int compare_spellings(const void *a, const void *b)
{
    const struct origin *left = a, *right = b;
    int order = left->node == right->node ? 0 : compare_short_names(left->node, right->node);
    order = order ? order : ORDER(!*left->cluster, !*right->cluster);
    order = order ? order : ORDER(is_qualified(right->node), is_qualified(left->node));
    return order ? order : origin_compare(left, right);
}

static struct node *only_match(const GPtrArray *nodes, guint first, const struct origin *origin)
{
    struct node *match = NULL;
    for (guint i = first; i < nodes->len; i++) {
        struct node *node = nodes->pdata[i];
        if (((*origin->cluster || node->is_uploaded) && origin->cluster != node->cluster) ||
            (is_qualified(origin->node) && is_qualified(node->name) && origin->node != node->name))
            continue;
        if (match)
            return NULL;
        match = node;
    }
    return match;
}

static gint compare_nodes(gconstpointer a, gconstpointer b)
{
    const struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->cluster, right->cluster);
}

GPtrArray *nodes_from_catalog(const struct catalog *catalog)
{
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(struct origin));
    g_array_append_vals(origins, catalog_origins(catalog)->data, catalog_origins(catalog)->len);
    g_array_sort(origins, compare_spellings);
    GPtrArray *nodes = nodes_new();
    struct node *node = NULL;
    for (guint i = 0, first_namesake = 0; i < origins->len; i++) {
        const struct origin *origin = &g_array_index(origins, struct origin, i);
        if (!node || origin[-1].node != origin->node || origin[-1].cluster != origin->cluster) {
            if (node && compare_short_names(origin[-1].node, origin->node) != 0)
                first_namesake = nodes->len;
            node = only_match(nodes, first_namesake, origin);
            node = node ? node : nodes_add(nodes, origin);
            node->name = is_qualified(origin->node) ? origin->node : node->name;
        }
        g_array_append_vals(node->origins, origin, 1);
        node->sources |= origin->topic == TOPIC_SAMPLES ? 1U << origin->source : 0;
    }
    g_ptr_array_sort(nodes, compare_nodes);
    for (guint i = 0; i < nodes->len; i++)
        ((struct node *)nodes->pdata[i])->index = i;
    return nodes;
}

struct node *nodes_find(const GPtrArray *nodes, const char *cluster, struct cursor name)
{
    for (guint low = 0, high = nodes->len; low < high;) {
        guint middle = (low + high) / 2;
        struct node *node = nodes->pdata[middle];
        int order = strncmp(node->name, name.at, cursor_left(name));
        order = order ? order : strnlen(node->name, cursor_left(name) + 1) > cursor_left(name);
        order = order ? order : strcmp(node->cluster, cluster);
        if (order == 0)
            return node;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static gint compare_entries(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct catalog_entry *)a)->head.first_ms,
                 ((const struct catalog_entry *)b)->head.first_ms);
}

GArray *node_entries(struct catalog *catalog, const struct node *node, enum topic topic, struct window window)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));
    for (guint i = 0; i < node->origins->len; i++)
        if (g_array_index(node->origins, struct origin, i).topic == topic)
            catalog_list(catalog, &g_array_index(node->origins, struct origin, i), window, entries);
    g_array_sort(entries, compare_entries);
    return entries;
}

struct window node_life(struct catalog *catalog, const struct node *node)
{
    struct window life = NO_TIME;
    for (guint i = 0; i < node->origins->len; i++)
        if (g_array_index(node->origins, struct origin, i).topic == TOPIC_SAMPLES)
            catalog_bounds(catalog, &g_array_index(node->origins, struct origin, i), ALL_TIME, &life);
    return life;
}
