/* One sample of all processes. */
#include "collect/table/private.h"

#include "collect/ledger.h"
#include "collect/process_extras.h"

/* A scheduler may move a process into its job a little after it starts. */
#define YOUNG_SAMPLES 3

static bool is_slow_turn(const struct process_table *table, const struct process *process)
{
    return ((uint64_t)process->now.pid + table->sample_count) % SLOW_ROUND == 0;
}

static bool is_orphaned(const struct process_table *table, const struct process *process)
{
    const struct process *parent = process->had_parent ? table_find(table, process->now.parent_pid) : NULL;
    return process->had_parent && (!parent || parent->end.is_gone);
}

/* A process whose CPU clock stands still has not changed, unless the kernel has taken its pages. */
static void reread(struct process_table *table, struct process *process)
{
    bool is_young = process->age_samples < YOUNG_SAMPLES, is_due = is_slow_turn(table, process);
    if (process->now.is_kernel_thread && !is_due)
        return;
    int64_t clock_ns = table->root->live ? process_cpu_clock_ns(process->now.pid) : UNKNOWN;
    bool has_run = clock_ns != process->clock_ns || clock_ns == UNKNOWN;
    process->clock_ns = clock_ns;
    process->needs_full_reading |= has_run;
    is_due =
        (is_due && (process->needs_full_reading || process_has_lost_pages(table->root, &process->now))) ||
        clock_ns == UNKNOWN;
    process->is_fresh = has_run || is_due || is_orphaned(table, process);
    if (!has_run)
        kept_files_close(table->root, &process->kept);
    if (process->is_fresh)
        table_refresh(table, process, has_run && !is_due && !is_young && process->is_watched);
    if (!process->end.is_gone && (is_due || is_young))
        table_read_placement(table, process);
    process->needs_full_reading &= !is_due && !is_young;
    if (process_awaits_script(process))
        table_queue(table, process);
}

static void read_cgroup(gpointer cgroup, gpointer unused, gpointer root)
{
    (void)unused;
    job_cgroup_read(cgroup, root);
}

static bool is_accounted_by_sample(const struct process_table *table, const struct process *process,
                                   bool unused)
{
    (void)unused;
    return (!table->band || process->history.is_sampled || process->end.is_waited_for) &&
           !table_awaits_reaper(table, process);
}

static void read_all(struct process_table *table)
{
    /* Before the processes, so that nothing that they go on to explain counts as unexplained. */
    g_hash_table_foreach(table->cgroups, read_cgroup, table->root);
    FOR_EACH_PROCESS (process, table)
        if (!process->end.is_gone)
            reread(table, process);
    /* A child that is now in its parent's counters must be known to have ended. */
    process_table_drain(table);
    if (table->dying->len > 0)
        process_table_drain(table);
    FOR_EACH_PROCESS (process, table)
        if (table->exits && process->is_watched && !process->end.is_gone &&
            ledger_misses_child(process, table->tick_us))
            table_search_children(table, process);
    if (!table->band || table->needs_search || table_is_of_run(table) ||
        table->sample_count % SLOW_ROUND == 0)
        table_search(table);
    table_label_pending(table);
    if (!table->exits)
        table_retire(table, is_accounted_by_sample, 0);
}

static GPtrArray *list_living(struct process_table *table)
{
    GPtrArray *living = g_ptr_array_sized_new(table->processes.length);
    table->unmapped = 0;
    FOR_EACH_PROCESS (process, table) {
        process->age_samples += process->age_samples < YOUNG_SAMPLES;

        if (process->end.is_gone || !process->is_watched || !process->read_us ||
            !process->history.is_labelled || process_awaits_script(process))
            continue;
        process->parent = table_find_parent(table, process, process->now.parent_pid);
        process->had_parent = process->parent != NULL;
        if (process->parent && process->history.is_remnant)
            ledger_await_zombie(process->parent);
        table->unmapped += process->placement.is_unmapped && process_is_recorded(process);
        g_ptr_array_add(living, process);
    }
    return living;
}

