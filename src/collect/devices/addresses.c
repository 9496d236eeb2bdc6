#include "collect/devices/addresses.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netpacket/packet.h>
#include <string.h>

static const uint8_t version_4_prefix[12] = {[10] = 0xff, [11] = 0xff};

struct address address_of(int family, const void *bytes)
{
    struct address address;
    size_t skipped = family == AF_INET ? sizeof version_4_prefix : 0;
    memcpy(address.bytes, version_4_prefix, sizeof version_4_prefix);
    memcpy(address.bytes + skipped, bytes, sizeof address.bytes - skipped);
    return address;
}

static bool is_version_4(const struct address *address)
{
    return memcmp(address->bytes, version_4_prefix, sizeof version_4_prefix) == 0;
}

const char *address_text(const struct address *address, char text[ADDRESS_TEXT_BYTES])
{
    return is_version_4(address)
               ? inet_ntop(AF_INET, address->bytes + sizeof version_4_prefix, text, ADDRESS_TEXT_BYTES)
               : inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_BYTES);
}

bool address_is_loopback(const struct address *address)
{
    return is_version_4(address) ? address->bytes[sizeof version_4_prefix] == IN_LOOPBACKNET
                                 : memcmp(address->bytes, &in6addr_loopback, sizeof address->bytes) == 0;
}

static int link_type_of(const struct ifaddrs *entry, const char *interface)
{
    for (; entry; entry = entry->ifa_next)
        if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET &&
            strcmp(entry->ifa_name, interface) == 0)
            return ((const struct sockaddr_ll *)(const void *)entry->ifa_addr)->sll_hatype;
    return 0;
}

GArray *addresses_list(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct own_address));
    struct ifaddrs *first = NULL;
    if (getifaddrs(&first) != 0)
        return all;
    for (const struct ifaddrs *entry = first; entry; entry = entry->ifa_next) {
        const void *socket_address = entry->ifa_addr;
        int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6)
            continue;
        struct own_address own = {
            .address =
                address_of(family, family == AF_INET
                                       ? (const void *)&((const struct sockaddr_in *)socket_address)->sin_addr
                                       : &((const struct sockaddr_in6 *)socket_address)->sin6_addr)};
        bool is_link_local = own.address.bytes[0] == 0xfe && (own.address.bytes[1] & 0xc0) == 0x80;
        own.is_reachable = !is_link_local && !address_is_loopback(&own.address);
        /* An alias has its interface's name, a colon and more. */
        g_strlcpy(own.interface, entry->ifa_name,
                  MIN(sizeof own.interface, strcspn(entry->ifa_name, ":") + 1));
        own.link_type = link_type_of(first, own.interface);
        g_array_append_val(all, own);
    }
    freeifaddrs(first);
    return all;
}

const struct own_address *addresses_find(const GArray *own, const struct address *address)
{
    for (guint i = 0; i < own->len; i++)
        if (memcmp(&g_array_index(own, struct own_address, i).address, address, sizeof *address) == 0)
            return &g_array_index(own, struct own_address, i);
    return NULL;
}
