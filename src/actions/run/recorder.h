/* The process that starts the command, waits for all its descendants and records them. */
#pragma once

#include "actions/run/link.h"
#include "actions/run/recording.h"

/* Returns when the last descendant has ended. */
void recorder_run(int link, const struct launch *launch, const struct recording_plan *plan);
