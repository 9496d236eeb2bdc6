#include "analysis/allocations.h"

#include "analysis/records.h"
#include "base/hostlist.h"

#include "base/text.h"

#include <math.h>

struct allocation allocation_of_record(struct analysis *analysis, const struct record_ref *record)
{
    struct allocation run = {record->node->cluster,
                             ref_name(analysis, record, METRIC_USER),
                             ref_number(record, METRIC_JOB),
                             ref_number(record, METRIC_SLUID),
                             ref_name(analysis, record, METRIC_SONAR_VERSION),
                             ref_name(analysis, record, METRIC_QOS),
                             .time_ms = ref_number(record, METRIC_REPORTED_AT_MS),
                             .version = ref_number(record, METRIC_VERSION),
                             .cpus = ref_number(record, METRIC_ALLOCATED_CPUS),
                             .nodes = ref_number(record, METRIC_NODES),
                             .waiting_tasks = ref_number(record, METRIC_PENDING_JOBS),
                             .total_cpu_ms = ref_number(record, METRIC_TOTAL_CPU_MS),
                             .steps_resident_kib = ref_number(record, METRIC_MAX_RESIDENT_KIB),
                             .tasks_resident_kib = ref_number(record, METRIC_TASKS_RESIDENT_KIB),
                             .tasks = ref_number(record, METRIC_TASKS)};
    for (int i = 0; i < ALLOCATION_TEXTS; i++)
        run.texts[i] = ref_name(analysis, record, (enum metric)(METRIC_JOB_STATE + i * METRIC_SHAPES));
    for (int i = 0; i < ALLOCATION_NUMBERS; i++)
        run.numbers[i] = ref_number(record, (enum metric)(METRIC_ARRAY_JOB + i * METRIC_SHAPES));
    /* Before Slurm 22.05, a job with one step may have that step's figures as its own. */
    if (run.tasks_resident_kib == UNKNOWN && run.steps_resident_kib > 0)
        run.tasks_resident_kib = MIN(run.steps_resident_kib, INT64_C(1) << 40) * CLAMP(run.tasks, 1, 1 << 22);
    run.node_need_kib =
        run.tasks_resident_kib > 0 && (run.tasks > 0 || run.cpus == 1)
            ? fmax((double)run.steps_resident_kib, (double)run.tasks_resident_kib / (double)MAX(1, run.nodes))
            : NAN;
    return run;
}

int64_t allocation_group(const struct allocation *run)
{
    return MAX(allocation_number(run, METRIC_ARRAY_JOB), allocation_number(run, METRIC_HET_JOB));
}

bool allocation_has_begun(const struct allocation *allocation)
{
    return g_strcmp0(allocation_text(allocation, METRIC_JOB_STATE), "PENDING") != 0 &&
           (allocation_number(allocation, METRIC_BEGAN_AT_MS) != UNKNOWN ||
            allocation_number(allocation, METRIC_ELAPSED_MS) > 0);
}

double allocation_wait_ms(const struct allocation *allocation)
{
    int64_t submitted_ms = allocation_number(allocation, METRIC_SUBMITTED_AT_MS),
            began_ms = allocation_number(allocation, METRIC_BEGAN_AT_MS);
    return submitted_ms >= 0 && began_ms >= submitted_ms ? (double)(began_ms - submitted_ms) : NAN;
}

bool allocation_has_ended(const struct allocation *allocation)
{
    const char *state = allocation_text(allocation, METRIC_JOB_STATE);
    return state ? !words_contain("PENDING RUNNING SUSPENDED CONFIGURING COMPLETING", state)
                 : allocation_number(allocation, METRIC_ENDED_AT_MS) != UNKNOWN;
}

struct window allocation_time(const struct allocation *allocation)
{
    int64_t ended_ms =
        allocation_has_ended(allocation) ? allocation_number(allocation, METRIC_ENDED_AT_MS) : UNKNOWN;
    int64_t to_ms = CLAMP(ended_ms == UNKNOWN ? allocation->time_ms : ended_ms, 0, TIME_MAX_MS),
            from_ms = allocation_number(allocation, METRIC_BEGAN_AT_MS);
    from_ms = from_ms == UNKNOWN ? allocation_number(allocation, METRIC_SUBMITTED_AT_MS) : from_ms;
    return (struct window){
        from_ms == UNKNOWN
            ? MAX(0, to_ms - CLAMP(allocation_number(allocation, METRIC_ELAPSED_MS), 0, TIME_MAX_MS))
            : CLAMP(from_ms, 0, to_ms),
        to_ms};
}

double allocation_run_ms(const struct allocation *allocation)
{
    struct window time = allocation_time(allocation);
    int64_t elapsed_ms = allocation_number(allocation, METRIC_ELAPSED_MS);
    if (elapsed_ms >= 0)
        return (double)elapsed_ms;
    return allocation_number(allocation, METRIC_BEGAN_AT_MS) == UNKNOWN
               ? NAN
               : (double)MAX(0,
                             time.to_ms - time.from_ms -
                                 CLAMP(allocation_number(allocation, METRIC_SUSPENDED_MS), 0, TIME_MAX_MS));
}

