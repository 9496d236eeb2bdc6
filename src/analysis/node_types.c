#include "analysis/node_types.h"

#include "analysis/capacity.h"
#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"
#include "model/point.h"

struct survey {
    struct analysis *analysis;
    struct node_types *types;
    struct capacity described;
    struct node_type *type;
    int64_t reading_ms;
};

static void type_free(gpointer data)
{
    g_ptr_array_unref(((struct node_type *)data)->hosts);
    g_ptr_array_unref(((struct node_type *)data)->partitions);
    g_array_unref(((struct node_type *)data)->cards);
    g_free(data);
}

void node_types_free(struct node_types *types)
{
    g_ptr_array_unref(types->all);
    g_array_unref(types->cards);
    g_hash_table_unref(types->by_host);
    g_free(types);
}

static struct node_type *type_of_host(const struct node_types *types, const char *cluster, const char *host)
{
    g_autofree char *key = g_strdup_printf("%.*s %s", (int)host_short_length(host), host, cluster);
    return g_hash_table_lookup(types->by_host, key);
}

struct node_type *node_types_of_hosts(const struct node_types *types, const char *cluster,
                                      const char *patterns)
{
    /* The first name has the first number of each bracket. */
    g_autoptr(GString) first = g_string_new(NULL);
    for (struct cursor text = cursor_of(patterns ? patterns : ""); !cursor_done(text) && *text.at != ',';) {
        bool is_bracket = cursor_char(&text, '[');
        size_t length = is_bracket ? strspn(text.at, "0123456789") : 1;
        g_string_append_len(first, text.at, (gssize)length);
        text.at += length;
        if (is_bracket)
            cursor_until(&text, ']');
    }
    struct node_type *type = type_of_host(types, cluster, first->str);
    /* Records that name no cluster go with any. */
    for (guint i = 0; !type && !*cluster && i < types->all->len; i++)
        type = type_of_host(types, ((const struct node_type *)types->all->pdata[i])->cluster, first->str);
    return type ? type : type_of_host(types, "", first->str);
}

/* Nodes of one make report a little more or less memory. */
static struct node_type *add_host(struct node_types *types, const char *cluster, const char *host,
                                  const struct capacity *capacity)
{
    struct node_type *type = NULL;
    for (guint i = 0; !type && i < types->all->len; i++) {
        struct node_type *known = types->all->pdata[i];
        if (known->cluster == cluster && known->capacity.cores == capacity->cores &&
            known->capacity.cards == capacity->cards && known->capacity.card_model == capacity->card_model &&
            known->capacity.gpu_memory_gib == capacity->gpu_memory_gib &&
            fabs(known->capacity.memory_gib - capacity->memory_gib) <= capacity->memory_gib / 50)
            type = known;
    }
    if (!type) {
        type = g_new(struct node_type, 1);
        *type = (struct node_type){cluster,
                                   *capacity,
                                   g_ptr_array_new(),
                                   g_ptr_array_new(),
                                   g_array_new(FALSE, FALSE, sizeof(struct card_type)),
                                   NAN,
                                   NAN,
                                   NAN};
        g_ptr_array_add(types->all, type);
    }
    g_ptr_array_add(type->hosts, (gpointer)node_day_of(host, 0).node);
    g_hash_table_insert(types->by_host, g_strconcat(node_day_of(host, 0).node, " ", cluster, NULL), type);
    return type;
}

static bool take_description(void *context, const struct record_ref *record)
{
    struct survey *survey = context;
    struct capacity capacity = capacity_described(survey->analysis, record);
    /* A run may see only the cards of its job. */
    survey->described = capacity.cards >= survey->described.cards ? capacity : survey->described;
    return true;
}

static void add_card_type(GArray *cards, struct card_type card)
{
    for (guint i = 0; i < cards->len; i++)
        if (g_array_index(cards, struct card_type, i).model == card.model)
            return;
    if (card.model && card.kib > 0)
        g_array_append_val(cards, card);
}

static bool take_card(void *context, const struct record_ref *record)
{
    struct survey *survey = context;
    struct card_type card = {ref_name(survey->analysis, record, METRIC_MODEL),
                             ref_figure(record, METRIC_MEMORY_KIB),
                             ref_text(record, METRIC_WHOLE_DEVICE) != NULL};
    add_card_type(survey->types->cards, card);
    add_card_type(survey->type->cards, card);
    return true;
}

