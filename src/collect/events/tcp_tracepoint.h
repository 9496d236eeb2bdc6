/* The kernel's tracepoint for TCP's changes of state, which tells whose a connection is however short it was.
 */
#pragma once

#include "collect/devices/addresses.h"

/* The changes that a process makes itself: it connects, closes, or closes with data unread. */
#define TCP_TRACEPOINT_FILTER                                                                                \
    "newstate == 2 || newstate == 4 || newstate == 9 || (newstate == 7 && (oldstate == 1 || oldstate == 8))"

enum {
    TCP_TRACEPOINT_FIELDS = 6
};

struct tcp_tracepoint {
    int64_t id;
    int64_t offsets[TCP_TRACEPOINT_FIELDS];
};

/* False without the privilege to read tracefs. */
bool tcp_tracepoint_find(struct tcp_tracepoint *tracepoint);
/* Of a connect, the port is 0. False if the record is not of the running process's doing. */
bool tcp_tracepoint_decode(const struct tcp_tracepoint *tracepoint, const uint8_t *record, size_t size,
                           struct endpoints *endpoints);
