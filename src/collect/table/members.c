/* Processes come into the table, are read again, and leave it. */
#include "collect/table/private.h"

#include "base/order.h"
#include "collect/ledger.h"
#include "collect/process_extras.h"

#include <signal.h>
#include <unistd.h>

enum {
    /* The two clocks are read a moment apart, so only more than this is a step of the wall clock. */
    CLOCK_STEP_MS = 50,
    MOST_RETIRED = 1000,
};

struct process_table *process_table_new(struct sysroot *root, const struct process_scope *scope,
                                        const struct policy *policy, struct users *users,
                                        struct table_outputs outputs)
{
    struct process_table *table = g_new(struct process_table, 1);
    *table = (struct process_table){
        .root = root,
        .scope = *scope,
        .policy = policy,
        .users = users,
        /* A recorder that hangs delays nothing but its own samples, and helpers cost a short command. */
        .details = details_new(root, root->live && !scope->run.root),
        .boot_id = sysroot_read_line(root, "proc/sys/kernel/random/boot_id"),
        .own_pid = getpid(),
        .tick_us = MICRO / root->ticks_per_second,
        .by_pid = g_hash_table_new(NULL, NULL),
        .pending = g_ptr_array_new(),
        .dying = g_ptr_array_new(),
        .retired = g_ptr_array_new_with_free_func(process_free),
        .cgroups = job_cgroups_new(),
        .sums = sums_new(),
        .run_sums = sums_new(),
        .runs = outputs.runs,
        .software = outputs.software,
        .census = census_maker_new(root, users, !scope->run.root),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .sensitive_ended = g_hash_table_new(NULL, NULL),
        .reapers = g_hash_table_new(NULL, NULL),
        .links = links_new(),
        .lately_ended = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .booted_at_ms = UNKNOWN,
    };
    table->surveyor = (struct surveyor){.root = root, .details = table->details};
    table->traffic = traffic_new(table);
    table->missing_gpu_pids = g_hash_table_new(NULL, NULL);
    process_table_set_policy(table, policy);
    if (!scope->run.root)
        details_start(table->details);
    table_set_clock(table, time_now());
    return table;
}

void process_free(gpointer data)
{
    struct process *process = data;
    process_extras_free(process->extras);
    image_forget_earlier(process);
    g_free(process->reaped_job);
    g_free(process->last_pipeline);
    g_free(process->devices);
    g_free(process->given_cards);
    g_free(process->program);
    g_free(process->arguments);
    g_free(process->environment);
    g_free(process);
}

void process_table_free(struct process_table *table)
{
    if (!table)
        return;
    process_table_listen(table, NULL, NULL);
    notes_free(table->notes);
    for (GList *link; (link = g_queue_pop_head_link(&table->processes));) {
        kept_files_close(table->root, &((struct process *)link->data)->kept);
        process_free(link->data);
    }
    g_hash_table_unref(table->by_pid);
    g_ptr_array_unref(table->pending);
    g_ptr_array_unref(table->dying);
    g_ptr_array_unref(table->retired);
    g_hash_table_unref(table->cgroups);
    g_hash_table_unref(table->sums);
    g_hash_table_unref(table->run_sums);
    g_hash_table_unref(table->threads);
    g_hash_table_unref(table->sensitive_ended);
    g_hash_table_unref(table->reapers);
    g_hash_table_unref(table->links);
    g_hash_table_unref(table->lately_ended);
    census_maker_free(table->census);
    traffic_free(table->traffic);
    g_hash_table_unref(table->missing_gpu_pids);
    details_free(table->details);
    g_free(table->boot_id);
    g_free(table);
}

void process_table_save_space(struct process_table *table, bool is_short)
{
    table->saves_space = is_short;
}

bool process_table_is_crowded(const struct process_table *table)
{
    return table->retired->len + g_hash_table_size(table->sums) + g_hash_table_size(table->run_sums) >=
           MOST_RETIRED;
}

void table_set_clock(struct process_table *table, int64_t now_ms)
{
    int64_t uptime_us = sysroot_uptime_us(table->root);
    table->now_us = MAX(0, uptime_us);
    if (uptime_us == UNKNOWN)
        return;
    /* The time that we were given may be old, if we were not running in between. */
    int64_t booted_at_ms = (table->root->live ? time_now() : now_ms) - uptime_us / 1000;
    if (table->booted_at_ms == UNKNOWN || !table->root->live ||
        (ABS(booted_at_ms - table->booted_at_ms) > CLOCK_STEP_MS && time_since_boot_us() - uptime_us < 1000))
        table->booted_at_ms = booted_at_ms;
}

