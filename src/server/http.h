/* Listens, and takes each request from its head to its reply. */
#pragma once

#include "server/server.h"

struct listener;

/* ADDRESS:PORT, a port on loopback, or unix:PATH. It says where it listens. */
struct listener *listener_start(struct server *server, const char *place, GError **error);

void listener_stop(gpointer data);

/* Whether a listener would take the files with these paths. */
bool tls_files_check(const char *certificate, const char *key, GError **error);
