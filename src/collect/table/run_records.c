/* The records of runs: each process from start to end, and the files that it had open. */
#include "collect/table/private.h"

#include "base/order.h"
#include "collect/process_extras.h"

static void begin(const struct process_table *table, struct record *record, enum record_kind kind,
                  int64_t time_us)
{
    record_begin(record, kind, MAX(0, table->booted_at_ms + time_us / 1000));
}

static void describe(const struct process_table *table, const struct process *process, struct record *record)
{
    table_describe_owner(table, &process->history.owner, record);
    record_set(record, METRIC_PID, process->now.pid);
    record_set(record, METRIC_BIRTH_MS, process->now.birth_ms);
    record_set_text(record, METRIC_COMMAND, process_command(process));
}

static bool has_records(const struct process_table *table, const struct process *process)
{
    return process_is_recorded(process) && !process->history.is_remnant && table->booted_at_ms != UNKNOWN;
}

static bool is_only_summed(const struct process_table *table, const struct process *process,
                           int64_t elapsed_us)
{
    const struct settings *settings = table->policy->settings;
    if (process->history.announced_day)
        return false;
    /* The ranks of a job share their lot. */
    int64_t tasks = image_tasks(&process->software.image);
    uint64_t lot =
        hash_step(hash_step(1, (uint64_t)process->history.owner.job.id),
                  tasks > 1 ? 0 : hash_step((uint64_t)process->now.pid, (uint64_t)process->now.birth_ms));
    return (table->saves_space && elapsed_us < MICRO) ||
           !policy_samples_run(table->policy, tasks, elapsed_us / 1000, lot) ||
           process_matches(process, table->policy->summed_programs) ||
           (elapsed_us / 1000 < settings->short_ms &&
            process_matches(process, table->policy->short_programs));
}

static void add_usage(const int64_t used[INHERITED_COUNT], int64_t peak_kib, struct record *record)
{
    record_set(record, METRIC_CPU_US, used[INHERITED_CPU_US]);
    record_set(record, METRIC_READ_BYTES, used[INHERITED_READ_BYTES]);
    record_set(record, METRIC_WRITTEN_BYTES, used[INHERITED_WRITTEN_BYTES]);
    record_set(record, METRIC_PEAK_RESIDENT_KIB, peak_kib);
}

static void begin_run(const struct process_table *table, const struct process *process, int64_t until_us,
                      struct record *record)
{
    begin(table, record, KIND_RUN, until_us);
    describe(table, process, record);
    record_set(record, METRIC_PARENT_PID, process->history.first_parent_pid);
    record_set(record, METRIC_GID, process->now.gid);
    record_set(record, METRIC_ELAPSED_US, MAX(0, until_us - process->history.born_us));
    record_set_text(record, METRIC_PROGRAM, process->program);
    record_set_text(record, METRIC_ARGUMENTS, process->arguments);
    record_set_text(record, METRIC_ENVIRONMENT, process->environment);
}

void table_record_start(struct process_table *table, struct process *process)
{
    /* Once a day, so that a query need look no further back for what is still running. */
    int64_t day = (MAX(0, table->booted_at_ms) + table->now_us / 1000) / DAY_MS;
    if (process->history.announced_day == day || !has_records(table, process) ||
        is_only_summed(table, process, table->now_us - process->history.born_us))
        return;
    process->history.announced_day = day;
    struct record record;
    begin_run(table, process, table->now_us, &record);
    char setup[SETUP_ID_BYTES];
    software_describe_run(table, process, setup, &record);
    record_set(&record, METRIC_IS_RUNNING, 1);
    builder_add(table->runs, &record);
}

/* Its own use. Without an exit record, that is known only of a zombie, and its I/O not even then. */
static void find_final_usage(const struct process *process, int64_t used[INHERITED_COUNT], int64_t *peak_kib)
{
    const struct process_end *end = &process->end;
    bool is_final = end->has_usage || (process->read_us && process->now.state == 'Z');
    for (int i = 0; i < INHERITED_COUNT; i++)
        used[i] = end->has_usage ? end->used[i] : UNKNOWN;
    used[INHERITED_CPU_US] = is_final ? process->now.cpu_us : UNKNOWN;
    *peak_kib = end->has_usage ? MAX(end->peak_kib, process->now.peak_resident_kib) : UNKNOWN;
}

