#include "server/sockets.h"

#include "base/cursor.h"
#include "base/files.h"

#include <netdb.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static int listen_at(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, address, length) == 0 && listen(fd, INT16_MAX) == 0))
        return fd;
    int errnum = errno;
    close(fd);
    errno = errnum;
    return -1;
}

/* Anyone may connect, since the kernel says who they are. */
static int listen_locally(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;
    errno = ENAMETOOLONG;
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return -1;
    g_autofree char *directory = g_path_get_dirname(path);
    /* /run is empty after a boot. */
    (void)mkdir(directory, 0755);
    g_auto(FileDescriptor) probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* A server that was killed leaves its own behind. */
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED)
        (void)unlink(path);
    int fd = listen_at((struct sockaddr *)&address, sizeof address);
    if (fd >= 0)
        (void)chmod(path, 0666);
    return fd;
}

static int listen_on_network(const char *place, char **bound, GError **error)
{
    const char *colon = strrchr(place, ':');
    g_autofree char *host =
        colon && colon > place
            ? g_strstrip(g_strdelimit(g_strndup(place, (size_t)(colon - place)), "[]", ' '))
            : g_strdup("127.0.0.1");
    const char *port = colon ? colon + 1 : place;
    struct addrinfo *found = NULL;
    int64_t number = 0;
    if (!parse_natural(cursor_of(port), &number) || number > UINT16_MAX ||
        getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0) {
        (void)fail_usage(error, "'%s' is not ADDRESS:PORT or unix:PATH", place);
        return -1;
    }
    int fd = listen_at(found->ai_addr, found->ai_addrlen);
    char taken[NI_MAXSERV] = "";
    if (fd < 0)
        (void)fail_errno(error, "cannot listen on %s", place);
    else if (getsockname(fd, found->ai_addr, &found->ai_addrlen) == 0)
        getnameinfo(found->ai_addr, found->ai_addrlen, NULL, 0, taken, sizeof taken, NI_NUMERICSERV);
    *bound = g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, taken);
    freeaddrinfo(found);
    return fd;
}

int socket_listen(const char *place, char **bound, GError **error)
{
    if (!g_str_has_prefix(place, "unix:"))
        return listen_on_network(place, bound, error);
    int fd = listen_locally(place + strlen("unix:"));
    if (fd < 0)
        (void)fail_errno(error, "cannot listen on %s", place);
    *bound = g_strdup(place);
    return fd;
}

bool socket_name_peer(int fd, char *name, size_t size, uid_t *uid)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    struct ucred peer;
    *name = '\0';
    if (getpeername(fd, (struct sockaddr *)&address, &length) != 0)
        return false;
    if (address.ss_family == AF_UNIX &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) {
        g_snprintf(name, size, "uid:%u", (unsigned)(*uid = peer.uid));
        return true;
    }
    getnameinfo((struct sockaddr *)&address, length, name, (socklen_t)size, NULL, 0, NI_NUMERICHOST);
    if (g_str_has_prefix(name, "::ffff:") && strchr(name, '.'))
        memmove(name, name + strlen("::ffff:"), strlen(name) - strlen("::ffff:") + 1);
    return false;
}
