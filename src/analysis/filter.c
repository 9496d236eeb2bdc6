#include "analysis/filter.h"

#include "base/hostlist.h"

#define FIRST_ORDINARY_PID 1000

void record_filter_clear(struct record_filter *filter)
{
    g_clear_pointer(&filter->hosts, g_ptr_array_unref);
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

static bool has_id(const GArray *ids, int64_t id)
{
    for (guint i = 0; ids && i < ids->len; i++)
        if (g_array_index(ids, int64_t, i) == id)
            return true;
    return false;
}

bool filter_takes_node(const struct record_filter *filter, const struct node *node)
{
    if (filter->cluster && strcmp(filter->cluster, node->cluster) != 0)
        return false;
    for (guint i = 0; filter->hosts && i < filter->hosts->len; i++)
        if (hostlist_matches(filter->hosts->pdata[i], node->name))
            return true;
    return !filter->hosts;
}

bool filter_takes_user(const struct record_filter *filter, const char *user)
{
    return (!filter->users || names_list_has(filter->users, user)) &&
           !names_list_has(filter->excluded_users, user);
}

bool filter_takes_process(const struct record_filter *filter, int64_t job, int64_t pid, const char *command)
{
    /* Pid 0 is a sum of rolled-up processes. */
    return (!filter->jobs || has_id(filter->jobs, job)) && !has_id(filter->excluded_jobs, job) &&
           (!filter->commands || names_list_has(filter->commands, command)) &&
           !names_list_has(filter->excluded_commands, command) &&
           !(filter->excludes_system && pid > 0 && pid < FIRST_ORDINARY_PID);
}

bool filter_takes_idle_samples(const struct record_filter *filter)
{
    return !filter->users && !filter->jobs && !filter->commands;
}