struct process *table_find(const struct process_table *table, int64_t pid)
{
    return g_hash_table_lookup(table->by_pid, GSIZE_TO_POINTER(pid));
}

struct process *table_find_parent(const struct process_table *table, const struct process *process,
                                  int64_t parent_pid)
{
    struct process *parent = table_find(table, parent_pid);
    return parent && parent != process &&
                   parent->now.birth_ms <= process->now.birth_ms + table->tick_us / 1000
               ? parent
               : NULL;
}

void table_mark_gone(struct process_table *table, struct process *process)
{
    if (!process->end.is_gone)
        g_ptr_array_add(table->dying, process);
    process->end.is_gone = true;
}

struct process *table_add(struct process_table *table, int64_t pid, int64_t born_us)
{
    struct process *namesake = table_find(table, pid), *process = g_new0(struct process, 1);
    if (namesake)
        table_mark_gone(table, namesake);
    process->link.data = process;
    process->now = process_reading_blank(pid);
    process->now.birth_ms = (born_us - born_us % table->tick_us) / 1000;
    process->history =
        (struct process_history){.owner.uid = UNKNOWN, .born_us = born_us, .recorded_us = born_us};
    process->end.wait_status = process->end.peak_kib = process->share.shared_out_kib = UNKNOWN;
    charges_forget(&process->charges, 0, CHARGE_COUNT);
    process->needs_label = true;
    g_queue_push_tail_link(&table->processes, &process->link);
    g_hash_table_insert(table->by_pid, GSIZE_TO_POINTER(pid), process);
    return process;
}

void table_read_placement(struct process_table *table, struct process *process)
{
    struct cursor text;
    process->net_namespace = 0;
    if (table_is_of_run(table) || process->now.is_kernel_thread || process->now.state == 'Z' ||
        !process_read_file(table->root, process->now.pid, "cgroup", &text))
        return;
    process->placement = placement_of(text);
    process->has_placement = true;
    const struct job_label *job = &process->placement.job;
    if (job_label_has_cgroup(job) && !job_label_same_cgroup(job, &process->history.owner.job)) {
        process->needs_label = true;
        table_queue(table, process);
    }
}

void table_update(struct process_table *table, struct process *process, const struct process_reading *reading)
{
    struct process_reading *now = &process->now;
    /* It may have been seen between fork and exec, when it still looked like its parent. */
    bool has_new_program = process->read_us && now->forked_without_exec && !reading->forked_without_exec;
    bool is_renamed = has_new_program || strcmp(now->command, reading->command) != 0;
    bool is_changed = is_renamed || now->uid != reading->uid || !process->read_us || process->is_restored;
    process->is_restored = false;
    if (has_new_program && process->share.shared_out_kib != UNKNOWN)
        process->share = (struct process_share){0};
    int64_t cpu_us = MAX(now->cpu_us, reading->cpu_us);
    *now = *reading;
    now->cpu_us = cpu_us;
    process->read_us = MAX(1, table->now_us);
    if (!now->is_exiting && now->state != 'Z')
        process->end.at_us = 0;
    if (!process->history.first_parent_pid)
        process->history.first_parent_pid = now->parent_pid;
    char *program = (process->program ? is_renamed && !table->band : is_changed)
                        ? process_read_program(table->root, now->pid)
                        : NULL;
    if (program && g_strcmp0(program, process->program) != 0)
        process_forget_launch(process);
    if (program) {
        g_free(process->program);
        process->program = program;
    }
    process->needs_label |= is_renamed;
    if (is_changed || (process->is_watched && process->needs_label))
        table_queue(table, process);
}

/* Whether its exit record was taken in, so that all of it is recorded. That is sent before it frees its
 * memory. */
static bool is_remnant(const struct process_table *table, const struct process_reading *reading)
{
    return table->exits && table->sample_count > 0 &&
           (reading->state == 'Z' ? reading->threads <= 1 : reading->is_exiting) &&
           reading->birth_ms * 1000 + table->tick_us < table->drained_us;
}

