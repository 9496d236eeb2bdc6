#include "analysis/software/node_day.h"

#include "analysis/piece.h"
#include "base/order.h"

#include <math.h>

struct use {
    struct software_row row;
    struct window time;
    int64_t run_root, run_birth_ms;
    int64_t witness; /* the run that recorded it, or 0 for the agent */
    double booked_cpu_us, unread_us, cpus, cards;
};

struct gathering {
    struct setup_book *setups;
    GArray *uses;
};

static const char *interned(const struct record_ref *record, enum metric metric)
{
    const char *text = ref_text(record, metric);
    return g_intern_string(text ? text : "");
}

static bool take_use(void *context, const struct record_ref *record)
{
    struct gathering *gathering = context;
    const struct setup *setup = setup_book_find(gathering->setups, record, record->time_ms);
    const char *name = ref_text(record, METRIC_SETUP);
    bool is_batch = ref_text(record, METRIC_SCHEDULER) != NULL, is_ours = !node_is_cluster(record->node);
    double weight = ref_figure(record, METRIC_WEIGHT_MICRO) / MICRO;
    struct use use = {{time_floor(record->time_ms, DAY_MS),
                       record->node->short_name,
                       record->node->cluster,
                       interned(record, METRIC_USER),
                       interned(record, METRIC_ACCOUNT),
                       MAX(0, ref_number(record, METRIC_JOB)),
                       /* Outside a queue, each of XALT's runs is a job. */
                       is_batch  ? job_task_key(ref_number(record, METRIC_JOB_TASK))
                       : is_ours ? MAX(0, ref_number(record, METRIC_JOB_BIRTH_MS))
                                 : record->time_ms ^ g_str_hash(name ? name : ""),
                       is_batch,
                       (setup ? setup : setup_book_blank(gathering->setups))->id,
                       CLAMP(ref_number(record, METRIC_TASKS), 1, INT32_MAX),
                       MAX(0, ref_number(record, METRIC_THREADS)),
                       isnan(weight) ? 1 : weight,
                       {[USAGE_RUNS] = ref_figure(record, METRIC_JOINED),
                        [USAGE_PROCESSES] = ref_figure(record, METRIC_PROCESSES),
                        [USAGE_CORE_US] = ref_figure(record, METRIC_HELD_US),
                        [USAGE_CPU_US] = ref_figure(record, METRIC_CPU_US),
                        [USAGE_NODE_US] = ref_figure(record, METRIC_ALIVE_US),
                        [USAGE_GPU_US] = ref_figure(record, METRIC_GPU_US),
                        [USAGE_JOB_US] = ref_figure(record, METRIC_ALIVE_US),
                        [USAGE_ALLOCATED_CORE_US] = NAN,
                        [USAGE_ALLOCATED_GPU_US] = ref_figure(record, METRIC_ALLOCATED_GPUS) *
                                                   ref_figure(record, METRIC_ELAPSED_US)}},
                      {CLAMP(ref_number(record, METRIC_BEGAN_AT_MS), 0, TIME_MAX_MS),
                       CLAMP(ref_number(record, METRIC_ENDED_AT_MS), 0, TIME_MAX_MS)},
                      MAX(0, ref_number(record, METRIC_RUN_ROOT)),
                      ref_number(record, METRIC_RUN_BIRTH_MS),
                      MAX(0, ref_number(record, METRIC_RECORDED_BY)),
                      fmax(0, ref_figure(record, METRIC_BOOKED_CPU_US)),
                      fmax(0, ref_figure(record, METRIC_UNREAD_US)),
                      ref_figure(record, METRIC_ALLOCATED_CPUS),
                      ref_figure(record, METRIC_ALLOCATED_GPUS)};
    g_array_append_val(gathering->uses, use);
    return true;
}

static int order_runs(const struct use *left, const struct use *right)
{
    return left->run_root != right->run_root ? ORDER(left->run_root, right->run_root)
                                             : ORDER(left->run_birth_ms, right->run_birth_ms);
}

static gint compare_witnesses(gconstpointer a, gconstpointer b)
{
    const struct use *left = a, *right = b;
    return order_runs(left, right) ? order_runs(left, right) : ORDER(left->witness, right->witness);
}

/* Of all who saw what a `jobsight run` started, the one that counted the most processes is taken, and of
 * equals the agent. */
static void keep_best_witnesses(GArray *all)
{
    g_array_sort(all, compare_witnesses);
    struct use *uses = (struct use *)(void *)all->data;
    guint kept = 0;
    for (guint first = 0, end = 0; first < all->len; first = end) {
        guint best = first, best_end = first;
        for (double most = -1; end < all->len && order_runs(&uses[first], &uses[end]) == 0;) {
            guint from = end;
            double processes = 0;
            for (; end < all->len && compare_witnesses(&uses[from], &uses[end]) == 0; end++)
                processes += fmax(0, uses[end].row.usage[USAGE_PROCESSES]);
            best_end = processes > most ? end : best_end;
            best = processes > most ? from : best;
            most = fmax(most, processes);
        }
        memmove(&uses[kept], &uses[best], (best_end - best) * sizeof *uses);
        kept += best_end - best;
    }
    g_array_set_size(all, kept);
}

