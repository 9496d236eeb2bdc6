/* Who holds a turn, named so that other processes on its host can tell when it has ended. */
#pragma once

#include <stdbool.h>

struct holder;

struct holder *holder_new(void);
void holder_free(struct holder *holder);
const char *holder_name(const struct holder *holder);
/* False too if it cannot be told, as for a holder on another host. */
bool holder_has_ended(const char *name);
