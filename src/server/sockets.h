#pragma once

#include "base/error.h"

#include <sys/types.h>

/* ADDRESS:PORT, a port on loopback, or unix:PATH. bound is the same with the port that it got. -1 if it
 * fails. */
int socket_listen(const char *place, char **bound, GError **error);
/* Its address or, if it returns true, "uid:NUMBER" on a Unix socket. */
bool socket_name_peer(int fd, char *name, size_t size, uid_t *uid);
