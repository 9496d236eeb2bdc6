/* Listens, and takes each request from its head to its reply. */
#pragma once

#include "server/server.h"

struct listener;

/* ADDRESS:PORT, a port on loopback, or unix:PATH. It says where it listens. */
struct listener *listener_start(struct server *server, const char *place, GError **error);

void listener_stop(gpointer data);