int64_t process_ended_us(const struct process *process)
{
    return process->end.at_us ? process->end.at_us
                              : MAX(process->history.recorded_us, process->read_us) + 1000;
}

void table_record_end(struct process_table *table, struct process *process)
{
    if (!has_records(table, process))
        return;
    table_record_files(table, process);
    const struct process_history *history = &process->history;
    int64_t until_us = process_ended_us(process);
    int64_t used[INHERITED_COUNT], peak_kib = 0;
    find_final_usage(process, used, &peak_kib);
    if (is_only_summed(table, process, until_us - history->born_us)) {
        struct sum *sum = sums_reach(table->run_sums, &history->owner,
                                     process->program ? process->program : process->now.command,
                                     history->born_us, until_us);
        sum->joined++;
        sum->failed += process->end.wait_status > 0;
        sum_add_usage(sum, used, peak_kib);
        return;
    }
    struct record record;
    begin_run(table, process, until_us, &record);
    char setup[SETUP_ID_BYTES];
    software_describe_run(table, process, setup, &record);
    record_set(&record, METRIC_VERSION, 1);
    record_set(&record, METRIC_WAIT_STATUS, process->end.wait_status);
    add_usage(used, peak_kib, &record);
    builder_add(table->runs, &record);
}

void table_record_thread(struct process_table *table, const struct thread *thread)
{
    const struct process *process = table_find(table, thread->pid);
    int64_t until_us = thread->end.at_us ? MIN(thread->end.at_us, table->now_us) : table->now_us;
    if (!table->policy->settings->threads || !process || !has_records(table, process) ||
        (table->saves_space && !thread->is_announced) ||
        is_only_summed(table, process, until_us - process->history.born_us))
        return;
    struct record record;
    begin(table, &record, KIND_RUN, until_us);
    describe(table, process, &record);
    record_set(&record, METRIC_THREAD_ID, thread->id);
    record_set(&record, METRIC_PARENT_PID, process->now.pid);
    record_set(&record, METRIC_GID, process->now.gid);
    record_set(&record, METRIC_ELAPSED_US, MAX(0, until_us - thread->born_us));
    record_set_text(&record, METRIC_PROGRAM, process->program);
    record_set(&record, thread->end.at_us ? METRIC_VERSION : METRIC_IS_RUNNING, 1);
    if (thread->end.has_usage)
        add_usage(thread->end.used, UNKNOWN, &record);
    builder_add(table->runs, &record);
}

static void record_file(void *context, const struct process *process, const char *path, const char *change)
{
    struct process_table *table = context;
    struct record record;
    begin(table, &record, KIND_FILE,
          process->end.is_gone && process->end.at_us ? process->end.at_us : table->now_us);
    describe(table, process, &record);
    record_set_text(&record, METRIC_PATH, path);
    record_set_text(&record, METRIC_FILE_STATE, change);
    builder_add(table->runs, &record);
}

void table_record_files(struct process_table *table, struct process *process)
{
    const struct detail_settings *settings = &table->policy->settings->files;
    if (settings->record && has_records(table, process))
        process_extras_follow_files(process, table->details, settings, record_file, table);
}

void table_record_run_sums(struct process_table *table)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, table->run_sums);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL); g_hash_table_iter_remove(&all)) {
        const struct sum *sum = key;
        struct record record;
        begin(table, &record, KIND_RUN, sum->until_us);
        table_describe_owner(table, &sum->owner, &record);
        /* Two sums of one program can end in the same millisecond, but not also in the same sample. */
        record_set(&record, METRIC_INDEX, table->sample_count);
        record_set_text(&record, METRIC_PATH, sum->name);
        record_set(&record, METRIC_JOINED, sum->joined);
        record_set(&record, METRIC_FAILED, sum->failed);
        record_set(&record, METRIC_ELAPSED_US, sum->until_us - sum->from_us);
        add_usage(sum->used, sum->peak_kib, &record);
        builder_add(table->runs, &record);
    }
}
