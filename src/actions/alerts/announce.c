/* Decides who is told of what. */
#include "actions/alerts/round.h"

#include "actions/actions.h"
#include "actions/alerts/address.h"
#include "actions/alerts/messages.h"
#include "actions/capture.h"
#include "base/periods.h"
#include "base/text.h"
#include "net/mail.h"
#include "query/alerts/draft.h"
#include "store/tokens.h"

#include <inttypes.h>

enum {
    /* More new alerts than this at once go into one message. */
    MOST_SINGLE_MESSAGES = 10,
    /* An array of thousands must not flood its user. */
    MOST_JOB_MAILS_PER_ROUND = 20,
};

/* Late data gets a day to come in. */
#define REPORT_DELAY_MS DAY_MS

static bool put_mail(const struct request *request, struct database *database, const struct mail *mail,
                     const char *users, GError **error)
{
    g_autofree char *text = mail_compose(request->settings, mail),
                    *framed = g_strconcat("\n", users, "\n", NULL);
    return outbox_put(database, mail->to, framed, text, error);
}

static bool names_rule(const struct subscription *subscription, const char *rule)
{
    for (struct cursor rest = cursor_of(subscription->rules); !cursor_done(rest);)
        if (text_matches(cursor_until(&rest, ','), cursor_of(rule)))
            return true;
    return false;
}

static bool is_for_cluster(const struct subscription *subscription, const char *cluster)
{
    g_autofree char *framed = g_strconcat("\n", cluster, "\n", NULL);
    return (!*subscription->cluster || strcmp(subscription->cluster, cluster) == 0) &&
           (!*subscription->visible || strstr(subscription->visible, framed));
}

bool subscription_is_entitled(const struct request *request, struct database *database,
                              const struct subscription *subscription, GError **error)
{
    const struct settings *settings = request->settings;
    if (!subscription->rests_on_role ||
        (strcmp(subscription->home, settings->cluster) == 0 &&
         (g_strv_contains((const char *const *)settings->staff, subscription->user) ||
          g_strv_contains((const char *const *)settings->admins, subscription->user))))
        return true;
    g_autoptr(GArray) tokens = tokens_new();
    if (!tokens_find(database, NULL, tokens, error))
        return false;
    for (guint i = 0; i < tokens->len; i++) {
        const struct token *token = &g_array_index(tokens, struct token, i);
        if (strcmp(token->user, subscription->user) == 0 && words_contain("staff admin", token->role) &&
            token->kind == TOKEN_LASTING &&
            (token->expires_ms == UNKNOWN || token->expires_ms > request->now_ms) &&
            (!token->cluster || (*subscription->visible && strcmp(token->cluster, subscription->home) == 0)))
            return true;
    }
    return fail_as(
        error, ERROR_DENIED,
        "your role ends with this login; alerts are for those in 'staff' or 'admins', or with such a "
        "token");
}

static bool tell(const struct request *request, struct database *database,
                 const struct subscription *subscription, const GPtrArray *alerts, GError **error)
{
    g_autoptr(GString) users = g_string_new("\n");
    for (guint i = 0; i < alerts->len; i++)
        g_string_append_c(g_string_append(users, ((const struct alert *)alerts->pdata[i])->user), '\n');
    bool is_mail = mail_is_address(subscription->target);
    g_autofree char *subject = alerts_subject(alerts, subscription->digest),
                    *text = (is_mail ? alerts_for_staff : alerts_as_json)(request->settings, alerts,
                                                                          request->now_ms);
    return is_mail ? put_mail(request, database, &(struct mail){subscription->target, subject, .body = text},
                              users->str, error)
                   : outbox_put(database, subscription->target, users->str, text, error);
}