struct process *table_admit(struct process_table *table, const struct process_reading *reading)
{
    struct process *process = table_add(table, reading->pid, reading->birth_ms * 1000);
    table_update(table, process, reading);
    table_read_placement(table, process);
    process->history.is_remnant = is_remnant(table, reading);
    process->history.is_sensitive |=
        process->history.is_remnant &&
        g_hash_table_contains(table->sensitive_ended, GSIZE_TO_POINTER(reading->pid));
    return process;
}

/* A fork is reported a moment after the birth, which is in whole ticks. */
bool table_is_same(const struct process *process, const struct process_reading *reading)
{
    return process->read_us ? reading->birth_ms == process->now.birth_ms
                            : reading->birth_ms <= process->history.born_us / 1000;
}

void table_refresh(struct process_table *table, struct process *process, bool is_routine)
{
    struct process_reading reading = process->now;
    enum read_outcome outcome = is_routine
                                    ? process_read_again(table->root, &process->kept, &reading)
                                    : process_read(table->root, process->now.pid,
                                                   process->kept.stat ? &process->kept : NULL, &reading);
    if ((process->is_in_exec = outcome == PROCESS_IN_EXEC)) {
        /* A blank reading is that of one that has ended. */
        process->now.state = 'R';
        return;
    }
    if (outcome == PROCESS_GONE || !table_is_same(process, &reading)) {
        table_mark_gone(table, process);
        return;
    }
    if (!process->read_us && !process->saw_fork)
        process->history.born_us = process->history.recorded_us = reading.birth_ms * 1000;
    table_update(table, process, &reading);
    /* Its exit records tell the rest. Without them, a zombie is sampled until it is waited for. */
    if (table->exits && reading.state == 'Z' && reading.threads <= 1 && process->end.has_usage)
        table_mark_gone(table, process);
}

void table_book(struct process_table *table, struct process *process, int64_t fresh[INHERITED_COUNT])
{
    ledger_book(process, fresh);
    process->fresh_cpu_us = fresh[INHERITED_CPU_US];
    software_book(process, fresh[INHERITED_CPU_US]);
    struct job_cgroup *cgroup = job_cgroups_find(table->cgroups, &process->history.owner.job);
    if (!cgroup)
        return;
    struct job_account *account = &cgroup->account;
    cgroup->has_members |= !process->end.is_gone;
    account->explained_us = MIN(account->explained_us + fresh[INHERITED_CPU_US], INT64_MAX / 4);
    account->alive_us = MAX(
        account->alive_us, process->end.is_gone ? MIN(process->end.at_us, table->now_us - 1) : table->now_us);
}

struct process *table_find_with_retired(const struct process_table *table, int64_t pid)
{
    struct process *process = table_find(table, pid);
    for (guint i = table->retired->len; !process && i-- > 0;)
        process =
            ((struct process *)table->retired->pdata[i])->now.pid == pid ? table->retired->pdata[i] : NULL;
    return process;
}

/* The sum must not make the job seem to have lasted longer, so it has the moment when the process was last
 * seen. */
static struct charges *charges_of_ended(struct process_table *table, const struct owner *owner,
                                        const char *command, int64_t seen_us)
{
    seen_us = CLAMP(seen_us, table->sampled_us, table->now_us - 2000);
    return &sums_reach(table->sums, owner, command, seen_us, seen_us + 1000)->charges;
}

struct charges *table_charges_of(struct process_table *table, const struct device_user *user)
{
    struct process *process = user->pid > 0 ? table_find_with_retired(table, user->pid) : NULL;
    if (process && owner_equal(&process->history.owner, &user->owner))
        return process_is_recorded(process) ? &process->charges : NULL;
    return charges_of_ended(table, &user->owner, user->command, user->seen_us);
}

struct device_user device_user_of(const struct process *process)
{
    struct device_user user = {process->history.owner, process->now.pid, "",
                               MAX(process->read_us, process->history.born_us)};
    g_strlcpy(user.command, process_command(process), COMMAND_BYTES);
    return process_is_recorded(process) ? user : (struct device_user){0};
}

/* The driver may yet tell of its work. */
static void remember_for_cards(struct process_table *table, const struct process *process)
{
    enum {
        MOST_REMEMBERED = 16384,
        SHORTEST_GPU_PROGRAM_US = 50000
    };
    int64_t ended_us = process->end.at_us ? process->end.at_us : table->now_us;
    if (!table->has_cards || !process_is_recorded(process) ||
        ended_us - process->history.born_us < SHORTEST_GPU_PROGRAM_US ||
        g_hash_table_size(table->lately_ended) >= MOST_REMEMBERED)
        return;
    struct device_user *user = g_new(struct device_user, 1);
    *user = device_user_of(process);
    g_hash_table_insert(table->lately_ended, GSIZE_TO_POINTER(user->pid), user);
}

