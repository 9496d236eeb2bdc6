/* Rules on a cluster or a partition, by the hour. */
#include "query/alerts/survey_private.h"

#include "base/order.h"

static struct pool *pool_at(struct survey *survey, int64_t time_ms, const char *cluster,
                            const char *partition, bool is_of_queue)
{
    gpointer hour = GSIZE_TO_POINTER(time_ms / HOUR_MS);
    GArray *pools = g_hash_table_lookup(survey->pools, hour);
    if (!pools)
        g_hash_table_insert(survey->pools, hour, pools = g_array_new(FALSE, FALSE, sizeof(struct pool)));
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = &g_array_index(pools, struct pool, i);
        if (pool->cluster == cluster && pool->partition == partition && !isnan(pool->pending) == is_of_queue)
            return pool;
    }
    g_array_append_vals(pools, &(struct pool){cluster, partition, .pending = is_of_queue ? 0 : NAN}, 1);
    return &g_array_index(pools, struct pool, pools->len - 1);
}

void pools_add_load(struct survey *survey, const struct moment *of_node)
{
    if (!of_node->capacity.description)
        return;
    struct pool *pool = pool_at(survey, of_node->time.to_ms, of_node->node->cluster, NULL, false);
    pool->cpus += of_node->capacity.cores;
    pool->taken_cpus += of_node->of[MOMENT_CORES];
    pool->gpus += of_node->capacity.cards;
    pool->taken_gpus += fmax(moment_cards(of_node), of_node->of[MOMENT_BUSY_GPUS]);
    pool->readings++;
}

/* Nodes that are down offer no room. */
static bool add_reading(void *context, const struct record_ref *record)
{
    struct survey *survey = context;
    struct pool *pool = pool_at(survey, record->time_ms, record->node->cluster,
                                ref_name(survey->selection->analysis, record, METRIC_DEVICE), true);
    double cpus = fmax(0, ref_figure(record, METRIC_ALLOCATED_CPUS)),
           gpus = fmax(0, ref_figure(record, METRIC_ALLOCATED_GPUS));
    pool->cpus += cpus + fmax(0, ref_figure(record, METRIC_FREE_CPUS));
    pool->taken_cpus += cpus;
    pool->gpus += gpus + fmax(0, ref_figure(record, METRIC_FREE_GPUS));
    pool->taken_gpus += gpus;
    pool->pending += fmax(0, ref_figure(record, METRIC_PENDING_JOBS));
    pool->readings++;
    return true;
}

/* Partitions say more than their cluster, and the queue more than load. */
static int rank_of(const struct pool *pool)
{
    return (pool->partition != NULL) + !isnan(pool->pending);
}

static void drop_coarser(GArray *pools)
{
    for (guint i = pools->len; i-- > 0;) {
        const struct pool *pool = &g_array_index(pools, struct pool, i);
        bool has_finer = false;
        for (const struct pool *other = (const struct pool *)(void *)pools->data;
             other < &g_array_index(pools, struct pool, pools->len); other++)
            has_finer |= other->cluster == pool->cluster && rank_of(other) > rank_of(pool);
        if (has_finer)
            g_array_remove_index(pools, i);
    }
}

static void find_room(struct pool *pool, const GArray *pools)
{
    const struct pool *best = NULL;
    for (guint i = 0; i < pools->len; i++) {
        const struct pool *other = &g_array_index(pools, struct pool, i);
        bool is_alike = (other->cluster != pool->cluster || other->partition != pool->partition) &&
                        (other->gpus > 0) == (pool->gpus > 0);
        best = is_alike && pool_taken_pct(other) < (best ? pool_taken_pct(best) : INFINITY) ? other : best;
    }
    g_autofree char *name =
        best ? g_strconcat(best->cluster, best->partition && *best->cluster ? "/" : "", best->partition, NULL)
             : NULL;
    pool->elsewhere = g_intern_string(name);
    pool->room_elsewhere_pct = best ? 100 - pool_taken_pct(best) : NAN;
}

void survey_pools(struct survey *survey)
{
    struct analysis *analysis = survey->selection->analysis;
    int64_t longest_ms = 0;
    if (!survey_has_scope(survey, SCOPE_CLUSTER, &longest_ms))
        return;
    for (guint n = 0; n < analysis->nodes->len; n++) {
        const struct node *node = analysis->nodes->pdata[n];
        if (!*node->name && !node->is_uploaded && filter_takes_node(&survey->selection->filter, node))
            records_walk(analysis, node, TOPIC_CLUSTER_STATE, KIND_QUEUE,
                         (struct window){MAX(0, survey->window.from_ms - longest_ms), survey->window.to_ms},
                         add_reading, survey);
    }
    g_autoptr(GList) hours = g_list_sort(g_hash_table_get_keys(survey->pools), order_addresses);
    for (const GList *hour = hours; hour; hour = hour->next) {
        GArray *pools = g_hash_table_lookup(survey->pools, hour->data);
        int64_t serial = (int64_t)GPOINTER_TO_SIZE(hour->data);
        const struct judged_step step = {
            serial, {serial * HOUR_MS, MIN((serial + 1) * HOUR_MS, survey->window.to_ms)}, 0};
        drop_coarser(pools);
        for (guint i = 0; i < pools->len; i++) {
            struct judged row = {.pool = g_array_index(pools, struct pool, i)};
            row.cluster = row.pool.cluster;
            row.partition = row.pool.partition;
            row.pool.pending /= row.pool.readings;
            find_room(&row.pool, pools);
            g_autoptr(GPtrArray) rules = survey_rules(
                survey, SCOPE_CLUSTER, (struct rule_setting){row.cluster, row.partition, step.time.from_ms});
            for (guint r = 0; r < rules->len; r++)
                streaks_judge(survey, rules->pdata[r], &row, &step);
        }
    }
}
