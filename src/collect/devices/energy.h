/* The energy of the processors and their memory, from RAPL, which only root may read. */
#pragma once

#include "collect/devices/flows.h"

struct energy;

/* Borrows the root. */
struct energy *energy_new(struct sysroot *root);
void energy_free(struct energy *energy);

/* Must be called as often as it says, since the counters wrap. */
int64_t energy_go_on(struct energy *energy);
/* Returns what a microsecond of CPU time is charged since the sample before, in millijoules, or NaN. */
double energy_sample(struct energy *energy, const struct flow_moment *moment, struct builder *builder);
