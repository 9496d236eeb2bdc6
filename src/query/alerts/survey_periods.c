/* Rules on what a user or a project has used over some days. They are tried at the end of each day with data.
 */
#include "query/alerts/survey_private.h"

#include "base/order.h"
#include "query/usage/walk.h"

/* A grant is not judged if more than this share of its days so far have no accounting. */
#define MISSING_SHARE 0.2

struct spender {
    enum rule_scope scope;
    const char *name, *cluster; /* interned. A project's cluster is NULL for all */
    GHashTable *days;           /* struct tally, by the day's number */
};

struct period_walk {
    struct survey *survey;
    GHashTable *spenders;
    GHashTable *days;      /* the numbers of those on which anything ran */
    GHashTable *accounted; /* for each cluster, a set of those on which a job had a project */
    bool wants[RULE_SCOPES];
};

static void spender_free(gpointer spender)
{
    g_hash_table_unref(((struct spender *)spender)->days);
    g_free(spender);
}

static struct spender *spender_named(struct period_walk *walk, enum rule_scope scope, const char *name,
                                     const char *cluster)
{
    g_autofree char *key =
        g_strconcat(scope == SCOPE_USER ? "u" : "p", name, cluster ? "\n" : NULL, cluster, NULL);
    struct spender *spender = g_hash_table_lookup(walk->spenders, key);
    if (!spender) {
        *(spender = g_new(struct spender, 1)) = (struct spender){
            scope, g_intern_string(name), cluster, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_hash_table_insert(walk->spenders, g_steal_pointer(&key), spender);
    }
    return spender;
}

static void charge(struct spender *spender, const struct usage_part *part)
{
    gpointer day = GSIZE_TO_POINTER(part->time_ms / DAY_MS);
    struct tally *tally = g_hash_table_lookup(spender->days, day);
    if (!tally) {
        *(tally = g_new(struct tally, 1)) = tally_unknown();
        g_hash_table_insert(spender->days, day, tally);
    }
    tally_add(tally, &part->tally);
}

static void add_part(void *context, const struct usage_part *part)
{
    struct period_walk *walk = context;
    const struct job *job = part->row->job;
    g_autofree char *project =
        walk->wants[SCOPE_PROJECT] && usage_project(part) ? g_ascii_strdown(usage_project(part), -1) : NULL;
    g_hash_table_add(walk->days, GSIZE_TO_POINTER(part->time_ms / DAY_MS));
    if (walk->wants[SCOPE_USER])
        charge(spender_named(walk, SCOPE_USER, job->users->pdata[0], job->key.cluster), part);
    if (!project)
        return;
    charge(spender_named(walk, SCOPE_PROJECT, project, NULL), part);
    GHashTable *days = g_hash_table_lookup(walk->accounted, job->key.cluster);
    if (!days)
        g_hash_table_insert(walk->accounted, (gpointer)job->key.cluster, days = g_hash_table_new(NULL, NULL));
    g_hash_table_add(days, GSIZE_TO_POINTER(part->time_ms / DAY_MS));
}

static bool has_period(const struct project *grant)
{
    return !grant->is_denied && grant->period.from_ms && grant->period.to_ms != TIME_MAX_MS;
}

/* A cluster of the grant's whose accounting covers that time, or NULL. */
static const char *accounted_cluster(const struct period_walk *walk, const struct project *grant,
                                     struct window time)
{
    const char *found = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, walk->accounted);
    for (gpointer cluster, days; g_hash_table_iter_next(&all, &cluster, &days);) {
        int64_t first_day = time.from_ms / DAY_MS, count = time.to_ms / DAY_MS + 1 - first_day, missing = 0;
        for (int64_t day = first_day; day < first_day + count; day++)
            missing += !g_hash_table_contains(days, GSIZE_TO_POINTER(day));
        if (project_is_on(grant, cluster) && (double)missing <= MISSING_SHARE * (double)count)
            found = cluster;
    }
    return found;
}

/* All of a project's grants since the start of the oldest that holds count together. False if there is none,
 * or its use is not known. */
