#include "analysis/job_reach.h"

#include "store/index.h"

struct job_reach {
    GHashTable *last_nodes; /* by id */
    GArray *ids;            /* scratch */
};

struct job_reach *job_reach_new(void)
{
    struct job_reach *reach = g_new(struct job_reach, 1);
    *reach = (struct job_reach){g_hash_table_new(NULL, NULL), g_array_new(FALSE, FALSE, sizeof(int64_t))};
    return reach;
}

void job_reach_free(struct job_reach *reach)
{
    if (!reach)
        return;
    g_hash_table_unref(reach->last_nodes);
    g_array_unref(reach->ids);
    g_free(reach);
}

void job_reach_add(struct job_reach *reach, struct catalog *catalog, const struct node *node, int64_t day_ms,
                   const GPtrArray *entries)
{
    GArray *ids = g_array_set_size(reach->ids, 0);
    bool has_indexed = false;
    for (guint i = 0; i < entries->len; i++) {
        const struct catalog_entry *entry = entries->pdata[i];
        if (entry->loose || *entry->head.origin.owner)
            catalog_entry_jobs(catalog, entry, ids);
        else
            has_indexed = true;
    }
    GError *failure = NULL;
    if (has_indexed)
        index_list_jobs(catalog_database(catalog), (struct node_day){node->short_name, day_ms}, ids,
                        &failure);
    catalog_note_failure(catalog, failure);
    for (guint i = 0; i < ids->len; i++)
        g_hash_table_insert(reach->last_nodes, GSIZE_TO_POINTER(g_array_index(ids, int64_t, i)),
                            (gpointer)node);
}

bool job_reach_ends_at(const struct job_reach *reach, int64_t job, const struct node *node)
{
    return g_hash_table_lookup(reach->last_nodes, GSIZE_TO_POINTER(job)) == node;
}
