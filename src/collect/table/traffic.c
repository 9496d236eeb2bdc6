/* Charges each TCP socket's bytes to the process that has it open. */
#include "collect/table/private.h"

#include "base/files.h"
#include "collect/descriptors.h"
#include "collect/devices/tcp.h"
#include "collect/table/socket_claims.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    /* Sockets are also listed between samples while this much flows, to catch those that do not last. */
    NOTICEABLE_BYTES = 256 << 10,
    BUSY_LOOK_MS = 250,
    /* That takes one part in this many of a core, and what is left over can be saved up to a limit. */
    LISTING_BUDGET = 500,
    MOST_SAVED_US = 200000,
    MOST_LINKS_PER_LISTING = 50000,
    MOST_SEARCHES = 3,

    MOST_NETWORKS = 256,
    MOST_UNCLAIMED = 16384,
    /* A closed connection can take a while to deliver the last of its data. */
    CLAIM_MS = 20 * SECOND_MS,
};

struct connection {
    struct tcp_socket socket;
    int64_t charged_sent, charged_received;
    struct device_user by;
    int searches;
    unsigned listing; /* the last that had it */
};

struct network {
    struct traffic *traffic;
    int64_t inode;
    struct tcp *tcp; /* NULL if it cannot be entered */
    GHashTable *connections;
    GHashTable *listeners; /* some of those, by port */
    GArray *unclaimed;     /* ended ones, which events that are not yet drained may claim */
    unsigned listing;
    unsigned used_at_sample;
    int64_t listed_bytes;
    bool is_listed;
    struct device_user tenant; /* of a namespace that has had only one job; otherwise its pid is 0 */
    bool has_had_tenant;
};

struct traffic {
    struct process_table *table;
    int64_t own_inode;
    GHashTable *networks;

    struct socket_claims *claims;
    int64_t met_ms; /* its newest process; these three are on the monotonic clock */
    int64_t aged_ms;
    int64_t looked_ms;
    int64_t saved_us;
    bool is_busy;
};

static void network_free(gpointer data)
{
    struct network *network = data;
    tcp_close(network->tcp);
    g_hash_table_unref(network->listeners);
    g_array_unref(network->unclaimed);
    g_hash_table_unref(network->connections);
    g_free(network);
}

static int64_t namespace_of(const struct process_table *table, int64_t pid, int64_t otherwise)
{
    char path[48];
    struct stat status;
    g_snprintf(path, sizeof path, "%" PRId64 "/ns/net", pid);
    return fstatat(table->root->proc_fd, path, &status, 0) == 0 ? (int64_t)status.st_ino : otherwise;
}

struct traffic *traffic_new(struct process_table *table)
{
    struct traffic *traffic = g_new(struct traffic, 1);
    *traffic = (struct traffic){table,
                                namespace_of(table, table->own_pid, 1),
                                g_hash_table_new_full(NULL, NULL, NULL, network_free),

                                socket_claims_new(),
                                .met_ms = time_monotonic(),
                                .saved_us = MOST_SAVED_US};
    return traffic;
}

void traffic_free(struct traffic *traffic)
{
    g_hash_table_unref(traffic->networks);

    socket_claims_free(traffic->claims);
    g_free(traffic);
}

static void charge(struct network *network, struct connection *connection)
{
    const struct tcp_socket *socket = &connection->socket;
    int64_t sent = socket->sent - connection->charged_sent,
            received = socket->received - connection->charged_received;
    if (!connection->by.pid || sent < 0 || received < 0 || (sent == 0 && received == 0))
        return;
    connection->charged_sent = socket->sent;
    connection->charged_received = socket->received;
    struct charges *charges = table_charges_of(network->traffic->table, &connection->by);
    if (!charges)
        return;
    charges_add(charges, CHARGE_SENT_BYTES, sent);
    charges_add(charges, CHARGE_RECEIVED_BYTES, received);
    const struct own_address *own = tcp_find_local(network->tcp, &socket->at.local);
    links_add_tcp(network->traffic->table->links, &connection->by.owner, own ? own->interface : "",
                  &socket->at.peer, sent, received);
}

