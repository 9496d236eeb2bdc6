/* Finds the processes of which no event has told. */
#include "collect/table/private.h"

#include "base/order.h"
#include "collect/children.h"

#include <inttypes.h>
#include <sys/stat.h>

static gint compare_births(gconstpointer a, gconstpointer b)
{
    const struct process_reading *left = a, *right = b;
    return left->birth_ms != right->birth_ms ? ORDER(left->birth_ms, right->birth_ms)
                                             : ORDER(left->pid, right->pid);
}

static bool is_known(const struct process_table *table, int64_t pid)
{
    const struct process *process = table_find(table, pid);
    /* With exit records, one that has gone is about to be retired, and may be a zombie. */
    return process && (!process->end.is_gone || table->exits || table_awaits_reaper(table, process));
}

/* A process's directory belongs to its user, so where users are named, nothing of anyone else's is opened. */
static bool may_be_watched(const struct process_table *table, int64_t pid)
{
    if (!table->root->live || table_is_of_run(table) || table->scope.cgroup ||
        !policy_names_users(table->policy))
        return true;
    char name[32];
    g_snprintf(name, sizeof name, "%" PRId64, pid);
    struct stat status;
    return fstatat(table->root->proc_fd, name, &status, 0) == 0 &&
           policy_watches(table->policy, status.st_uid, false);
}

static void admit_new(struct process_table *table, GArray *pids)
{
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(struct process_reading));
    g_array_sort(pids, order_int64);
    for (guint i = 0; i < pids->len; i++) {
        int64_t pid = g_array_index(pids, int64_t, i);
        struct process_reading reading;
        if ((i == 0 || pid != g_array_index(pids, int64_t, i - 1)) && !is_known(table, pid) &&
            !(table->root->live && child_is_ours((pid_t)pid)) && may_be_watched(table, pid) &&
            process_read(table->root, pid, NULL, &reading) == PROCESS_READ)
            g_array_append_val(readings, reading);
    }
    g_array_sort(readings, compare_births);
    for (guint i = 0; i < readings->len; i++)
        table_admit(table, &g_array_index(readings, struct process_reading, i));
}

void table_search_children(struct process_table *table, const struct process *parent)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    process_list_children(table->root, parent->now.pid, pids);
    admit_new(table, pids);
}

void table_search_upwards(struct process_table *table, int64_t pid)
{
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(struct process_reading));
    for (struct process_reading reading; pid > 0 && !table_find(table, pid) && may_be_watched(table, pid) &&
                                         process_read(table->root, pid, NULL, &reading) == PROCESS_READ;
         pid = reading.parent_pid)
        g_array_append_val(readings, reading);
    for (guint i = readings->len; i-- > 0;)
        table_admit(table, &g_array_index(readings, struct process_reading, i));
}

static void list_children_of_reapers(const struct process_table *table, GArray *pids)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, table->reapers);
    for (gpointer reaper; g_hash_table_iter_next(&all, &reaper, NULL);)
        process_list_children(table->root, GPOINTER_TO_INT(reaper), pids);
}

void table_search(struct process_table *table)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (table->scope.is_of_ranks)
        list_children_of_reapers(table, pids);
    else if (table_is_of_run(table))
        process_list_children(table->root, table->own_pid, pids);
    else if (table->scope.cgroup)
        cgroup_list_processes(table->root, table->scope.cgroup, pids);
    else
        sysroot_list_numbers(table->root->proc_fd, ".", "", pids);
    admit_new(table, pids);
    table->needs_search = false;
    if (!table_is_of_run(table))
        return;
    FOR_EACH_PROCESS (process, table)
        if (!process->end.is_gone)
            table_search_children(table, process);
}
