/* Charges each TCP socket's bytes to the process that has it open, and adds them up by job, interface and
 * peer. */
#include "collect/table/private.h"

#include "base/files.h"
#include "base/order.h"
#include "collect/descriptors.h"
#include "collect/devices/tcp.h"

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
    MOST_PEERS = 256,
    MOST_NETWORKS = 256,
};

struct connection {
    struct tcp_socket socket;
    int64_t charged_sent, charged_received;
    struct owner owner;
    int64_t pid; /* 0 until it has an owner; -1 if only its job is known */
    char command[COMMAND_BYTES];
    int64_t seen_us;
    int searches;
    unsigned listing; /* the last that had it; of a destination, the last sample */
};

struct network {
    struct traffic *traffic;
    int64_t inode;
    struct tcp *tcp; /* NULL if it cannot be entered */
    GHashTable *connections;
    GHashTable *listeners;    /* some of those, by port */
    GHashTable *destinations; /* a copy of one to each peer and port; its pid is 0 if others went there too */
    unsigned listing;
    unsigned used_at_sample;
    int64_t listed_bytes;
    bool is_listed;
    struct connection tenant; /* of a namespace that has had only one job; otherwise its pid is 0 */
    bool has_had_tenant;
};

struct link {
    struct owner owner;
    char device[32];
    char peer[ADDRESS_TEXT_BYTES]; /* empty for verbs */
    int64_t sent, received;
};

struct traffic {
    struct process_table *table;
    int64_t own_inode;
    GHashTable *networks;
    GHashTable *links;
    int64_t met_ms; /* its newest process; these two are on the monotonic clock */
    int64_t looked_ms;
    int64_t saved_us;
    bool is_busy;
};

static guint link_hash(gconstpointer key)
{
    return (guint)hash_step(g_str_hash(((const struct link *)key)->peer),
                            (uint64_t)((const struct link *)key)->owner.job.id);
}

static gboolean link_equal(gconstpointer a, gconstpointer b)
{
    const struct link *left = a, *right = b;
    return owner_equal(&left->owner, &right->owner) && strcmp(left->device, right->device) == 0 &&
           strcmp(left->peer, right->peer) == 0;
}

static guint destination_hash(gconstpointer key)
{
    const struct tcp_socket *socket = key;
    uint64_t low = 0;
    memcpy(&low, socket->peer.bytes + sizeof low, sizeof low);
    return (guint)hash_step(low, socket->peer_port);
}

static gboolean destination_equal(gconstpointer a, gconstpointer b)
{
    const struct tcp_socket *left = a, *right = b;
    return left->peer_port == right->peer_port && memcmp(&left->peer, &right->peer, sizeof left->peer) == 0;
}

static void network_free(gpointer data)
{
    struct network *network = data;
    tcp_close(network->tcp);
    g_hash_table_unref(network->listeners);
    g_hash_table_unref(network->destinations);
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
    *traffic = (struct traffic){
        table, namespace_of(table, table->own_pid, 1), g_hash_table_new_full(NULL, NULL, NULL, network_free),
        g_hash_table_new_full(link_hash, link_equal, g_free, NULL), .saved_us = MOST_SAVED_US};
    return traffic;
}

void traffic_free(struct traffic *traffic)
{
    g_hash_table_unref(traffic->networks);
    g_hash_table_unref(traffic->links);
    g_free(traffic);
}

static struct link *link_of(struct traffic *traffic, const struct owner *owner, const char *device,
                            const char *peer)
{
    struct link wanted = {.owner = *owner};
    g_strlcpy(wanted.device, device, sizeof wanted.device);
    g_strlcpy(wanted.peer, peer, sizeof wanted.peer);
    struct link *link = g_hash_table_lookup(traffic->links, &wanted);
    if (!link && *peer && g_hash_table_size(traffic->links) >= MOST_PEERS) {
        g_strlcpy(wanted.peer, OTHER_PEERS, sizeof wanted.peer);
        link = g_hash_table_lookup(traffic->links, &wanted);
    }
    if (!link)
        g_hash_table_add(traffic->links, link = memcpy(g_new(struct link, 1), &wanted, sizeof wanted));
    return link;
}

void traffic_note_verbs(struct traffic *traffic, const struct owner *owner, const char *adapter)
{
    link_of(traffic, owner, adapter, "");
}