static bool stays_on_node(const struct network *network, const struct tcp_socket *socket)
{
    if (socket->is_listening)
        return address_is_loopback(&socket->at.local);
    return address_is_loopback(&socket->at.peer) ||
           memcmp(&socket->at.peer, &socket->at.local, sizeof socket->at.peer) == 0 ||
           (tcp_find_local(network->tcp, &socket->at.local) &&
            addresses_find(tcp_addresses(network->tcp), &socket->at.peer));
}

/* What an inherited socket carried before the run is not the run's. */
static struct connection connection_of(const struct process_table *table, const struct tcp_socket *socket)
{
    const GArray *inherited = table->scope.sockets;
    for (guint i = 0; inherited && i < inherited->len; i++) {
        const struct tcp_socket *before = &g_array_index(inherited, struct tcp_socket, i);
        if (before->cookie == socket->cookie)
            return (struct connection){*socket, before->sent, before->received, .searches = 0};
    }
    return (struct connection){.socket = *socket};
}

static void take_listed(void *context, const struct tcp_socket *socket)
{
    struct network *network = context;
    const struct process_table *table = network->traffic->table;
    struct connection *connection = g_hash_table_lookup(network->connections, &socket->cookie);
    if (!connection && !stays_on_node(network, socket)) {
        connection = g_new(struct connection, 1);
        *connection = connection_of(table, socket);
        /* What it carried before the agent began belongs to no interval. */
        if (table->sample_count == 0 && !table_is_of_run(table)) {
            connection->charged_sent = socket->sent;
            connection->charged_received = socket->received;
        }
        g_hash_table_add(network->connections, connection);
    }
    if (connection) {
        connection->socket = *socket;
        connection->listing = network->listing;
    }
}

static void forget(struct network *network, struct connection *connection)
{
    if (g_hash_table_lookup(network->listeners, GUINT_TO_POINTER(connection->socket.at.port)) == connection)
        g_hash_table_remove(network->listeners, GUINT_TO_POINTER(connection->socket.at.port));
}

static bool is_traced(const struct traffic *traffic)
{
    return side_band_has_tcp(traffic->table->band);
}

/* Of one that has no owner. A watched user's may be of a process that we have yet to meet. */
static bool is_foreign(const struct process_table *table, const struct connection *connection)
{
    int64_t uid = connection->socket.uid;
    bool is_watched = table_is_of_run(table) ? uid == getuid() : policy_watches(table->policy, uid, false);
    return connection->socket.inode && (!is_watched || connection->searches >= MOST_SEARCHES);
}

/* Without events, the connections that are seen must vouch for the short ones to the same place. */
static void claim(struct network *network, const struct connection *connection)
{
    const struct tcp_socket *socket = &connection->socket;
    if (socket->is_listening || g_hash_table_contains(network->listeners, GUINT_TO_POINTER(socket->at.port)))
        return;
    if (is_traced(network->traffic) && connection->by.pid)
        socket_claims_add(network->traffic->claims, &socket->at, &connection->by);
    else if (!is_traced(network->traffic) &&
             (connection->by.pid || is_foreign(network->traffic->table, connection)))
        socket_claims_add_destination(network->traffic->claims, &socket->at, &connection->by, INT32_MAX);
}

static void charge_ended(struct network *network, struct connection *connection, bool may_wait)
{
    struct socket_claims *claims = network->traffic->claims;
    const struct endpoints *at = &connection->socket.at;
    const struct connection *listener = g_hash_table_lookup(network->listeners, GUINT_TO_POINTER(at->port));
    struct device_user claimant = {0};
    if (socket_claims_take(claims, at, &claimant) || connection->by.pid) {
        connection->by = connection->by.pid ? connection->by : claimant;
    } else if (may_wait && network->unclaimed->len < MOST_UNCLAIMED) {
        g_array_append_vals(network->unclaimed, connection, 1);
    } else if (listener || !socket_claims_take_destination(claims, at, &connection->by)) {
        /* One that a server accepted has the server's port. */
        connection->by = listener ? listener->by : network->tenant;
    }
    charge(network, connection);
}

static void charge_unclaimed(struct network *network)
{
    for (guint i = 0; i < network->unclaimed->len; i++)
        charge_ended(network, &g_array_index(network->unclaimed, struct connection, i), false);
    g_array_set_size(network->unclaimed, 0);
}

