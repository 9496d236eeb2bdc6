/*
 * Preloaded to show a program a system that this one is not:
 *   PRETEND_TASKSTATS   a version of taskstats
 *   PRETEND_CLOCK       a file with the seconds by which the wall clock is stepped
 *   PRETEND_COARSE      the same for the coarse monotonic clock, by which libmicrohttpd times connections
 *   PRETEND_NAMES       a file that makes lookups of uids hang while it exists; afterwards all are "found"
 *   PRETEND_HUNG_FILE   a file's name, such as "cmdline", whose opening hangs for ever
 *   PRETEND_CPU_SLOTS   how many CPUs could be plugged in
 *   PRETEND_BACKLOG     how many connections can wait for a listener
 *   PRETEND_NO_TCP_DIAG if set, the kernel lacks the module that lists TCP sockets
 *   PRETEND_NO_WORDS    while this file exists, processes have no arguments or variables, as in an exec
 *   PRETEND_NO_CODE     the same for their code, which an exec maps before that
 *   PRETEND_SQLITE      how SQLite was built, as a pragma for each connection
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/genetlink.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/taskstats.h>
#include <pwd.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static void age_taskstats(int fd, char *message, ssize_t length)
{
    const char *version = getenv("PRETEND_TASKSTATS");
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    if (!version || protocol != NETLINK_GENERIC || length < (ssize_t)sizeof(struct taskstats) / 2 ||
        ((struct nlmsghdr *)(void *)message)->nlmsg_type <= GENL_ID_CTRL)
        return;
    for (ssize_t at = sizeof(struct nlmsghdr) + sizeof(struct genlmsghdr); at + 8 < length;) {
        struct nlattr *attribute = (struct nlattr *)(void *)(message + at);
        int type = attribute->nla_type & ~NLA_F_NESTED;
        if (type == TASKSTATS_TYPE_STATS)
            *(uint16_t *)(attribute + 1) = (uint16_t)strtol(version, NULL, 10);
        at += type == TASKSTATS_TYPE_AGGR_PID || attribute->nla_len < 4 ? 4 : (attribute->nla_len + 3) & ~3;
    }
}

static time_t clock_step(const char *variable)
{
    const char *path = getenv(variable);
    char text[32] = "";
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        (void)!read(fd, text, sizeof text - 1);
        close(fd);
    }
    return strtol(text, NULL, 10);
}

static bool file_exists(const char *variable)
{
    const char *path = getenv(variable);
    return path && access(path, F_OK) == 0;
}

static void zero_number(char *text, size_t length, const char *key)
{
    for (char *at = memmem(text, length, key, strlen(key)); at && at < text + length && *at != '\n'; at++)
        if (*at >= '1' && *at <= '9')
            *at = '0';
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's own names are reserved. */
ssize_t recv(int fd, void *buffer, size_t room, int flags)
{
    ssize_t length = syscall(SYS_recvfrom, fd, buffer, room, flags, NULL, NULL);
    if (length > 0)
        age_taskstats(fd, buffer, length);
    return length;
}

ssize_t send(int fd, const void *buffer, size_t length, int flags)
{
    enum {
        UNASSIGNED_PROTOCOL = 253
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request;
    if (length == sizeof request && getenv("PRETEND_NO_TCP_DIAG")) {
        memcpy(&request, buffer, length);
        request.body.sdiag_protocol = UNASSIGNED_PROTOCOL;
        buffer = request.head.nlmsg_type == SOCK_DIAG_BY_FAMILY ? &request : buffer;
    }
    return syscall(SYS_sendto, fd, buffer, length, flags, NULL, 0);
}

int recvmmsg(int fd, struct mmsghdr *messages, unsigned room, int flags, struct timespec *timeout)
{
    int count = (int)syscall(SYS_recvmmsg, fd, messages, room, flags, timeout);
    for (int i = 0; i < count; i++)
        age_taskstats(fd, messages[i].msg_hdr.msg_iov->iov_base, messages[i].msg_len);
    return count;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC_COARSE))
        now->tv_sec += clock_step(clock == CLOCK_REALTIME ? "PRETEND_CLOCK" : "PRETEND_COARSE");
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    int result = (int)syscall(SYS_gettimeofday, now, zone);
    now->tv_sec += clock_step("PRETEND_CLOCK");
    return result;
}

struct passwd *getpwuid(uid_t uid)
{
    static struct passwd found = {.pw_name = "found"};
    while (file_exists("PRETEND_NAMES"))
        usleep(50000);
    struct passwd *(*real)(uid_t) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "getpwuid");
    return getenv("PRETEND_NAMES") ? &found : real(uid);
}

/* A sanitizer calls this before dlsym() works. */
long real_sysconf(int name) __asm__("__sysconf");

long sysconf(int name)
{
    const char *slots = name == _SC_NPROCESSORS_CONF ? getenv("PRETEND_CPU_SLOTS") : NULL;
    return slots ? strtol(slots, NULL, 10) : real_sysconf(name);
}

int listen(int fd, int backlog)
{
    const char *most = getenv("PRETEND_BACKLOG");
    return (int)syscall(SYS_listen, fd, most ? strtol(most, NULL, 10) : backlog);
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    const char *hung = getenv("PRETEND_HUNG_FILE"), *slash = strrchr(path, '/');
    while (hung && slash && strcmp(slash + 1, hung) == 0)
        pause();
    if (slash && (strcmp(slash, "/cmdline") == 0 || strcmp(slash, "/environ") == 0) &&
        file_exists("PRETEND_NO_WORDS"))
        path = "/dev/null";
    return (int)syscall(SYS_openat, directory, path, flags, mode);
}

ssize_t pread(int fd, void *buffer, size_t room, off_t offset)
{
    ssize_t length = syscall(SYS_pread64, fd, buffer, room, offset);
    if (length > 0 && file_exists("PRETEND_NO_CODE")) {
        zero_number(buffer, (size_t)length, "VmExe:");
        zero_number(buffer, (size_t)length, "VmLib:");
    }
    return length;
}

int sqlite3_open_v2(const char *path, sqlite3 **handle, int flags, const char *system)
{
    __typeof__(&sqlite3_open_v2) real = NULL;
    __typeof__(&sqlite3_exec) run = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "sqlite3_open_v2");
    *(void **)&run = dlsym(RTLD_NEXT, "sqlite3_exec");
    const char *pragma = getenv("PRETEND_SQLITE");
    int result = real(path, handle, flags, system);
    return result == SQLITE_OK && pragma ? run(*handle, pragma, NULL, NULL, NULL) : result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
