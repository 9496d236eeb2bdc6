#include "collect/process_table.h"

#include "base/order.h"
#include "collect/job_rule.h"
#include "collect/ledger.h"
#include "collect/memory_shares.h"
#include "collect/users.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_ORDINARY_UID 1000

struct process_table {
    struct sysroot *root;
    struct process_scope scope;
    char *boot_id;
    GHashTable *user_names;
    /*
     * Oldest first. Reading a parent before its children means that a child is never seen both alive and
     * in its parent's counters.
     */
    GPtrArray *processes;
    GHashTable *by_pid; /* of those that have not gone */
    struct survey_budget budget;
    bool sampled_before;
};

struct process_table *process_table_new(struct sysroot *root, const struct process_scope *scope)
{
    struct process_table *table = g_new0(struct process_table, 1);
    table->root = root;
    table->scope = *scope;
    table->boot_id = sysroot_read_line(root, "proc/sys/kernel/random/boot_id");
    table->user_names = user_name_cache_new();
    table->processes = g_ptr_array_new();
    table->by_pid = g_hash_table_new(NULL, NULL);
    return table;
}

void process_table_free(struct process_table *table)
{
    if (!table)
        return;
    g_ptr_array_set_free_func(table->processes, g_free);
    g_ptr_array_unref(table->processes);
    g_hash_table_unref(table->by_pid);
    g_hash_table_unref(table->user_names);
    g_free(table->boot_id);
    g_free(table);
}

static struct process *find(const struct process_table *table, int64_t pid)
{
    return g_hash_table_lookup(table->by_pid, GINT_TO_POINTER(pid));
}

static bool watches_user(const struct process_table *table, int64_t uid)
{
    const GArray *uids = table->scope.uids;
    if (table->scope.run.root)
        return true;
    if (!uids || uids->len == 0)
        return uid >= FIRST_ORDINARY_UID;
    for (guint i = 0; i < uids->len; i++)
        if (g_array_index(uids, int64_t, i) == uid)
            return true;
    return false;
}

static void admit(struct process_table *table, const struct process_reading *reading)
{
    struct process *process = g_new0(struct process, 1);
    process->now = *reading;
    process->first_parent_pid = reading->parent_pid;
    process->first_sight = process->needs_label = true;
    process->shared_out_kib = UNKNOWN;
    g_ptr_array_add(table->processes, process);
    g_hash_table_insert(table->by_pid, GINT_TO_POINTER(reading->pid), process);
}

static void mark_gone(struct process_table *table, struct process *process)
{
    process->gone = true;
    if (find(table, process->now.pid) == process)
        g_hash_table_remove(table->by_pid, GINT_TO_POINTER(process->now.pid));
}

static void update(struct process *process, const struct process_reading *reading)
{
    /* It may have been seen between fork and exec, when it still looked like its parent. */
    bool renamed = strcmp(process->now.command, reading->command) != 0 ||
                   process->now.forked_without_exec != reading->forked_without_exec;
    process->needs_label |= renamed && reading->parent_pid == process->first_parent_pid;
    /* A new program shares nothing of what the old one did. */
    if (renamed && process->now.forked_without_exec && !reading->forked_without_exec &&
        process->shared_out_kib != UNKNOWN)
        process->shared_out_kib = 0;
    struct process_reading before = process->now;
    process->now = *reading;
    process->now.cpu_ms = MAX(before.cpu_ms, reading->cpu_ms);
}

void process_table_add_exit(struct process_table *table, const struct process_reading *reading)
{
    struct process *process = find(table, reading->pid);
    if (process && process->now.birth_ms == reading->birth_ms) {
        update(process, reading);
        return;
    }
    if (process && process->now.wait_status == UNKNOWN)
        mark_gone(table, process);
    admit(table, reading);
}

void process_table_recall(const struct process_table *table, int64_t pid, struct process_reading *reading)
{
    const struct process *process = find(table, pid);
    *reading =
        process ? process->now : (struct process_reading){.pid = pid, .command = "_unknown_", .state = 'Z'};
    reading->virtual_kib = reading->resident_kib = reading->shared_kib = reading->cancelled_bytes = UNKNOWN;
}

static void reread_known(struct process_table *table)
{
    for (guint i = 0; i < table->processes->len; i++) {
        struct process *process = table->processes->pdata[i];
        struct process_reading reading;
        if (process->gone || process->now.wait_status != UNKNOWN)
            continue;
        if (process_read(table->root, process->now.pid, &reading) &&
            reading.birth_ms == process->now.birth_ms)
            update(process, &reading);
        else
            mark_gone(table, process);
    }
}

static void admit_if_new(struct process_table *table, int64_t pid)
{
    struct process_reading reading;
    if (!find(table, pid) && process_read(table->root, pid, &reading) && watches_user(table, reading.uid))
        admit(table, &reading);
}

static void admit_children(struct process_table *table, int64_t parent_pid, GArray *pids)
{
    g_array_set_size(pids, 0);
    process_list_children(table->root, parent_pid, pids);
    for (guint i = 0; i < pids->len; i++)
        admit_if_new(table, g_array_index(pids, int64_t, i));
}