double allocation_cpu_ms(const struct allocation *allocation)
{
    int64_t user_ms = allocation_number(allocation, METRIC_USER_CPU_MS),
            system_ms = allocation_number(allocation, METRIC_SYSTEM_CPU_MS);
    double cpu_ms = allocation->total_cpu_ms >= 0 ? (double)allocation->total_cpu_ms
                                                  : (double)MAX(0, user_ms) + (double)MAX(0, system_ms);
    cpu_ms = fmax(cpu_ms, (double)allocation->steps_cpu_ms);
    /* Zero is also what sacct says when it is not asked for steps. */
    return allocation_has_ended(allocation) && cpu_ms > 0 ? cpu_ms : NAN;
}

guint allocation_keep_runs_of(GPtrArray *runs, const struct allocation *one)
{
    for (guint i = runs->len; i-- > 0;) {
        const struct allocation *run = runs->pdata[i];
        if (run->user != one->user || !clusters_match(run->cluster, one->cluster) ||
            allocation_number(run, METRIC_BEGAN_AT_MS) == UNKNOWN ||
            ABS(allocation_time(run).from_ms - allocation_time(one).from_ms) > ID_REUSE_MS)
            g_ptr_array_remove_index(runs, i);
    }
    return runs->len;
}

struct allocation *allocation_estimate(struct analysis *analysis, const struct job *job)
{
    const struct totals *totals = &job->totals;
    struct allocation *estimate = g_new0(struct allocation, 1);
    *estimate = (struct allocation){.id = job->key.id, .time_ms = totals->end_ms, .sonar_version = "0.0.0"};
    const struct {
        enum metric metric;
        double value;
    } numbers[] = {
        {METRIC_SUBMITTED_AT_MS, (double)totals->start_ms},
        {METRIC_ELAPSED_MS, (double)(totals->end_ms - totals->start_ms)},
        {METRIC_USER_CPU_MS, totals->amount[AMOUNT_CPU_MS]},
        {METRIC_REQUESTED_CPUS, totals_peak(totals, LEVEL_CPU_PCT) / 100},
        {METRIC_REQUESTED_NODES, job->nodes->len},
        {METRIC_REQUESTED_KIB, totals_peak(totals, LEVEL_VIRTUAL_KIB)},
        {METRIC_MAX_RESIDENT_KIB, totals_peak(totals, LEVEL_RESIDENT_KIB)},
        {METRIC_AVERAGE_RESIDENT_KIB, totals_average(totals, LEVEL_RESIDENT_KIB)},
        {METRIC_MAX_VIRTUAL_KIB, totals_peak(totals, LEVEL_VIRTUAL_KIB)},
        {METRIC_AVERAGE_VIRTUAL_KIB, totals_average(totals, LEVEL_VIRTUAL_KIB)},
        {METRIC_AVERAGE_READ_KIB, totals->amount[AMOUNT_READ_BYTES] / 1024},
        {METRIC_AVERAGE_WRITTEN_KIB, totals->amount[AMOUNT_WRITTEN_BYTES] / 1024},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        allocation_number(estimate, numbers[i].metric) = (int64_t)ceil(fmin(fmax(0, numbers[i].value), 1e18));
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    g_autofree char *nodes = hostlist_compress(hosts, false);
    g_autofree char *commands = names_join(job->commands);
    g_autofree char *cards = g_strdup_printf("gres/gpu=%u", job_card_count(job));
    allocation_text(estimate, METRIC_JOB_STATE) = job->is_running ? "RUNNING" : "COMPLETED";
    allocation_text(estimate, METRIC_JOB_NAME) = analysis_name(analysis, commands);
    allocation_text(estimate, METRIC_NODE_LIST) = analysis_name(analysis, nodes);
    allocation_text(estimate, METRIC_ALLOCATED_TRES) =
        job_card_count(job) > 0 ? analysis_name(analysis, cards) : NULL;
    return estimate;
}

const char *allocation_gpus(struct analysis *analysis, const struct allocation *allocation)
{
    const char *tres = allocation_text(allocation, METRIC_ALLOCATED_TRES);
    tres = tres ? tres : allocation_text(allocation, METRIC_REQUESTED_TRES);
    g_autoptr(GString) cards = g_string_new(NULL);
    for (struct cursor items = cursor_of(tres ? tres : ""); !cursor_done(items);) {
        struct cursor item = cursor_until(&items, ',');
        if (!cursor_literal(&item, "gres/gpu") || cursor_done(item) || !strchr(":=", *item.at))
            continue;
        g_string_append(cards, cards->len > 0 ? "," : "");
        g_string_append(cards, cursor_char(&item, ':') ? "" : "*");
        g_string_append_len(cards, item.at, (gssize)cursor_left(item));
    }
    return analysis_name(analysis, cards->str);
}

struct window allocation_waiting(const struct allocation *run)
{
    return (struct window){allocation_number(run, METRIC_SUBMITTED_AT_MS), allocation_has_begun(run)
                                                                               ? allocation_time(run).from_ms
                                                                               : allocation_time(run).to_ms};
}
