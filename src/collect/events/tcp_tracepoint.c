#include "collect/events/tcp_tracepoint.h"

#include "base/cursor.h"
#include "base/files.h"

#include <fcntl.h>

#define FORMAT "events/sock/inet_sock_set_state/format"

/* The C library may be older than these calls. Their numbers are the same on all processors. */
enum {
    CALL_FSOPEN = 430,
    CALL_FSCONFIG = 431,
    CALL_FSMOUNT = 432,
    CLOSE_ON_EXEC = 1,
    CREATE = 6
};

enum field {
    FLAGS,
    NEW_STATE,
    PORT,
    PEER_PORT,
    LOCAL,
    PEER
};

static const struct {
    const char *name;
    size_t size;
} fields[TCP_TRACEPOINT_FIELDS] = {
    [FLAGS] = {" common_flags;", 1}, [NEW_STATE] = {" newstate;", 4},  [PORT] = {" sport;", 2},
    [PEER_PORT] = {" dport;", 2},    [LOCAL] = {" saddr_v6[16];", 16}, [PEER] = {" daddr_v6[16];", 16},
};

/* Where tracefs is not mounted, this makes a mount that is in no tree and ends with its descriptor. */
static int open_format(void)
{
    int fd = open("/sys/kernel/tracing/" FORMAT, O_RDONLY | O_CLOEXEC);
    fd = fd < 0 ? open("/sys/kernel/debug/tracing/" FORMAT, O_RDONLY | O_CLOEXEC) : fd;
    g_auto(FileDescriptor) context =
        fd < 0 && geteuid() == 0 ? (int)syscall(CALL_FSOPEN, "tracefs", CLOSE_ON_EXEC) : -1;
    g_auto(FileDescriptor) mount = context >= 0 && syscall(CALL_FSCONFIG, context, CREATE, NULL, NULL, 0) == 0
                                       ? (int)syscall(CALL_FSMOUNT, context, CLOSE_ON_EXEC, 0)
                                       : -1;
    return mount >= 0 ? openat(mount, FORMAT, O_RDONLY | O_CLOEXEC) : fd;
}

bool tcp_tracepoint_find(struct tcp_tracepoint *tracepoint)
{
    char buffer[4096];
    g_auto(FileDescriptor) fd = open_format();
    ssize_t length = fd < 0 ? 0 : read(fd, buffer, sizeof buffer);
    struct cursor format = cursor_over(buffer, (size_t)MAX(0, length)), text = format;
    bool is_found = cursor_find(&text, "\nID: ") && cursor_natural(&text, &tracepoint->id);
    for (int i = 0; is_found && i < TCP_TRACEPOINT_FIELDS; i++) {
        text = format;
        is_found = cursor_find(&text, fields[i].name) && cursor_literal(&text, "\toffset:") &&
                   cursor_natural(&text, &tracepoint->offsets[i]);
    }
    return is_found;
}

bool tcp_tracepoint_decode(const struct tcp_tracepoint *tracepoint, const uint8_t *record, size_t size,
                           struct endpoints *endpoints)
{
    enum {
        CONNECTING = 2,
        IN_INTERRUPT = 0x18
    };
    uint8_t flags = 0;
    int32_t state = 0;
    void *const places[TCP_TRACEPOINT_FIELDS] = {
        &flags, &state, &endpoints->port, &endpoints->peer_port, &endpoints->local, &endpoints->peer};
    for (int i = 0; i < TCP_TRACEPOINT_FIELDS; i++) {
        if ((size_t)tracepoint->offsets[i] + fields[i].size > size)
            return false;
        memcpy(places[i], record + tracepoint->offsets[i], fields[i].size);
    }
    endpoints->port = state == CONNECTING ? 0 : endpoints->port;
    return !(flags & IN_INTERRUPT);
}
