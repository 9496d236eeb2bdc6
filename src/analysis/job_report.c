#include "analysis/job_report.h"

#include "analysis/job_search.h"
#include "base/order.h"

#include <math.h>

struct command_sums {
    struct command_use use;
    struct command_curves curves; /* each a sum over its processes, weighted by their parts of a column */
    GHashTable *parents;          /* of its lasting processes, while those are counted */
};

struct process_sums {
    struct stream_key stream;
    const struct node *node;
    struct window time;
    double cpu_ms;
    int64_t parent_pid;
    struct command_sums *command; /* a process that changes its name, as by exec, counts under the last */
};

struct report_search {
    struct job_report *report;
    bool wants_command_curves;
    GHashTable *commands; /* by name */
    GHashTable *processes;
    struct curve weights[LEVEL_COUNT];
};

static gboolean process_equal(gconstpointer a, gconstpointer b)
{
    return ((const struct process_sums *)a)->node == ((const struct process_sums *)b)->node &&
           stream_key_equal(a, b);
}

static void add_to_curve(const struct job *job, const struct point *point, enum level level,
                         struct curve *sums, struct curve *weights)
{
    const struct totals *totals = &job->totals;
    double column_ms = (double)MAX(1, totals->end_ms - totals->start_ms) / CHART_COLUMNS;
    /* In columns. One of Sonar's samples stands for the time on both sides of it. */
    double length = (double)point->span_ms / column_ms,
           to =
               (double)(point->time_ms - totals->start_ms) / column_ms + (point->is_instant ? length / 2 : 0);
    for (size_t i = (size_t)fmin(fmax(0, to - length), CHART_COLUMNS);
         point->known & KNOWN_LEVEL(level) && i < CHART_COLUMNS && (double)i < to; i++) {
        double overlap = fmin(to, (double)i + 1) - fmax(to - length, (double)i);
        sums->mean[i] += overlap * point->level[level];
        if (weights)
            weights->mean[i] += overlap;
    }
}

static void add_to_process(struct report_search *search, const struct reading *reading,
                           struct command_sums *command)
{
    struct process_sums wanted = {reading->series->stream,     reading->node, NO_TIME, 0,
                                  reading->series->parent_pid, NULL},
                        *process = g_hash_table_lookup(search->processes, &wanted);
    if (!process)
        g_hash_table_add(search->processes,
                         process = memcpy(g_new(struct process_sums, 1), &wanted, sizeof wanted));
    process->command = reading->point.time_ms >= process->time.to_ms ? command : process->command;
    process->cpu_ms += reading->point.amount[AMOUNT_CPU_MS];
    window_widen(&process->time, (struct window){point_start(&reading->point), reading->point.time_ms});
}

static void add_reading(void *context, const struct reading *reading)
{
    struct report_search *search = context;
    const struct job *job = search->report->job;
    if (!job_key_equal(reading->job, &job->key))
        return;
    struct command_sums *command = g_hash_table_lookup(search->commands, reading->series->command);
    if (!command) {
        command = g_new0(struct command_sums, 1);
        command->use = (struct command_use){
            .name = reading->series->command, .peak_kib = NAN, .least_cpu_ms = NAN, .most_cpu_ms = NAN};
        g_hash_table_insert(search->commands, (gpointer)command->use.name, command);
    }
    struct command_use *use = &command->use;
    const struct point *point = &reading->point;
    if (reading->series->is_sum)
        use->processes += CLAMP(column_value(reading->piece->joined, reading->row), 0, INT32_MAX);
    else if (point->is_instant && point->processes > 1)
        use->processes += reading->use->flags & ROW_BEGINS_STREAM ? point->processes : 0;
    else
        add_to_process(search, reading, command);
    use->cpu_ms += point->amount[AMOUNT_CPU_MS];
    use->children_cpu_ms += reading->use->children_cpu_ms;
    if (point->known & KNOWN_LEVEL(LEVEL_RESIDENT_KIB))
        use->peak_kib = fmax(use->peak_kib, point->level[LEVEL_RESIDENT_KIB] / MAX(1, point->processes));
    /* The mark that comes with an exit is of the largest descendant, which may be of another command. */
    if (point->high_water_kib > 0 &&
        (point->processes > 0 || isnan(use->peak_kib) || reading->piece->source == SOURCE_AGENT))
        use->peak_kib = fmax(use->peak_kib, point->high_water_kib);
    if (search->wants_command_curves) {
        struct point alive = point->over_ms > 0 ? point_while_alive(point) : *point;
        add_to_curve(job, &alive, LEVEL_CPU_PCT, &command->curves.cpu_pct, NULL);
        add_to_curve(job, &alive, LEVEL_RESIDENT_KIB, &command->curves.resident_kib, NULL);
    }
}

static void add_point(void *context, const struct job *job, const struct point *point)
{
    struct report_search *search = context;
    struct point alive = point->over_ms > 0 ? point_while_alive(point) : *point;
    static const enum level charted[] = {LEVEL_CPU_PCT, LEVEL_RESIDENT_KIB, LEVEL_GPU_PCT, LEVEL_GPU_SM_PCT};
    for (size_t i = 0; job_key_equal(&job->key, &search->report->job->key) && i < G_N_ELEMENTS(charted); i++)
        add_to_curve(search->report->job, &alive, charted[i], &search->report->curves[charted[i]],
                     &search->weights[charted[i]]);
}

static int64_t pid_on_node(const struct process_sums *process, int64_t pid)
{
    return (int64_t)((uint64_t)process->node->index << 32 ^ (uint64_t)pid);
}

