/* Conditions that must hold for a time. */
#include "query/alerts/survey_private.h"

#include "base/order.h"

#include <inttypes.h>

struct streak {
    const void *key[6];
    struct rule *rule;
    struct judged row; /* the last but one, since work often ends within the last */
    struct judged latest;
    int64_t serial;
    struct window time;
};

static guint streak_hash(gconstpointer key)
{
    const struct streak *streak = key;
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(streak->key); i++)
        hash = hash_step(hash, (uintptr_t)streak->key[i]);
    return (guint)hash;
}

static gboolean streak_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof((const struct streak *)left)->key) == 0;
}

GHashTable *streaks_new(void)
{
    return g_hash_table_new_full(streak_hash, streak_equal, g_free, NULL);
}

static void add_circumstances(const struct survey *survey, const struct streak *streak, struct alert *alert)
{
    const struct moment *moment = &streak->row.moment;
    const double *of = moment->of;
    double cards = moment_cards(moment);
    struct need need = {ceil(of[MOMENT_CORES]), of[MOMENT_KIB], cards,
                        cards > 0 ? of[MOMENT_GPU_KIB] / cards : 0, of[MOMENT_JOBS] > 1};
    if (rule_lists(streak->rule, KEY_SAYS, "waiting"))
        alert->waiting = others_on_host(survey, moment->node, streak->time);
    if (rule_lists(streak->rule, KEY_SAYS, "fit"))
        alert->fit = better_place(survey, moment->node, &need, cards > 0);
}

static void end_streak(struct survey *survey, struct streak *streak)
{
    struct judged *row = &streak->row;
    row->lasted_ms = streak->time.to_ms - streak->time.from_ms;
    if (row->lasted_ms < streak->rule->for_ms)
        return;
    g_autofree char *job = row->moment.job > 0 ? g_strdup_printf("%" PRId64, row->moment.job) : NULL;
    struct alert alert = {.cluster = row->cluster,
                          row->user,
                          row->project,
                          row->partition,
                          row->host,
                          .seen = streak->time,
                          job,
                          .waiting = UNKNOWN};
    if (row->moment.node)
        add_circumstances(survey, streak, &alert);
    survey_add_sighting(survey, alert, streak->rule, row);
}

void streaks_judge(struct survey *survey, struct rule *rule, struct judged *row,
                   const struct judged_step *step)
{
    if (rule_test(rule, KEY_WHEN, row) != TRUTH_YES ||
        !rules_holds(
            survey->rules, rule,
            &(struct rule_subject){
                row, {row->cluster, row->partition, step->time.to_ms}, row->user, row->project, NULL, true}))
        return;
    const void *const key[] = {rule->name, row->cluster, row->host, row->user, row->project, row->partition};
    struct streak *streak = g_hash_table_lookup(survey->streaks, key);
    bool goes_on = streak && streak->serial + 1 == step->serial &&
                   step->time.from_ms - streak->time.to_ms <= step->widest_gap_ms;
    if (streak && !goes_on)
        end_streak(survey, streak);
    if (!streak)
        g_hash_table_add(survey->streaks, streak = memcpy(g_new(struct streak, 1), key, sizeof key));
    streak->rule = rule;
    streak->row = goes_on && row->moment.node ? streak->latest : *row;
    streak->latest = *row;
    streak->serial = step->serial;
    streak->time = (struct window){goes_on ? streak->time.from_ms : step->time.from_ms, step->time.to_ms};
}

void streaks_end_all(struct survey *survey)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, survey->streaks);
    for (gpointer streak; g_hash_table_iter_next(&all, &streak, NULL);)
        end_streak(survey, streak);
    g_hash_table_remove_all(survey->streaks);
}