static bool serve(const struct request *request, struct database *database, struct subscription *subscription,
                  const GArray *alerts, GError **error)
{
    enum period period = PERIOD_WHOLE;
    if (period_named(subscription->digest, &period) &&
        subscription->told_ms >= period_around(period, request->now_ms).from_ms)
        return true;
    g_autoptr(GPtrArray) news = g_ptr_array_new(), one = g_ptr_array_new();
    int64_t told_id = subscription->told_id;
    for (guint i = 0; i < alerts->len; i++) {
        struct alert *alert = &g_array_index(alerts, struct alert, i);
        if (alert->id > told_id && alert->snoozed_until_ms <= request->now_ms &&
            names_rule(subscription, alert->rule) && is_for_cluster(subscription, alert->cluster))
            g_ptr_array_add(news, alert);
        subscription->told_id = MAX(subscription->told_id, alert->id);
    }
    g_autoptr(GError) refusal = NULL;
    if (news->len > 0 && !subscription_is_entitled(request, database, subscription, &refusal)) {
        if (!g_error_matches(refusal, JOBSIGHT_ERROR, ERROR_DENIED))
            return fail(error, "%s", refusal->message);
        warn_user(request->warner,
                  "subscription %" PRId64 " gets nothing, since %s is no longer of the staff",
                  subscription->id, subscription->user);
        g_ptr_array_set_size(news, 0);
    }
    bool is_bundled = news->len > (period ? 0 : MOST_SINGLE_MESSAGES);
    g_ptr_array_set_size(one, 1);
    for (guint i = 0; !is_bundled && i < news->len; i++) {
        one->pdata[0] = news->pdata[i];
        if (!tell(request, database, subscription, one, error))
            return false;
    }
    subscription->told_ms = request->now_ms;
    return (!is_bundled || tell(request, database, subscription, news, error)) &&
           subscriptions_save(database, subscription, error);
}

bool announce_alerts(const struct request *request, struct database *database, const GArray *alerts,
                     GError **error)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct subscription));
    bool is_done = subscriptions_read(database, all, error);
    for (guint i = 0; is_done && i < all->len; i++)
        is_done = strcmp(g_array_index(all, struct subscription, i).rules, JOB_END_RULE) == 0 ||
                  serve(request, database, &g_array_index(all, struct subscription, i), alerts, error);
    return is_done;
}

bool announce_to_user(const struct request *request, struct database *database, const struct alert *alert,
                      GError **error)
{
    const struct settings *settings = request->settings;
    if (!settings->mails_users || !*alert->user || alert->resolved_ms)
        return true;
    const char *address = mail_address_for(settings, database, alert->user, alert->cluster);
    g_autofree char *draft = alert_draft(settings, alert);
    g_autofree char *subject =
        g_strconcat("About your work on ", *alert->host ? alert->host : alert->cluster, NULL);
    if (!address)
        warn_user(request->warner,
                  "alert %" PRId64 " is not mailed to its user, who has no address; that takes 'domain' in "
                  "[mail], and 'cluster' or 'same-users'",
                  alert->id);
    return !address ||
           put_mail(request, database, &(struct mail){address, subject, .body = draft}, alert->user, error);
}

/* The report is made as its user, so it has nothing that they could not ask for. */
static bool mail_job(const struct request *request, struct database *database,
                     const struct subscription *subscription, const struct ended_job *job, GError **error)
{
    g_autofree char *id = g_strdup_printf("%" PRId64, job->id);
    g_autoptr(GString) until = g_string_new(NULL), subject = g_string_new(NULL);
    time_append_iso(until, job->time.to_ms + HOUR_MS);
    struct request as_user = *request;
    char *const clusters[] = {(char *)job->cluster, "", NULL};
    as_user.viewer = (struct viewer){job->user, VIEWER_USER, clusters, .homes = clusters};
    g_autoptr(GError) failure = NULL;
    g_autofree char *report = verb_capture(
        &as_user, &verb_job,
        (const char *const[]){id, "--to", until->str, job->is_batch ? NULL : "--host", job->host, NULL},
        &failure);
    if (!report) {
        warn_user(request->warner, "job %s gets no mail: %s", id, failure->message);
        return true;
    }
    g_string_append_len(g_string_assign(subject, "[jobsight] "), report, (gssize)strcspn(report, "\n"));
    return put_mail(request, database, &(struct mail){subscription->target, subject->str, .body = report},
                    job->user, error);
}

