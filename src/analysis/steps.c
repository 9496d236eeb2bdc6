#include "analysis/steps.h"

#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"

#include <sys/wait.h>

#define MOST_TASKS (1 << 22)
#define MOST_KIB (INT64_C(1) << 40)
/* With that many lists, a job has surely used all its nodes. */
#define MOST_LIST_BYTES 4096

bool is_mpi_launcher(const char *name)
{
    return name && (g_str_has_prefix(name, "mpiexec") || g_str_has_prefix(name, "hydra_") ||
                    words_contain("mpirun orterun prterun orted prted pmi_proxy", name));
}

struct step step_of_record(struct analysis *analysis, const struct record_ref *record)
{
    int64_t code = ref_number(record, METRIC_EXIT_CODE), number = ref_number(record, METRIC_EXIT_SIGNAL);
    const char *state = ref_text(record, METRIC_JOB_STATE);
    return (struct step){
        record->node->cluster, ref_name(analysis, record, METRIC_JOB_STEP),
        ref_name(analysis, record, METRIC_JOB_NAME), ref_name(analysis, record, METRIC_NODE_LIST),
        .began_ms = ref_number(record, METRIC_BEGAN_AT_MS),
        .ended_ms = ref_number(record, METRIC_ENDED_AT_MS), .version = ref_number(record, METRIC_VERSION),
        .nodes = ref_number(record, METRIC_NODES), .tasks = MIN(ref_number(record, METRIC_TASKS), MOST_TASKS),
        /* The total of a step that was killed may lack its tasks' children. */
        .cpu_ms = MIN(TIME_MAX_MS,
                      MAX(ref_number(record, METRIC_TOTAL_CPU_MS), ref_number(record, METRIC_TASKS_CPU_MS))),
        .wait_status = number > 0 && number < NSIG ? W_EXITCODE(0, (int)number)
                       : code > 0                  ? W_EXITCODE((int)(code & 255), 0)
                                                   : UNKNOWN,
        .largest_kib = MIN(ref_number(record, METRIC_MAX_RESIDENT_KIB), MOST_KIB),
        .mean_kib = MIN(ref_number(record, METRIC_AVERAGE_RESIDENT_KIB), MOST_KIB),
        .all_kib = ref_number(record, METRIC_TASKS_RESIDENT_KIB),
        .is_out_of_memory = state && g_str_has_prefix(state, "OUT_OF_ME")};
}

static bool is_launched(const struct step *step)
{
    return step->id && g_ascii_isdigit(*step->id);
}

static double count_nodes(int64_t count, const char *list)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    return count > 0 ? (double)count : list && hostlist_expand(list, hosts, NULL) ? MAX(1, hosts->len) : 1;
}

/* NaN if it may have had many tasks, and only the largest is known. */
static double memory_of(const struct step *step)
{
    if (step->all_kib >= 0 || step->largest_kib < 0)
        return (double)MAX(0, step->all_kib);
    if (step->tasks <= 0 && is_launched(step))
        return NAN;
    return fmax((double)step->largest_kib, (double)(step->mean_kib > 0 ? step->mean_kib : step->largest_kib) *
                                               (double)MAX(1, step->tasks));
}

struct change {
    int64_t time_ms;
    double kib, tasks;
};

static gint compare_changes(gconstpointer a, gconstpointer b)
{
    const struct change *left = a, *right = b;
    int order = ORDER(left->time_ms, right->time_ms);
    return order ? order : ORDER(left->kib + left->tasks, right->kib + right->tasks);
}

/* Steps that ran side by side add up. Times are whole seconds, so one that ends goes before one that begins.
 */
static void weigh_together(const GPtrArray *steps, struct allocation *run)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    double need_kib = (double)run->steps_resident_kib, kib = 0, tasks = 0;
    double nodes = count_nodes(run->nodes, allocation_text(run, METRIC_NODE_LIST));
    bool is_known = true;
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = steps->pdata[i];
        struct change more = {step->began_ms, fmax(0, memory_of(step)),
                              is_launched(step) ? (double)MAX(0, step->tasks) : 0};
        is_known &= !isnan(memory_of(step));
        need_kib = fmax(need_kib, more.kib / count_nodes(step->nodes, step->node_list));
        if (step->began_ms != UNKNOWN && step->ended_ms > step->began_ms)
            g_array_append_vals(changes, (struct change[]){more, {step->ended_ms, -more.kib, -more.tasks}},
                                2);
    }
    g_array_sort(changes, compare_changes);
    for (guint i = 0; i < changes->len; i++) {
        kib += g_array_index(changes, struct change, i).kib;
        tasks += g_array_index(changes, struct change, i).tasks;
        need_kib = fmax(need_kib, kib / nodes);
        run->tasks_at_once = MAX(run->tasks_at_once, (int64_t)tasks);
    }
    run->node_need_kib = is_known && need_kib > 0 ? fmax(need_kib, run->node_need_kib) : run->node_need_kib;
}

static void add_nodes(struct analysis *analysis, const struct step *step, struct allocation *run)
{
    /* The step "extern" is on all nodes, and has what was started there by ssh. */
    if (!step->node_list || (g_strcmp0(step->id, "extern") == 0 && step->cpu_ms < SECOND_MS) ||
        (run->step_nodes && words_contain(run->step_nodes, step->node_list)))
        return;
    g_autofree char *both = g_strconcat(step->node_list, run->step_nodes ? " " : NULL, run->step_nodes, NULL);
    run->step_nodes = strlen(both) > MOST_LIST_BYTES && allocation_text(run, METRIC_NODE_LIST)
                          ? allocation_text(run, METRIC_NODE_LIST)
                          : analysis_name(analysis, both);
}

void steps_join(struct analysis *analysis, const GPtrArray *steps, struct allocation *run)
{
    int64_t cpu_ms = 0, failed_ms = INT64_MIN;
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = steps->pdata[i];
        cpu_ms = MIN(INT64_MAX / 2, cpu_ms + MAX(0, step->cpu_ms));
        run->steps_resident_kib = MAX(run->steps_resident_kib, step->largest_kib);
        run->tasks = MAX(run->tasks, step->tasks);
        /* As seff has it: the peak of one task stands for each, unless their sum is known. */
        run->tasks_resident_kib =
            MAX(run->tasks_resident_kib, step->all_kib != UNKNOWN || step->largest_kib < 0
                                             ? step->all_kib
                                             : step->largest_kib * MAX(1, step->tasks));
        run->has_step_out_of_memory |= step->is_out_of_memory;
        run->has_mpirun |= is_mpi_launcher(step->name);
        if (is_launched(step) && step->name && step->wait_status > 0 && step->ended_ms >= failed_ms) {
            run->failed_step = step->name;
            run->failed_step_status = step->wait_status;
            failed_ms = step->ended_ms;
        }
        add_nodes(analysis, step, run);
    }
    run->steps_cpu_ms = cpu_ms;
    weigh_together(steps, run);
}