static void charge(struct network *network, struct connection *connection)
{
    const struct tcp_socket *socket = &connection->socket;
    int64_t sent = socket->sent - connection->charged_sent,
            received = socket->received - connection->charged_received;
    if (!connection->pid || sent < 0 || received < 0 || (sent == 0 && received == 0))
        return;
    connection->charged_sent = socket->sent;
    connection->charged_received = socket->received;
    struct charges *charges = table_charges_of(network->traffic->table, &connection->owner, connection->pid,
                                               connection->command, connection->seen_us);
    if (!charges)
        return;
    charges_add(charges, CHARGE_SENT_BYTES, sent);
    charges_add(charges, CHARGE_RECEIVED_BYTES, received);
    const struct own_address *own = addresses_find(tcp_addresses(network->tcp), &socket->local);
    char text[ADDRESS_TEXT_BYTES];
    struct link *link = link_of(network->traffic, &connection->owner, own ? own->interface : "",
                                address_text(&socket->peer, text));
    link->sent += sent;
    link->received += received;
}

static bool stays_on_node(const struct network *network, const struct tcp_socket *socket)
{
    if (socket->is_listening)
        return address_is_loopback(&socket->local);
    return address_is_loopback(&socket->peer) ||
           memcmp(&socket->peer, &socket->local, sizeof socket->peer) == 0 ||
           addresses_find(tcp_addresses(network->tcp), &socket->peer);
}

static void take_owner(struct connection *connection, const struct connection *other)
{
    connection->owner = other->owner;
    connection->pid = other->pid;
    connection->seen_us = other->seen_us;
    memcpy(connection->command, other->command, sizeof connection->command);
}

static void take_listed(void *context, const struct tcp_socket *socket)
{
    struct network *network = context;
    const struct process_table *table = network->traffic->table;
    struct connection *connection = g_hash_table_lookup(network->connections, &socket->cookie);
    if (!connection && !stays_on_node(network, socket)) {
        connection = g_new0(struct connection, 1);
        connection->socket = *socket;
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
    if (g_hash_table_lookup(network->listeners, GUINT_TO_POINTER(connection->socket.port)) == connection)
        g_hash_table_remove(network->listeners, GUINT_TO_POINTER(connection->socket.port));
}

static void note_destination(struct network *network, const struct connection *connection)
{
    /* One that was closed before we saw it tells nothing. */
    if (connection->socket.is_listening || (!connection->pid && !connection->socket.inode) ||
        g_hash_table_contains(network->listeners, GUINT_TO_POINTER(connection->socket.port)))
        return;
    struct connection *known = g_hash_table_lookup(network->destinations, connection);
    if (!known)
        g_hash_table_add(network->destinations,
                         known = memcpy(g_new(struct connection, 1), connection, sizeof *known));
    if (known->pid && connection->pid && owner_equal(&known->owner, &connection->owner))
        take_owner(known, connection);
    else
        known->pid = 0;
    known->listing = network->traffic->table->sample_count;
}

static gboolean is_forgotten(gpointer destination, gpointer unused, gpointer table)
{
    (void)unused;
    return ((const struct process_table *)table)->sample_count -
               ((const struct connection *)destination)->listing >
           1;
}

/* Of one that has ended, the kernel no longer says whose it was. */
static const struct connection *likely_owner(const struct network *network, const struct tcp_socket *socket)
{
    const struct connection *listener =
                                g_hash_table_lookup(network->listeners, GUINT_TO_POINTER(socket->port)),
                            *alike = g_hash_table_lookup(network->destinations, socket);
    return listener ? listener : network->tenant.pid ? &network->tenant : alike && alike->pid ? alike : NULL;
}

static void take_ended(void *context, const struct tcp_socket *socket)
{
    struct network *network = context;
    struct connection unseen = {.socket = *socket},
                      *connection = g_hash_table_lookup(network->connections, &socket->cookie);
    if (socket->is_listening ||
        (connection ? connection->socket.is_listening : stays_on_node(network, socket)))
        return;
    connection = connection ? connection : &unseen;
    if (!connection->pid && likely_owner(network, socket))
        take_owner(connection, likely_owner(network, socket));
    connection->socket.sent = socket->sent;
    connection->socket.received = socket->received;
    charge(network, connection);
    g_hash_table_remove(network->connections, &socket->cookie);
}

struct owner_search {
    GHashTable *by_inode;
    const struct process *process;
};

static void give(struct connection *connection, const struct process *process, bool is_its_own)
{
    connection->owner = process->history.owner;
    connection->seen_us = process->read_us;
    connection->pid = is_its_own ? process->now.pid : -1;
    g_strlcpy(connection->command, is_its_own ? process_command(process) : UNATTRIBUTED_COMMAND,
              COMMAND_BYTES);
}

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
        give(connection, search->process, true);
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
        if (process && process_is_recorded(process))
            give(value, process, false);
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
        } else if (!connection->pid && connection->socket.inode && connection->searches < MOST_SEARCHES) {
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
        if (connection->pid)
            tcp_hear_of_ends(network->tcp);
        if (connection->pid && connection->socket.is_listening)
            g_hash_table_insert(network->listeners, GUINT_TO_POINTER(connection->socket.port), connection);
        if (connection->listing == network->listing)
            note_destination(network, connection);
        charge(network, connection);
    }
    tcp_drain_ends(network->tcp, take_ended, network);
}

