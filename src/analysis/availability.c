#include "analysis/availability.h"

#include "analysis/records.h"
#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"

/* A node that is draining still runs its jobs. */
static bool state_is_out(const char *states)
{
    g_autofree char *words = g_strdelimit(g_ascii_strup(states, -1), ",+*~#!%$@^", ' ');
    bool is_working = words_contain(words, "ALLOCATED") || words_contain(words, "MIXED") ||
                      words_contain(words, "COMPLETING");
    return words_contain(words, "DOWN") || words_contain(words, "DRAINED") || words_contain(words, "FAIL") ||
           (words_contain(words, "DRAIN") && !is_working);
}

struct state_walk {
    struct analysis *analysis;
    const struct record_filter *filter;
    const char *cluster;
    GArray *all;
    GHashTable *hosts; /* the outages of each of the cluster's nodes, by short name */
    GHashTable *out;   /* by name, the state of each that is out at the reading in hand */
    int64_t reading_ms;
    struct window window;
};

/* A node that was down all the time has no samples, and only the scheduler knows of it. */
static GArray *outages_of(struct state_walk *walk, const char *name)
{
    GArray *outages = g_hash_table_lookup(walk->hosts, name);
    if (outages)
        return outages;
    outages = g_array_new(FALSE, FALSE, sizeof(struct outage));
    g_array_append_vals(walk->all, &(struct availability){walk->cluster, name, .outages = outages}, 1);
    g_hash_table_insert(walk->hosts, (gpointer)name, outages);
    return outages;
}

/* A reading holds until the next. */
static void end_reading(struct state_walk *walk, int64_t until_ms)
{
    struct window time = {MAX(walk->reading_ms, walk->window.from_ms), MIN(until_ms, walk->window.to_ms)};
    GHashTableIter all;
    g_hash_table_iter_init(&all, walk->out);
    for (gpointer host, state; time.from_ms < time.to_ms && g_hash_table_iter_next(&all, &host, &state);)
        g_array_append_vals(outages_of(walk, host), &(struct outage){time, false, state}, 1);
    g_hash_table_remove_all(walk->out);
    walk->reading_ms = until_ms;
}

static bool add_states(void *context, const struct record_ref *record)
{
    struct state_walk *walk = context;
    if (record->time_ms != walk->reading_ms)
        end_reading(walk, record->time_ms);
    const char *states = ref_text(record, METRIC_NODE_STATES), *patterns = ref_text(record, METRIC_NODE_LIST);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!states || !patterns || !state_is_out(states) || !hostlist_expand(patterns, names, NULL))
        return true;
    for (guint i = 0; i < names->len; i++) {
        char *name = names->pdata[i];
        name[host_short_length(name)] = '\0';
        if (hostlist_selects(walk->filter->hosts, name))
            g_hash_table_insert(walk->out, (gpointer)analysis_name(walk->analysis, name),
                                (gpointer)analysis_name(walk->analysis, states));
    }
    return true;
}

static void add_scheduler_outages(struct analysis *analysis, const struct record_filter *filter,
                                  const struct node *cluster, GArray *all, struct window window)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) out = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        struct availability *host = &g_array_index(all, struct availability, i);
        if (clusters_match(host->cluster, cluster->cluster))
            g_hash_table_insert(hosts, (gpointer)node_day_of(host->host, 0).node, host->outages);
    }
    struct state_walk walk = {analysis, filter, cluster->cluster, all, hosts, out, 0, window};
    struct window with_day_before = {MAX(0, window.from_ms - DAY_MS), window.to_ms};
    records_walk(analysis, cluster, TOPIC_CLUSTER_STATE, KIND_NODE_STATE, with_day_before, add_states, &walk);
    end_reading(&walk, window.to_ms);
}

static void join_outages(struct availability *host)
{
    g_array_sort(host->outages, order_int64);
    struct outage *outages = (struct outage *)(void *)host->outages->data;
    guint kept = 0;
    for (guint i = 0; i < host->outages->len; i++) {
        struct outage *last =
            kept > 0 && outages[i].time.from_ms <= outages[kept - 1].time.to_ms ? &outages[kept - 1] : NULL;
        if (!last) {
            outages[kept++] = outages[i];
            continue;
        }
        window_widen(&last->time, outages[i].time);
        last->is_silent |= outages[i].is_silent;
        last->scheduler_state = last->scheduler_state ? last->scheduler_state : outages[i].scheduler_state;
    }
    g_array_set_size(host->outages, kept);
    for (guint i = 0; i < kept; i++)
        host->down_ms += outages[i].time.to_ms - outages[i].time.from_ms;
}

static void availability_clear(gpointer data)
{
    g_array_unref(((struct availability *)data)->outages);
}

static gint compare_clusters(gconstpointer a, gconstpointer b)
{
    const struct availability *left = a, *right = b;
    int order = strcmp(left->cluster, right->cluster);
    return order ? order : strcmp(left->host, right->host);
}

GArray *availability_find(struct analysis *analysis, const struct record_filter *filter, const GArray *spans,
                          struct window window)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct availability));
    g_array_set_clear_func(all, availability_clear);
    for (guint i = 0; i < spans->len; i++) {
        const struct uptime_span *span = &g_array_index(spans, struct uptime_span, i);
        if (i == 0 || span[-1].host != span->host || span[-1].cluster != span->cluster)
            g_array_append_vals(all,
                                &(struct availability){span->cluster, span->host, 0,
                                                       g_array_new(FALSE, FALSE, sizeof(struct outage)),
                                                       span->node, span->since_ms},
                                1);
        if (!span->is_of_gpus && !span->is_up)
            g_array_append_vals(g_array_index(all, struct availability, all->len - 1).outages,
                                &(struct outage){span->time, true, NULL}, 1);
    }
    for (guint i = 0; i < analysis->nodes->len; i++)
        if (node_is_cluster(analysis->nodes->pdata[i]) &&
            filter_takes_node(filter, analysis->nodes->pdata[i]))
            add_scheduler_outages(analysis, filter, analysis->nodes->pdata[i], all, window);
    for (guint i = 0; i < all->len; i++)
        join_outages(&g_array_index(all, struct availability, i));
    g_array_sort(all, compare_clusters);
    return all;
}
