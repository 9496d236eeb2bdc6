/* IP addresses of both versions, and those of this network namespace. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ADDRESS_TEXT_BYTES 46

/* One of version 4 is mapped into version 6. */
struct address {
    uint8_t bytes[16];
};

struct address address_of(int family, const void *bytes);
const char *address_text(const struct address *address, char text[ADDRESS_TEXT_BYTES]);
bool address_is_loopback(const struct address *address);

struct endpoints {
    struct address local, peer;
    uint16_t port, peer_port;
};

struct own_address {
    struct address address;
    char interface[16];
    int link_type;     /* such as ARPHRD_ETHER; 0 if it is not known */
    bool is_reachable; /* from beyond its link */
};

/* Of struct own_address. */
GArray *addresses_list(void);
/* NULL if it is none of them. */
const struct own_address *addresses_find(const GArray *own, const struct address *address);