static void survey_memory(struct process_table *table, const GPtrArray *living)
{
    g_autoptr(GPtrArray) surveyed = g_ptr_array_sized_new(living->len);
    for (guint i = 0; i < living->len; i++) {
        const struct process *process = living->pdata[i];
        if (process_is_recorded(process) && process->now.resident_kib != UNKNOWN)
            g_ptr_array_add(surveyed, living->pdata[i]);
    }
    table->surveyor.takes_all_jobs = table->policy->settings->metrics & WANTS_PSS;
    memory_shares_update(&table->surveyor, surveyed);
}

static void roll_up(const struct process_table *table, const GPtrArray *living)
{
    int64_t least = table->policy->settings->roll_up;
    g_autoptr(GHashTable) counts = sums_new();
    for (int pass = 0; least > 1 && !table_is_of_run(table) && pass < 2; pass++) {
        for (guint i = 0; i < living->len; i++) {
            struct process *process = living->pdata[i];
            if (!process_is_recorded(process) || process->now.state == 'Z')
                continue;
            struct sum *sum = sums_reach(counts, &process->history.owner, process->now.command, 0, 0);
            sum->living += pass == 0;
            process->history.is_summed |= pass == 1 && sum->living >= least;
        }
    }
}

static void add_unattributed(struct process_table *table, const struct owner *owner, int64_t from_us,
                             int64_t until_us, int64_t cpu_us)
{
    if (cpu_us >= 1000)
        sum_add_usage(sums_reach(table->sums, owner, UNATTRIBUTED_COMMAND, from_us, until_us),
                      (int64_t[]){cpu_us, UNKNOWN, UNKNOWN}, UNKNOWN);
}

/* What a launcher learnt by waiting for a job is that job's true total. */
static void settle(struct process_table *table, struct process *process)
{
    int64_t unexplained_us = ledger_settle(process, table->tick_us);
    g_autofree struct reaped_job *job = g_steal_pointer(&process->reaped_job);
    if (job && job->until_us && !job_label_has_cgroup(&job->owner.job))
        add_unattributed(table, &job->owner, job->from_us, job->until_us, unexplained_us);
}

static void sample_process(struct process_table *table, struct process *process, int64_t now_ms, bool is_last,
                           struct builder *builder)
{
    struct process_history *history = &process->history;
    int64_t fresh[INHERITED_COUNT] = {0};
    if (!history->is_remnant) {
        settle(table, process);
        table_book(table, process, fresh);
    }
    software_sample(table, process, is_last);
    /* A remnant that has just been found has its last row as a living process in this very sample. */
    if (!process_is_recorded(process) ||
        (history->is_remnant && process->age_samples <= 1 && !history->is_sampled))
        return;
    table_record_start(table, process);
    if (process->is_fresh || !history->is_sampled) {
        table_record_files(table, process);
        process_extras_read(process, table->root, table->details,
                            table->policy->settings->metrics & (history->is_summed ? WANTS_RUNNABLE : ~0U));
    }
    if (history->is_summed && !history->is_remnant) {
        struct sum *sum = sums_reach(table->sums, &history->owner, process->now.command, history->recorded_us,
                                     table->now_us);
        sum->joined += !history->is_sampled;
        sum_add_usage(sum, fresh, process->now.peak_resident_kib);
        sum_add_living(sum, process, fresh[INHERITED_CPU_US]);
        sum->runnable += MAX(0, process_runnable_threads(process));
    } else {
        table_date_start(table, process);
        table_record_process(table, process, now_ms, builder);
    }
    charges_forget(&process->charges, CHARGE_FIRST_AMOUNT, CHARGE_COUNT);
    history->is_sampled = true;
    history->recorded_us = table->now_us;
}

static void sample_cgroups(struct process_table *table, int64_t now_ms, struct builder *builder)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, table->cgroups);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        struct job_cgroup *cgroup = key;
        int64_t since_us = 0, cpu_us = job_cgroup_take_unexplained(cgroup, table->now_us, &since_us);
        add_unattributed(table, &cgroup->account.owner, since_us,
                         cgroup->has_members
                             ? table->now_us
                             : MAX(since_us, MIN(cgroup->account.alive_us, table->now_us - 1)),
                         cpu_us);
        if (cgroup->has_totals)
            table_record_cgroup(table, cgroup, now_ms, builder);
        bool is_over = !cgroup->exists && !cgroup->has_members;
        cgroup->has_totals = cgroup->has_members = false;
        if (is_over)
            g_hash_table_iter_remove(&all);
    }
}

