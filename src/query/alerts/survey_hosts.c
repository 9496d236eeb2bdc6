/* Rules on a user on a host, and on a node. */
#include "query/alerts/survey_private.h"

#define FULL_SHARE 0.9
/* Samples may be late, or one may be lost. */
#define INTERVALS_IN_GAP 3

struct host_walk {
    struct survey *survey;
    GHashTable *first_nodes; /* by job id */
    bool is_of_cards;
    /* As for the node and day in hand: */
    const struct node *node;
    int64_t day_ms;
    struct host_notes *notes;
    GPtrArray *rules[SCOPE_NODE + 1];
    struct judged row;
};

static void turn_to(struct host_walk *walk, const struct node *node, int64_t day_ms)
{
    struct survey *survey = walk->survey;
    walk->node = node;
    walk->day_ms = day_ms;
    walk->row.cluster = node->cluster;
    walk->row.host = node->name;
    if (!(walk->notes = g_hash_table_lookup(survey->hosts, node))) {
        *(walk->notes = g_new(struct host_notes, 1)) =
            (struct host_notes){0, g_array_new(FALSE, FALSE, sizeof(struct crowd))};
        g_hash_table_insert(survey->hosts, (gpointer)node, walk->notes);
    }
    for (enum rule_scope scope = SCOPE_USER_HOST; scope <= SCOPE_NODE; scope++) {
        g_clear_pointer(&walk->rules[scope], g_ptr_array_unref);
        walk->rules[scope] = survey_rules(survey, scope, (struct rule_setting){node->cluster, NULL, day_ms});
    }
}

static void note_crowd(GArray *crowds, const struct moment *node)
{
    const struct capacity *all = &node->capacity;
    if (node->of[MOMENT_USERS] < 2 || node->is_batch || !all->description ||
        !(node->of[MOMENT_CORES] >= all->cores * FULL_SHARE ||
          node->of[MOMENT_KIB] >= all->memory_gib * KIB_PER_GIB * FULL_SHARE ||
          (all->cards > 0 && moment_cards(node) >= all->cards)))
        return;
    struct crowd crowd = {node->time, (int64_t)node->of[MOMENT_USERS]},
                 *last = crowds->len > 0 ? &g_array_index(crowds, struct crowd, crowds->len - 1) : NULL;
    if (last && last->users == crowd.users && crowd.time.from_ms - last->time.to_ms < 2 * MOMENT_MS)
        last->time.to_ms = crowd.time.to_ms;
    else
        g_array_append_val(crowds, crowd);
}

static void judge(struct host_walk *walk, enum rule_scope scope, const struct moment *moment)
{
    const GPtrArray *rules = walk->rules[scope];
    if (rules->len == 0)
        return;
    const struct judged_step step = {walk->notes->steps, moment->time,
                                     INTERVALS_IN_GAP * MAX(moment->interval_ms, MOMENT_MS)};
    walk->row.moment = *moment;
    walk->row.user = moment->user;
    for (guint i = 0; i < rules->len; i++)
        streaks_judge(walk->survey, rules->pdata[i], &walk->row, &step);
}

/* A search holds the points of a job on several nodes until it has been to all of them. */
static void note_held_points(struct host_walk *walk, const struct moment *of_user)
{
    gpointer job = GSIZE_TO_POINTER(of_user->job);
    const struct node *first = of_user->is_batch ? g_hash_table_lookup(walk->first_nodes, job) : walk->node;
    if (!first)
        g_hash_table_insert(walk->first_nodes, job, (gpointer)walk->node);
    if (!first || first == walk->node)
        return;
    struct held_points *held = g_hash_table_lookup(walk->survey->held_by_user, of_user->user);
    if (!held)
        g_hash_table_insert(walk->survey->held_by_user, (gpointer)of_user->user,
                            held = g_new0(struct held_points, 1));
    held->of_day = (held->day_ms == walk->day_ms ? held->of_day : 0) + of_user->points;
    held->day_ms = walk->day_ms;
    held->most = MAX(held->most, held->of_day);
}

static void take_moments(void *context, const struct moment *of_node, const struct moment *const *of_users,
                         size_t count)
{
    struct host_walk *walk = context;
    if (of_node->node->is_uploaded)
        return;
    if (of_node->node != walk->node || time_floor(of_node->time.to_ms, DAY_MS) != walk->day_ms)
        turn_to(walk, of_node->node, time_floor(of_node->time.to_ms, DAY_MS));
    walk->notes->steps++;
    for (size_t i = 0; i < count; i++)
        judge(walk, SCOPE_USER_HOST, of_users[i]);
    if (walk->is_of_cards)
        return;
    judge(walk, SCOPE_NODE, of_node);
    note_crowd(walk->notes->crowds, of_node);
    pools_add_load(walk->survey, of_node);
    for (size_t i = 0; i < count; i++)
        note_held_points(walk, of_users[i]);
}

void survey_hosts(struct survey *survey)
{
    const struct selection *selection = survey->selection;
    g_autoptr(GHashTable) first_nodes = g_hash_table_new(NULL, NULL);
    struct host_walk walk = {survey, first_nodes,
                             .row.login_nodes = selection->request->settings->login_nodes};
    int64_t longest_ms = 0;
    survey_has_scope(survey, SCOPE_USER_HOST, &longest_ms);
    survey_has_scope(survey, SCOPE_NODE, &longest_ms);
    struct window window = {MAX(0, survey->window.from_ms - longest_ms), survey->window.to_ms};
    analysis_set_window(selection->analysis, window);
    /* An idle sample, and the others' work, count whatever the filter on users and commands. */
    const struct record_filter filter = {selection->filter.cluster, selection->filter.visible_clusters,
                                         .hosts = selection->filter.hosts};
    moments_walk(selection->analysis, &filter, window, take_moments, &walk);
    walk.is_of_cards = true;
    moments_walk_orphans(selection->analysis, &filter, window, take_moments, &walk);
    for (enum rule_scope scope = SCOPE_USER_HOST; scope <= SCOPE_NODE; scope++)
        g_clear_pointer(&walk.rules[scope], g_ptr_array_unref);
}
