/* jobsight subscribe: who is told of which alerts, and of their jobs' ends. */
#include "actions/actions.h"

#include "actions/alerts/address.h"
#include "actions/alerts/round.h"
#include "base/text.h"
#include "net/delivery.h"
#include "net/mail.h"
#include "query/alerts/scopes.h"
#include "query/answer.h"
#include "rules/rules.h"

#include <inttypes.h>

#define MOST_OF_ONE_PERSON 50

static const struct option_spec subscribe_options[] = {
    {"to", NULL, OPTION_TEXT, "WHERE", "A mail address (yours), a URL, or 'command'"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "Only for this cluster"},
    {"digest", NULL, OPTION_TEXT, "PERIOD", "One message a day or a week, and not at once"},
    {0},
};

static struct value get_id(void *row, int unused)
{
    (void)unused;
    return value_of_integer(((const struct subscription *)row)->id);
}

#define AT(member) ((int)offsetof(struct subscription, member))

static const struct field_spec fields[] = {
    {"id", KIND_INTEGER, get_id, 0, 0, "What cancel takes"},
    {"user", KIND_TEXT, get_member_name, AT(user), 0, "Whose it is"},
    {"rules", KIND_TEXT, get_member_name, AT(rules), 0, "Patterns of rules, or job-end"},
    {"cluster", KIND_TEXT, get_member_name, AT(cluster), 0, "Its cluster, or none for all"},
    {"to", KIND_TEXT, get_member_name, AT(target), 0, "Where the messages go"},
    {"digest", KIND_TEXT, get_member_name, AT(digest), 0, "day or week, or none for at once"},
    {0},
};

static const struct field_alias aliases[] = {{"default", "id,user,rules,cluster,to,digest"}, {0}};

static bool is_own(const struct request *request, const struct subscription *subscription)
{
    return strcmp(subscription->user, request->viewer.user) == 0 &&
           (!request->viewer.homes ||
            g_strv_contains((const char *const *)request->viewer.homes, subscription->home));
}

/* An admin's are everyone's. */
static bool read_visible(const struct request *request, struct database *database, GArray *all,
                         GError **error)
{
    bool is_read = subscriptions_read(database, all, error);
    for (guint i = all->len; !viewer_may(&request->viewer, PRIVACY_ADMIN, "", NULL) && i-- > 0;)
        if (!is_own(request, &g_array_index(all, struct subscription, i)))
            g_array_remove_index(all, i);
    return is_read;
}

static bool check_rules(const struct request *request, const char *patterns, GError **error)
{
    struct expr_scope scopes[RULE_SCOPES];
    rule_scopes(scopes, request->now_ms);
    g_autoptr(Rules) rules =
        rules_load(request->settings->rules, false, scopes, &(struct rule_critic){NULL, 0});
    const GPtrArray *set = rules_in(rules, (struct rule_setting){0});
    for (struct cursor rest = cursor_of(patterns); !cursor_done(rest);) {
        struct cursor pattern = cursor_until(&rest, ',');
        bool is_known = false, raises_alerts = false;
        for (guint i = 0; i < set->len; i++) {
            const struct rule *rule = set->pdata[i];
            is_known |= text_matches(pattern, cursor_of(rule->name));
            raises_alerts |= rule->raises_alerts && text_matches(pattern, cursor_of(rule->name));
        }
        if (is_known && !raises_alerts)
            warn_user(request->warner,
                      "'%.*s' raises alerts only where the site's rules give it 'alert = yes'",
                      (int)cursor_left(pattern), pattern.at);
        if (!is_known)
            return fail_usage(error, "there is no rule '%.*s'; 'jobsight rules' lists them",
                              (int)cursor_left(pattern), pattern.at);
    }
    return true;
}

/* Or the server would send mail, and make requests, to wherever anyone liked. */
static const char *choose_target(const struct request *request, struct database *database,
                                 bool is_of_job_ends, GError **error)
{
    const struct viewer *viewer = &request->viewer;
    const char *named = options_text(request->options, "to");
    const char *own = mail_address_for(request->settings, database, viewer->user, viewer_home(request));
    const char *target = named ? named : own;
    bool is_allowed =
        !target ? fail_usage(error, "the site knows no mail address of yours; choose one with 'jobsight "
                                    "address', or name one with --to")
        : mail_is_address(target)
            ? g_strcmp0(target, own) == 0 ||
                  viewer_may(viewer, PRIVACY_STAFF, "another address than your own", error)
        : is_of_job_ends || !(target_is_webhook(target) || strcmp(target, COMMAND_TARGET) == 0)
            ? fail_usage(error, "--to takes one mail address or, for alerts, a URL or 'command'")
            : viewer_may(viewer, PRIVACY_ADMIN, "a webhook or the command", error) &&
                  (target_is_webhook(target) || *request->settings->alert_command ||
                   fail(error, "the settings have no 'command' in [alerts]"));
    return is_allowed ? g_intern_string(target) : NULL;
}