/* One that started others of its own name, as a pool's master does, is no rank. */
static void count_processes(const struct report_search *search)
{
    const struct totals *totals = &search->report->job->totals;

    g_autoptr(GList) processes = g_hash_table_get_keys(search->processes);
    g_autoptr(GPtrArray) lasting = g_ptr_array_new();
    for (const GList *link = processes; link; link = link->next) {
        struct process_sums *process = link->data;
        process->command->use.processes++;
        if (2 * (process->time.to_ms - process->time.from_ms) < totals->end_ms - totals->start_ms)
            continue;
        g_ptr_array_add(lasting, process);
        if (!process->command->parents)
            process->command->parents = g_hash_table_new(NULL, NULL);
        g_hash_table_add(process->command->parents,
                         GSIZE_TO_POINTER(pid_on_node(process, process->parent_pid)));
    }
    for (guint i = 0; i < lasting->len; i++) {
        const struct process_sums *process = lasting->pdata[i];
        struct command_use *use = &process->command->use;
        if (g_hash_table_contains(process->command->parents,
                                  GSIZE_TO_POINTER(pid_on_node(process, process->stream.pid))))
            continue;
        use->ranks++;
        use->least_cpu_ms = fmin(use->least_cpu_ms, round(process->cpu_ms));
        use->most_cpu_ms = fmax(use->most_cpu_ms, round(process->cpu_ms));
    }
    for (guint i = 0; i < lasting->len; i++)
        g_clear_pointer(&((struct process_sums *)lasting->pdata[i])->command->parents, g_hash_table_unref);
}

static gint compare_commands(gconstpointer a, gconstpointer b)
{
    const struct command_use *left = *(struct command_use *const *)a,
                             *right = *(struct command_use *const *)b;
    int order = ORDER(right->cpu_ms, left->cpu_ms);
    return order ? order : strcmp(left->name, right->name);
}

static void list_commands(struct report_search *search)
{
    struct job_report *report = search->report;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    GHashTableIter all;
    count_processes(search);
    g_hash_table_iter_init(&all, search->commands);
    for (gpointer value; g_hash_table_iter_next(&all, NULL, &value);)
        g_ptr_array_add(sorted, value);
    g_ptr_array_sort(sorted, compare_commands);
    for (guint i = 0; i < sorted->len; i++) {
        struct command_sums *command = sorted->pdata[i];
        struct command_use *use = &command->use;
        bool is_unattributed = strcmp(use->name, UNATTRIBUTED_COMMAND) == 0;
        /* A name that a process had for a while stands for one, if it was at work under it. */
        use->processes = MAX(use->processes, !is_unattributed && use->cpu_ms >= SECOND_MS / 10);
        report->unattributed_cpu_ms += is_unattributed ? use->cpu_ms : use->children_cpu_ms;
        g_array_append_val(report->commands, *use);
        if (search->wants_command_curves)
            g_array_append_val(report->command_curves, command->curves);
    }
}

static void read_samples(struct analysis *analysis, const struct scan_plan *plan,
                         struct report_search *search)
{
    const struct job *job = search->report->job;
    /* Another run or job may have had the same id. */
    struct window window = {job->totals.start_ms -
                                (job->sources & 1U << SOURCE_SONAR ? 2 * SONAR_INTERVAL_MS : 1),
                            job->totals.end_ms};
    for (guint i = 0; i < job->nodes->len; i++)
        window.to_ms = MAX(window.to_ms, g_array_index(job->nodes, struct job_node, i).last_row_ms + 1);
    struct scan_plan own_time = *plan;
    own_time.window = &window;
    g_ptr_array_unref(jobs_find(analysis, &own_time, &(struct job_observer){search, add_reading, add_point}));
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        double *means = search->report->curves[level].mean;
        for (size_t i = 0; i < CHART_COLUMNS; i++)
            means[i] =
                search->weights[level].mean[i] > 0 ? round(means[i] / search->weights[level].mean[i]) : NAN;
    }
    list_commands(search);
}

struct job_report *job_report_new(const struct job *job)
{
    struct job_report *report = g_new(struct job_report, 1);
    *report = (struct job_report){
        .job = job,
        .commands = g_array_new(FALSE, FALSE, sizeof(struct command_use)),
        .command_curves = g_array_new(FALSE, FALSE, sizeof(struct command_curves)),
        .ending.wait_status = UNKNOWN,
        .links = g_array_new(FALSE, FALSE, sizeof(struct job_link)),
        .flows = g_array_new(FALSE, FALSE, sizeof(struct job_flow)),
    };
    return report;
}

struct job_report *job_report_find(struct analysis *analysis, const struct scan_plan *plan, struct job *job,
                                   bool wants_command_curves)
{
    struct job_report *report = wants_command_curves ? NULL : job_report_unpack(analysis, job);
    if (report)
        return report;
    report = job_report_new(job);
    report->capacity = job_capacity(analysis, job);
    if (job->sources == 0)
        return report;
    g_autoptr(GHashTable) commands = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) processes = g_hash_table_new_full(stream_key_hash, process_equal, g_free, NULL);
    read_samples(analysis, plan,
                 &(struct report_search){.report = report,
                                         .wants_command_curves = wants_command_curves,
                                         .commands = commands,
                                         .processes = processes});
    report->evidence = job_evidence(analysis, job);
    report->ending = job_ending(analysis, job);
    job_find_links(analysis, job, report->links);
    job_find_flows(analysis, job, report->flows);
    return report;
}

void job_report_free(struct job_report *report)
{
    if (!report)
        return;
    g_array_unref(report->commands);
    g_array_unref(report->command_curves);
    g_array_unref(report->links);
    g_array_unref(report->flows);
    g_free(report);
}