static bool take_slurm_type(void *context, const struct record_ref *record)
{
    struct survey *survey = context;
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    const char *patterns = ref_text(record, METRIC_NODE_LIST),
               *partitions = ref_text(record, METRIC_PARTITION), *cluster = record->node->cluster;
    if (record->time_ms != survey->reading_ms || !patterns || !hostlist_expand(patterns, hosts, NULL))
        return true;
    struct capacity capacity = {fmax(0, ref_figure(record, METRIC_CORES)) / hosts->len,
                                fmax(0, ref_figure(record, METRIC_MEMORY_KIB)) / KIB_PER_GIB,
                                fmax(0, ref_figure(record, METRIC_GPUS)) / hosts->len,
                                0,
                                "",
                                0,
                                ref_name(survey->analysis, record, METRIC_MODEL)};
    g_auto(GStrv) names = g_strsplit(partitions ? partitions : "", ",", -1);
    for (guint i = 0; i < hosts->len; i++) {
        struct node_type *type = node_types_of_hosts(survey->types, cluster, hosts->pdata[i]);
        type = type ? type : add_host(survey->types, cluster, hosts->pdata[i], &capacity);
        for (char **name = names; *name; name++)
            names_add(type->partitions, analysis_name(survey->analysis, *name));
    }
    return true;
}

/* Of a node's blocks of a topic, or 0. */
static int64_t newest_of(struct analysis *analysis, const struct node *node, enum topic topic)
{
    struct window bounds = NO_TIME;
    for (guint i = 0; i < node->origins->len; i++)
        if (g_array_index(node->origins, struct origin, i).topic == topic)
            catalog_bounds(analysis->catalog, &g_array_index(node->origins, struct origin, i), ALL_TIME,
                           &bounds);
    return MAX(0, bounds.to_ms);
}

static void add_node(struct survey *survey, const struct node *node, int64_t newest_ms)
{
    struct window day = {MAX(0, newest_ms - DAY_MS), newest_ms};
    survey->described = (struct capacity){0};
    if (newest_ms > 0 && newest_ms >= survey->types->newest_ms - INVENTORY_LOOK_BACK_MS) {
        records_walk(survey->analysis, node, TOPIC_INVENTORY, KIND_NODE_INFO, day, take_description, survey);

    } else if (node->configured) {
        survey->described = capacity_configured(node->configured);
    }
    survey->type = survey->described.description
                       ? add_host(survey->types, node->cluster, node->name, &survey->described)
                       : NULL;
    if (survey->type && survey->described.cards > 0)
        records_walk(survey->analysis, node, TOPIC_INVENTORY, KIND_CARD_INFO, day, take_card, survey);
}

static gint compare_types(gconstpointer a, gconstpointer b)
{
    const struct node_type *left = *(struct node_type *const *)a, *right = *(struct node_type *const *)b;
    const struct capacity *ours = &left->capacity, *theirs = &right->capacity;
    int order =
        ORDER(ours->gpu_memory_gib / fmax(1, ours->cards), theirs->gpu_memory_gib / fmax(1, theirs->cards));
    order = order ? order : ORDER(ours->cards, theirs->cards);
    order = order ? order : ORDER(ours->cores, theirs->cores);
    order = order ? order : ORDER(ours->memory_gib, theirs->memory_gib);
    return order ? order : strcmp(left->cluster, right->cluster);
}

static gint compare_cards(gconstpointer left, gconstpointer right)
{
    return ORDER(((const struct card_type *)left)->kib, ((const struct card_type *)right)->kib);
}

struct node_types *node_types_find(struct analysis *analysis)
{
    struct node_types *types = g_new(struct node_types, 1);
    *types = (struct node_types){g_ptr_array_new_with_free_func(type_free),
                                 g_array_new(FALSE, FALSE, sizeof(struct card_type)),
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), 0};
    struct survey survey = {.analysis = analysis, .types = types};
    const GPtrArray *nodes = analysis->nodes;
    g_autofree int64_t *newest_ms = g_new(int64_t, nodes->len + 1);
    for (guint i = 0; i < nodes->len; i++) {
        newest_ms[i] = newest_of(analysis, nodes->pdata[i],
                                 node_is_cluster(nodes->pdata[i]) ? TOPIC_CLUSTER_STATE : TOPIC_INVENTORY);
        types->newest_ms = MAX(types->newest_ms, newest_ms[i]);
    }
    for (guint i = 0; i < nodes->len; i++)
        if (!node_is_cluster(nodes->pdata[i]))
            add_node(&survey, nodes->pdata[i], newest_ms[i]);
    for (guint i = 0; i < nodes->len; i++) {
        survey.reading_ms = newest_ms[i];
        if (node_is_cluster(nodes->pdata[i]))
            records_walk(analysis, nodes->pdata[i], TOPIC_CLUSTER_STATE, KIND_NODE_TYPE,
                         (struct window){newest_ms[i], newest_ms[i]}, take_slurm_type, &survey);
    }
    g_ptr_array_sort(types->all, compare_types);
    g_array_sort(types->cards, compare_cards);
    return types;
}
