#include "server/http.h"

#include "base/text.h"
#include "server/allowance.h"
#include "server/connections.h"
#include "server/routes.h"
#include "server/sockets.h"
#include "store/retention.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    /* The heads of a request and of its reply must fit, and the library's default is a quarter of this. */
    CONNECTION_BYTES = 128 << 10,
    /* A refused body is read up to this, since its sender may not listen before it is done. */
    MOST_DISCARDED = 1 << 20,
    /* A body must come at this rate, after the first IDLE_SECONDS. */
    LEAST_BYTES_PER_SECOND = 1000,
    LONGEST_BODY_SECONDS = 600,
    /* All bodies in memory may be this many times the limit on one. Users and strangers each have once that,
     */
    BODIES_OF_NODES = 4,
    /* and one of them this part of it. */
    SHARES_OF_POOL = 4,
    REQUESTS_OF_USER = 32,
};

static struct allowance requests_of_users = ALLOWANCE(REQUESTS_OF_USER, INT64_MAX);
static atomic_int_least64_t held_bytes[3];
static struct allowance held_by_one = ALLOWANCE(INT64_MAX, INT64_MAX);

struct listener {
    struct MHD_Daemon *daemon;
    int fd;
    char *socket_path, *certificate, *key;
};

struct progress {
    struct exchange exchange;
    const struct route *route;
    char *counted_as; /* among the requests of users; may be NULL */
    atomic_int_least64_t *pool;
    int64_t most_bytes;
    int64_t began_ms, received;
};

static void identify_caller(struct exchange *exchange)
{
    const struct settings *settings = exchange->settings;
    uid_t peer = 0;
    bool is_local =
        socket_name_peer(exchange_socket(exchange), exchange->address, sizeof exchange->address, &peer);
    bool is_proxy = g_strv_contains((const char *const *)settings->trusted_proxies, exchange->address);
    const char *named = *settings->proxy_header ? exchange_header(exchange, settings->proxy_header) : NULL;
    const char *forwarded = is_proxy ? exchange_header(exchange, "X-Forwarded-For") : NULL;
    /* The last is the one that the proxy saw itself. */
    if (forwarded)
        g_strlcpy(exchange->address, strrchr(forwarded, ',') ? strrchr(forwarded, ',') + 1 : forwarded,
                  sizeof exchange->address);
    g_strstrip(exchange->address);
    const struct credentials credentials = {
        exchange->address, exchange_header(exchange, "Authorization"), named && *named ? named : NULL,
        is_local && !is_proxy ? &peer : NULL,
        MHD_lookup_connection_value(exchange->connection, MHD_COOKIE_KIND, SESSION_COOKIE)};
    exchange->is_local = is_local && !is_proxy;
    g_autoptr(GError) error = NULL;
    if (named && !is_proxy)
        reply_refusal(exchange, 403, "only a trusted proxy may send %s", settings->proxy_header);
    else if (!identify(exchange->server, settings, &credentials, &exchange->who, &error))
        reply_refusal(exchange,
                      error->code == ERROR_DENIED      ? 401
                      : error->code == ERROR_TOO_OFTEN ? 429
                                                       : 503,
                      "%s", error->message);
}

static void refuse_size(struct progress *progress)
{
    reply_refusal(&progress->exchange, 413, "a body may have at most %" PRId64 " KiB",
                  progress->most_bytes >> 10);
}

/* A negative size is given back. */
static bool hold(struct progress *progress, int64_t size)
{
    bool is_node = progress->pool == held_bytes;
    const char *holder = progress->counted_as ? progress->counted_as : progress->exchange.address;
    if (size > 0 &&
        *progress->pool + size > progress->exchange.settings->body_bytes * (is_node ? BODIES_OF_NODES : 1))
        return false;
    if (!is_node && !allowance_spend_within(&held_by_one, holder, size, progress->most_bytes) && size > 0)
        return false;
    *progress->pool += size;
    return true;
}

