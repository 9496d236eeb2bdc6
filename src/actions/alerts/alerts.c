/* jobsight alerts: list, replay, and act on them. */
#include "actions/actions.h"

#include "actions/alerts/messages.h"
#include "actions/alerts/round.h"
#include "base/text.h"
#include "query/alerts/alert_fields.h"
#include "query/alerts/state.h"
#include "query/answer.h"
#include "store/verify.h"

#include <inttypes.h>

static const struct option_spec alerts_options[] = {
    {"all", NULL, OPTION_FLAG, NULL, "Also those that are snoozed or resolved"},
    {"rule", NULL, OPTION_LIST, "NAME,...", "Only those of these rules"},
    {"user", "u", OPTION_LIST, "NAME,...", "Only those about these users"},
    {"by", NULL, OPTION_TEXT, "WHAT", "Count all of them by user, rule or host"},
    {"replay", NULL, OPTION_FLAG, NULL, "Try the rules on the past; store and send nothing"},
    {"for", NULL, OPTION_DURATION, "T", "How long to snooze (7d)"},
    {0},
};

static bool is_listed(const struct selection *selection, const struct alert *alert, bool shows_all)
{
    const struct request *request = selection->request;
    const GPtrArray *rules = options_list(request->options, "rule"),
                    *users = options_list(request->options, "user");
    bool is_of_rule = !rules;
    for (guint i = 0; rules && i < rules->len; i++)
        is_of_rule |= text_matches(cursor_of(rules->pdata[i]), cursor_of(alert->rule));
    return (shows_all || (!alert->resolved_ms && alert->snoozed_until_ms <= request->now_ms)) && is_of_rule &&
           (!users || names_list_has(users, "-") || names_list_has(users, alert->user)) &&
           filter_takes_cluster(&selection->filter, alert->cluster) &&
           filter_takes_any_host(&selection->filter, alert->host) &&
           alert->seen.from_ms <= selection->window.to_ms && alert->seen.to_ms >= selection->window.from_ms;
}

static bool find_alerts(struct selection *selection, GArray *alerts, GError **error)
{
    const struct request *request = selection->request;
    struct window window = selection->window;
    bool replays = options_flag(request->options, "replay");
    if (!replays && selection->logs.is_used)
        return fail_usage(error, "logs hold no alerts; --replay tries the rules on them");
    selection->window = replays ? survey_reach(window) : window;
    selection->splits_thinned_jobs = !replays;
    if (!selection_open(selection, needs_of_fields(FIELD_OF_FACTS) | NEED_INVENTORY | NEED_CLUSTER_STATE,
                        error))
        return false;
    if (!replays)
        return alerts_read(catalog_database(selection->analysis->catalog), 0, alerts, error);
    window.to_ms = selection->window_is_open ? selection_sampled_window(selection).to_ms : window.to_ms;
    g_autoptr(GArray) sightings = survey_window(selection, window, NULL);
    alerts_absorb(alerts, sightings, request->settings->quiet_ms);
    alerts_resolve_quiet(alerts, selection->analysis, request->settings->quiet_ms, window.to_ms);
    selection->window = window;
    return true;
}

static bool list(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    const char *by = options_text(options, "by");
    bool replays = options_flag(options, "replay");
    if (by && !words_contain("user rule host", by))
        return fail_value(error, "by", "user, rule or host", by);
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    g_autoptr(GArray) alerts = g_array_new(FALSE, FALSE, sizeof(struct alert)),
                      rows = g_array_new(FALSE, FALSE, sizeof(struct alert_row));
    if (!answer_prepare_fields(&answer, request, by ? &alert_group_fields : &alert_fields, error) ||
        !selection_parse(&selection, request,
                         &(struct selection_defaults){.all_history = true,
                                                      .is_of_everyone = true,
                                                      .dropped_commands = SONAR_HEARTBEAT_COMMAND},
                         error) ||
        !find_alerts(&selection, alerts, error))
        return false;
    for (guint i = 0; i < alerts->len; i++)
        if (is_listed(&selection, &g_array_index(alerts, struct alert, i),
                      by || replays || options_flag(options, "all")))
            g_array_append_vals(rows,
                                &(struct alert_row){&g_array_index(alerts, struct alert, i), request->now_ms,
                                                    request->settings},
                                1);
    g_autoptr(GArray) groups = by ? alert_groups(rows, by) : NULL;
    if (replays && !by && answer.layout.has_default_fields && answer.layout.format != FORMAT_TYPED_JSON)
        layout_set_fields(&answer.layout, &alert_fields,
                          "rule,user,host,project,first_seen,last_seen,waiting");
    if (answer_list(&answer, by ? groups : rows) == 0)
        warn_user(request->warner, "no alerts; %s",
                  alerts->len > 0
                      ? (by || replays || options_flag(options, "all")
                             ? "check the filters"
                             : "check the filters, or add --all for those that are snoozed or resolved")
                  : replays ? "no rule held in that window"
                            : "the server raises them, as does 'jobsight alerts run', and --replay "
                              "tries the rules on the past");
    return true;
}

