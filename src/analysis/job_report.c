#include "analysis/job_report.h"

#include "analysis/job_search.h"
#include "base/order.h"

#include <math.h>

struct report_search {
    struct job_report *report;
    GHashTable *commands; /* struct command_use by name */
    GHashTable *namings;  /* a set of struct naming */
};

struct naming {
    struct stream_key stream;
    int64_t time_ms;
    struct command_use *use;
};

/* A process that changes its name, as by exec, counts under the last. */
static void count_process(GHashTable *namings, const struct reading *reading, struct command_use *use)
{
    struct naming *naming = g_hash_table_lookup(namings, &reading->series->stream);
    if (!naming) {
        naming = g_new(struct naming, 1);
        *naming = (struct naming){reading->series->stream, 0, NULL};
        g_hash_table_add(namings, naming);
    }
    if (reading->point.time_ms < naming->time_ms)
        return;
    if (naming->use)
        naming->use->processes--;
    use->processes++;
    *naming = (struct naming){naming->stream, reading->point.time_ms, use};
}

static void add_reading(void *context, const struct reading *reading)
{
    const struct report_search *search = context;
    if (!job_key_equal(reading->job, &search->report->job->key))
        return;
    GHashTable *commands = search->commands;
    struct command_use *use = g_hash_table_lookup(commands, reading->series->command);
    if (!use) {
        use = g_new(struct command_use, 1);
        *use = (struct command_use){.name = reading->series->command, .peak_kib = NAN};
        g_hash_table_insert(commands, (gpointer)use->name, use);
    }
    const struct point *point = &reading->point;
    if (reading->series->is_sum)
        use->processes += (size_t)CLAMP(column_value(reading->piece->joined, reading->row), 0, INT32_MAX);
    else if (reading->piece->source != SOURCE_SONAR)
        count_process(search->namings, reading, use);
    else if (reading->use->flags & ROW_BEGINS_STREAM)
        use->processes += MAX(1, point->processes);
    use->cpu_ms += point->amount[AMOUNT_CPU_MS];
    use->children_cpu_ms += reading->use->children_cpu_ms;
    if (point->known & KNOWN_LEVEL(LEVEL_RESIDENT_KIB))
        use->peak_kib = fmax(use->peak_kib, point->level[LEVEL_RESIDENT_KIB] / MAX(1, point->processes));
    /* The mark that comes with an exit is of the largest descendant, which may be of another command. */
    if (point->high_water_kib > 0 &&
        (point->processes > 0 || isnan(use->peak_kib) || reading->piece->source == SOURCE_AGENT))
        use->peak_kib = fmax(use->peak_kib, point->high_water_kib);
}

static void add_point(void *context, const struct job *job, const struct point *point)
{
    struct job_report *report = ((struct report_search *)context)->report;
    if (job_key_equal(&job->key, &report->job->key))
        g_array_append_vals(report->points,
                            (struct point[]){point->over_ms > 0 ? point_while_alive(point) : *point}, 1);
}

static gint compare_commands(gconstpointer a, gconstpointer b)
{
    const struct command_use *left = a, *right = b;
    int order = ORDER(right->cpu_ms, left->cpu_ms);
    return order ? order : strcmp(left->name, right->name);
}

struct job_report *job_report_find(struct analysis *analysis, const struct scan_plan *plan,
                                   const struct job *job)
{
    struct job_report *report = g_new(struct job_report, 1);
    *report = (struct job_report){
        .job = job,
        .capacity = job_capacity(analysis, job),
        .commands = g_array_new(FALSE, FALSE, sizeof(struct command_use)),
        .points = g_array_new(FALSE, FALSE, sizeof(struct point)),
    };
    g_autoptr(GHashTable) commands = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) namings = g_hash_table_new_full(stream_key_hash, stream_key_equal, g_free, NULL);
    struct report_search search = {report, commands, namings};
    g_ptr_array_unref(jobs_find(analysis, plan, &(struct job_observer){&search, add_reading, add_point}));

    GHashTableIter all;
    g_hash_table_iter_init(&all, commands);
    for (gpointer value; g_hash_table_iter_next(&all, NULL, &value);) {
        struct command_use *use = value;
        bool is_unattributed = strcmp(use->name, UNATTRIBUTED_COMMAND) == 0;
        /* A name that a process had for a while stands for one, if it was at work under it. */
        use->processes = MAX(use->processes, !is_unattributed && use->cpu_ms >= SECOND_MS / 10);
        report->unattributed_cpu_ms += is_unattributed ? use->cpu_ms : use->children_cpu_ms;
        g_array_append_val(report->commands, *use);
    }
    g_array_sort(report->commands, compare_commands);
    report->cgroup = job_cgroup_totals(analysis, job);
    report->evidence = job_evidence(analysis, job);
    report->cards = job_cards(analysis, job);
    report->links = job_links(analysis, job);
    report->flows = job_flows(analysis, job);
    return report;
}

void job_report_free(struct job_report *report)
{
    if (!report)
        return;

    g_array_unref(report->commands);
    g_array_unref(report->points);
    g_array_unref(report->cards);
    g_array_unref(report->links);
    g_array_unref(report->flows);
    g_free(report);
}

void job_report_chart(const struct job_report *report, enum level level, double *means, size_t count)
{
    const struct totals *totals = &report->job->totals;
    double part_ms = (double)MAX(1, totals->end_ms - totals->start_ms) / (double)count;
    g_autofree double *weights = g_new0(double, count);
    memset(means, 0, count * sizeof *means);
    for (guint p = 0; p < report->points->len; p++) {
        const struct point *point = &g_array_index(report->points, struct point, p);
        if (!(point->known & KNOWN_LEVEL(level)))
            continue;
        /* In parts. One of Sonar's samples stands for the time on both sides of it. */
        double length = (double)point->span_ms / part_ms;
        double to =
            (double)(point->time_ms - totals->start_ms) / part_ms + (point->is_instant ? length / 2 : 0);
        for (size_t i = (size_t)fmin(fmax(0, to - length), (double)count); i < count && (double)i < to; i++) {
            double overlap = fmin(to, (double)i + 1) - fmax(to - length, (double)i);
            weights[i] += overlap;
            means[i] += overlap * point->level[level];
        }
    }
    for (size_t i = 0; i < count; i++)
        means[i] = weights[i] > 0 ? means[i] / weights[i] : NAN;
}
