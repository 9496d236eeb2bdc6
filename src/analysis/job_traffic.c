#include "analysis/job_traffic.h"

#include "analysis/job_records.h"
#include "base/order.h"

/* For a peer that had less, the nodes beyond the job's own are not searched. */
#define NOTICEABLE_BYTES (1 << 20)

struct link_walk {
    struct analysis *analysis;
    const struct job *job;
    GArray *links;
    GHashTable *places;   /* in that array, plus one, by interface and peer */
    GHashTable *owners;   /* nodes, by address */
    GHashTable *networks; /* by the name of an interface of the job's nodes */
    bool is_own_node;
};

static bool add_traffic(void *context, const struct record_ref *record)
{
    struct link_walk *walk = context;
    const char *interface = ref_text(record, METRIC_DEVICE), *peer = ref_text(record, METRIC_PEER);
    if (!peer)
        return true;
    struct job_link fresh = {.interface = analysis_name(walk->analysis, interface ? interface : ""),
                             .peer = analysis_name(walk->analysis, peer)};
    g_autofree char *key = g_strconcat(fresh.interface, " ", peer, NULL);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(walk->places, key));
    if (!place) {
        place = g_array_append_val(walk->links, fresh)->len;
        g_hash_table_insert(walk->places, g_steal_pointer(&key), GUINT_TO_POINTER(place));
    }
    struct job_link *link = &g_array_index(walk->links, struct job_link, place - 1);
    add_known(&link->sent_bytes, ref_figure(record, METRIC_SENT_BYTES));
    add_known(&link->received_bytes, ref_figure(record, METRIC_RECEIVED_BYTES));
    return true;
}

static bool add_address(void *context, const struct record_ref *record)
{
    struct link_walk *walk = context;
    const char *address = ref_text(record, METRIC_PEER), *interface = ref_text(record, METRIC_DEVICE),
               *class = ref_text(record, METRIC_DEVICE_CLASS);
    gpointer owner = NULL, key = address ? (gpointer)analysis_name(walk->analysis, address) : NULL;
    /* Many nodes have the same address on a bridge of their own, which then names none of them. */
    bool is_taken = g_hash_table_lookup_extended(walk->owners, key, NULL, &owner) && owner != record->node;
    g_hash_table_insert(walk->owners, key, is_taken ? NULL : (gpointer)record->node);
    if (walk->is_own_node && interface && class)
        g_hash_table_insert(walk->networks, (gpointer)analysis_name(walk->analysis, interface),
                            (gpointer)analysis_name(walk->analysis, class));
    return true;
}

static void learn_addresses(struct link_walk *walk, const struct node *node)
{
    const struct totals *totals = &walk->job->totals;
    if (node->sources != 1U << SOURCE_SONAR)
        records_walk(walk->analysis, node, TOPIC_INVENTORY, KIND_ADDRESS,
                     (struct window){MAX(0, totals->start_ms - DAY_MS - HOUR_MS), totals->end_ms + HOUR_MS},
                     add_address, walk);
}

/* Returns whether a peer that matters is still unknown. */
static bool name_peers(const struct link_walk *walk)
{
    bool lacks_one = false;
    for (guint i = 0; i < walk->links->len; i++) {
        struct job_link *link = &g_array_index(walk->links, struct job_link, i);
        link->network = g_hash_table_lookup(walk->networks, link->interface);
        const struct node *owner = link->peer_host ? NULL : g_hash_table_lookup(walk->owners, link->peer);
        link->peer_host = owner ? owner->name : link->peer_host;
        link->is_within_job |= owner && walk->is_own_node;
        lacks_one |= !link->peer_host && link->sent_bytes + link->received_bytes >= NOTICEABLE_BYTES;
    }
    return lacks_one;
}

static gint compare_links(gconstpointer a, gconstpointer b)
{
    const struct job_link *left = a, *right = b;
    int order = ORDER(right->sent_bytes + right->received_bytes, left->sent_bytes + left->received_bytes);
    order = order ? order : strcmp(left->peer, right->peer);
    return order ? order : strcmp(left->interface, right->interface);
}

void job_find_links(struct analysis *analysis, const struct job *job, GArray *links)
{
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) networks = g_hash_table_new(NULL, NULL);
    struct link_walk walk = {analysis, job, links, places, owners, networks, true};
    for (guint i = 0; i < job->nodes->len; i++)
        job_records_walk(analysis, job, &g_array_index(job->nodes, struct job_node, i), KIND_TRAFFIC,
                         add_traffic, &walk);
    for (guint i = 0; walk.links->len > 0 && i < job->nodes->len; i++)
        learn_addresses(&walk, g_array_index(job->nodes, struct job_node, i).node);
    bool lacks_a_peer = name_peers(&walk);
    walk.is_own_node = false;
    for (guint i = 0; lacks_a_peer && i < analysis->nodes->len; i++)
        if (((const struct node *)analysis->nodes->pdata[i])->cluster == job->key.cluster)
            learn_addresses(&walk, analysis->nodes->pdata[i]);
    name_peers(&walk);
    g_array_sort(walk.links, compare_links);
}

struct flow_sums {
    struct analysis *analysis;
    struct window window;
    GArray *flows;
};

static void add_flow(void *context, const struct flow *flow)
{
    struct flow_sums *sums = context;
    struct job_flow fresh = {flow->class, flow->device, {NAN, NAN, NAN, NAN, NAN}}, *sum = NULL;
    /* After its last dash, the name has an id of this node's mount. */
    if (strcmp(flow->class, FLOW_LUSTRE) == 0 && strrchr(flow->device, '-')) {
        g_autofree char *name = g_strndup(flow->device, (size_t)(strrchr(flow->device, '-') - flow->device));
        fresh.device = analysis_name(sums->analysis, name);
    }
    for (guint i = 0; !sum; i++) {
        if (i == sums->flows->len)
            g_array_append_val(sums->flows, fresh);
        struct job_flow *known = &g_array_index(sums->flows, struct job_flow, i);
        sum = known->class == fresh.class && known->device == fresh.device ? known : NULL;
    }
    double share = (double)flow_overlap_ms(flow, sums->window) / (double)flow->span_ms;
    for (int i = 0; i < FLOW_FIRST_LEVEL; i++)
        add_known(&sum->of[i], flow->of[i] * share);
    if (isnan(sum->of[FLOW_USED_KIB]) || flow->of[FLOW_USED_KIB] > sum->of[FLOW_USED_KIB]) {
        sum->of[FLOW_USED_KIB] = flow->of[FLOW_USED_KIB];
        sum->of[FLOW_SIZE_KIB] = flow->of[FLOW_SIZE_KIB];
    }
}

static gint compare_flows(gconstpointer a, gconstpointer b)
{
    const struct job_flow *left = a, *right = b;
    int order = strcmp(left->class, right->class);
    return order ? order : strcmp(left->device, right->device);
}

void job_find_flows(struct analysis *analysis, const struct job *job, GArray *flows)
{
    struct flow_sums sums = {analysis, {job->totals.start_ms, job->totals.end_ms}, flows};
    /* A run's readings begin and end with the job. */
    enum source preferred = job->sources == 1U << SOURCE_RUN ? SOURCE_RUN : SOURCE_AGENT;
    for (guint i = 0; i < job->nodes->len; i++)
        flows_walk(analysis, g_array_index(job->nodes, struct job_node, i).node, sums.window, preferred,
                   add_flow, &sums);
    g_array_sort(sums.flows, compare_flows);
}