bool announce_job_ends(const struct request *request, struct database *database, const GArray *ended_jobs,
                       GError **error)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct subscription));
    bool is_done = !request->settings->mails_job_ends || subscriptions_read(database, all, error);
    for (guint s = 0; is_done && s < all->len; s++) {
        const struct subscription *subscription = &g_array_index(all, struct subscription, s);
        for (guint i = 0, count = 0;
             is_done && strcmp(subscription->rules, JOB_END_RULE) == 0 && i < ended_jobs->len; i++) {
            const struct ended_job *job = &g_array_index(ended_jobs, struct ended_job, i);
            if (job->user != subscription->user || job->time.to_ms < subscription->created_ms ||
                !is_for_cluster(subscription, job->cluster))
                continue;
            g_autofree char *mark = g_strdup_printf("job %" PRId64 " %" PRId64 " %s %s", subscription->id,
                                                    job->id, job->cluster, job->is_batch ? "" : job->host);
            /* An id may come round again, and a job's end may still move a little. */
            int64_t mailed_ms = 0;
            is_done = marks_time(database, mark, &mailed_ms, error) &&
                      (mailed_ms >= job->time.from_ms ||
                       ((++count > MOST_JOB_MAILS_PER_ROUND ||
                         mail_job(request, database, subscription, job, error)) &&
                        marks_set(database, mark, MAX(request->now_ms, job->time.to_ms), error) &&
                        database_commit(database, error)));
        }
    }
    return is_done;
}

static bool mail_report(const struct request *request, struct database *database, const char *label,
                        const char *mark, GError **error)
{
    const struct settings *settings = request->settings;
    const char *reach = settings->reports_are_public ? "--public" : NULL;
    g_autoptr(GError) failure = NULL;
    /* It may take longer than a turn lasts. */
    database_end_turn(database);
    g_autofree char *html =
        verb_capture(request, &verb_report,
                     (const char *const[]){"--period", label, "--fmt", "html", reach, NULL}, &failure);
    g_autofree char *text =
        html ? verb_capture(request, &verb_report,
                            (const char *const[]){"--period", label, "--fmt", "text", reach, NULL}, &failure)
             : NULL;
    int64_t mailed_ms = 0;
    if (!database_await_turn(database, ROUND_TURN, request->warner, error) ||
        !marks_time(database, mark, &mailed_ms, error) || mailed_ms)
        return mailed_ms != 0;
    /* The period's records may be yet to come. */
    if (!text)
        return failure->code == ERROR_NOT_FOUND || fail(error, "%s", failure->message);
    g_autofree char *subject = g_strconcat("[jobsight] Report for ", label, NULL),
                    *file_name = g_strconcat("jobsight-", label, ".html", NULL);
    for (char **reader = settings->report_readers; *reader; reader++) {
        if (!mail_is_address(*reader))
            warn_user(request->warner, "'%s' in [reports] is no mail address", *reader);
        else if (!put_mail(request, database, &(struct mail){*reader, subject, text, file_name, html}, "",
                           error))
            return false;
    }
    return marks_set(database, mark, request->now_ms, error) && database_commit(database, error);
}

bool announce_reports(const struct request *request, struct database *database, GError **error)
{
    for (char **name = request->settings->report_periods; *request->settings->report_readers && *name;
         name++) {
        enum period period = PERIOD_WHOLE;
        if (!period_named(*name, &period) || period < PERIOD_MONTH)
            return fail(error, "periods in [reports] takes month, quarter and year, not '%s'", *name);
        const char *label =
            period_label(period, period_around(period, request->now_ms - REPORT_DELAY_MS).from_ms - 1);
        g_autofree char *mark = g_strconcat("report ", label, NULL);
        int64_t mailed_ms = 0;
        if (!marks_time(database, mark, &mailed_ms, error) ||
            (!mailed_ms && !mail_report(request, database, label, mark, error)))
            return false;
    }
    return true;
}
