#include "note/note.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* System calls are made directly: the C library's can cancel a thread, and other preloads replace them. */

#define FIRST_ORDINARY_UID 1000

struct note note_begin(char *buffer, size_t size)
{
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
    const struct note_head head = {NOTE_VERSION, (int32_t)syscall(SYS_getppid),
                                   now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000};
    memcpy(buffer, &head, sizeof head);
    return (struct note){buffer, sizeof head, size};
}

void note_add(struct note *note, enum note_tag tag, const char *text, size_t length)
{
    if (length + 2 > note->size - note->length)
        return;
    note->data[note->length] = (char)tag;
    memcpy(note->data + note->length + 1, text, length);
    note->length += length + 2;
    note->data[note->length - 1] = '\0';
}

unsigned note_address(struct sockaddr_un *address, const char *name)
{
    size_t length = strlen(name);
    length = length < sizeof address->sun_path - 1 ? length : sizeof address->sun_path - 1;
    address->sun_family = AF_UNIX;
    address->sun_path[0] = '\0';
    memcpy(address->sun_path + 1, name, length);
    return (unsigned)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* Anyone can bind a free abstract address, so another ordinary user is told nothing. */
static bool is_trusted(long fd, uid_t own_uid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid < FIRST_ORDINARY_UID || peer.uid == own_uid);
}

/* A socket that reached nobody serves for the next try. */
static bool deliver(const struct note *note, const char *name, uid_t own_uid, long *fd)
{
    struct sockaddr_un address;
    unsigned length = note_address(&address, name);
    if (*fd < 0)
        *fd = syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || syscall(SYS_connect, *fd, &address, length) != 0)
        return false;
    bool is_sent = is_trusted(*fd, own_uid) &&
                   syscall(SYS_sendto, *fd, note->data, note->length, MSG_NOSIGNAL, NULL, 0) > 0;
    syscall(SYS_close, *fd);
    *fd = -1;
    return is_sent;
}

bool note_send(const struct note *note)
{
    int errnum = errno;
    /* A sandbox may kill a process for making a socket. */
    if (syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return false;
    uid_t uid = (uid_t)syscall(SYS_geteuid);
    char of_user[sizeof NOTE_AGENT_ADDRESS "-4294967295"] = NOTE_AGENT_ADDRESS "-";
    char *digit = of_user + sizeof NOTE_AGENT_ADDRESS;
    for (uid_t rest = uid; rest >= 10; rest /= 10)
        digit++;
    for (uid_t rest = uid; *digit != '-'; rest /= 10)
        *digit-- = (char)('0' + rest % 10);

    long fd = -1;
    const char *of_run = getenv(NOTE_RUN_VARIABLE);
    bool is_taken = of_run && deliver(note, of_run, uid, &fd);
    is_taken |= deliver(note, NOTE_AGENT_ADDRESS, uid, &fd) || deliver(note, of_user, uid, &fd);
    if (fd >= 0)
        syscall(SYS_close, fd);
    errno = errnum;
    return is_taken;
}
