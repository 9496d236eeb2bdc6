#include "actions/run/link.h"

#include "collect/sysroot.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The user may have closed a standard descriptor, whose number a new one would then get. */
static int above_standard(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

bool link_open(int ends[2])
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    ends[0] = above_standard(ends[0]);
    ends[1] = above_standard(ends[1]);
    return ends[0] >= 0 && ends[1] >= 0;
}

int link_socket(void)
{
    return above_standard(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

pid_t link_peer(int link)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() ? peer.pid
                                                                                                 : 0;
}

void link_send(int link, enum message_kind kind, int number, const char *text)
{
    struct message message = {.kind = kind, .number = number};
    g_strlcpy(message.text, text ? text : "", sizeof message.text);
    /* A front that is stopped reads nothing, and must not hold up the recorder. */
    (void)send(link, &message, offsetof(struct message, text) + strlen(message.text) + 1,
               MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool link_receive(int link, struct message *message)
{
    ssize_t length = 0;
    /* A side that leaves with messages unread resets the link once, and what it sent comes after that. */
    do
        length = recv(link, message, sizeof *message, 0);
    while (length < 0 && (errno == EINTR || errno == ECONNRESET));
    return length > (ssize_t)offsetof(struct message, text);
}

void launch_prepare(struct launch *launch, char **command)
{
    launch->command = command;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &launch->signal_mask);
    /* If the caller ignores SIGCHLD, there would be no children to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch->on_child);
}

int launch_exec(const struct launch *launch)
{
    sigaction(SIGCHLD, &launch->on_child, NULL);
    sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL);
    execvp(launch->command[0], launch->command);
    return errno;
}

int launch_failure(const struct launch *launch, int errnum, char **message)
{
    enum {
        CANNOT_EXECUTE = 126,
        NOT_FOUND = 127
    };
    bool is_shell_line = errnum == ENOENT && !launch->command[1] && strchr(launch->command[0], ' ');
    *message = g_strdup_printf("cannot run '%s': %s%s", launch->command[0], g_strerror(errnum),
                               is_shell_line ? "; for a shell's command line, use sh -c '...'" : "");
    return W_EXITCODE(errnum == ENOENT ? NOT_FOUND : CANNOT_EXECUTE, 0);
}

int signals_open(void)
{
    sigset_t all;
    sigfillset(&all);
    return above_standard(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
}