static void begin(struct progress *progress, int64_t announced)
{
    struct exchange *exchange = &progress->exchange;
    const struct identity *who = &exchange->who;
    identify_caller(exchange);
    progress->pool = &held_bytes[who->role == VIEWER_NODE ? 0 : who->user ? 1 : 2];
    progress->most_bytes = exchange->settings->body_bytes / (who->role == VIEWER_NODE ? 1 : SHARES_OF_POOL);
    progress->route = exchange->response ? NULL : route_of(exchange);
    if (!progress->route)
        return;
    g_autofree char *user =
        who->user && who->role != VIEWER_NODE ? owner_name(who->user, who->cluster) : NULL;
    if (announced > progress->most_bytes)
        refuse_size(progress);
    else if (user && !allowance_spend(&requests_of_users, user, 1))
        reply_refusal(exchange, 429, "one person may have %d requests at a time", REQUESTS_OF_USER);
    else
        progress->counted_as = g_steal_pointer(&user);
    if (!exchange->response && who->user && !connection_begin_work(exchange))
        reply_refusal(exchange, 429, "the server has its limit of %" PRId64 " connections; try again soon",
                      exchange->settings->connections);
}

/* False cuts the connection. */
static bool take_part(struct progress *progress, const char *data, size_t size)
{
    struct exchange *exchange = &progress->exchange;

    progress->received += (int64_t)size;
    bool is_timely = (time_monotonic() - progress->began_ms) / SECOND_MS <=
                     MIN(LONGEST_BODY_SECONDS, IDLE_SECONDS + progress->received / LEAST_BYTES_PER_SECOND);
    if (exchange->response)
        return progress->received <= progress->most_bytes + MOST_DISCARDED && is_timely;
    if (progress->received > progress->most_bytes) {
        refuse_size(progress);
    } else if (!hold(progress, (int64_t)size)) {
        reply_refusal(exchange, 429, "the server holds as many uploads as it may; try again soon");
    } else {
        g_byte_array_append(exchange->body, (const uint8_t *)data, (guint)size);

        exchange->server->counters[COUNT_RECEIVED_BYTES] += (int64_t)size;
    }
    return is_timely;
}

static http_result send_reply(struct exchange *exchange)
{
    exchange->server->counters[COUNT_REQUESTS]++;
    exchange->server->counters[COUNT_REFUSALS] += exchange->status >= 400;
    /* Thousands of nodes cannot each keep a thread. */
    if (exchange->who.role == VIEWER_NODE || exchange->body->len > 0)
        MHD_add_response_header(exchange->response, "Connection", "close");
    return MHD_queue_response(exchange->connection, exchange->status, exchange->response);
}

/* The library calls this for the head, for each part of the body, and once more at its end. */
static http_result handle(void *server, struct MHD_Connection *connection, const char *path,
                          const char *method, const char *version, const char *data, size_t *size,
                          void **context)
{
    (void)version;
    struct progress *progress = *context;
    if (!progress) {
        progress = *context = g_new(struct progress, 1);
        *progress = (struct progress){
            {server, current_settings(), connection, method, path, .body = g_byte_array_new()},
            .began_ms = time_monotonic()};
        struct exchange *exchange = &progress->exchange;
        const char *length = exchange_header(exchange, "Content-Length");
        int64_t announced = length ? (int64_t)MIN(g_ascii_strtoull(length, NULL, 10), INT64_MAX) : 0;
        begin(progress, announced);
        return exchange->response && (announced > MOST_DISCARDED || exchange_header(exchange, "Expect"))
                   ? send_reply(exchange)
                   : MHD_YES;
    }
    if (*size > 0) {
        bool goes_on = take_part(progress, data, *size);
        *size = 0;
        return goes_on ? MHD_YES : MHD_NO;
    }
    if (!progress->exchange.response)
        progress->route->answer(&progress->exchange);
    return send_reply(&progress->exchange);
}

