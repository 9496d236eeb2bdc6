#include "analysis/filter.h"

#include "base/hostlist.h"
#include "base/order.h"

#define FIRST_ORDINARY_PID 1000

void record_filter_clear(struct record_filter *filter)
{
    g_clear_pointer(&filter->hosts, g_ptr_array_unref);
    g_clear_pointer(&filter->visible_clusters, g_ptr_array_unref);
    g_clear_pointer(&filter->users, g_ptr_array_unref);
    g_clear_pointer(&filter->excluded_users, g_ptr_array_unref);
    g_clear_pointer(&filter->commands, g_ptr_array_unref);
    g_clear_pointer(&filter->excluded_commands, g_ptr_array_unref);
    g_clear_pointer(&filter->jobs, g_array_unref);
    g_clear_pointer(&filter->excluded_jobs, g_array_unref);
}

bool names_list_has(const GPtrArray *names, const char *name)
{
    for (guint i = 0; names && i < names->len; i++)
        if (strcmp(names->pdata[i], name) == 0)
            return true;
    return false;
}

bool ids_have(const GArray *ids, int64_t id)
{
    return ids && ids->len > 0 && bsearch(&id, ids->data, ids->len, sizeof id, order_int64);
}

void ids_sort(GArray *ids)
{
    g_array_sort(ids, order_int64);
    guint kept = 0;
    for (guint i = 0; i < ids->len; i++)
        if (kept == 0 || g_array_index(ids, int64_t, kept - 1) != g_array_index(ids, int64_t, i))
            g_array_index(ids, int64_t, kept++) = g_array_index(ids, int64_t, i);
    g_array_set_size(ids, kept);
}

bool filter_takes_cluster(const struct record_filter *filter, const char *cluster)
{
    return (!filter->cluster || strcmp(filter->cluster, cluster) == 0) &&
           (!filter->visible_clusters || names_list_has(filter->visible_clusters, cluster));
}

bool filter_takes_node(const struct record_filter *filter, const struct node *node)
{
    if ((filter->end_node && (node->index < filter->first_node || node->index >= filter->end_node)) ||
        !filter_takes_cluster(filter, node->cluster))
        return false;
    return node_is_cluster(node) || hostlist_selects(filter->hosts, node->name);
}

bool filter_takes_any_host(const struct record_filter *filter, const char *patterns)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    if (filter->hosts && patterns)
        hostlist_expand(patterns, hosts, NULL);
    for (guint i = 0; i < hosts->len; i++)
        if (hostlist_selects(filter->hosts, hosts->pdata[i]))
            return true;
    return !filter->hosts;
}

bool filter_takes_user(const struct record_filter *filter, const struct node *node, const char *user,
                       struct batch_job job)
{
    return (!filter->users || names_list_has(filter->users, user)) &&
           !names_list_has(filter->excluded_users, user) &&
           !(node && node->config && names_list_has(node->config->excluded_users, user)) &&
           (!filter->guard.lets_through || filter->guard.lets_through(filter->guard.context, user, job));
}

bool filter_takes_job(const struct record_filter *filter, int64_t job)
{
    return (!filter->jobs || ids_have(filter->jobs, job)) && !ids_have(filter->excluded_jobs, job);
}

bool filter_takes_command(const struct record_filter *filter, const char *command)
{
    return (!filter->commands || names_list_has(filter->commands, command)) &&
           !names_list_has(filter->excluded_commands, command);
}

bool filter_takes_process(const struct record_filter *filter, int64_t job, int64_t pid, const char *command)
{
    /* Pid 0 is a sum of rolled-up processes. */
    return filter_takes_job(filter, job) && filter_takes_command(filter, command) &&
           !(filter->excludes_system && pid > 0 && pid < FIRST_ORDINARY_PID);
}

bool filter_takes_idle_samples(const struct record_filter *filter)
{
    return !filter->users && !filter->jobs && !filter->commands && !filter->guard.lets_through;
}
