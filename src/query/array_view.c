#include "query/array_view.h"

#include "base/order.h"
#include "base/text.h"

/* An outlier is this many times above or below the median, and further from it than its figure's noise. */
#define OUTLIER_FACTOR 2

static const struct {
    enum fact used, given;
    double noise;
} figures[ARRAY_FIGURES] = {{FACT_RUN_MS, FACT_LIMIT_MS, 3 * SECOND_MS},
                            {FACT_BUSY_CORES, FACT_CPUS, 0.25},
                            {FACT_NEED_KIB, FACT_KIB_PER_NODE, 50 << 10},
                            {FACT_GPU_EFFICIENCY, FACT_GPUS, 10}};

static bool has_ended(struct job_row *task)
{
    return !words_contain("running pending", job_outcome(job_row_facts(task)));
}

static struct spread spread_of(const GPtrArray *tasks, enum array_figure figure)
{
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));
    struct spread spread = {NAN, NAN, NAN, NAN};
    for (guint i = 0; i < tasks->len; i++) {
        double value = job_fact(job_row_facts(tasks->pdata[i]), figures[figure].used);
        spread.given = fmax(spread.given, job_fact(job_row_facts(tasks->pdata[i]), figures[figure].given));
        if (has_ended(tasks->pdata[i]) && !isnan(value))
            g_array_append_val(values, value);
    }
    g_array_sort(values, order_double);
    const double *sorted = (const double *)values->data;
    return values->len
               ? (struct spread){sorted[0], sorted[values->len / 2], sorted[values->len - 1], spread.given}
               : spread;
}

static void note_if_outlier(struct array_view *view, struct job_row *task)
{
    struct job_facts *facts = job_row_facts(task);
    struct outlier outlier = {task, ARRAY_FIGURES, NAN,
                              words_contain("completed ended cancelled", job_outcome(facts)) ? 0 : INFINITY};
    for (enum array_figure figure = 0; figure < ARRAY_FIGURES; figure++) {
        double value = job_fact(facts, figures[figure].used), median = view->spreads[figure].median,
               factor = fmax(value, median) / fmax(fmin(value, median), figures[figure].noise / 100);
        if (fabs(value - median) > figures[figure].noise && factor >= OUTLIER_FACTOR &&
            factor > outlier.distance)
            outlier = (struct outlier){task, figure, value, factor};
    }
    if (outlier.distance > 0)
        g_array_append_val(view->outliers, outlier);
}

static void count_outcome(GArray *outcomes, const char *outcome, size_t count)
{
    guint at = 0;
    while (at < outcomes->len &&
           strcmp(g_array_index(outcomes, struct outcome_count, at).outcome, outcome) != 0)
        at++;
    if (at == outcomes->len)
        g_array_append_vals(outcomes, &(struct outcome_count){outcome, 0}, 1);
    g_array_index(outcomes, struct outcome_count, at).tasks += count;
}

static gint compare_outcomes(gconstpointer left, gconstpointer right)
{
    return ORDER(((const struct outcome_count *)right)->tasks, ((const struct outcome_count *)left)->tasks);
}

static gint compare_outliers(gconstpointer left, gconstpointer right)
{
    return ORDER(((const struct outlier *)right)->distance, ((const struct outlier *)left)->distance);
}

struct array_view array_view_of(const struct found_job *found)
{
    const GPtrArray *tasks = found->rows;
    struct array_view view = {.id = found->array,
                              .tasks = tasks,
                              .time = NO_TIME,
                              .outcomes = g_array_new(FALSE, FALSE, sizeof(struct outcome_count)),
                              .cpu_ms = NAN,
                              .wasted_cpu_hours = NAN,
                              .wasted_gpu_hours = NAN,
                              .outliers = g_array_new(FALSE, FALSE, sizeof(struct outlier)),
                              .advice = advice_for((struct job_row **)tasks->pdata, tasks->len)};
    for (enum array_figure figure = 0; figure < ARRAY_FIGURES; figure++)
        view.spreads[figure] = spread_of(tasks, figure);
    for (guint i = 0; i < tasks->len; i++) {
        struct job_facts *facts = job_row_facts(tasks->pdata[i]);
        size_t count = facts->allocation && !allocation_has_begun(facts->allocation)
                           ? (size_t)CLAMP(facts->allocation->waiting_tasks, 1, INT32_MAX)
                           : 1;
        view.task_count += count;
        count_outcome(view.outcomes, job_outcome(facts), count);
        if (facts->allocation && !allocation_has_begun(facts->allocation))
            continue;
        window_widen(&view.time, (struct window){facts->job->totals.start_ms, facts->job->totals.end_ms});
        view.unjudged += job_fact(facts, FACT_HAS_EVIDENCE) == 0;
        view.unsampled += facts->job->sources == 0;
        add_known(&view.cpu_ms, job_fact(facts, FACT_CPU_MS));
        add_known(&view.wasted_cpu_hours, job_fact(facts, FACT_WASTED_CPU_HOURS));
        add_known(&view.wasted_gpu_hours, job_fact(facts, FACT_WASTED_GPU_HOURS));
        if (has_ended(tasks->pdata[i]))
            note_if_outlier(&view, tasks->pdata[i]);
    }
    g_array_sort(view.outcomes, compare_outcomes);
    g_array_sort(view.outliers, compare_outliers);
    return view;
}

void array_view_clear(struct array_view *view)
{
    g_clear_pointer(&view->outcomes, g_array_unref);
    g_clear_pointer(&view->outliers, g_array_unref);
    advice_list_clear(&view->advice);
}
