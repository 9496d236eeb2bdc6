#include "server/routes.h"

#include "base/text.h"

static void answer_whoami(struct exchange *exchange)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(text);
    json_open_object(json);
    json_put_string(json_key(json, "user"), exchange->who.user);
    json_put_string(json_key(json, "role"), viewer_role_name(exchange->who.role));
    json_put_string(json_key(json, "cluster"), exchange->who.cluster);
    json_put_string(json_key(json, "way"), exchange->who.way);
    json_put_string(json_key(json, "site"),
                    exchange->who.user || exchange->settings->is_public ? exchange->settings->site_name : "");
    json_put_time(json_key(json, "now"), time_now());
    json_close_object(json);
    reply_text(exchange, 200, JSON_TYPE, g_string_append_c(text, '\n'));
}

static void answer_version(struct exchange *exchange)
{
    g_autoptr(GString) text = g_string_new("jobsight " JOBSIGHT_VERSION ", as sonalyze version(0.15.0)\n");
    reply_text(exchange, 200, TEXT_TYPE, text);
}

const struct route routes[] = {
    {"GET", "/", FOR_ANYONE, answer_dashboard, NULL},
    {"GET", "/app.js", FOR_ANYONE, answer_dashboard, NULL},
    {"GET", "/app.css", FOR_ANYONE, answer_dashboard, NULL},
    {"GET", "/icon.svg", FOR_ANYONE, answer_dashboard, NULL},
    {"GET", "/healthz", FOR_ANYONE, answer_health, "Whether the server can take uploads and keep its store"},
    {"GET", "/metrics", FOR_VIEWERS, answer_metrics, "The server's own counters, for Prometheus"},
    {"GET", "/api/v1/openapi.json", FOR_ANYONE, answer_openapi, "This description"},
    {"GET", "/api/v1/whoami", FOR_ANYONE, answer_whoami, "The user, role and cluster of the credentials"},
    {"GET", "/api/v0/version", FOR_VIEWERS, answer_version, NULL},
    {"GET", "/api/v0/*", FOR_VIEWERS, answer_verb, NULL},
    {"GET", "/api/v1/*", FOR_VIEWERS, answer_verb, NULL},
    {"POST", "/api/v1/session", FOR_ANYONE, answer_session,
     "Trade a login link's secret, as the body, for a cookie"},
    {"POST", "/api/v1/logout", FOR_ANYONE, answer_logout, "End the cookie's session"},
    {"POST", "/api/v1/blocks", FOR_SENDERS, answer_blocks, "Store blocks, as jobsight ship sends them"},
    {"POST", "/api/v1/xalt", FOR_NODES, answer_log, "Store records of XALT's"},
    {"POST", "/api/v1/insert/*", FOR_NODES, answer_log, "Store an envelope of Sonar's"},
    {"POST", "/api/v0/insert/*", FOR_NODES, answer_log, NULL},
    {"POST", "/api/*", FOR_VIEWERS, answer_verb, NULL},
    {"POST", "/sonar-freecsv", FOR_NODES, answer_log, "Store samples in Sonar's CSV"},
    {"POST", "/sysinfo", FOR_NODES, answer_log, "Store Sonar's old description of a node"},
    {"POST", "/add", FOR_NODES, answer_log, "Store either of those, or Slurm's accounting"},
    {"POST", "/", FOR_ANYONE, answer_proxied, "Store messages that Sonar has framed for a Kafka proxy"},
    {0},
};

/* Sonar may have been given any root, and any prefix. */
static const struct route by_type = {"POST", "*", FOR_NODES, answer_log, NULL};

static const struct route *find_route(const struct exchange *exchange)
{
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method,
               *path = exchange->path;
    const char *last = strrchr(path, '/'), *type = last && strrchr(last, '.') ? strrchr(last, '.') : last;
    if (strcmp(method, "POST") == 0 && type && words_contain("sample sysinfo job cluster", type + 1))
        return &by_type;
    if (strcmp(method, "POST") == 0 &&
        g_strcmp0(exchange_header(exchange, "Content-Type"), "application/octet-stream") == 0 &&
        !g_str_has_prefix(path, "/api/") && !exchange_parameter(exchange, "cluster") &&
        !exchange_header(exchange, "Authorization"))
        path = "/";
    for (const struct route *route = routes; route->method; route++)
        if (strcmp(route->method, method) == 0 && text_matches(cursor_of(route->pattern), cursor_of(path)))
            return route;
    return NULL;
}

/* A browser adds its user's password or cookie to what another site's page sends. */
static bool may_be_forged(const struct exchange *exchange)
{
    const char *site = exchange_header(exchange, "Sec-Fetch-Site");
    return (site || exchange_header(exchange, "Origin") || exchange->who.session) &&
           (!exchange_header(exchange, PAGE_HEADER) || (site && strcmp(site, "same-origin") != 0));
}

const struct route *route_of(struct exchange *exchange)
{
    const struct route *route = find_route(exchange);
    const struct identity *who = &exchange->who;
    bool is_anonymous = !who->user;
    if (!route)
        reply_refusal(exchange, 404, "there is no such route; /api/v1/openapi.json describes them");
    else if (strcmp(route->method, "POST") == 0 && may_be_forged(exchange))
        reply_refusal(exchange, 403, "only the dashboard's own page may post here");
    else if (route->access == FOR_VIEWERS && is_anonymous && !exchange->settings->is_public)
        reply_refusal(exchange, 401,
                      "this server tells nothing without a login; put a token into JOBSIGHT_TOKEN");
    else if ((route->access == FOR_SENDERS && who->role == VIEWER_PUBLIC) ||
             (route->access == FOR_NODES && who->role != VIEWER_NODE &&
              !(is_anonymous && *exchange->settings->open_clusters)))
        reply_refusal(exchange, status_of_denial(exchange), "sending this takes the credentials of a %s",
                      route->access == FOR_NODES ? "node" : "node or a user");
    return exchange->response ? NULL : route;
}