static void discover_descendants(struct process_table *table, GArray *pids)
{
    admit_children(table, getpid(), pids);
    for (guint i = 0; i < table->processes->len; i++) {
        const struct process *process = table->processes->pdata[i];
        if (!process->gone && process->now.wait_status == UNKNOWN)
            admit_children(table, process->now.pid, pids);
    }
}

/* A process's directory belongs to its user, so nothing of anyone else's process is opened. */
static bool may_be_watched(const struct process_table *table, int64_t pid)
{
    char name[32];
    g_snprintf(name, sizeof name, "%" PRId64, pid);
    struct stat status;
    return !table->root->live ||
           (fstatat(table->root->proc_fd, name, &status, 0) == 0 && watches_user(table, status.st_uid));
}

static void discover_by_user(struct process_table *table, GArray *pids)
{
    sysroot_list_numbers(table->root->proc_fd, ".", "", pids);
    g_array_sort(pids, order_int64);
    for (guint i = 0; i < pids->len; i++) {
        int64_t pid = g_array_index(pids, int64_t, i);
        if (!find(table, pid) && may_be_watched(table, pid))
            admit_if_new(table, pid);
    }
}

static gint compare_births(gconstpointer left, gconstpointer right, gpointer unused)
{
    (void)unused;
    return ORDER((*(struct process *const *)left)->now.birth_ms,
                 (*(struct process *const *)right)->now.birth_ms);
}

static void discover(struct process_table *table)
{
    guint known = table->processes->len;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (table->scope.run.root)
        discover_descendants(table, pids);
    else
        discover_by_user(table, pids);
    if (table->processes->len > known)
        g_qsort_with_data(table->processes->pdata + known, (gint)(table->processes->len - known),
                          sizeof(gpointer), compare_births, NULL);
}

/* A parent comes earlier in the list, so parents never form a circle, whatever a copied tree says. */
static void link_parents(struct process_table *table)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < table->processes->len; i++) {
        struct process *process = table->processes->pdata[i];
        if (process->gone)
            continue;
        struct process *parent = g_hash_table_lookup(earlier, GINT_TO_POINTER(process->now.parent_pid));
        bool same_user = parent && (table->scope.run.root || parent->now.uid == process->now.uid);
        process->parent = same_user ? parent : NULL;
        g_hash_table_insert(earlier, GINT_TO_POINTER(process->now.pid), process);
    }
}

static void label(struct process_table *table, struct process *process, const struct process *groupmate)
{
    struct run_label own_run = run_of_recorder(&process->now);
    if (own_run.root)
        process->run = own_run;
    else
        process->run = process->parent ? process->parent->run : table->scope.run;
    if (table->scope.run.root) {
        process->job = table->scope.job;
    } else if (!process->now.batch_job.scheduler) {
        process->role = role_of(table->root, &process->now);
        process->job =
            job_by_launcher(process, groupmate && groupmate->now.uid == process->now.uid ? groupmate : NULL);
    }
    process->needs_label = false;
}

static void label_all(struct process_table *table)
{
    g_autoptr(GHashTable) by_group = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < table->processes->len; i++) {
        struct process *process = table->processes->pdata[i];
        gpointer group = GINT_TO_POINTER(process->now.group);
        const struct process *groupmate = g_hash_table_lookup(by_group, group);
        if (process->needs_label && !process->gone)
            label(table, process, groupmate);
        /* A scheduler may move a process into a job at any time. */
        if (process->now.batch_job.scheduler && !table->scope.run.root)
            process->job = process->now.batch_job;
        if (!groupmate)
            g_hash_table_insert(by_group, group, process);
    }
}

static void add_identity(const struct process_table *table, const struct process *process,
                         struct record *record)
{
    const struct job_label *job = &process->job;
    record_set_text(record, METRIC_SCHEDULER, job->scheduler ? job->scheduler->name : NULL);
    record_set(record, METRIC_JOB, job->id);
    record_set(record, METRIC_JOB_BIRTH_MS, job->scheduler ? UNKNOWN : job->birth_ms);
    record_set_text(record, METRIC_BOOT_ID, table->boot_id);
    record_set(record, METRIC_PID, process->now.pid);
    record_set(record, METRIC_BIRTH_MS, process->now.birth_ms);
    record_set(record, METRIC_STARTED_AT_MS, process->started_at_ms);
    record_set(record, METRIC_PARENT_PID, process->now.parent_pid);
    bool is_recorder = run_of_recorder(&process->now).root != 0;
    record_set_text(record, METRIC_COMMAND, is_recorder ? "jobsight" : process->now.command);
    /* A run is its user's job, even where the command goes through sudo. */
    int64_t uid = table->scope.run.root ? getuid() : process->now.uid;
    record_set(record, METRIC_UID, uid);
    record_set_text(record, METRIC_USER, user_name(table->user_names, table->root, uid));
    record_set(record, METRIC_RUN_ROOT, process->run.root ? process->run.root : UNKNOWN);
    record_set(record, METRIC_RUN_BIRTH_MS, process->run.root ? process->run.birth_ms : UNKNOWN);
    record_set(record, METRIC_RECORDED_BY, table->scope.run.root ? table->scope.run.root : UNKNOWN);
    record_set_text(record, METRIC_RUN_CALLERS, table->scope.callers);
}

