/* The one thread that writes to the database: it moves the inbox in, merges, summarises, and thins. */
#pragma once

#include "server/server.h"

struct upkeep;

/* Takes the database. */
struct upkeep *upkeep_start(struct server *server, struct database *database);
/* Begins a round at once, if none is going on. */
void upkeep_wake(struct upkeep *upkeep);
/* The server must be stopping. */
void upkeep_stop(struct upkeep *upkeep);
