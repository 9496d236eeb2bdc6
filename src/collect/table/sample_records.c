/* The rows of a sample: of processes, of sums, and of jobs' cgroups. */
#include "collect/table/private.h"

#include "collect/job_rule.h"
#include "collect/process_extras.h"

#include <math.h>
#include <unistd.h>

static int64_t to_ms(int64_t us)
{
    return us == UNKNOWN ? UNKNOWN : (us + 500) / 1000;
}

void table_describe_owner(const struct process_table *table, const struct owner *owner, struct record *record)
{
    const struct job_label *job = &owner->job;
    record_set_text(record, METRIC_SCHEDULER, job->scheduler ? job->scheduler->name : NULL);
    record_set(record, METRIC_JOB, job->id);
    record_set(record, METRIC_JOB_BIRTH_MS, job->scheduler ? UNKNOWN : job->birth_ms);
    record_set(record, METRIC_JOB_TASK, job->task_plus_one ? job->task_plus_one - 1 : UNKNOWN);
    record_set_text(record, METRIC_JOB_LABEL, *job->name ? job->name : NULL);
    record_set_text(record, METRIC_BOOT_ID, table->boot_id);
    record_set(record, METRIC_UID, owner->uid);
    record_set_text(record, METRIC_USER, users_name(table->users, owner->uid));
    record_set(record, METRIC_RUN_ROOT, owner->run.root ? owner->run.root : UNKNOWN);
    record_set(record, METRIC_RUN_BIRTH_MS, owner->run.root ? owner->run.birth_ms : UNKNOWN);
    record_set(record, METRIC_RECORDED_BY, table_is_of_run(table) ? table->scope.run.root : UNKNOWN);
}

void process_table_describe_run(const struct process_table *table, struct record *record)
{
    table_describe_owner(table, &(struct owner){table->scope.job, table->scope.run, getuid()}, record);
}

const char *process_command(const struct process *process)
{
    return run_of_recorder(&process->now).root ? "jobsight" : process->now.command;
}

void table_date_start(const struct process_table *table, struct process *process)
{
    struct process_history *history = &process->history;
    if (history->is_sampled)
        return;
    history->started_at_ms =
        table->booted_at_ms == UNKNOWN ? UNKNOWN : table->booted_at_ms + history->born_us / 1000;
    /* Births are in whole ticks, and the recorder knows better when its command began. */
    if (table_is_of_run(table))
        history->started_at_ms = process->now.pid == table->scope.run.root
                                     ? table->scope.started_at_ms
                                     : MAX(history->started_at_ms, table->scope.started_at_ms);
}

/* Of CPU time from before the last sample, the energy is not known. */
static void add_charges(const struct process_table *table, struct charges charges, int64_t cpu_us,
                        int64_t since_us, struct record *record)
{
    double share = since_us < table->sampled_us ? (double)(table->now_us - table->sampled_us) /
                                                      (double)MAX(1, table->now_us - since_us)
                                                : 1;
    if (!isnan(table->cpu_mj_per_us) && cpu_us != UNKNOWN)
        charges.of[CHARGE_CPU_ENERGY_MJ] = llround(fmin((double)cpu_us * share * table->cpu_mj_per_us, 1e18));
    charges_record(&charges, record);
}

static void add_counters(const struct process *process, struct record *record)
{
    static const enum metric counters[INHERITED_COUNT][2] = {
        [INHERITED_CPU_US] = {METRIC_CHILD_CPU_MS, METRIC_CHILD_CPU_SEEN_MS},
        [INHERITED_READ_BYTES] = {METRIC_READ_BYTES, METRIC_READ_SEEN_BYTES},
        [INHERITED_WRITTEN_BYTES] = {METRIC_WRITTEN_BYTES, METRIC_WRITTEN_SEEN_BYTES},
    };
    record_set(record, METRIC_CPU_MS, to_ms(process->now.cpu_us));
    for (int i = 0; i < INHERITED_COUNT; i++) {
        const struct ledger *ledger = &process->history.ledgers[i];
        if (process->now.inherited[i] == UNKNOWN)
            continue;
        record_set(record, counters[i][0],
                   i == INHERITED_CPU_US ? to_ms(ledger->previous) : ledger->previous);
        record_set(record, counters[i][1], i == INHERITED_CPU_US ? to_ms(ledger->seen) : ledger->seen);
    }
    record_set(record, METRIC_CANCELLED_BYTES, process->now.cancelled_bytes);
}

static void add_levels(const struct process_table *table, const struct process *process,
                       struct record *record)
{
    const struct process_reading *now = &process->now;
    record_set(record, METRIC_VIRTUAL_KIB, now->virtual_kib);
    record_set(record, METRIC_RESIDENT_KIB, now->resident_kib);
    record_set(record, METRIC_SHARED_KIB, now->shared_kib);
    record_set(record, METRIC_PROPORTIONAL_KIB, memory_share_kib(process));
    record_set(record, METRIC_THREADS, now->threads);
    record_set(record, METRIC_IN_CONTAINER, process->placement.in_container ? 1 : UNKNOWN);
    process_extras_record(process, table->policy->settings->metrics, record);
}

