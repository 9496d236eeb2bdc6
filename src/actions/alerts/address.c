/* jobsight address: choose one's own. A code is mailed there first, or anyone could have mail sent to a
 * stranger. */
#include "actions/alerts/address.h"

#include "actions/actions.h"
#include "actions/secrets.h"
#include "base/text.h"
#include "net/delivery.h"
#include "net/mail.h"
#include "query/answer.h"
#include "store/mail_addresses.h"
#include "store/outbox.h"

enum {
    CODES_PER_DAY = 3,
    CODE_LENGTH = 12,
};

const char *viewer_home(const struct request *request)
{
    return request->viewer.homes ? request->viewer.homes[0] : request->settings->cluster;
}

/* The mail domain is that of the site's own users, and not of their namesakes elsewhere. */
static bool has_the_sites_users(const struct settings *settings, const char *cluster)
{
    const char *const *shared = (const char *const *)settings->same_users;
    return !*cluster || strcmp(cluster, settings->cluster) == 0 || g_strv_contains(shared, "*") ||
           (g_strv_contains(shared, cluster) &&
            (!*settings->cluster || g_strv_contains(shared, settings->cluster)));
}

static struct mail_address key_of(const struct settings *settings, const char *user, const char *home)
{
    return (struct mail_address){.user = user,
                                 has_the_sites_users(settings, home) ? settings->cluster : home};
}

const char *mail_address_for(const struct settings *settings, struct database *database, const char *user,
                             const char *home)
{
    struct mail_address chosen = key_of(settings, user, home);
    g_autofree char *usual = has_the_sites_users(settings, home) ? mail_address_of(settings, user) : NULL;
    return mail_addresses_find(database, &chosen, NULL) && *chosen.confirmed ? chosen.confirmed
                                                                             : g_intern_string(usual);
}

static bool ask(const struct request *request, struct database *database, struct mail_address *own,
                const char *wanted, GError **error)
{
    if (!mail_is_address(wanted))
        return fail_usage(error, "'%s' is not one mail address", wanted);
    if (request->now_ms - own->asked_ms > DAY_MS)
        *own = (struct mail_address){own->user, own->home, own->confirmed, .asked_ms = request->now_ms};
    if (own->codes++ >= CODES_PER_DAY)
        return fail_as(error, ERROR_PAST_LIMIT, "one person gets %d codes in a day", CODES_PER_DAY);
    g_autofree char *secret = token_make(), *code = g_strndup(secret + strlen(TOKEN_PREFIX), CODE_LENGTH),
                    *digest = token_digest(code);
    g_autofree char *body = g_strconcat(
        "Someone wants jobsight's mail sent to this address. If that is you, this is the code:\n\n    ", code,
        "\n\nIf it is not, do nothing, and no more will come.\n", NULL);
    g_autofree char *text = mail_compose(
        request->settings, &(struct mail){wanted, "[jobsight] Confirm your address", .body = body});
    own->pending = wanted;
    own->code_digest = digest;
    if (!mail_addresses_put(database, own, error) || !database_commit(database, error) ||
        !deliver(request->settings, wanted, text, error))
        return false;
    request_say(request, "A code is on its way to %s. Give it to 'jobsight address confirm'.", wanted);
    return true;
}

/* What went to the old one goes to the new. */
static bool change(const struct request *request, struct database *database, struct mail_address *own,
                   const char *confirmed, GError **error)
{
    const char *before = mail_address_for(request->settings, database, own->user, own->home);
    *own = (struct mail_address){own->user, own->home, confirmed, "", "", own->asked_ms, own->codes};
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct subscription));
    bool is_done = mail_addresses_put(database, own, error) && database_settle(database, error) &&
                   subscriptions_read(database, all, error);
    const char *after = mail_address_for(request->settings, database, own->user, own->home);
    for (guint i = 0; is_done && i < all->len; i++) {
        struct subscription *subscription = &g_array_index(all, struct subscription, i);
        /* A token that is only for someone's own jobs must not get their alerts on others. */
        if ((subscription->rests_on_role && request->viewer.role < VIEWER_STAFF) ||
            subscription->target != before || strcmp(subscription->user, own->user) != 0 ||
            strcmp(key_of(request->settings, own->user, subscription->home).home, own->home) != 0)
            continue;
        is_done = after ? subscriptions_redirect(database, subscription->id, after, error)
                        : subscriptions_delete(database, subscription->id, error);
    }
    if (!is_done || !database_commit(database, error))
        return false;
    request_say(request, "Your mail goes to %s.", after ? after : "nobody");
    return true;
}

static struct value get_text(void *row, int index)
{
    const char *text = ((const char **)row)[index];
    return value_of_text(text && *text ? text : NULL);
}

static struct value get_flag(void *row, int index)
{
    return value_of_integer(((const char **)row)[index] != NULL);
}

static const struct field_spec fields[] = {
    {"address", KIND_TEXT, get_text, 0, 0, "Where your mail goes"},
    {"pending", KIND_TEXT, get_text, 1, 0, "The one that waits for its code"},
    {"chosen", KIND_BOOLEAN, get_flag, 2, 0, "It is not the site's for you"},
    {"job_end", KIND_BOOLEAN, get_flag, 3, 0, "The site offers mail at a job's end"},
    {0},
};

static bool run_address(const struct request *request, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    const char *action = words->len > 0 ? words->pdata[0] : NULL;
    if (action && (words->len > 2 || !words_contain(words->len == 2 ? "set confirm" : "reset", action)))
        return fail_usage(error, "say set ADDRESS, confirm CODE, or reset");
    g_auto(Answer) answer = {0};
    struct mail_address own = key_of(request->settings, request->viewer.user, viewer_home(request));
    g_autoptr(Database) database =
        answer_prepare(&answer, request, error)
            ? (action ? database_open_to_write : database_open_to_read)(request_store(request), error)
            : NULL;
    if (!database || (action && !database_begin(database, error)) ||
        !mail_addresses_find(database, &own, error))
        return false;
    if (action && *action == 's')
        return ask(request, database, &own, words->pdata[1], error);
    g_autofree char *digest = words->len == 2 ? token_digest(words->pdata[1]) : NULL;
    if (digest && (strcmp(digest, own.code_digest) != 0 || request->now_ms - own.asked_ms > 2 * DAY_MS))
        return fail(error, "that is not the latest code, or it is too old");
    if (action)
        return change(request, database, &own, digest ? own.pending : "", error);
    const char *row[] = {mail_address_for(request->settings, database, own.user, own.home), own.pending,
                         *own.confirmed ? "" : NULL, request->settings->mails_job_ends ? "" : NULL};
    answer_begin(&answer);
    answer_section(&answer, NULL);
    answer_row(&answer, row);
    answer_end(&answer);
    return true;
}

const struct verb verb_address = {
    .name = "address",
    .operands = "[set ADDRESS|confirm CODE|reset]",
    .summary = "Show or choose where your mail goes",
    .options = (const struct option_spec *const[]){answer_options, common_options, NULL},
    .fields =
        &(const struct field_set){
            .fields = fields,
            .aliases = (const struct field_alias[]){{"default", "address,pending,chosen,job_end"}, {0}}},
    .privacy = PRIVACY_PERSONAL,
    .operands_are_no_logs = true,
    .acts = true,
    .lists_too = true,
    .run = run_address,
};
