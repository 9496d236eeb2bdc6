#include "query/alerts/survey_private.h"

#include "base/order.h"

#define LONGEST_JOB_MS (14 * DAY_MS)

struct window survey_reach(struct window window)
{
    return (struct window){MAX(0, window.from_ms - LONGEST_JOB_MS), window.to_ms};
}

GPtrArray *survey_rules(struct survey *survey, enum rule_scope scope, struct rule_setting setting)
{
    const GPtrArray *all = rules_in(survey->rules, setting);
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        struct rule *rule = all->pdata[i];
        if (rule->judges == scope && rule->raises_alerts && rule_flag(rule, KEY_ENABLED))
            g_ptr_array_add(chosen, rule);
    }
    return chosen;
}

bool survey_has_scope(struct survey *survey, enum rule_scope scope, int64_t *longest_ms)
{
    const GPtrArray *sections = rules_sections(survey->rules);
    bool has_any = false;
    for (guint s = 0; s < sections->len; s++) {
        const struct rule_section *section = sections->pdata[s];
        g_autoptr(GPtrArray) rules = survey_rules(
            survey, scope,
            (struct rule_setting){section->cluster, section->partition, rule_section_time(section)});
        for (guint i = 0; i < rules->len; i++) {
            const struct rule *rule = rules->pdata[i];
            *longest_ms =
                MAX(*longest_ms,
                    rule->for_ms + (scope == SCOPE_USER || scope == SCOPE_PROJECT ? rule->period_ms : 0));
            has_any = true;
        }
    }
    return has_any;
}

static const char *filled(struct rule *rule, enum rule_key key, void *row)
{
    g_autofree char *text = rule_fill(rule, key, row);
    return g_intern_string(text ? text : "");
}

void survey_add_sighting(struct survey *survey, struct alert alert, struct rule *rule, void *row)
{
    alert.rule = rule->name;
    const char **texts[] = {&alert.rule, &alert.cluster, &alert.user, &alert.project,   &alert.partition,
                            &alert.host, &alert.jobs,    &alert.fit,  &alert.handled_by};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_intern_string(*texts[i] ? *texts[i] : "");
    alert.evidence = filled(rule, KEY_EVIDENCE, row);
    alert.advice = filled(rule, KEY_ADVICE, row);
    if (alert.seen.to_ms >= survey->window.from_ms)
        g_array_append_val(survey->sightings, alert);
}

static gint compare_sightings(gconstpointer a, gconstpointer b)
{
    const struct alert *left = a, *right = b;
    const char *const lefts[] = {left->rule,    left->cluster,   left->host, left->user,
                                 left->project, left->partition, left->jobs};
    const char *const rights[] = {right->rule,    right->cluster,   right->host, right->user,
                                  right->project, right->partition, right->jobs};
    int order = ORDER(left->seen.from_ms, right->seen.from_ms);
    for (size_t i = 0; !order && i < G_N_ELEMENTS(lefts); i++)
        order = strcmp(lefts[i], rights[i]);
    return order;
}

static void host_notes_free(gpointer notes)
{
    g_array_unref(((struct host_notes *)notes)->crowds);
    g_free(notes);
}

GArray *survey_window(const struct selection *selection, struct window window, GArray *ended_jobs)
{
    g_auto(JobContext) jobs = job_context_of(selection, FIELD_OF_FACTS);
    g_autoptr(GHashTable) streaks = streaks_new(),
                          hosts = g_hash_table_new_full(NULL, NULL, NULL, host_notes_free),
                          held_by_user = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          pools = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct survey survey = {selection,
                            &jobs,
                            job_context_rules(&jobs),
                            window,
                            g_array_new(FALSE, FALSE, sizeof(struct alert)),
                            streaks,
                            hosts,
                            held_by_user,
                            pools,
                            ended_jobs,
                            NULL};
    survey_hosts(&survey);
    survey_jobs(&survey);
    survey_pools(&survey);
    survey_periods(&survey);
    streaks_end_all(&survey);
    g_clear_pointer(&survey.waiters, g_ptr_array_unref);
    g_array_sort(survey.sightings, compare_sightings);
    return survey.sightings;
}