static int order_jobs(const struct software_row *left, const struct software_row *right)
{
    int order =
        left->job != right->job ? ORDER(left->job, right->job) : ORDER(left->job_part, right->job_part);
    return order ? order : ORDER(left->is_batch, right->is_batch);
}

static int order_rows(const struct software_row *left, const struct software_row *right)
{
    int order = order_jobs(left, right);
    order = order || left->user == right->user ? order : strcmp(left->user, right->user);
    order = order ? order : ORDER(left->setup, right->setup);
    order = order ? order : ORDER(left->tasks, right->tasks);
    return order ? order : ORDER(left->weight, right->weight);
}

static gint compare_uses(gconstpointer a, gconstpointer b)
{
    return order_rows(a, b);
}

/* The time in which any of them ran. */
static double union_us(const struct use *uses, guint count)
{
    g_autofree struct window *times = g_new(struct window, count);
    for (guint i = 0; i < count; i++)
        times[i] = uses[i].time;
    qsort(times, count, sizeof *times, order_int64);
    int64_t sum_ms = 0, until_ms = 0;
    for (guint i = 0; i < count; i++) {
        sum_ms += MAX(0, times[i].to_ms - MAX(times[i].from_ms, until_ms));
        until_ms = MAX(until_ms, times[i].to_ms);
    }
    return (double)sum_ms * 1000;
}

/* A job's figures on the node. */
struct whole {
    double cpu_us, booked_cpu_us, unread_us, alive_us, cpus, cards;
    const char *project;
};

static struct whole whole_of(const struct use *uses, guint count)
{
    struct whole whole = {.cpus = NAN, .cards = NAN, .project = uses->row.project};
    for (const struct use *use = uses; use < uses + count; use++) {
        whole.cpu_us += fmax(0, use->row.usage[USAGE_CPU_US]);
        whole.booked_cpu_us += use->booked_cpu_us;
        whole.unread_us += use->unread_us;
        whole.alive_us += fmax(0, use->row.usage[USAGE_NODE_US]);
        whole.cpus = fmax(whole.cpus, use->cpus);
        whole.cards = fmax(whole.cards, use->cards);
        whole.project = strcmp(use->row.project, whole.project) > 0 ? use->row.project : whole.project;
    }
    return whole;
}

/* CPU time that only a parent counted goes to those that ended unread. The job's time is shared out by CPU
 * time. */
static void share_out(struct use *uses, guint count, const struct whole *whole)
{
    double spare_us = fmax(0, whole->booked_cpu_us - whole->cpu_us), job_us = union_us(uses, count);
    for (struct use *use = uses; use < uses + count; use++) {
        double *usage = use->row.usage;
        double by_time = whole->alive_us > 0 ? usage[USAGE_NODE_US] / whole->alive_us : 1.0 / count;
        usage[USAGE_CPU_US] += spare_us * (whole->unread_us > 0 ? use->unread_us / whole->unread_us
                                           : whole->cpu_us > 0  ? usage[USAGE_CPU_US] / whole->cpu_us
                                                                : by_time);
        usage[USAGE_JOB_US] =
            job_us *
            (whole->cpu_us + spare_us > 0 ? usage[USAGE_CPU_US] / (whole->cpu_us + spare_us) : by_time);
        usage[USAGE_ALLOCATED_CORE_US] = use->row.is_batch ? usage[USAGE_JOB_US] * whole->cpus : NAN;
        usage[USAGE_ALLOCATED_GPU_US] = use->row.is_batch ? usage[USAGE_JOB_US] * whole->cards : NAN;
    }
}

static void add_job(struct use *uses, guint count, GArray *rows)
{
    bool is_ours = *uses->row.node;
    struct whole whole = whole_of(uses, count);
    if (is_ours)
        share_out(uses, count, &whole);
    for (guint first = 0, end = 1; first < count; first = end++) {
        struct software_row row = uses[first].row;
        for (; end < count && order_rows(&row, &uses[end].row) == 0; end++) {
            row.threads = MAX(row.threads, uses[end].row.threads);
            for (int i = 0; i < USAGES; i++)
                row.usage[i] = usage_sum(row.usage[i], uses[end].row.usage[i]);
        }
        row.project = whole.project;
        if (is_ours)
            row.usage[USAGE_NODE_US] = fmin(row.usage[USAGE_NODE_US], union_us(uses + first, end - first));
        for (int i = 0; i < USAGES; i++)
            row.usage[i] = round(row.usage[i]);
        g_array_append_val(rows, row);
    }
}

void software_of_day(struct analysis *analysis, struct setup_book *setups, const struct node *node,
                     struct window window, GArray *rows)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct use));
    records_walk(analysis, node, TOPIC_SOFTWARE, KIND_USE, window, take_use,
                 &(struct gathering){setups, all});
    keep_best_witnesses(all);
    g_array_sort(all, compare_uses);
    struct use *uses = (struct use *)(void *)all->data;
    for (guint first = 0, end = 0; first < all->len; first = end) {
        while (end < all->len && order_jobs(&uses[first].row, &uses[end].row) == 0)
            end++;
        add_job(uses + first, end - first, rows);
    }
}