static void finish(void *unused, struct MHD_Connection *connection, void **context,
                   enum MHD_RequestTerminationCode how)
{
    (void)unused;
    (void)connection;
    (void)how;
    g_autofree struct progress *progress = g_steal_pointer(context);
    if (!progress)
        return;
    struct exchange *exchange = &progress->exchange;
    connection_end_work(exchange);
    if (progress->counted_as)
        allowance_spend(&requests_of_users, progress->counted_as, -1);
    hold(progress, -(int64_t)exchange->body->len);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    g_free(progress->counted_as);
    g_byte_array_unref(exchange->body);
    identity_clear(&exchange->who);
    settings_release(exchange->settings);
}

struct listener *listener_start(struct server *server, const char *place, GError **error)
{
    g_autoptr(HeldSettings) settings = current_settings();
    struct listener *listener = g_new0(struct listener, 1);
    g_autofree char *bound = NULL;
    bool is_local = g_str_has_prefix(place, "unix:"), has_tls = *settings->certificate && !is_local;
    listener->fd =
        !has_tls || (g_file_get_contents(settings->certificate, &listener->certificate, NULL, error) &&
                     g_file_get_contents(settings->key, &listener->key, NULL, error))
            ? socket_listen(place, &bound, error)
            : -1;
    listener->socket_path = is_local && listener->fd >= 0 ? g_strdup(place + strlen("unix:")) : NULL;
    const struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, listener->certificate},
                                         {MHD_OPTION_HTTPS_MEM_KEY, 0, listener->key},
                                         {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
                                         {MHD_OPTION_END, 0, NULL}};
    /* connections.c keeps the limit, so the library's is only a last stop. */
    if (listener->fd >= 0)
        listener->daemon = MHD_start_daemon(
            MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL | MHD_USE_ITC |
                (has_tls ? MHD_USE_TLS : 0),
            0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, listener->fd,
            MHD_OPTION_CONNECTION_LIMIT, 1U << 16, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_THREAD_STACK_SIZE,
            (size_t)(2 << 20), MHD_OPTION_NOTIFY_COMPLETED, finish, NULL, MHD_OPTION_NOTIFY_CONNECTION,
            connections_notice, server, MHD_OPTION_ARRAY, has_tls ? tls : tls + 3, MHD_OPTION_END);
    if (listener->daemon) {
        warn_user(&server_log, "listening on %s%s", is_local ? "" : has_tls ? "https://" : "http://", bound);
        return listener;
    }
    if (listener->fd >= 0)
        (void)fail(error, "cannot serve on %s%s", place,
                   has_tls ? "; are the certificate and key a pair, in PEM?" : "");
    listener_stop(listener);
    return NULL;
}

void listener_stop(gpointer data)
{
    struct listener *listener = data;
    if (listener->daemon)
        MHD_stop_daemon(listener->daemon);
    if (listener->socket_path)
        (void)unlink(listener->socket_path);
    g_free(listener->socket_path);
    g_free(listener->certificate);
    g_free(listener->key);
    g_free(listener);
}

bool tls_files_check(const char *certificate, const char *key, GError **error)
{
    g_autofree char *certificate_text = NULL, *key_text = NULL;
    if (!g_file_get_contents(certificate, &certificate_text, NULL, error) ||
        !g_file_get_contents(key, &key_text, NULL, error))
        return false;
    struct MHD_Daemon *deaf = MHD_start_daemon(MHD_USE_TLS | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, handle,
                                               NULL, MHD_OPTION_HTTPS_MEM_CERT, certificate_text,
                                               MHD_OPTION_HTTPS_MEM_KEY, key_text, MHD_OPTION_END);
    if (!deaf)
        return fail(error, "%s and %s are not a certificate and its key, in PEM", certificate, key);
    MHD_stop_daemon(deaf);
    return true;
}