static void take_ended(void *context, const struct tcp_socket *socket)
{
    struct network *network = context;
    struct connection unseen = connection_of(network->traffic->table, socket),
                      *connection = g_hash_table_lookup(network->connections, &socket->cookie);
    if (socket->is_listening ||
        (connection ? connection->socket.is_listening : stays_on_node(network, socket)))
        return;
    connection = connection ? connection : &unseen;
    connection->socket.sent = socket->sent;
    connection->socket.received = socket->received;
    charge_ended(network, connection, is_traced(network->traffic));
    g_hash_table_remove(network->connections, &socket->cookie);
}

/* For a socket of which only the job is known. */
static struct device_user job_of(const struct process *process)
{
    struct device_user user = device_user_of(process);
    user.pid = user.pid ? -1 : 0;
    g_strlcpy(user.command, UNATTRIBUTED_COMMAND, COMMAND_BYTES);
    return user;
}

void traffic_take_events(struct traffic *traffic, const GArray *events)
{
    for (guint i = 0; i < events->len; i++) {
        const struct side_band_event *event = &g_array_index(events, struct side_band_event, i);
        const struct process *process = table_find_with_retired(traffic->table, event->pid);
        struct device_user by = process ? device_user_of(process) : (struct device_user){0};
        by.seen_us = event->time_us;
        if (event->endpoints.port)
            socket_claims_add(traffic->claims, &event->endpoints, &by);
        else
            socket_claims_add_destination(traffic->claims, &event->endpoints, &by, 1);
    }
    GHashTableIter all;
    g_hash_table_iter_init(&all, traffic->networks);
    for (gpointer network; g_hash_table_iter_next(&all, NULL, &network);)
        charge_unclaimed(network);
}

struct owner_search {
    GHashTable *by_inode;
    const struct process *process;
};

static void match_descriptor(void *context, int fd, const char *target)
{
    (void)fd;
    struct owner_search *search = context;
    struct cursor text = cursor_of(target);
    int64_t inode = 0;
    struct connection *connection = cursor_literal(&text, "socket:[") && cursor_natural(&text, &inode)
                                        ? g_hash_table_lookup(search->by_inode, GSIZE_TO_POINTER(inode))
                                        : NULL;
    if (connection && process_is_recorded(search->process))
        connection->by = device_user_of(search->process);
    else if (connection)
        connection->searches = MOST_SEARCHES;
    g_hash_table_remove(search->by_inode, GSIZE_TO_POINTER(inode));
}

/* Where we may not see a user's descriptors, their sockets go to their one job, if they have only one. */
static void give_by_user(GHashTable *by_inode, GHashTable *unseen_users)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, by_inode);
    for (gpointer value; g_hash_table_iter_next(&all, NULL, &value);) {
        const struct process *process =
            g_hash_table_lookup(unseen_users, GSIZE_TO_POINTER(((struct connection *)value)->socket.uid));
        if (process)
            ((struct connection *)value)->by = job_of(process);
    }
}

static void find_owners(struct network *network, GHashTable *by_inode, GHashTable *uids)
{
    struct process_table *table = network->traffic->table;
    g_autoptr(GHashTable) unseen_users = g_hash_table_new(NULL, NULL);
    int64_t links = 0;
    /* New sockets tend to be young processes', and a child that has inherited one is the likelier user. */
    for (const GList *link = table->processes.tail;
         link && g_hash_table_size(by_inode) > 0 && links < MOST_LINKS_PER_LISTING; link = link->prev) {
        const struct process *process = link->data;
        gpointer uid = GSIZE_TO_POINTER(process->now.uid), earlier = NULL;
        if (!process->is_watched || process->end.is_gone || !g_hash_table_contains(uids, uid) ||
            (process->net_namespace && process->net_namespace != network->inode))
            continue;
        int64_t count = descriptors_walk(table->root, process->now.pid, match_descriptor,
                                         &(struct owner_search){by_inode, process});
        links += MAX(1, count);
        if (count < 0 && errno == EACCES && process->history.role == ROLE_PLAIN) {
            bool is_first = !g_hash_table_lookup_extended(unseen_users, uid, NULL, &earlier);
            bool is_alike = is_first || (earlier && owner_equal(&((struct process *)earlier)->history.owner,
                                                                &process->history.owner));
            g_hash_table_insert(unseen_users, uid, is_alike ? (gpointer)process : NULL);
        }
    }
    give_by_user(by_inode, unseen_users);
}

