#include "collect/devices/tcp.h"

#include "base/cursor.h"
#include "base/files.h"
#include "base/times.h"
#include "collect/descriptors.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sched.h>

enum {
    STATE_SYN_RECEIVED = 3,
    STATE_TIME_WAIT = 6,
    STATE_CLOSED = 7,
    STATE_LISTENING = 10,
    ALL_STATES = (1 << 12) - 2,
    ENDS_BYTES = 4 << 20,
    MOST_ENDS_PER_DRAIN = 8192,
    ADDRESS_AGE_MS = 5 * SECOND_MS,
};

struct tcp {
    int list_fd, ends_fd, counters_fd;
    bool hears_of_ends;
    GArray *addresses;
    int namespace_fd;
    int64_t addressed_ms; /* on the monotonic clock */
};

static uint32_t buffer[32 << 8];

/* What is opened in a namespace stays there. */
static void do_in_namespace(struct tcp *tcp, void (*work)(struct tcp *tcp))
{
    g_auto(FileDescriptor) own_fd =
        tcp->namespace_fd < 0 ? -1 : open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    if (tcp->namespace_fd >= 0 && (own_fd < 0 || setns(tcp->namespace_fd, CLONE_NEWNET) != 0))
        return;
    work(tcp);
    if (tcp->namespace_fd >= 0 && setns(own_fd, CLONE_NEWNET) != 0)
        g_error("cannot return to our own network namespace");
}

static void list_addresses(struct tcp *tcp)
{
    g_clear_pointer(&tcp->addresses, g_array_unref);
    tcp->addresses = addresses_list();
}

static void open_sockets(struct tcp *tcp)
{
    tcp->list_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    tcp->ends_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    tcp->counters_fd = open("/proc/thread-self/net/dev", O_RDONLY | O_CLOEXEC);
    list_addresses(tcp);
}

struct tcp *tcp_open(int namespace_fd)
{
    struct tcp *tcp = g_new(struct tcp, 1);
    *tcp = (struct tcp){-1, -1, -1,
                        .namespace_fd = namespace_fd < 0 ? -1 : fcntl(namespace_fd, F_DUPFD_CLOEXEC, 0)};
    if (namespace_fd < 0 || tcp->namespace_fd >= 0)
        do_in_namespace(tcp, open_sockets);
    if (tcp->list_fd < 0)
        g_clear_pointer(&tcp, tcp_close);
    return tcp;
}

void tcp_close(struct tcp *tcp)
{
    if (!tcp)
        return;
    for (int i = 0, *fds = (int[]){tcp->list_fd, tcp->ends_fd, tcp->counters_fd, tcp->namespace_fd}; i < 4;
         i++)
        if (fds[i] >= 0)
            close(fds[i]);
    g_clear_pointer(&tcp->addresses, g_array_unref);
    g_free(tcp);
}

const GArray *tcp_addresses(const struct tcp *tcp)
{
    return tcp->addresses;
}

const struct own_address *tcp_find_local(struct tcp *tcp, const struct address *address)
{
    if (!addresses_find(tcp->addresses, address) && time_monotonic() - tcp->addressed_ms >= ADDRESS_AGE_MS) {
        tcp->addressed_ms = time_monotonic();
        do_in_namespace(tcp, list_addresses);
    }
    return addresses_find(tcp->addresses, address);
}

int64_t tcp_interface_bytes(const struct tcp *tcp)
{
    enum {
        SENT = 8
    };
    /* One read gives at most a page, which is about 30 interfaces. */
    g_autoptr(GString) all = g_string_new(NULL);
    for (ssize_t length; (length = pread(tcp->counters_fd, buffer, sizeof buffer, (off_t)all->len)) > 0;)
        g_string_append_len(all, (const char *)buffer, length);
    uint64_t sum = 0;
    for (struct cursor text = cursor_over(all->str, all->len); !cursor_done(text);) {
        struct cursor line = cursor_until(&text, '\n');
        cursor_skip_blanks(&line);
        bool is_loopback = cursor_equals(cursor_until(&line, ':'), "lo");
        for (int64_t field = 0, number = 0; !is_loopback && field <= SENT; field++) {
            cursor_skip_blanks(&line);
            if (cursor_natural(&line, &number) && field % SENT == 0)
                sum += (uint64_t)number;
        }
    }
    return (int64_t)(sum & INT64_MAX);
}