/* "" if none is asked for. It may be one that has sent nothing yet. */
static const char *choose_cluster(const struct request *request, struct database *database)
{
    const char *named = options_text(request->options, "cluster");
    struct catalog *catalog =
        named ? catalog_of_database(database, (struct catalog_trouble){request->warner, NULL}, NULL) : NULL;
    if (!catalog)
        return named ? named : "";
    g_autoptr(Analysis) analysis = analysis_new(catalog, ALL_TIME, request->now_ms);
    const char *cluster = g_intern_string(analysis_cluster_named(analysis, named));
    bool is_known = false;
    for (guint i = 0; i < analysis->nodes->len; i++)
        is_known |= strcmp(((const struct node *)analysis->nodes->pdata[i])->cluster, cluster) == 0;
    if (!is_known)
        warn_user(request->warner, "the store has no cluster '%s' so far", cluster);
    return cluster;
}

static bool is_new(const GArray *all, const struct subscription *wanted, GError **error)
{
    for (guint i = 0; i < all->len; i++) {
        const struct subscription *old = &g_array_index(all, struct subscription, i);
        if (strcmp(old->user, wanted->user) == 0 && strcmp(old->rules, wanted->rules) == 0 &&
            old->target == wanted->target && strcmp(old->cluster, wanted->cluster) == 0 &&
            strcmp(old->digest, wanted->digest) == 0)
            return fail(error, "subscription %" PRId64 " is the same", old->id);
    }
    return true;
}

static bool add(const struct request *request, struct database *database, const GArray *all,
                const char *rules, GError **error)
{
    const char *digest = options_text(request->options, "digest");
    bool is_of_job_ends = strcmp(rules, JOB_END_RULE) == 0;
    rules = strcmp(rules, "all") == 0 ? "*" : rules;
    digest = !digest                                ? ""
             : words_contain("day daily", digest)   ? "day"
             : words_contain("week weekly", digest) ? "week"
                                                    : NULL;
    if (!digest || (*digest && is_of_job_ends))
        return fail_usage(error, "--digest takes day or week, and is for alerts");
    if (is_of_job_ends ? !request->settings->mails_job_ends &&
                             !fail(error, "the site has not turned on 'job-end' in [mail]")
                       : !viewer_may(&request->viewer, PRIVACY_STAFF, "alerts", error) ||
                             !check_rules(request, rules, error))
        return false;
    char *const *seen = is_of_job_ends && request->viewer.homes && **request->viewer.homes
                            ? request->viewer.homes
                            : request->viewer.clusters;
    g_autofree char *joined = seen ? g_strjoinv("\n", (char **)seen) : NULL,
                    *visible = g_strconcat(seen ? "\n" : "", joined, "\n", NULL);
    struct subscription subscription = {0,
                                        request->viewer.user,
                                        viewer_home(request),
                                        visible,
                                        rules,
                                        choose_cluster(request, database),
                                        choose_target(request, database, is_of_job_ends, error),
                                        digest,
                                        .created_ms = request->now_ms,
                                        .rests_on_role =
                                            !is_of_job_ends && request->viewer.role != VIEWER_OWNER};
    if (!subscription.target || !subscription_is_entitled(request, database, &subscription, error) ||
        !is_new(all, &subscription, error) || !subscriptions_save(database, &subscription, error) ||
        !database_commit(database, error))
        return false;
    request_say(request, "Subscription %" PRId64 " goes to %s.", subscription.id, subscription.target);
    return true;
}

static bool cancel(const struct request *request, struct database *database, const GArray *all,
                   const char *name, GError **error)
{
    int64_t id = 0;
    for (guint i = 0; parse_natural(cursor_of(name), &id) && i < all->len; i++) {
        if (g_array_index(all, struct subscription, i).id != id)
            continue;
        if (!subscriptions_delete(database, id, error) || !database_commit(database, error))
            return false;
        request_say(request, "Subscription %" PRId64 " is cancelled.", id);
        return true;
    }
    return fail_as(error, ERROR_NOT_FOUND, "you have no subscription '%s'; 'jobsight subscribe' lists them",
                   name);
}

static bool run_subscribe(const struct request *request, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    bool cancels = words->len > 0 && strcmp(words->pdata[0], "cancel") == 0;
    if (words->len > 0 ? words->len != 1U + cancels
                       : options_has(request->options, "to") || options_has(request->options, "digest"))
        return fail_usage(error, "name rules, with commas between, or say all, job-end, or cancel ID");
    g_auto(Answer) answer = {0};
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct subscription));
    g_autoptr(Database) database =
        answer_prepare(&answer, request, error)
            ? (words->len > 0 ? database_open_to_write : database_open_to_read)(request_store(request), error)
            : NULL;
    if (!database || !read_visible(request, database, all, error))
        return false;
    if (cancels)
        return cancel(request, database, all, words->pdata[1], error);
    if (words->len > 0)
        return all->len < MOST_OF_ONE_PERSON || request->viewer.role >= VIEWER_ADMIN
                   ? add(request, database, all, words->pdata[0], error)
                   : fail_as(error, ERROR_PAST_LIMIT, "one person may have %d subscriptions",
                             MOST_OF_ONE_PERSON);
    if (answer_list(&answer, all) == 0)
        warn_user(request->warner,
                  "no subscriptions; try 'jobsight subscribe all' or 'jobsight subscribe job-end'");
    return true;
}

const struct verb verb_subscribe = {
    .name = "subscribe",
    .operands = "[RULE,...|all|job-end|cancel ID]",
    .summary = "Be told of alerts, or of your jobs' ends",
    .options = (const struct option_spec *const[]){subscribe_options, answer_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases},
    .privacy = PRIVACY_PERSONAL,
    .operands_are_no_logs = true,
    .acts = true,
    .lists_too = true,
    .run = run_subscribe,
};
