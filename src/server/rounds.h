/* Has the alerts judged and delivered now and then, each time by a process of its own. */
#pragma once

#include "server/server.h"

/* The server starts itself under this name, with the store as its argument. */
#define ROUND_NAME "jobsight-alerts"

int round_main(const char *store);

struct rounds;

struct rounds *rounds_start(struct server *server);
/* Call it once the server is stopping. A message that is on its way is let through. */
void rounds_stop(struct rounds *rounds);
