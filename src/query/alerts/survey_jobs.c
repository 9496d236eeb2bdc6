/* Rules on jobs. */
#include "query/alerts/survey_private.h"

#include "analysis/job_runs.h"
#include "analysis/job_summaries.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <inttypes.h>

/* Where many jobs span nodes, users are taken some at a time. */
#define MOST_HELD_POINTS 1000000
/* Slurm is asked every two minutes. A report before that would lack the job's request and outcome. */
#define ACCOUNTING_DELAY_MS (5 * MINUTE_MS)

static bool is_root_cause(struct job_row *row, const struct rule *rule)
{
    const GArray *findings = job_row_findings(row);
    for (guint i = 0; i < findings->len; i++)
        if (g_array_index(findings, struct finding, i).rule->name == rule->name)
            return true;
    return false;
}

static void add_sighting(struct survey *survey, struct job_row *row, struct rule *rule,
                         const struct rule_subject *subject)
{
    const struct job *job = row->job;
    const struct node *node = g_array_index(job->nodes, struct job_node, 0).node;
    const struct allocation *allocation = job_row_allocation(row);
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    g_autofree char *host = hostlist_compress(hosts, false), *id = g_strdup_printf("%" PRId64, job->key.id);
    struct alert alert = {.cluster = job->key.cluster,
                          subject->user,
                          subject->account,
                          NULL,
                          host,
                          job->is_batch || allocation,
                          {job->totals.start_ms, job->totals.end_ms},
                          id,
                          .waiting = UNKNOWN};
    if (rule_lists(rule, KEY_SAYS, "waiting"))
        alert.waiting = allocation      ? others_in_queue(survey, allocation)
                        : job->is_batch ? UNKNOWN
                                        : others_on_host(survey, node, alert.seen);
    if (rule_lists(rule, KEY_SAYS, "fit"))
        alert.fit = better_place(survey, node, (struct need[]){job_need(job_row_facts(row))}, false);
    survey_add_sighting(survey, alert, rule, row);
}

static void judge_job(struct survey *survey, struct job_row *row)
{
    const struct job *job = row->job;
    const struct node *node = g_array_index(job->nodes, struct job_node, 0).node;
    if (node->is_uploaded || job_is_idle_session(job))
        return;
    const struct rule_subject subject = job_row_subject(row);
    g_autoptr(GPtrArray) rules = survey_rules(survey, SCOPE_JOB, subject.setting);
    for (guint i = 0; i < rules->len; i++) {
        struct rule *rule = rules->pdata[i];
        if (job->totals.end_ms - job->totals.start_ms >= rule->for_ms &&
            rules_holds(survey->rules, rule, &subject) && (!rule->is_finding || is_root_cause(row, rule)))
            add_sighting(survey, row, rule, &subject);
    }
    const struct allocation *allocation = job_row_allocation(row);
    bool awaits_record =
        job->is_batch && survey->selection->request->now_ms - job->totals.end_ms < ACCOUNTING_DELAY_MS;
    /* Not each command that someone types. */
    if (survey->ended_jobs &&
        (allocation ? allocation_has_ended(allocation) : !job->is_running && !awaits_record) &&
        (allocation || job->is_batch || job->sources & 1U << SOURCE_RUN ||
         job->totals.end_ms - job->totals.start_ms >= HOUR_MS))
        g_array_append_vals(survey->ended_jobs,
                            &(struct ended_job){job->key.cluster,
                                                g_intern_string(subject.user),
                                                g_intern_string(node->name),
                                                job->key.id,
                                                {job->totals.start_ms, job->totals.end_ms},
                                                job->is_batch || allocation},
                            1);
}

static void survey_some(struct survey *survey, const struct record_filter *filter)
{
    struct scan_plan plan = selection_plan(survey->selection, GROUP_BY_RULE);
    plan.filter = filter;
    g_autoptr(JobList) list = jobs_gather(survey->selection->analysis, &plan, NULL);
    jobs_split_runs(list, &plan, survey->jobs->site.book);
    jobs_add_unsampled(list, filter, survey->jobs->site.book, survey->window);
    for (guint i = 0; i < job_list_length(list); i++) {
        g_autoptr(JobRow) row = job_list_at(list, i)->time.to_ms >= survey->window.from_ms
                                    ? job_row_with(survey->jobs, job_list_get(list, i))
                                    : NULL;
        if (row && row->job->nodes->len > 0 &&
            filter_takes_user(filter, NULL, row->job->users->pdata[0], (struct batch_job){0}))
            judge_job(survey, row);
    }
}

void survey_jobs(struct survey *survey)
{
    const struct selection *selection = survey->selection;
    size_t points = 0;
    analysis_set_window(selection->analysis, survey_reach(survey->window));
    g_autoptr(GPtrArray) some = g_ptr_array_new(), done = g_ptr_array_new();
    g_autoptr(GList) users = g_list_sort(g_hash_table_get_keys(survey->held_by_user), (GCompareFunc)strcmp);
    struct record_filter filter = selection->filter;
    filter.users = some;
    for (const GList *user = users; user; user = user->next) {
        g_ptr_array_add(some, user->data);
        points += ((const struct held_points *)g_hash_table_lookup(survey->held_by_user, user->data))->most;
        if (points < MOST_HELD_POINTS)
            continue;
        survey_some(survey, &filter);
        while (some->len > 0)
            g_ptr_array_add(done, g_ptr_array_remove_index(some, some->len - 1));
        points = 0;
    }
    filter.users = NULL;
    filter.excluded_users = done->len > 0 ? done : NULL;
    survey_some(survey, &filter);
}
