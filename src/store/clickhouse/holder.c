/* A holder binds an abstract socket of its name, which the kernel takes away however the process ends. */
#include "store/clickhouse/holder.h"

#include "base/files.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

struct holder {
    char *name;
    int socket;
};

/* Processes see each other's abstract sockets within one boot and one network namespace. NULL if unknown. */
static char *own_place(void)
{
    g_autofree char *boot = NULL;
    g_autofree char *network = g_file_read_link("/proc/self/ns/net", NULL);
    return network && g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL)
               ? g_strconcat(g_strchomp(boot), " ", network, " ", NULL)
               : NULL;
}

static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "jobsight-%s", name);
    return address;
}

struct holder *holder_new(void)
{
    g_autofree char *place = own_place();
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *name = g_strconcat(place ? place : "", id, NULL);
    struct sockaddr_un address = address_of(name);
    struct holder *holder = g_new(struct holder, 1);
    /* Without a listener, a stream socket would refuse a connection just as a missing one does. */
    holder->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_bound =
        holder->socket >= 0 && bind(holder->socket, (const struct sockaddr *)&address, sizeof address) == 0;
    holder->name = g_strdup(is_bound ? name : id);
    return holder;
}

void holder_free(struct holder *holder)
{
    if (!holder)
        return;
    if (holder->socket >= 0)
        close(holder->socket);
    g_free(holder->name);
    g_free(holder);
}

const char *holder_name(const struct holder *holder)
{
    return holder->name;
}

bool holder_has_ended(const char *name)
{
    g_autofree char *place = own_place();
    if (!place || !g_str_has_prefix(name, place))
        return false;
    struct sockaddr_un address = address_of(name);
    g_auto(FileDescriptor) probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && connect(probe, (const struct sockaddr *)&address, sizeof address) != 0 &&
           errno == ECONNREFUSED;
}
