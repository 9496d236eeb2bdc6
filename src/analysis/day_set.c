#include "analysis/day_set.h"

#include "base/order.h"
#include "store/stale.h"

struct day_set {
    GHashTable *by_node; /* sets of day numbers plus one */
};

struct day_set *day_set_new(void)
{
    struct day_set *set = g_new(struct day_set, 1);
    set->by_node = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    return set;
}

void day_set_free(struct day_set *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->by_node);
    g_free(set);
}

static gpointer key_of(int64_t time_ms)
{
    return GINT_TO_POINTER(MAX(0, time_ms) / DAY_MS + 1);
}

static int64_t time_of(gconstpointer key)
{
    return (GPOINTER_TO_INT(key) - 1) * DAY_MS;
}

void day_set_add(struct day_set *set, const char *node, int64_t time_ms)
{
    GHashTable *days = g_hash_table_lookup(set->by_node, node);
    if (!days)
        g_hash_table_insert(set->by_node, (gpointer)node, days = g_hash_table_new(NULL, NULL));
    g_hash_table_add(days, key_of(time_ms));
}

void day_set_add_all(struct day_set *set, const GArray *days)
{
    for (guint i = 0; i < days->len; i++)
        day_set_add(set, g_array_index(days, struct node_day, i).node,
                    g_array_index(days, struct node_day, i).day_ms);
}

bool day_set_has(const struct day_set *set, const char *node, int64_t time_ms)
{
    GHashTable *days = g_hash_table_lookup(set->by_node, node);
    return days && g_hash_table_contains(days, key_of(time_ms));
}

struct window day_set_bounds(const struct day_set *set, const char *node)
{
    struct window bounds = NO_TIME;
    GHashTable *days = g_hash_table_lookup(set->by_node, node);
    GHashTableIter all;
    if (days)
        g_hash_table_iter_init(&all, days);
    for (gpointer key; days && g_hash_table_iter_next(&all, &key, NULL);)
        window_widen(&bounds, (struct window){time_of(key), time_of(key) + DAY_MS - 1});
    return bounds;
}

static gint compare_days(gconstpointer a, gconstpointer b)
{
    const struct node_day *left = a, *right = b;
    return left->day_ms != right->day_ms ? ORDER(left->day_ms, right->day_ms)
                                         : strcmp(left->node, right->node);
}

GArray *day_set_list(const struct day_set *set)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    GHashTableIter nodes, all;
    g_hash_table_iter_init(&nodes, set->by_node);
    for (gpointer node, days; g_hash_table_iter_next(&nodes, &node, &days);) {
        g_hash_table_iter_init(&all, days);
        for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);)
            g_array_append_vals(list, &(struct node_day){node, time_of(key)}, 1);
    }
    g_array_sort(list, compare_days);
    return list;
}

struct day_set *day_set_spread(const struct day_set *set, int64_t shift_ms)
{
    struct day_set *spread = day_set_new();
    g_autoptr(GArray) days = day_set_list(set);
    for (guint i = 0; i < days->len; i++) {
        const struct node_day *day = &g_array_index(days, struct node_day, i);
        for (int64_t by_ms = MIN(0, shift_ms); by_ms <= MAX(0, shift_ms); by_ms += DAY_MS)
            day_set_add(spread, day->node, day->day_ms + by_ms);
    }
    return spread;
}

/* Whether a block has records of the filter's jobs and users. */
static bool has_wanted(struct block *block, const struct record_filter *filter)
{
    struct table *table =
        block_table(block, block->head.origin.topic == TOPIC_RUNS ? KIND_RUN : KIND_PROCESS_SAMPLE);
    const int64_t *jobs = table ? block_column(block, table, METRIC_JOB) : NULL,
                  *users = table ? block_column(block, table, METRIC_USER) : NULL;
    for (size_t s = 0; table && s < table->series_count; s++) {
        const char *user = column_text(block, users, s);
        if ((!filter->jobs || ids_have(filter->jobs, MAX(0, column_value(jobs, s)))) &&
            (!filter->users || !user || names_list_has(filter->users, user)))
            return true;
    }
    return block->damaged;
}

static void add_unindexed(struct day_set *set, struct catalog *catalog, const struct record_filter *filter)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));
    catalog_list_unindexed(catalog, 1U << TOPIC_SAMPLES | 1U << TOPIC_RUNS, entries);
    for (guint i = 0; i < entries->len; i++) {
        const struct block_head *head = &g_array_index(entries, struct catalog_entry, i).head;
        struct node_day day = node_day_of(head->origin.node, head->first_ms);
        if (head->last_ms < day.day_ms + DAY_MS && day_set_has(set, day.node, day.day_ms))
            continue;
        g_autoptr(Block) block = catalog_load(catalog, &g_array_index(entries, struct catalog_entry, i));
        bool is_wanted = block && has_wanted(block, filter);
        for (size_t tick = 0; is_wanted && tick < block->time_count; tick++)
            day_set_add(set, day.node, block->times[tick]);
    }
}

struct day_set *day_set_for_filter(struct catalog *catalog, const struct record_filter *filter)
{
    struct database *database = catalog_database(catalog);
    if (!database || (!filter->jobs && !filter->users))
        return NULL;
    g_autoptr(GArray) of_jobs = g_array_new(FALSE, FALSE, sizeof(struct node_day)),
                      of_users = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    GError *failure = NULL;
    for (guint i = 0; filter->jobs && i < filter->jobs->len && !failure; i++)
        index_find_job(database, g_array_index(filter->jobs, int64_t, i), of_jobs, &failure);
    for (guint i = 0; filter->users && i < filter->users->len && !failure; i++)
        index_find_user(database, filter->users->pdata[i], of_users, &failure);
    catalog_note_failure(catalog, failure);
    g_autoptr(DaySet) theirs = day_set_new();
    day_set_add_all(theirs, of_users);
    struct day_set *set = filter->jobs ? day_set_new() : g_steal_pointer(&theirs);
    for (guint i = 0; filter->jobs && i < of_jobs->len; i++) {
        struct node_day day = g_array_index(of_jobs, struct node_day, i);
        if (!filter->users || day_set_has(theirs, day.node, day.day_ms))
            day_set_add(set, day.node, day.day_ms);
    }
    add_unindexed(set, catalog, filter);
    return set;
}

struct day_set *day_set_unsummarised(struct catalog *catalog)
{
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    GError *failure = NULL;
    stale_list(catalog_database(catalog), STALE_SAMPLES, days, &failure);
    catalog_note_failure(catalog, failure);
    catalog_list_loose_days(catalog, 1U << TOPIC_SAMPLES | 1U << TOPIC_RUNS, days);
    struct day_set *set = day_set_new();
    day_set_add_all(set, days);
    return set;
}