static void list_network(struct network *network, bool is_sample)
{
    g_autoptr(GHashTable) by_inode = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) uids = g_hash_table_new(NULL, NULL);
    GHashTableIter all;
    network->listing++;
    network->listed_bytes = tcp_interface_bytes(network->tcp);
    network->is_listed = tcp_list(network->tcp, take_listed, network);
    g_hash_table_iter_init(&all, network->connections);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        struct connection *connection = key;
        /* Word of its end can come a little after it has left the list. */
        if (network->listing - connection->listing > 2) {
            forget(network, connection);
            g_hash_table_iter_remove(&all);
        } else if (!connection->by.pid && connection->socket.inode && connection->searches < MOST_SEARCHES) {
            /* Its process may not be known to us until the next sample. */
            connection->searches += is_sample;
            g_hash_table_insert(by_inode, GSIZE_TO_POINTER(connection->socket.inode), connection);
            g_hash_table_add(uids, GSIZE_TO_POINTER(connection->socket.uid));
        }
    }
    find_owners(network, by_inode, uids);
    g_hash_table_iter_init(&all, network->connections);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        struct connection *connection = key;
        if (connection->by.pid)
            tcp_hear_of_ends(network->tcp);
        if (connection->by.pid && connection->socket.is_listening)
            g_hash_table_insert(network->listeners, GUINT_TO_POINTER(connection->socket.at.port), connection);
        if (connection->listing == network->listing)
            claim(network, connection);
        charge(network, connection);
    }
    tcp_drain_ends(network->tcp, take_ended, network);
}

static struct network *network_of(struct traffic *traffic, int64_t inode, int64_t pid)
{
    struct process_table *table = traffic->table;
    struct network *network = g_hash_table_lookup(traffic->networks, GSIZE_TO_POINTER(inode));
    if (network)
        network->used_at_sample = table->sample_count;
    if (network || g_hash_table_size(traffic->networks) >= MOST_NETWORKS)
        return network;
    g_autofree char *path = g_strdup_printf("%" PRId64 "/ns/net", pid);
    bool is_own = inode == traffic->own_inode;
    g_auto(FileDescriptor) fd = is_own ? -1 : openat(table->root->proc_fd, path, O_RDONLY | O_CLOEXEC);
    if (!is_own && fd < 0)
        return NULL;
    network = g_new(struct network, 1);
    *network = (struct network){traffic,
                                inode,
                                tcp_open(fd),
                                g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                g_hash_table_new(NULL, NULL),
                                g_array_new(FALSE, FALSE, sizeof(struct connection)),
                                .used_at_sample = table->sample_count};
    network->listed_bytes = network->tcp && is_own ? tcp_interface_bytes(network->tcp) : 0;
    /* The kernel tells of all ends. One who watches only some processes asks for that once it can have a use
     * for it. */
    if (network->tcp && (is_traced(traffic) || !(is_own && (table->scope.cgroup || table_is_of_run(table) ||
                                                            policy_names_users(table->policy)))))
        tcp_hear_of_ends(network->tcp);
    g_hash_table_insert(traffic->networks, GSIZE_TO_POINTER(network->inode), network);
    return network;
}

static bool is_on(const struct traffic *traffic)
{
    return traffic->table->root->live && traffic->table->policy->settings->tcp;
}

/* A connection may have ended by the time that we hear of its process. */
static void be_ready(struct traffic *traffic)
{
    if (is_on(traffic) && (is_traced(traffic) || table_is_of_run(traffic->table)))
        network_of(traffic, traffic->own_inode, traffic->table->own_pid);
}

void traffic_meet(struct traffic *traffic, struct process *process)
{
    if (is_on(traffic) && !process->net_namespace)
        process->net_namespace = namespace_of(traffic->table, process->now.pid, traffic->own_inode);
    struct network *network =
        is_on(traffic) ? network_of(traffic, process->net_namespace, process->now.pid) : NULL;
    if (!network)
        return;
    if (!process->history.is_sampled)
        traffic->met_ms = time_monotonic();
    if (network->inode == traffic->own_inode)
        return;
    bool is_alone = process_is_recorded(process) &&
                    (!network->has_had_tenant ||
                     (network->tenant.pid && owner_equal(&network->tenant.owner, &process->history.owner)));
    network->has_had_tenant = true;
    network->tenant = job_of(process);
    network->tenant.pid = is_alone ? network->tenant.pid : 0;
}