void table_record_process(const struct process_table *table, const struct process *process, int64_t now_ms,
                          struct builder *builder)
{
    const struct process_history *history = &process->history;
    const struct process_end *end = &process->end;
    struct record record;
    record_begin(&record, KIND_PROCESS_SAMPLE, now_ms);
    table_describe_owner(table, &history->owner, &record);
    record_set(&record, METRIC_PID, process->now.pid);
    record_set(&record, METRIC_BIRTH_MS, process->now.birth_ms);
    record_set(&record, METRIC_STARTED_AT_MS, history->started_at_ms);
    record_set(&record, METRIC_PARENT_PID, process->now.parent_pid);
    record_set_text(&record, METRIC_COMMAND, process_command(process));
    record_set_text(&record, METRIC_RUN_CALLERS, table->scope.callers);

    record_set(&record, METRIC_BOOTED_AT_MS, table->root->live ? table->booted_at_ms : UNKNOWN);
    record_set(&record, METRIC_FIRST_SIGHT, history->is_sampled ? UNKNOWN : 1);
    record_set(&record, METRIC_STATE, end->is_gone ? 'Z' : process->now.state);
    record_set(&record, METRIC_PEAK_RESIDENT_KIB,
               MAX(process->now.peak_resident_kib, end->is_gone ? end->peak_kib : UNKNOWN));
    if (!history->is_remnant)
        add_counters(process, &record);
    add_charges(table, process->charges, history->is_remnant ? UNKNOWN : process->fresh_cpu_us,
                history->recorded_us, &record);
    if (!end->is_gone)
        add_levels(table, process, &record);
    if (end->is_waited_for || (end->is_gone && history->heads_job))
        record_set(&record, METRIC_WAIT_STATUS, end->wait_status);
    if (end->is_gone && !end->is_waited_for)
        record_set(&record, METRIC_ENDED_AT_MS, MIN(now_ms, table->booted_at_ms + end->at_us / 1000));
    builder_add(builder, &record);
}

void table_record_sum(const struct process_table *table, const struct sum *sum, int64_t now_ms,
                      struct builder *builder)
{
    struct record record;
    record_begin(&record, KIND_PROCESS_SAMPLE, now_ms);
    table_describe_owner(table, &sum->owner, &record);
    record_set(&record, METRIC_PID, 0);
    record_set_text(&record, METRIC_COMMAND, sum->name);
    record_set(&record, METRIC_ELAPSED_MS, MAX(1, to_ms(table->now_us - sum->from_us)));
    if (sum->until_us < table->now_us || (sum->living == 0 && sum->joined > 0))
        record_set(&record, METRIC_ENDED_AT_MS, now_ms - MAX(0, table->now_us - sum->until_us) / 1000);
    add_charges(table, sum->charges, sum->used[INHERITED_CPU_US], sum->from_us, &record);
    record_set(&record, METRIC_JOINED, sum->joined);
    record_set(&record, METRIC_FAILED, sum->failed);
    record_set(&record, METRIC_CPU_MS, to_ms(sum->used[INHERITED_CPU_US]));
    record_set(&record, METRIC_READ_BYTES, sum->used[INHERITED_READ_BYTES]);
    record_set(&record, METRIC_WRITTEN_BYTES, sum->used[INHERITED_WRITTEN_BYTES]);
    record_set(&record, METRIC_PEAK_RESIDENT_KIB, sum->peak_kib);
    record_set(&record, METRIC_ROLLED_UP, sum->living > 0 ? sum->living - 1 : UNKNOWN);
    record_set(&record, METRIC_THREADS, sum->threads);
    record_set(&record, METRIC_RUNNABLE_TASKS,
               sum->living > 0 && table->policy->settings->metrics & WANTS_RUNNABLE ? sum->runnable
                                                                                    : UNKNOWN);
    record_set(&record, METRIC_VIRTUAL_KIB, sum->virtual_kib);
    record_set(&record, METRIC_RESIDENT_KIB, sum->resident_kib);
    record_set(&record, METRIC_SHARED_KIB, sum->shared_kib);
    record_set(&record, METRIC_PROPORTIONAL_KIB, sum->proportional_kib);
    record_set(&record, METRIC_LEAST_CPU_MS, to_ms(sum->cpu_us.least));
    record_set(&record, METRIC_MOST_CPU_MS, to_ms(sum->cpu_us.most));
    record_set(&record, METRIC_LEAST_RESIDENT_KIB, sum->each_resident_kib.least);
    record_set(&record, METRIC_MOST_RESIDENT_KIB, sum->each_resident_kib.most);
    builder_add(builder, &record);
}

void table_record_cgroup(const struct process_table *table, const struct job_cgroup *cgroup, int64_t now_ms,
                         struct builder *builder)
{
    const struct cgroup_totals *totals = &cgroup->totals;
    struct record record;
    record_begin(&record, KIND_JOB_SAMPLE, now_ms);
    table_describe_owner(table, &cgroup->account.owner, &record);
    record_set(&record, METRIC_CPU_MS, to_ms(totals->cpu_us));
    record_set(&record, METRIC_RESIDENT_KIB, totals->resident_kib);
    record_set(&record, METRIC_CACHE_KIB, totals->cache_kib);
    record_set(&record, METRIC_KERNEL_PEAK_KIB, totals->kernel_peak_kib);
    record_set(&record, METRIC_MEMORY_LIMIT_KIB, totals->memory_limit_kib);
    record_set(&record, METRIC_CPU_LIMIT_MICRO, totals->cpu_limit_micro);
    record_set(&record, METRIC_ALLOWED_CPUS, totals->allowed_cpus);
    record_set(&record, METRIC_OOM_KILLS, totals->oom_kills);
    builder_add(builder, &record);
}
