/* jobsight login: a link that opens the dashboard once. */
#include "actions/actions.h"

#include "actions/own_tokens.h"
#include "actions/secrets.h"

#define LINK_LIFE_MS (10 * MINUTE_MS)

static const struct option_spec login_options[] = {
    {"url", NULL, OPTION_TEXT, "URL", "The server, as your browser reaches it"},
    {"user", "u", OPTION_TEXT, "NAME", "For an admin: whose link it is"},
    {"role", NULL, OPTION_TEXT, "ROLE", "user, staff or admin; at most your own"},
    {0},
};

/* The caller frees it. */
static char *url_of(const struct request *request)
{
    const struct settings *settings = request->settings;
    const char *named =
        options_has(request->options, "url") ? options_text(request->options, "url") : settings->url;
    for (char **place = settings->listen; !*named && *place; place++)
        if (!g_str_has_prefix(*place, "unix:"))
            return g_strconcat(*settings->certificate ? "https://" : "http://", *place, NULL);
    return *named ? g_strndup(named, strlen(named) - (g_str_has_suffix(named, "/") ? 1 : 0)) : NULL;
}

static bool run_login(const struct request *request, GError **error)
{
    if (request->viewer.is_session)
        return fail_as(error, ERROR_DENIED, "a browser cannot prolong its own login; run 'jobsight login'");
    g_autofree char *url = url_of(request), *secret = token_make();
    if (!url)
        return fail_usage(error, "name the server with --url, or with 'url' in [server]");
    struct token link = {
        .kind = TOKEN_LINK, .created_ms = request->now_ms, .expires_ms = request->now_ms + LINK_LIFE_MS};
    g_autoptr(Database) database =
        token_for_viewer(request, MIN(request->viewer.role, VIEWER_ADMIN), &link, error)
            ? database_open_to_write(request_store(request), error)
            : NULL;
    if (!database || !token_issue(database, &link, secret, error))
        return false;
    /* A browser sends what follows the # to no server or proxy. */
    request_say(request, "%s/#login=%s", url, secret);
    return true;
}

const struct verb verb_login = {
    .name = "login",
    .summary = "Print a link that logs you in to the dashboard, once",
    .options = (const struct option_spec *const[]){login_options, common_options, NULL},
    .privacy = PRIVACY_PERSONAL,
    .acts = true,
    .run = run_login,
};
