#include "server/connections.h"

#include "base/locks.h"

#include <sys/socket.h>

struct connection {
    GList link;
    int fd;
    GQueue *queue; /* NULL once it is cut */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The idle have no request, or one of nobody known. The oldest come first. */
static GQueue idle = G_QUEUE_INIT, working = G_QUEUE_INIT;

static void move(struct connection *connection, GQueue *queue)
{
    if (connection->queue)
        g_queue_unlink(connection->queue, &connection->link);
    connection->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &connection->link);
}

void connections_notice(void *server, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode event)
{
    g_autoptr(HeldSettings) settings = current_settings();
    HOLD(&lock);
    ((struct server *)server)->counters[GAUGE_CONNECTIONS] += event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
    if (event != MHD_CONNECTION_NOTIFY_STARTED) {
        move(*context, NULL);
        g_free(*context);
        return;
    }
    /* The library tells of a connection's end before it closes the descriptor. */
    while (idle.length > 0 && idle.length >= settings->connections) {
        struct connection *oldest = g_queue_peek_head(&idle);
        shutdown(oldest->fd, SHUT_RDWR);
        move(oldest, NULL);
    }
    struct connection *fresh = *context = g_new(struct connection, 1);
    *fresh = (struct connection){
        {.data = fresh},
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        NULL};
    move(fresh, &idle);
}

static struct connection *connection_of(const struct exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

bool connection_begin_work(const struct exchange *exchange)
{
    HOLD(&lock);
    bool has_room = working.length < exchange->settings->connections;
    if (has_room && connection_of(exchange)->queue)
        move(connection_of(exchange), &working);
    return has_room;
}

void connection_end_work(const struct exchange *exchange)
{
    HOLD(&lock);
    if (connection_of(exchange)->queue)
        move(connection_of(exchange), &idle);
}
