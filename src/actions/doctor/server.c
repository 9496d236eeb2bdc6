/* The way to the server: whether it answers, takes our credentials, and has the same time. */
#include "actions/doctor/checkup.h"
#include "base/json_read.h"
#include "base/times.h"
#include "net/client.h"

#include <unistd.h>

#define TOPIC "Server"
/* The server tells its time in whole seconds. */
#define MOST_SKEW_MS (3 * SECOND_MS)
#define CERTIFICATE_NOTICE_MS (14 * DAY_MS)

static const char *server_url(const struct request *request)
{
    const char *named = g_getenv("JOBSIGHT_REMOTE");
    return options_has(request->options, "remote") ? options_text(request->options, "remote")
           : named && *named                       ? named
                                                   : request->settings->remote;
}

static void check_skew(struct checkup *checkup, const char *its_time, struct window asked)
{
    int64_t its_ms = 0;
    if (!its_time || !time_parse(cursor_of(its_time), &its_ms))
        return;
    int64_t ahead_ms = CLAMP(its_ms, asked.from_ms, asked.to_ms) - its_ms;
    if (ABS(ahead_ms) > MOST_SKEW_MS)
        checkup_flag(checkup, VERDICT_FAULT, "Clock", MEND("Keep both by NTP."), "It is %s %s the server's",
                     checkup_duration(ABS(ahead_ms)), ahead_ms > 0 ? "ahead of" : "behind");
}

static void judge_identity(struct checkup *checkup, const struct json *identity, bool is_for_shipper)
{
    const char *user = json_string(json_member(identity, "user")),
               *role = json_string(json_member(identity, "role")),
               *cluster = json_string(json_member(identity, "cluster")),
               *own = checkup->request->settings->cluster;
    bool is_node = g_strcmp0(role, "node") == 0;
    g_autofree char *path = settings_node_token_path();
    if (is_for_shipper && !is_node)
        checkup_flag(
            checkup, VERDICT_FAULT, "Login",
            MEND("Copy the server's %s here, or put there what 'jobsight token create --user nodes --role "
                 "node' prints.",
                 path),
            "The shipper has no node's token");
    else if (is_node && *own && g_strcmp0(cluster, own) != 0)
        checkup_flag(checkup, VERDICT_FAULT, "Login",
                     MEND("Correct cluster in [site], or make a token with --cluster %s.", own),
                     "The token is for the cluster '%s', and this node is of '%s'", cluster ? cluster : "",
                     own);
    else if (!user)
        checkup_flag(checkup, VERDICT_NOTE, "Login",
                     MEND("Set munge = yes in [site] here and on the server, or get a token."),
                     "The server does not know who you are, so you see no jobs");
    else
        checkup_pass(checkup, "Login", "The server knows %s, with the role %s", user, role);
}

static void check_login(struct checkup *checkup, const char *url)
{
    struct settings settings = *checkup->request->settings;
    g_autofree char *node_token = settings_node_token_path();
    if (checkup->has_agent && access(node_token, R_OK) == 0)
        settings.token_file = node_token;
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Client) client = client_new(url, checkup->request->options, &settings, &error);
    struct window asked = {time_now(), 0};
    if (!client || !client_call(client, &(struct call){"/api/v1/whoami", .text = text}, &error)) {
        checkup_flag(
            checkup, VERDICT_FAULT, "Login",
            MEND("Get a new token, or for MUNGE see that both machines have one key, and that remote is "
                 "the server's url."),
            "%s", error->message);
        return;
    }
    asked.to_ms = time_now();
    g_autoptr(JsonReader) reader = json_reader_new();
    struct cursor rest = cursor_over(text->str, text->len);
    const struct json *identity =
        json_reader_feed(reader, &rest, NULL) == JSON_COMPLETE ? json_reader_value(reader) : NULL;
    judge_identity(checkup, identity, checkup->has_agent);
    check_skew(checkup, json_string(json_member(identity, "now")), asked);
}

static void check_expiry(struct checkup *checkup, const char *url, int64_t expiry_ms)
{
    int64_t left_ms = expiry_ms - time_now();
    if (left_ms > 0 && left_ms < CERTIFICATE_NOTICE_MS)
        checkup_flag(checkup, VERDICT_NOTE, "TLS",
                     MEND("Renew it and restart the server or its proxy, or no node can send after that."),
                     "The certificate of %s expires in %s", url, checkup_duration(left_ms));
}

/* Returns the status of the reply, or 0 if there is none. */
static long ask_health(struct checkup *checkup, const char *url, GError **error)
{
    const struct request *request = checkup->request;
    int64_t expiry_ms = 0;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Client) client = client_new(url, request->options, request->settings, error);
    struct call call = {"/healthz", .text = text, .is_anonymous = true, .expiry_ms = &expiry_ms};
    if (client)
        (void)client_call(client, &call, error);
    check_expiry(checkup, url, expiry_ms);
    return call.status;
}

/* The server's own machine asks through its socket, which shows nothing of its certificate or its proxy. */
static void check_way_in(struct checkup *checkup, const char *url)
{
    g_autoptr(GError) error = NULL;
    long status = ask_health(checkup, url, &error);
    if (!error)
        checkup_pass(checkup, TOPIC, "%s answers, and is well", url);
    else if (status >= 300 && status < 404)
        checkup_flag(checkup, VERDICT_NOTE, TOPIC,
                     MEND("Run 'jobsight doctor' on a node, to see that it gets past."),
                     "%s answers %ld, as a proxy does that wants a login", url, status);
    else
        checkup_flag(
            checkup, VERDICT_FAULT, TOPIC,
            MEND("Nodes and browsers come this way. See to url, listen and the certificate in [server], "
                 "and to any proxy. For a certificate of the site's own, set ca-file in [site]."),
            "%s", error->message);
}

void check_server(struct checkup *checkup)
{
    const struct request *request = checkup->request;
    const char *url = server_url(request), *own_url = request->settings->url;
    if (checkup->has_server && *own_url && strcmp(own_url, url) != 0)
        check_way_in(checkup, own_url);
    if (!*url) {
        checkup_pass(checkup, TOPIC, "None is named by remote in [site], so records stay here");
        return;
    }
    g_autoptr(GError) error = NULL;
    bool is_ailing = ask_health(checkup, url, &error) == 503;
    if (!error)
        checkup_pass(checkup, TOPIC, "%s answers, and is well", url);
    else
        checkup_flag(checkup, VERDICT_FAULT, TOPIC,
                     MEND("%s", is_ailing ? "Run 'jobsight doctor' on the server, and read its log."
                                          : "See that it runs, that remote in [site] names it, and that no "
                                            "firewall is in the way. For its own certificate, set ca-file."),
                     "%s", error->message);
    if (!error || is_ailing)
        check_login(checkup, url);
}