static gboolean announce_thread(gpointer id, gpointer data, gpointer context)
{
    (void)id;
    struct thread *thread = data;
    if (!thread->is_announced)
        table_record_thread(context, thread);
    thread->is_announced = true;
    /* Its end may have been lost. */
    return !table_find(context, thread->pid);
}

static gboolean is_reaped(gpointer pid, gpointer value, gpointer unused)
{
    (void)value;
    (void)unused;
    return process_cpu_clock_ns((int64_t)GPOINTER_TO_SIZE(pid)) == UNKNOWN;
}

static void share_devices(struct process_table *table, const struct node_devices *devices,
                          const GPtrArray *living, int64_t now_ms, struct builder *builder)
{
    table->cpu_mj_per_us = devices->cpu_mj_per_us;
    table->has_cards = gpus_exist(devices->gpus);
    gpus_set_descriptors(devices->gpus,
                         table_survey_devices(table, living, gpus_read_processes(devices->gpus)));
    if (devices->cards->is_fresh)
        table_share_cards(table, devices->cards, living, now_ms, builder);
    for (guint i = 0, count = devices->cards->is_fresh || gpus_are_resting(devices->gpus) ? 0 : living->len;
         i < count; i++)
        charges_forget(&((struct process *)living->pdata[i])->charges, 0, CHARGE_USES_VERBS);
    traffic_sample(table->traffic, living);
    table_record_links(table, now_ms, builder);
}

void process_table_sample(struct process_table *table, int64_t now_ms, const struct node_devices *devices,
                          bool is_last, struct builder *builder)
{
    table_set_clock(table, now_ms);
    if (table->sample_count == 0 && table->band && !table_is_of_run(table))
        table_search(table);
    process_table_drain(table);
    read_all(table);
    /* Draining has moved the clock on, and the rows are of one moment. */
    if (table->root->live)
        table->now_us = (now_ms - table->booted_at_ms) * 1000;
    else
        table_set_clock(table, now_ms);

    g_autoptr(GPtrArray) living = list_living(table);
    survey_memory(table, living);
    roll_up(table, living);
    share_devices(table, devices, living, now_ms, builder);
    for (guint i = 0; i < living->len; i++)
        sample_process(table, living->pdata[i], now_ms, is_last, builder);
    for (guint i = 0; i < table->retired->len; i++) {
        table_date_start(table, table->retired->pdata[i]);
        table_record_process(table, table->retired->pdata[i], now_ms, builder);
    }
    g_ptr_array_set_size(table->retired, 0);
    sample_cgroups(table, now_ms, builder);

    GHashTableIter all;
    g_hash_table_iter_init(&all, table->sums);
    for (gpointer sum; g_hash_table_iter_next(&all, &sum, NULL); g_hash_table_iter_remove(&all))
        table_record_sum(table, sum, now_ms, builder);
    g_hash_table_foreach_remove(table->threads, announce_thread, table);
    g_hash_table_foreach_remove(table->sensitive_ended, is_reaped, NULL);
    table_record_run_sums(table);
    software_record(table, now_ms, is_last);
    table->sampled_us = table->now_us;
    table->sample_count++;
}

void process_table_describe_gaps(const struct process_table *table, struct record *record)
{
    const char *sources = table->band && table->exits ? "perf taskstats"
                          : table->band               ? "perf"
                          : table->exits              ? "taskstats"
                                                      : "none";
    record_set_text(record, METRIC_EVENT_SOURCES, sources);
    record_set(record, METRIC_TRACES_TCP, side_band_has_tcp(table->band) ? 1 : UNKNOWN);
    record_set(record, METRIC_LOST_EVENTS, table->lost_events);
    record_set(record, METRIC_UNANSWERED_READS,
               details_unanswered(table->details) + readers_failures(table->census->readers));
    record_set(record, METRIC_REFUSED_NOTES, table->notes ? notes_refused(table->notes) : UNKNOWN);
    record_set(record, METRIC_UNMAPPED_PROCESSES, table->unmapped);
}
