/* The children that a run's recorders wait for. */
#include "collect/table/private.h"

#include <sys/wait.h>

bool child_end_take(struct sysroot *root, pid_t child, struct child_end *end)
{
    *end = (struct child_end){.pid = child};
    /* Its name and its own CPU time can be learnt only while it is a zombie. */
    end->was_read = root && process_read(root, child, NULL, &end->reading) == PROCESS_READ;
    return wait4(child, &end->status, 0, &end->usage) == child;
}

void process_table_add_end(struct process_table *table, const struct child_end *end)
{
    process_table_drain(table);
    struct process *process = table_find(table, end->pid);
    if (!process || process->end.is_waited_for || (end->was_read && !table_is_same(process, &end->reading)))
        process = table_add(table, end->pid, end->was_read ? end->reading.birth_ms * 1000 : table->now_us);
    if (end->was_read)
        table_update(table, process, &end->reading);
    process->now.virtual_kib = process->now.resident_kib = process->now.shared_kib = UNKNOWN;
    process_add_usage(&process->now, &end->usage);
    process->end.wait_status = end->status;
    process->end.is_waited_for = true;
    process->end.at_us = process->end.at_us ? process->end.at_us : table->now_us;
    table_queue(table, process);
    table_label_pending(table);
    table_mark_gone(table, process);
}

void process_table_reap(struct process_table *table, pid_t child)
{
    struct child_end end;
    process_table_drain(table);
    if (child_end_take(table->root, child, &end))
        process_table_add_end(table, &end);
}

void process_table_set_reaper(struct process_table *table, pid_t reaper, bool is_there)
{
    if (is_there)
        g_hash_table_add(table->reapers, GINT_TO_POINTER(reaper));
    else
        g_hash_table_remove(table->reapers, GINT_TO_POINTER(reaper));
}

bool table_awaits_reaper(const struct process_table *table, const struct process *process)
{
    return !process->end.is_waited_for &&
           g_hash_table_contains(table->reapers, GINT_TO_POINTER(process->now.parent_pid));
}

bool process_table_is_busy(struct process_table *table)
{
    enum {
        NOTICEABLE_CPU_US = 5000
    };
    FOR_EACH_PROCESS (process, table) {
        struct process_reading reading;
        if (!process->end.is_gone &&
            process_read(table->root, process->now.pid, NULL, &reading) == PROCESS_READ &&
            (reading.state == 'R' || reading.state == 'D' ||
             reading.cpu_us - process->now.cpu_us > NOTICEABLE_CPU_US))
            return true;
    }
    return false;
}