static bool take_grants(const struct period_walk *walk, int64_t time_ms, struct judged *row, int64_t *from_ms)
{
    const struct project_book *book = job_context_projects(walk->survey->jobs);
    const struct project *first = project_book_first(book, row->project);
    *from_ms = INT64_MAX;
    for (const struct project *grant = first; grant; grant = project_book_next(book, grant))
        if (has_period(grant) && project_is_granted_at(grant, time_ms))
            *from_ms = MIN(*from_ms, grant->period.from_ms);
    double hours = 0, due = 0;
    for (const struct project *grant = first; grant; grant = project_book_next(book, grant)) {
        struct window own = grant->period;
        if (!has_period(grant) || own.from_ms > time_ms || own.to_ms < *from_ms)
            continue;
        const char *cluster = accounted_cluster(walk, grant, (struct window){*from_ms, time_ms});
        if (!cluster)
            return false;
        row->cluster = *grant->cluster && (hours == 0 || row->cluster == cluster) ? cluster : NULL;
        add_known(&row->granted[RESOURCE_CPU], grant->cpu_hours);
        add_known(&row->granted[RESOURCE_GPU], grant->gpu_hours);
        double weight = fmax(1, fmax(grant->cpu_hours, grant->gpu_hours));
        hours += weight;
        due += weight * fmin(1, (double)(time_ms - own.from_ms) / (double)(own.to_ms - own.from_ms));
    }
    row->grant_elapsed = hours > 0 ? due / hours * 100 : NAN;
    return hours > 0;
}

static void judge_day(struct period_walk *walk, const struct spender *spender, int64_t day)
{
    struct survey *survey = walk->survey;
    const struct judged_step step = {
        day, {day * DAY_MS, MIN((day + 1) * DAY_MS - 1, survey->window.to_ms)}, DAY_MS};
    g_autoptr(GPtrArray) rules = survey_rules(
        survey, spender->scope, (struct rule_setting){spender->cluster, NULL, step.time.from_ms});
    for (guint r = 0; r < rules->len; r++) {
        struct rule *rule = rules->pdata[r];
        struct judged row = {tally_unknown(), {NAN, NAN}, NAN, .cluster = spender->cluster};
        *(spender->scope == SCOPE_USER ? &row.user : &row.project) = spender->name;
        int64_t first_ms = (day + 1) * DAY_MS - rule->period_ms;
        if (!rule->period_ms && (!row.project || !take_grants(walk, step.time.to_ms, &row, &first_ms)))
            continue;
        for (int64_t earlier = first_ms / DAY_MS; earlier <= day; earlier++) {
            const struct tally *tally = g_hash_table_lookup(spender->days, GSIZE_TO_POINTER(earlier));
            if (tally)
                tally_add(&row.tally, tally);
        }
        streaks_judge(survey, rule, &row, &step);
    }
}

/* Also notes the projects that have used nothing. Returns the start of the earliest grant in the window. */
static int64_t note_grants(struct period_walk *walk)
{
    const GArray *all = job_context_projects(walk->survey->jobs)->all;
    struct window window = walk->survey->window;
    int64_t first_ms = INT64_MAX;
    for (const struct project *grant = (const struct project *)(void *)all->data;
         all->len && grant < &g_array_index(all, struct project, all->len); grant++) {
        if (!has_period(grant) || grant->period.from_ms > window.to_ms ||
            grant->period.to_ms < window.from_ms)
            continue;
        spender_named(walk, SCOPE_PROJECT, grant->name, NULL);
        first_ms = MIN(first_ms, grant->period.from_ms);
    }
    return first_ms;
}

void survey_periods(struct survey *survey)
{
    g_autoptr(GHashTable) spenders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, spender_free),
                          days = g_hash_table_new(NULL, NULL),
                          accounted =
                              g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    struct period_walk walk = {survey, spenders, days, accounted, {false}};
    const struct record_filter *filter = &survey->selection->filter;
    int64_t longest_ms = 0, first_ms = INT64_MAX;
    walk.wants[SCOPE_USER] = survey_has_scope(survey, SCOPE_USER, &longest_ms);
    /* A part of the site would seem to leave a grant unused. */
    walk.wants[SCOPE_PROJECT] = !filter->cluster && !filter->hosts && !filter->visible_clusters &&
                                survey_has_scope(survey, SCOPE_PROJECT, &longest_ms);
    if (walk.wants[SCOPE_PROJECT])
        first_ms = note_grants(&walk);
    if (longest_ms > 0)
        first_ms = MIN(first_ms, MAX(0, time_floor(survey->window.from_ms - longest_ms, DAY_MS)));
    if (first_ms == INT64_MAX)
        return;
    usage_walk(survey->selection, survey->jobs,
               &(struct split){{first_ms, survey->window.to_ms}, .period = PERIOD_DAY}, add_part, &walk);
    g_autoptr(GList) in_order = g_list_sort(g_hash_table_get_keys(days), order_addresses);
    GHashTableIter all;
    g_hash_table_iter_init(&all, spenders);
    for (gpointer spender; g_hash_table_iter_next(&all, NULL, &spender);)
        for (const GList *day = in_order; day; day = day->next)
            if ((int64_t)GPOINTER_TO_SIZE(day->data) >= (survey->window.from_ms - longest_ms) / DAY_MS)
                judge_day(&walk, spender, (int64_t)GPOINTER_TO_SIZE(day->data));
}
