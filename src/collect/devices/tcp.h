/* The TCP sockets of one network namespace, with the bytes that each has carried. */
#pragma once

#include "collect/devices/addresses.h"

struct tcp_socket {
    uint64_t cookie;
    int64_t inode; /* these two are 0 once it is closed */
    int64_t uid;
    bool is_listening;
    struct endpoints at;
    int64_t sent, received;
};

struct tcp;

/* Takes a descriptor of a namespace, or -1 for our own. Another takes CAP_SYS_ADMIN. NULL on failure. */
struct tcp *tcp_open(int namespace_fd);
void tcp_close(struct tcp *tcp);

/* Of struct own_address. */
const GArray *tcp_addresses(const struct tcp *tcp);
/* Lists them anew now and then, if it is none of them. May be NULL. */
const struct own_address *tcp_find_local(struct tcp *tcp, const struct address *address);
/* All that its interfaces have carried, loopback apart. */
int64_t tcp_interface_bytes(const struct tcp *tcp);

typedef void tcp_handler(void *context, const struct tcp_socket *socket);

bool tcp_list(struct tcp *tcp, tcp_handler *handler, void *context);
/* From now on, the kernel tells the last counts of each socket that it destroys. */
void tcp_hear_of_ends(struct tcp *tcp);
void tcp_drain_ends(struct tcp *tcp, tcp_handler *handler, void *context);

/* Those that this process has open (struct tcp_socket), with only their cookies and bytes. */
GArray *tcp_list_own(void);