static struct network *network_of(struct traffic *traffic, struct process *process)
{
    struct process_table *table = traffic->table;
    if (!process->net_namespace)
        process->net_namespace = namespace_of(table, process->now.pid, traffic->own_inode);
    struct network *network =
        g_hash_table_lookup(traffic->networks, GSIZE_TO_POINTER(process->net_namespace));
    if (network || g_hash_table_size(traffic->networks) >= MOST_NETWORKS)
        return network;
    g_autofree char *path = g_strdup_printf("%" PRId64 "/ns/net", process->now.pid);
    bool is_own = process->net_namespace == traffic->own_inode;
    g_auto(FileDescriptor) fd = is_own ? -1 : openat(table->root->proc_fd, path, O_RDONLY | O_CLOEXEC);
    if (!is_own && fd < 0)
        return NULL;
    network = g_new(struct network, 1);
    *network = (struct network){traffic,
                                process->net_namespace,
                                tcp_open(fd),
                                g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                g_hash_table_new(NULL, NULL),
                                g_hash_table_new_full(destination_hash, destination_equal, g_free, NULL),
                                .used_at_sample = table->sample_count};
    network->listed_bytes = network->tcp && is_own ? tcp_interface_bytes(network->tcp) : 0;
    /* An agent that is kept to a cgroup hears of the node's other sockets only once it has one of its own
     * there. */
    if (network->tcp &&
        !(is_own && (table->scope.cgroup || table_is_of_run(table) || policy_names_users(table->policy))))
        tcp_hear_of_ends(network->tcp);
    g_hash_table_insert(traffic->networks, GSIZE_TO_POINTER(network->inode), network);
    return network;
}

static bool is_on(const struct traffic *traffic)
{
    return traffic->table->root->live && traffic->table->policy->settings->tcp;
}

void traffic_meet(struct traffic *traffic, struct process *process)
{
    struct network *network = is_on(traffic) ? network_of(traffic, process) : NULL;
    if (!network)
        return;
    network->used_at_sample = traffic->table->sample_count;
    if (!process->history.is_sampled)
        traffic->met_ms = time_monotonic();
    if (network->inode == traffic->own_inode)
        return;
    bool is_alone = process_is_recorded(process) &&
                    (!network->has_had_tenant ||
                     (network->tenant.pid && owner_equal(&network->tenant.owner, &process->history.owner)));
    network->has_had_tenant = true;
    give(&network->tenant, process, false);
    network->tenant.pid = is_alone ? network->tenant.pid : 0;
}

/* A program tends to connect soon after it starts, so the looks grow further apart from then on. */
static int64_t next_look_ms(const struct traffic *traffic)
{
    int64_t soonest_ms = table_is_of_run(traffic->table) ? 10 : 100;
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
        if (is_busy)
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
        g_hash_table_foreach_remove(network->destinations, is_forgotten, table);
        /* Our sockets would keep a container's namespace alive. */
        if (table->sample_count - network->used_at_sample > 1)
            g_hash_table_iter_remove(&all);
    }
    for (guint i = 0; i < living->len + table->retired->len; i++)
        note_as_known(traffic, i < living->len ? living->pdata[i] : table->retired->pdata[i - living->len]);
}

void traffic_record(struct traffic *traffic, int64_t now_ms, struct builder *builder)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, traffic->links);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL); g_hash_table_iter_remove(&all)) {
        const struct link *link = key;
        struct record record;
        record_begin(&record, KIND_TRAFFIC, now_ms);
        table_describe_owner(traffic->table, &link->owner, &record);
        record_set_text(&record, METRIC_DEVICE, *link->device ? link->device : NULL);
        record_set_text(&record, METRIC_PEER, *link->peer ? link->peer : NULL);
        record_set(&record, METRIC_USES_VERBS, *link->peer ? UNKNOWN : 1);
        record_set(&record, METRIC_SENT_BYTES, *link->peer ? link->sent : UNKNOWN);
        record_set(&record, METRIC_RECEIVED_BYTES, *link->peer ? link->received : UNKNOWN);
        builder_add(builder, &record);
    }
}
