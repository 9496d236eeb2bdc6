/* Starts a worker for a query, and passes its answer on. */
#include "server/routes.h"

#include "base/files.h"
#include "net/frames.h"
#include "server/allowance.h"
#include "server/order.h"
#include "server/worker.h"
#include "store/retention.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    /* An answer that ends within this is sent whole, with its status and its warnings in the head. */
    HELD_BYTES = 256 << 10,
    HELD_BYTES_OF_PAGE = 16 << 20,
    MOST_WARNINGS = 10,
};

/* They are given back, so the period is for ever. All of the public count as one person. */
static struct allowance of_each = ALLOWANCE(8, INT64_MAX), of_all = ALLOWANCE(32, INT64_MAX),
                        of_followers = ALLOWANCE(200, INT64_MAX);

struct query {
    struct server *server;
    struct MHD_Connection *connection;
    char *asker;
    struct allowance *pool;
    pid_t worker;
    int answer, client;
    bool is_framed;
    GString *unread, *output;
    GPtrArray *warnings;
    bool has_more, has_output, has_lasted;
    bool may_pad, is_in_line, is_quiet;
    int code; /* -1 until the end */
    char *error;
};

static void query_free(void *data)
{
    struct query *query = data;
    if (query->worker > 0) {
        /* One that has answered only has to exit. */
        if (query->code < 0)
            kill(query->worker, SIGKILL);
        close(query->answer);
        TEMP_FAILURE_RETRY(waitpid(query->worker, NULL, 0));
    }
    allowance_spend(&of_each, query->asker, -1);
    allowance_spend(query->pool, "", -1);
    query->server->counters[GAUGE_QUERIES]--;
    g_string_free(query->unread, TRUE);
    g_string_free(query->output, TRUE);
    g_ptr_array_unref(query->warnings);
    g_free(query->asker);
    g_free(query->error);
    g_free(query);
}

