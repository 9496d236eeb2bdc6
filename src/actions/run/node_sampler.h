/* The one process that samples all ranks of a step on a node. */
#pragma once

#include "actions/run/plan.h"

/* Returns when its last rank has left. */
void node_sampler_run(int listener, const struct recording_plan *plan, int64_t started_at_ms);
