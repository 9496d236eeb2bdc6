/* The hook in a run's command. Unless it is in use, the command's environment is left as it is. */
#pragma once

#include "query/verb.h"

#include <sys/types.h>

/* Preloads it if --hook says so. Returns whether it is in use, by that or by the user's own LD_PRELOAD. */
bool hook_prepare(const struct request *request);
/* A descriptor at the address of the run that this process names, or -1. */
int hook_listen(pid_t front);
/* Tells the hooks of all that we start to send there. */
void hook_point_at(pid_t front);