/* The order is no argument, since anyone can read those. */
static bool start_worker(struct query *query, const GString *order)
{
    g_auto(FileDescriptor) input = memfd_create("order", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || !write_all(input, order->str, order->len) || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    bool is_started = posix_spawn(&query->worker, "/proc/self/exe", &actions, &attributes,
                                  (char *[]){WORKER_NAME, NULL}, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    query->answer = ends[0];
    if (!is_started) {
        close(ends[0]);
        query->worker = 0;
    }
    return is_started;
}

/* A space before a line does JSON no harm, and keeps the library and proxies from cutting a quiet stream. */
static void pad(struct query *query, enum answer_tag tag, struct cursor body)
{
    if (tag == ANSWER_GOES_ON && query->may_pad && query->is_quiet && !query->is_in_line)
        g_string_append_c(query->output, ' ');
    if (tag == ANSWER_OUTPUT && !cursor_done(body))
        query->is_in_line = body.end[-1] != '\n';
    query->is_quiet = tag == ANSWER_GOES_ON;
}

static void take_frame(struct query *query, enum answer_tag tag, struct cursor body)
{
    pad(query, tag, body);
    if (query->is_framed)
        frames_append(query->output, tag, body);
    else if (tag == ANSWER_OUTPUT)
        g_string_append_len(query->output, body.at, (gssize)cursor_left(body));
    else if (tag == ANSWER_WARNING && query->warnings->len < MOST_WARNINGS)
        g_ptr_array_add(query->warnings, g_strndup(body.at, cursor_left(body)));
    query->has_more |= tag == ANSWER_HAS_MORE;
    query->has_output |= tag == ANSWER_OUTPUT;
    query->has_lasted |= tag == ANSWER_GOES_ON;
    if (tag == ANSWER_END && !cursor_done(body) && query->code < 0) {
        query->code = *body.at - '0';
        query->error = g_strndup(body.at + 1, cursor_left(body) - 1);
    }
}

/* False if the worker, the client or the server is gone. */
static bool read_more(struct query *query)
{
    struct pollfd fds[] = {{query->answer, POLLIN, 0}, {query->client, POLLRDHUP, 0}};
    while (!query->server->is_stopping && poll(fds, G_N_ELEMENTS(fds), 200) <= 0)
        continue;
    char bytes[64 << 10];
    ssize_t length =
        fds[0].revents && !fds[1].revents ? TEMP_FAILURE_RETRY(read(query->answer, bytes, sizeof bytes)) : 0;
    g_string_append_len(query->unread, bytes, MAX(0, length));
    struct cursor rest = cursor_over(query->unread->str, query->unread->len), body;
    for (enum answer_tag tag; frames_next(&rest, &tag, &body);)
        take_frame(query, tag, body);
    g_string_erase(query->unread, 0, rest.at - query->unread->str);
    return length > 0 && !query->server->is_stopping;
}

/* After the head is sent, only a reply that breaks off can say that it is not whole. */
static ssize_t stream(void *context, uint64_t position, char *into, size_t room)
{
    (void)position;
    struct query *query = context;
    /* The library takes the wait for the caller's silence. This starts its timer anew, but not in 1.0. */
    MHD_set_connection_option(query->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    while (query->output->len == 0 && query->code < 0)
        if (!read_more(query))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    MHD_set_connection_option(query->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    if (query->output->len == 0)
        return query->code == 0 || query->is_framed ? MHD_CONTENT_READER_END_OF_STREAM
                                                    : MHD_CONTENT_READER_END_WITH_ERROR;
    size_t length = MIN(room, query->output->len);
    memcpy(into, query->output->str, length);
    g_string_erase(query->output, 0, (gssize)length);
    return (ssize_t)length;
}

static unsigned status_of(const struct exchange *exchange, int code)
{
    static const unsigned statuses[] = {200,
                                        [ERROR_FAILED] = 422,
                                        [ERROR_USAGE] = 400,
                                        [ERROR_NOT_FOUND] = 404,
                                        [ERROR_PAST_LIMIT] = 422,
                                        [ERROR_OF_STORE] = 500};
    return code == ERROR_DENIED                  ? status_of_denial(exchange)
           : code >= 0 && code <= ERROR_OF_STORE ? statuses[code]
                                                 : 500;
}

static void reply_whole(struct exchange *exchange, const struct order *order, const struct query *query,
                        const char *type)
{
    if (query->code < 0 || (query->code > 0 && !order->is_framed))
        reply_refusal(exchange, status_of(exchange, query->code), "%s",
                      query->code < 0 ? "the query ended without an answer" : query->error);
    else
        reply_text(exchange, status_of(exchange, query->code), type, query->output);
    for (guint i = 0; i < query->warnings->len; i++) {
        g_autofree char *warning = g_strescape(query->warnings->pdata[i], "\"");
        warning[MIN(strlen(warning), 1000)] = '\0';
        MHD_add_response_header(exchange->response, "Jobsight-Warning", warning);
    }
    g_autofree char *link = g_strdup_printf("<?%soffset=%" PRId64 ">; rel=\"next\"", order->next_page->str,
                                            order->offset + MIN(order->limit, INT64_MAX - order->offset));
    if (query->has_more && order->limit > 0)
        MHD_add_response_header(exchange->response, "Link", link);
}

void answer_verb(struct exchange *exchange)
{
    g_auto(Order) order = {0};
    if (!order_make(&order, exchange))
        return;
    g_autofree char *asker =
        exchange->who.user ? owner_name(exchange->who.user, exchange->who.cluster) : g_strdup("/");
    struct allowance *pool = order.follows && exchange->who.role >= VIEWER_USER ? &of_followers : &of_all;
    bool has_own_room = allowance_spend(&of_each, asker, 1);
    if (!has_own_room || !allowance_spend(pool, "", 1)) {
        allowance_spend(&of_each, asker, -has_own_room);
        reply_refusal(exchange, 429, "%s may have %" PRId64 " queries at a time; try again soon",
                      has_own_room ? "the server" : "one person", has_own_room ? pool->most : of_each.most);
        return;
    }
    struct query *query = g_new(struct query, 1);
    *query = (struct query){exchange->server,
                            exchange->connection,
                            g_steal_pointer(&asker),
                            pool,
                            0,
                            -1,
                            exchange_socket(exchange),
                            order.is_framed,
                            g_string_new(NULL),
                            g_string_new(NULL),
                            g_ptr_array_new_with_free_func(g_free),
                            .code = -1};
    exchange->server->counters[COUNT_QUERIES]++;
    exchange->server->counters[GAUGE_QUERIES]++;
    bool is_alive = start_worker(query, order.text), is_due = false;
    while (is_alive && query->code < 0 && !is_due) {
        is_alive = read_more(query);
        /* Our client gives up on a server that is silent, and frames bring their own status. */
        is_due =
            query->output->len >=
                (order.limit || exchange_header(exchange, PAGE_HEADER) ? HELD_BYTES_OF_PAGE : HELD_BYTES) ||
            (order.follows && query->has_output) || ((order.follows || order.is_framed) && query->has_lasted);
    }
    bool is_html = order.may_be_html && g_str_has_prefix(query->output->str, "<!doctype html>\n");
    exchange->policy =
        is_html ? "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'" : NULL;
    const char *type = order.is_framed  ? FRAMES_TYPE
                       : is_html        ? HTML_TYPE
                       : !order.is_json ? TEXT_TYPE
                       : order.follows  ? "application/x-ndjson"
                                        : JSON_TYPE;
    if (is_alive && query->code < 0) {
        query->may_pad = order.is_json && !order.is_framed && !is_html;
        reply_with(exchange, 200, type,
                   MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 64 << 10, stream, query, query_free));
        return;
    }
    reply_whole(exchange, &order, query, type);
    query_free(query);
}
