#include "query/alerts/alert_fields.h"

#include "base/order.h"
#include "query/alerts/draft.h"
#include "query/alerts/state.h"

static struct value get_text(void *row, int offset)
{
    return get_member_name((void *)((const struct alert_row *)row)->alert, offset);
}

static struct value get_unless_zero(void *row, int offset)
{
    int64_t number = G_STRUCT_MEMBER(int64_t, ((const struct alert_row *)row)->alert, offset);
    return value_of_integer(number ? number : UNKNOWN);
}

static struct value get_waiting(void *row, int unused)
{
    (void)unused;
    return value_of_integer(((const struct alert_row *)row)->alert->waiting);
}

static struct value get_state(void *data, int unused)
{
    (void)unused;
    const struct alert_row *row = data;
    return value_of_text(alert_state(row->alert, row->now_ms));
}

static struct value get_draft(void *data, int unused)
{
    (void)unused;
    const struct alert_row *row = data;
    g_autofree char *draft = alert_draft(row->settings, row->alert);
    return value_of_text(g_intern_string(draft));
}

#define AT(member) ((int)offsetof(struct alert, member))

static const struct field_spec fields[] = {
    {"id", KIND_INTEGER, get_unless_zero, AT(id), 0, "What the actions take; none in a replay"},
    {"rule", KIND_TEXT, get_text, AT(rule), 0, "The rule that raised it"},
    {"state", KIND_TEXT, get_state, 0, 0, "open, acknowledged, snoozed or resolved"},
    {"user", KIND_TEXT, get_text, AT(user), 0, "Whom it is about"},
    {"host", KIND_TEXT, get_text, AT(host), 0, "Where; for batch jobs, the latest one's nodes"},
    {"cluster", KIND_TEXT, get_text, AT(cluster), 0, "Its cluster"},
    {"project", KIND_TEXT, get_text, AT(project), 0, "The project"},
    {"partition", KIND_TEXT, get_text, AT(partition), 0, "The partition, for a rule on those"},
    {"jobs", KIND_TEXT, get_text, AT(jobs), 0, "The ids of the last ten jobs, or on a host of the busiest"},
    {"first_seen", KIND_TIME, get_unless_zero, AT(seen.from_ms), 0, "When it began"},
    {"last_seen", KIND_TIME, get_unless_zero, AT(seen.to_ms), 0, "When it was last seen"},
    {"evidence", KIND_TEXT, get_text, AT(evidence), 0, "What was seen, the last time"},
    {"advice", KIND_TEXT, get_text, AT(advice), 0, "What to do"},
    {"waiting", KIND_INTEGER, get_waiting, 0, 0,
     "Other users who waited in the queue, or shared a full host"},
    {"fit", KIND_TEXT, get_text, AT(fit), 0, "Where the work would fit better"},
    {"acknowledged", KIND_TIME, get_unless_zero, AT(acknowledged_ms), 0, "When that was done"},
    {"snoozed_until", KIND_TIME, get_unless_zero, AT(snoozed_until_ms), 0, "The end of its snooze"},
    {"resolved", KIND_TIME, get_unless_zero, AT(resolved_ms), 0, "When it was resolved"},
    {"handled_by", KIND_TEXT, get_text, AT(handled_by), 0, "Who last acted on it"},
    {"draft", KIND_TEXT, get_draft, 0, 0, "A message for the user"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "id,rule,state,user,host,project,first_seen,last_seen,waiting"},
    {"all", "id,rule,state,user,host,cluster,project,partition,jobs,first_seen,last_seen,evidence,advice,"
            "waiting,fit,acknowledged,snoozed_until,resolved,handled_by"},
    {0},
};

const struct field_set alert_fields = {.fields = fields, .aliases = aliases, .json_default = "all"};

#define IN_GROUP(member) ((int)offsetof(struct alert_group, member))

static const struct field_spec group_fields[] = {
    {"user", KIND_TEXT, get_member_name, IN_GROUP(users), 0, "The user, or the first few"},
    {"cluster", KIND_TEXT, get_member_name, IN_GROUP(cluster), 0, "The cluster"},
    {"alerts", KIND_INTEGER, get_member_integer, IN_GROUP(alerts), 0, "How many"},
    {"open", KIND_INTEGER, get_member_integer, IN_GROUP(open), 0, "Those that are not resolved"},
    {"jobs", KIND_INTEGER, get_member_integer, IN_GROUP(jobs), 0, "Their jobs, of up to ten for each"},
    {"rule", KIND_TEXT, get_member_name, IN_GROUP(rules), 0, "The rule, or the first few"},
    {"host", KIND_TEXT, get_member_name, IN_GROUP(hosts), 0, "The host, or the first few"},
    {"first_seen", KIND_TIME, get_member_integer, IN_GROUP(seen.from_ms), 0, "When the first began"},
    {"last_seen", KIND_TIME, get_member_integer, IN_GROUP(seen.to_ms), 0, "When one was last seen"},
    {0},
};

static const struct field_alias group_aliases[] = {
    {"default", "user,alerts,open,jobs,rule,host,first_seen,last_seen"}, {0}};

const struct field_set alert_group_fields = {
    .fields = group_fields, .aliases = group_aliases, .json_default = "default,cluster"};

static const char *with_name(const char *list, const char *name)
{
    enum {
        LONGEST_LIST = 40
    };
    g_autofree char *padded = g_strconcat(",", list, ",", NULL), *wanted = g_strconcat(",", name, ",", NULL);
    if (!*name || strstr(padded, wanted) || g_str_has_suffix(list, "..."))
        return list;
    g_autofree char *more =
        g_strconcat(list, *list ? "," : "", strlen(list) > LONGEST_LIST ? "..." : name, NULL);
    return g_intern_string(more);
}

static gint compare_groups(gconstpointer a, gconstpointer b)
{
    const struct alert_group *left = a, *right = b;
    return left->alerts != right->alerts ? ORDER(right->alerts, left->alerts)
           : left->jobs != right->jobs   ? ORDER(right->jobs, left->jobs)
                                         : strcmp(left->name, right->name);
}

GArray *alert_groups(const GArray *rows, const char *by)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct alert_group));
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < rows->len; i++) {
        const struct alert *alert = g_array_index(rows, struct alert_row, i).alert;
        const char *name = *by == 'u' ? alert->user : *by == 'r' ? alert->rule : alert->host;
        g_autofree char *key = g_strconcat(name, "\n", alert->cluster, NULL);
        if (!*name)
            continue;
        if (!g_hash_table_contains(places, key))
            g_hash_table_insert(
                places, g_strdup(key),
                GUINT_TO_POINTER(
                    g_array_append_vals(
                        groups, &(struct alert_group){name, alert->cluster, 0, 0, 0, "", "", "", NO_TIME}, 1)
                        ->len -
                    1));
        struct alert_group *group =
            &g_array_index(groups, struct alert_group, GPOINTER_TO_UINT(g_hash_table_lookup(places, key)));
        group->alerts++;
        group->open += !alert->resolved_ms;
        group->jobs += alert_job_count(alert->jobs);
        group->rules = with_name(group->rules, alert->rule);
        group->hosts = with_name(group->hosts, alert->host);
        group->users = with_name(group->users, alert->user);
        window_widen(&group->seen, alert->seen);
    }
    g_array_sort(groups, compare_groups);
    return groups;
}
