/* What one `jobsight run` is to do. */
#pragma once

#include "query/verb.h"

#include <sys/types.h>

/*
 * The ranks that srun or mpirun start are no descendants of it. So each is started under a `jobsight run` of
 * its own, and those of one step on one node share a sampler.
 */
enum run_part {
    RUN_ALONE,       /* samples its descendants, and reports */
    RUN_OF_LAUNCHER, /* only reports, from the store */
    RUN_OF_RANK,
};

struct recording_plan {
    const struct request *request;
    enum run_part part;
    int64_t interval_ms; /* 0 to begin fast and back off */
    pid_t front;
    const GArray *sockets; /* as in struct process_scope */
    const char *step;      /* a name that the launcher and all its ranks know */
    int64_t step_ranks;    /* how many there are, if the last of them is to report; otherwise 0 */
    int notes;             /* listens for hooks; negative if none is in use */
    bool has_hook;
    char **command;
    struct rank *rank; /* NULL unless it is one */
};