/* Returns whether it gets a last row of its own. */
static bool book_end(struct process_table *table, struct process *process)
{
    struct process_history *history = &process->history;
    int64_t fresh[INHERITED_COUNT];
    table_book(table, process, fresh);
    if (!process_is_recorded(process))
        return false;
    if (process->end.is_waited_for || (!history->is_summed && (history->is_sampled || history->heads_job)))
        return true;
    struct sum *sum = sums_reach(table->sums, &history->owner, process->now.command, history->recorded_us,
                                 process->end.at_us);
    sum->joined += !history->is_sampled;
    sum->failed += process->end.wait_status > 0;
    charges_add_all(&sum->charges, &process->charges);
    sum_add_usage(sum, fresh, process->end.peak_kib);
    return false;
}

static void retire(struct process_table *table, struct process *process)
{
    struct process_end *end = &process->end;
    bool is_counted =
        (end->has_usage || end->is_waited_for) && process->is_watched && !process->history.is_remnant;
    if (end->has_usage && !end->at_us)
        end->at_us = table->now_us;
    if (is_counted && end->is_waited_for)
        ledger_settle(process, table->tick_us);
    else if (is_counted)
        ledger_finish(process);
    software_meet(table, process);
    int64_t ended_us = process_ended_us(process);
    table_record_end(table, process);
    remember_for_cards(table, process);
    charges_forget(&process->charges, 0, CHARGE_FIRST_AMOUNT);
    bool has_last_row = is_counted && book_end(table, process);
    software_end(table, process, ended_us);
    if (!is_counted && process_is_recorded(process) &&
        MAX(process->charges.of[CHARGE_SENT_BYTES], process->charges.of[CHARGE_RECEIVED_BYTES]) > 0)
        charges_add_all(
            charges_of_ended(table, &process->history.owner, process->now.command, process->read_us),
            &process->charges);
    struct process *reaper =
        end->is_waited_for ? NULL : table_find_parent(table, process, process->now.parent_pid);
    if (reaper)
        ledger_close(process, reaper);
    if (table->exits && process->history.is_sensitive)
        g_hash_table_add(table->sensitive_ended, GSIZE_TO_POINTER(process->now.pid));

    /* A cgroup goes soon after its last process, and with it the count of kills for want of memory. */
    struct job_cgroup *cgroup = job_cgroups_find(table->cgroups, &process->history.owner.job);
    if (cgroup && (process->history.heads_job || end->wait_status == SIGKILL))
        cgroup->wants_reading = true;

    kept_files_close(table->root, &process->kept);
    g_queue_unlink(&table->processes, &process->link);
    if (table_find(table, process->now.pid) == process)
        g_hash_table_remove(table->by_pid, GSIZE_TO_POINTER(process->now.pid));
    if (has_last_row)
        g_ptr_array_add(table->retired, process);
    else
        process_free(process);
}

static gint compare_youth(gconstpointer a, gconstpointer b, gpointer unused)
{
    (void)unused;
    const struct process *left = *(struct process *const *)a, *right = *(struct process *const *)b;
    int order = ORDER(right->history.born_us, left->history.born_us);
    return order ? order : ORDER(right->now.pid, left->now.pid);
}

guint table_retire(struct process_table *table, retirement_test *passes, guint first_count)
{
    guint count = 0;
    for (guint i = 0; i < table->dying->len; i++) {
        struct process *process = table->dying->pdata[i];
        if (passes(table, process, i < first_count)) {
            table->dying->pdata[i] = table->dying->pdata[count];
            table->dying->pdata[count++] = process;
        }
    }
    if (count == 0)
        return 0;
    /* What a child leaves to a parent that has also gone, the parent must pass on. */
    g_qsort_with_data(table->dying->pdata, (gint)count, sizeof(gpointer), compare_youth, NULL);
    for (guint i = 0; i < count; i++)
        retire(table, table->dying->pdata[i]);
    g_ptr_array_remove_range(table->dying, 0, count);
    return count;
}