/* A program tends to connect soon after it starts, so the looks grow further apart from then on. */
static int64_t next_look_ms(const struct traffic *traffic)
{
    int64_t soonest_ms = is_traced(traffic) ? BUSY_LOOK_MS : table_is_of_run(traffic->table) ? 10 : 100;
    int64_t wait_ms = CLAMP((traffic->looked_ms - traffic->met_ms) / 20, soonest_ms,
                            traffic->is_busy ? BUSY_LOOK_MS : SECOND_MS);
    return traffic->looked_ms + CLAMP(-traffic->saved_us * LISTING_BUDGET / 1000, wait_ms, MINUTE_MS);
}

static void look(struct traffic *traffic)
{
    int64_t began_us = g_get_monotonic_time();
    traffic->is_busy = false;
    GHashTableIter all;
    g_hash_table_iter_init(&all, traffic->networks);
    for (gpointer value; g_hash_table_iter_next(&all, NULL, &value);) {
        struct network *network = value;
        bool is_busy = network->tcp &&
                       ABS(tcp_interface_bytes(network->tcp) - network->listed_bytes) >= NOTICEABLE_BYTES;
        if (is_busy && !is_traced(traffic))
            list_network(network, false);
        else if (network->tcp)
            tcp_drain_ends(network->tcp, take_ended, network);
        traffic->is_busy |= is_busy;
    }
    traffic->saved_us =
        MIN(traffic->saved_us + (began_us - traffic->looked_ms * 1000) / LISTING_BUDGET, MOST_SAVED_US) -
        (g_get_monotonic_time() - began_us);
    traffic->looked_ms = began_us / 1000;
}

int64_t process_table_follow_traffic(struct process_table *table)
{
    struct traffic *traffic = table->traffic;
    be_ready(traffic);
    if (!is_on(traffic) || g_hash_table_size(traffic->networks) == 0 ||
        (table->sample_count == 0 && !table_is_of_run(table)))
        return HOUR_MS;
    if (time_monotonic() >= next_look_ms(traffic))
        look(traffic);
    return MAX(1, next_look_ms(traffic) - time_monotonic());
}

static void note_as_known(struct traffic *traffic, struct process *process)
{
    const struct network *network =
        g_hash_table_lookup(traffic->networks, GSIZE_TO_POINTER(process->net_namespace));
    if (network && network->is_listed &&
        (traffic->table->sample_count > 0 || table_is_of_run(traffic->table))) {
        charges_add(&process->charges, CHARGE_SENT_BYTES, 0);
        charges_add(&process->charges, CHARGE_RECEIVED_BYTES, 0);
    }
}

void traffic_sample(struct traffic *traffic, const GPtrArray *living)
{
    struct process_table *table = traffic->table;
    be_ready(traffic);
    for (guint i = 0; i < living->len; i++)
        traffic_meet(traffic, living->pdata[i]);
    GHashTableIter all;
    g_hash_table_iter_init(&all, traffic->networks);
    for (gpointer value; g_hash_table_iter_next(&all, NULL, &value);) {
        struct network *network = value;
        /* With nothing sent or received, no socket's counts can have changed. */
        bool is_still = network->tcp && network->is_listed &&
                        tcp_interface_bytes(network->tcp) == network->listed_bytes &&
                        table->sample_count % SLOW_ROUND != 0;
        if (network->tcp && is_still)
            tcp_drain_ends(network->tcp, take_ended, network);
        else if (network->tcp)
            list_network(network, true);
        charge_unclaimed(network);

        /* Our sockets would keep a container's namespace alive. */
        if (table->sample_count - network->used_at_sample > 1)
            g_hash_table_iter_remove(&all);
    }
    if (time_monotonic() - traffic->aged_ms >= CLAIM_MS) {
        socket_claims_age(traffic->claims);
        traffic->aged_ms = time_monotonic();
    }
    for (guint i = 0; i < living->len + table->retired->len; i++)
        note_as_known(traffic, i < living->len ? living->pdata[i] : table->retired->pdata[i - living->len]);
}