static void add_usage(const struct process *process, struct record *record)
{
    static const enum metric counters[INHERITED_COUNT][2] = {
        [INHERITED_CPU_MS] = {METRIC_CHILD_CPU_MS, METRIC_CHILD_CPU_SEEN_MS},
        [INHERITED_READ_BYTES] = {METRIC_READ_BYTES, METRIC_READ_SEEN_BYTES},
        [INHERITED_WRITTEN_BYTES] = {METRIC_WRITTEN_BYTES, METRIC_WRITTEN_SEEN_BYTES},
    };
    const struct process_reading *now = &process->now;
    record_set(record, METRIC_CPU_MS, now->cpu_ms);
    for (int i = 0; i < INHERITED_COUNT; i++) {
        if (now->inherited[i] == UNKNOWN)
            continue;
        record_set(record, counters[i][0], process->ledgers[i].previous);
        record_set(record, counters[i][1], process->ledgers[i].seen);
    }
    record_set(record, METRIC_CANCELLED_BYTES, now->cancelled_bytes);
    record_set(record, METRIC_VIRTUAL_KIB, now->virtual_kib);
    record_set(record, METRIC_RESIDENT_KIB, now->resident_kib);
    record_set(record, METRIC_SHARED_KIB, now->shared_kib);
    record_set(record, METRIC_PROPORTIONAL_KIB, memory_share_kib(process));
    record_set(record, METRIC_PEAK_RESIDENT_KIB, now->peak_resident_kib);
    record_set(record, METRIC_THREADS, now->threads);
    record_set(record, METRIC_STATE, now->state);
    record_set(record, METRIC_WAIT_STATUS, now->wait_status);
    record_set(record, METRIC_FIRST_SIGHT, process->first_sight ? 1 : UNKNOWN);
}

static void greet(const struct process_table *table, struct process *process, int64_t booted_at_ms)
{
    const struct process_scope *scope = &table->scope;
    process->started_at_ms = booted_at_ms == UNKNOWN ? UNKNOWN : booted_at_ms + process->now.birth_ms;
    /* Births are in whole ticks, and the recorder knows better when its command began. */
    if (scope->run.root)
        process->started_at_ms = process->now.pid == scope->run.root
                                     ? scope->started_at_ms
                                     : MAX(process->started_at_ms, scope->started_at_ms);
    bool launches_jobs =
        process->role == ROLE_LAUNCHER || process->role == ROLE_SHELL || process->role == ROLE_PLAIN_SHELL;
    ledger_open(process, launches_jobs && !table->sampled_before);
}

static void forget_ended(struct process_table *table)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func(g_free);
    guint kept = 0;
    for (guint i = 0; i < table->processes->len; i++) {
        struct process *process = table->processes->pdata[i];
        if (process->now.wait_status != UNKNOWN)
            mark_gone(table, process);
        if (process->parent && process->parent->gone)
            process->parent = NULL;
        if (process->gone)
            g_ptr_array_add(ended, process);
        else
            table->processes->pdata[kept++] = process;
    }
    g_ptr_array_set_size(table->processes, (gint)kept);
}

void process_table_sample(struct process_table *table, int64_t now_ms, struct builder *builder)
{
    int64_t booted_at_ms = sysroot_booted_at(table->root, now_ms);
    reread_known(table);
    discover(table);
    for (guint i = 0; i < table->processes->len; i++)
        if (((struct process *)table->processes->pdata[i])->gone)
            ledger_close(table->processes->pdata[i]);
    link_parents(table);
    label_all(table);
    memory_shares_update(table->root, table->processes, &table->budget);

    for (guint i = 0; i < table->processes->len; i++) {
        struct process *process = table->processes->pdata[i];
        if (process->gone)
            continue;
        if (process->first_sight)
            greet(table, process, booted_at_ms);
        ledger_settle(process, SECOND_MS / table->root->ticks_per_second);
        struct record record;
        record_begin(&record, KIND_PROCESS_SAMPLE, now_ms);
        add_identity(table, process, &record);
        add_usage(process, &record);
        builder_add(builder, &record);
        process->first_sight = false;
    }
    forget_ended(table);
    table->sampled_before = true;
}

bool process_table_is_busy(struct process_table *table)
{
    enum {
        NOTICEABLE_CPU_MS = 5
    };
    for (guint i = 0; i < table->processes->len; i++) {
        const struct process *process = table->processes->pdata[i];
        struct process_reading reading;
        if (process->now.wait_status == UNKNOWN && process_read(table->root, process->now.pid, &reading) &&
            (reading.state == 'R' || reading.state == 'D' ||
             reading.cpu_ms - process->now.cpu_ms > NOTICEABLE_CPU_MS))
            return true;
    }
    return false;
}