static void take_message(const struct nlmsghdr *message, tcp_handler *handler, void *context)
{
    const struct inet_diag_msg *head = (const void *)(message + 1);
    const uint8_t *at = (const uint8_t *)(head + 1), *end = (const uint8_t *)message + message->nlmsg_len;
    if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY || at > end)
        return;
    struct tcp_info info = {0};
    for (struct nlattr attribute; at + sizeof attribute <= end; at += (attribute.nla_len + 3) & ~3) {
        memcpy(&attribute, at, sizeof attribute);
        if (attribute.nla_len < sizeof attribute || attribute.nla_len > end - at)
            break;
        if (attribute.nla_type == INET_DIAG_INFO)
            memcpy(&info, at + sizeof attribute, MIN(sizeof info, attribute.nla_len - sizeof attribute));
    }
    handler(context, &(struct tcp_socket){
                         .cookie = (uint64_t)head->id.idiag_cookie[1] << 32 | head->id.idiag_cookie[0],
                         .inode = head->idiag_inode,
                         .uid = head->idiag_uid,
                         .is_listening = head->idiag_state == STATE_LISTENING,
                         .at = {address_of(head->idiag_family, head->id.idiag_src),
                                address_of(head->idiag_family, head->id.idiag_dst),
                                ntohs(head->id.idiag_sport), ntohs(head->id.idiag_dport)},
                         .sent = (int64_t)(info.tcpi_bytes_acked & INT64_MAX),
                         .received = (int64_t)(info.tcpi_bytes_received & INT64_MAX),
                     });
}

/* A listing that fails, as it does without the module tcp_diag, says so only in its last message. */
static int type_of(const struct nlmsghdr *message)
{
    bool has_status =
        message->nlmsg_type == NLMSG_DONE && message->nlmsg_len >= sizeof *message + sizeof(int);
    return has_status && *(const int *)(message + 1) < 0 ? NLMSG_ERROR : message->nlmsg_type;
}

/* Returns the type of the last message, or 0 if there is none. */
static int receive(int fd, tcp_handler *handler, void *context)
{
    struct sockaddr_nl sender = {0};
    ssize_t left =
        recvfrom(fd, buffer, sizeof buffer, 0, (struct sockaddr *)&sender, &(socklen_t){sizeof sender});
    int type = left > 0 || (left < 0 && errno == ENOBUFS) ? NLMSG_NOOP : 0;
    for (const struct nlmsghdr *message = (const void *)buffer;
         sender.nl_pid == 0 && left >= (ssize_t)sizeof *message && message->nlmsg_len >= sizeof *message &&
         message->nlmsg_len <= left;) {
        size_t step = (message->nlmsg_len + 3) & ~3U;
        type = type_of(message);
        take_message(message, handler, context);
        left -= (ssize_t)step;
        message = (const void *)((const uint8_t *)message + step);
    }
    return type;
}

static bool list_family(const struct tcp *tcp, uint8_t family, tcp_handler *handler, void *context)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_ext = 1 << (INET_DIAG_INFO - 1),
         .idiag_states = ALL_STATES & ~(1 << STATE_SYN_RECEIVED | 1 << STATE_TIME_WAIT | 1 << STATE_CLOSED)}};
    int type = send(tcp->list_fd, &request, sizeof request, 0) < 0 ? 0 : NLMSG_NOOP;
    while (type != 0 && type != NLMSG_DONE && type != NLMSG_ERROR)
        type = receive(tcp->list_fd, handler, context);
    return type == NLMSG_DONE;
}

bool tcp_list(struct tcp *tcp, tcp_handler *handler, void *context)
{
    /* A kernel may lack version 6. */
    bool is_listed = list_family(tcp, AF_INET, handler, context);
    return list_family(tcp, AF_INET6, handler, context) || is_listed;
}

void tcp_hear_of_ends(struct tcp *tcp)
{
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups = 1 << (SKNLGRP_INET_TCP_DESTROY - 1) |
                                              1 << (SKNLGRP_INET6_TCP_DESTROY - 1)};
    if (tcp->hears_of_ends || tcp->ends_fd < 0)
        return;
    (void)setsockopt(tcp->ends_fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ENDS_BYTES}, sizeof(int));
    tcp->hears_of_ends = bind(tcp->ends_fd, (const struct sockaddr *)&groups, sizeof groups) == 0;
    if (!tcp->hears_of_ends) {
        close(tcp->ends_fd);
        tcp->ends_fd = -1;
    }
}

void tcp_drain_ends(struct tcp *tcp, tcp_handler *handler, void *context)
{
    for (int count = 0;
         tcp->hears_of_ends && count < MOST_ENDS_PER_DRAIN && receive(tcp->ends_fd, handler, context) != 0;
         count++)
        continue;
}

static void add_own(void *sockets, int fd, const char *target)
{
    struct tcp_info info = {0};
    struct tcp_socket own = {0};
    if (!g_str_has_prefix(target, "socket:") ||
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_COOKIE, &own.cookie, &(socklen_t){sizeof own.cookie}) != 0)
        return;
    own.sent = (int64_t)(info.tcpi_bytes_acked & INT64_MAX);
    own.received = (int64_t)(info.tcpi_bytes_received & INT64_MAX);
    g_array_append_val((GArray *)sockets, own);
}

GArray *tcp_list_own(void)
{
    GArray *sockets = g_array_new(FALSE, FALSE, sizeof(struct tcp_socket));
    descriptors_walk_path(AT_FDCWD, "/proc/self/fd", add_own, sockets);
    return sockets;
}
