#include "query/job_view.h"

#include "base/order.h"

#include <inttypes.h>

static void advice_clear(gpointer data)
{
    g_free(((struct advice *)data)->evidence);
    g_free(((struct advice *)data)->change);
}

void advice_list_clear(struct advice_list *list)
{
    g_clear_pointer(&list->findings, g_array_unref);
    g_clear_pointer(&list->sbatch, g_ptr_array_unref);
    advice_clear(&list->verdict);
}

/* One rule, over the tasks of an array. */
struct tally {
    struct rule *rule;
    struct advice advice;
    double greatest_request;
};

static void count_finding(GArray *tallies, const struct finding *finding, struct job_row *row)
{
    guint at = 0;
    while (at < tallies->len && g_array_index(tallies, struct tally, at).rule->name != finding->rule->name)
        at++;
    if (at == tallies->len)
        g_array_append_vals(tallies, &(struct tally){.rule = finding->rule, .advice.wasted = NAN}, 1);
    struct tally *tally = &g_array_index(tallies, struct tally, at);
    double request = rule_request(finding->rule, row);
    add_known(&tally->advice.wasted, rule_number(finding->rule, KEY_WASTED, row));
    /* All tasks have one request, which must suit the most demanding. */
    if (tally->advice.tasks++ > 0 && !(request > tally->greatest_request))
        return;
    tally->rule = finding->rule;
    tally->greatest_request = request;
    tally->advice.severity = finding->severity;
    tally->advice.example = row;
}

static bool holds_for_enough(const struct tally *tally, size_t judged)
{
    const char *needed = rule_text(tally->rule, KEY_ARRAY, "most");
    return g_ascii_strcasecmp(needed, "any") == 0 ||
           (g_ascii_strcasecmp(needed, "all") == 0 ? tally->advice.tasks >= judged
                                                   : 2 * tally->advice.tasks > judged);
}

static bool is_slurms(struct job_row *row)
{
    const struct job *job = job_row_facts(row)->job;
    return job_row_allocation(row) ||
           (job->extras && job->extras->scheduler ? strcmp(job->extras->scheduler, "slurm") == 0
                                                  : job->is_batch && job->sources & 1U << SOURCE_SONAR);
}

/* The first finding to set an option has its way. */
static void add_options(GPtrArray *options, struct rule *rule, enum rule_key key, struct job_row *row)
{
    g_autofree char *text = is_slurms(row) && rule_test(rule, KEY_SBATCH_UNLESS, row) != TRUTH_YES
                                ? rule_fill(rule, key, row)
                                : NULL;
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    for (char **word = words; *word; word++) {
        bool is_set = !**word;
        for (guint i = 0; i < options->len; i++)
            is_set |= strncmp(options->pdata[i], *word, strcspn(*word, "=") + 1) == 0;
        if (!is_set)
            g_ptr_array_add(options, g_strdup(*word));
    }
}

/* One change can make another wrong, as fewer CPUs do a shorter time limit. */
static void add_all_options(GPtrArray *options, const GPtrArray *tallies)
{
    for (enum rule_key key = KEY_SBATCH; key <= KEY_SBATCH_KEEPS; key++) {
        for (guint i = 0; i < tallies->len; i++) {
            const struct tally *tally = tallies->pdata[i];
            bool is_hidden = false;
            for (guint other = 0; other < tallies->len; other++)
                is_hidden |= other != i && rule_lists(((const struct tally *)tallies->pdata[other])->rule,
                                                      KEY_SBATCH_HIDES, tally->rule->name);
            if (!is_hidden && (key == KEY_SBATCH || options->len > 0))
                add_options(options, tally->rule, key, tally->advice.example);
        }
    }
}

static gint compare_tallies(gconstpointer left, gconstpointer right)
{
    return ORDER(((const struct tally *)right)->advice.severity,
                 ((const struct tally *)left)->advice.severity);
}

struct advice_list advice_for(struct job_row *const *rows, size_t count)
{
    struct advice_list list = {
        g_array_new(FALSE, FALSE, sizeof(struct advice)), {0}, g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(struct tally));
    g_autoptr(GPtrArray) asking = g_ptr_array_new();
    size_t judged = 0;
    g_array_set_clear_func(list.findings, advice_clear);
    for (size_t r = 0; r < count; r++) {
        const GArray *findings = job_row_findings(rows[r]);
        judged += findings->len > 0 || job_fact(job_row_facts(rows[r]), FACT_HAS_EVIDENCE) > 0;
        for (guint i = 0; i < findings->len; i++)
            count_finding(tallies, &g_array_index(findings, struct finding, i), rows[r]);
    }
    g_array_sort(tallies, compare_tallies);
    for (guint i = 0; i < tallies->len; i++) {
        struct tally *tally = &g_array_index(tallies, struct tally, i);
        struct advice advice = tally->advice;
        if (!holds_for_enough(tally, judged) || (advice.severity == SEVERITY_VERDICT && list.verdict.rule))
            continue;
        advice.rule = tally->rule->name;
        advice.evidence = rule_fill(tally->rule, KEY_EVIDENCE, advice.example);
        advice.change = rule_fill(tally->rule, KEY_ADVICE, advice.example);
        advice.wasted_unit = rule_text(tally->rule, KEY_WASTED_UNIT, "CPU");
        /* All tasks have one request, and those that a rule does not hold for must still fit. */
        if (tally->advice.tasks >= judged ||
            g_ascii_strcasecmp(rule_text(tally->rule, KEY_ARRAY, ""), "any") == 0)
            g_ptr_array_add(asking, tally);
        if (advice.severity == SEVERITY_VERDICT)
            list.verdict = advice;
        else
            g_array_append_val(list.findings, advice);
    }
    add_all_options(list.sbatch, asking);
    return list;
}

struct job_view job_view_of(struct job_row *row, const struct scan_plan *plan, bool shows_commands)
{
    struct job_view view = {.row = row,
                            .report = job_report_find(row->analysis, plan, row->job, shows_commands),
                            .advice = advice_for(&row, 1),
                            .shows_commands = shows_commands};
    const struct allocation *run = job_row_allocation(row);
    view.ending = !view.report->ending.command && run && run->failed_step
                      ? (struct job_ending){run->failed_step, NULL, run->failed_step_status}
                      : view.report->ending;
    return view;
}

void job_view_clear(struct job_view *view)
{
    g_clear_pointer(&view->report, job_report_free);
    g_clear_pointer(&view->now, job_now_free);
    advice_list_clear(&view->advice);
}

char *job_display_id(struct job_row *row)
{
    const struct allocation *run = job_row_allocation(row);
    const struct job_key *key = &row->job->key;
    if (run && allocation_number(run, METRIC_ARRAY_JOB) > 0 &&
        allocation_number(run, METRIC_ARRAY_TASK) != UNKNOWN)
        return g_strdup_printf("%" PRId64 "_%" PRId64, allocation_number(run, METRIC_ARRAY_JOB),
                               allocation_number(run, METRIC_ARRAY_TASK));
    if (run && allocation_number(run, METRIC_HET_JOB) > 0)
        return g_strdup_printf("%" PRId64 "+%" PRId64, allocation_number(run, METRIC_HET_JOB),
                               MAX(0, allocation_number(run, METRIC_HET_OFFSET)));
    return key->task ? g_strdup_printf("%" PRId64 "[%" PRId64 "]", key->id, key->task - 1)
                     : g_strdup_printf("%" PRId64, run ? run->id : key->id);
}