static struct alert *find_named(const struct request *request, GArray *alerts, const char *name,
                                GError **error)
{
    int64_t id = 0;
    for (guint i = 0; parse_natural(cursor_of(name), &id) && i < alerts->len; i++) {
        struct alert *alert = &g_array_index(alerts, struct alert, i);
        if (alert->id == id && viewer_sees_cluster(&request->viewer, alert->cluster))
            return alert;
    }
    (void)fail_as(error, ERROR_NOT_FOUND, "there is no alert '%s'; 'jobsight alerts --all' lists them", name);
    return NULL;
}

static bool handle(const struct request *request, struct database *database, const char *action,
                   struct alert *alert, GError **error)
{
    bool reopens = strcmp(action, "reopen") == 0;
    if (alert->resolved_ms && *action != 'r')
        return fail(error, "alert %" PRId64 " is resolved; reopen it first", alert->id);
    alert->handled_by = request->viewer.user;
    alert->acknowledged_ms = *action == 'a' ? request->now_ms : reopens ? 0 : alert->acknowledged_ms;
    alert->snoozed_until_ms =
        *action == 's'
            ? request->now_ms + MIN(options_number(request->options, "for", WEEK_MS), 10000 * DAY_MS)
            : 0;
    alert->resolved_ms = reopens ? 0 : *action == 'r' ? request->now_ms : alert->resolved_ms;
    return alerts_save_handling(database, alert, error);
}

static bool act(const struct request *request, const char *action, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    bool shows = strcmp(action, "show") == 0;
    g_autoptr(Database) database =
        store_exists(request_store(request), error) && viewer_looks_at_others(&request->viewer, error)
            ? (shows ? database_open_to_read : database_open_to_write)(request_store(request), error)
            : NULL;
    g_autoptr(GArray) alerts = g_array_new(FALSE, FALSE, sizeof(struct alert));
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    if (!database || !alerts_read(database, 0, alerts, error))
        return false;
    for (guint i = 1; i < words->len; i++) {
        struct alert *alert = find_named(request, alerts, words->pdata[i], error);
        if (!alert || (!shows && !handle(request, database, action, alert, error)))
            return false;
        g_ptr_array_add(named, alert);
    }
    if (!database_commit(database, error))
        return false;
    g_autofree char *text = shows ? alerts_for_staff(request->settings, named, request->now_ms) : NULL;
    if (text)
        request->sink->text(request->sink->context, text);
    for (guint i = 0; !text && i < named->len; i++)
        request_say(request, "Alert %" PRId64 " is %s.", ((const struct alert *)named->pdata[i])->id,
                    alert_state(named->pdata[i], request->now_ms));
    return true;
}

static bool run_alerts(const struct request *request, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    const char *action = words->len > 0 ? words->pdata[0] : NULL;
    if (!action)
        return list(request, error);
    if (strcmp(action, "run") == 0 && words->len == 1 && !options_flag(request->options, "replay"))
        return viewer_may(&request->viewer, PRIVACY_OWNER, "alerts run", error) &&
               alerts_run_round(request, error);
    if (words->len < 2 || !words_contain("show ack acknowledge snooze resolve reopen", action))
        return fail_usage(error, "say run; or show, ack, snooze, resolve or reopen, and the alerts' ids");
    return act(request, action, error);
}

const struct verb verb_alerts = {
    .name = "alerts",
    .operands = "[show|ack|snooze|resolve|reopen ID...|run]",
    .summary = "List alerts on waste and hogging, and act on them",
    .options = (const struct option_spec *const[]){alerts_options, window_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &alert_fields,
    .privacy = PRIVACY_STAFF,
    .operands_are_no_logs = true,
    .acts = true,
    .lists_too = true,
    .run = run_alerts,
};
