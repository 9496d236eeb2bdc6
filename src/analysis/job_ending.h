/* The command to name when a job has not ended well. */
#pragma once

#include "analysis/jobs.h"

#define LAST_MINUTES_MS (2 * MINUTE_MS)

struct job_ending {
    const char *command; /* the analysis's; NULL if none is known */
    const char *host;
    int64_t wait_status; /* UNKNOWN if it is only known to have been the last to end */
};

/* Of those that ended in the job's last minutes: the last that was killed, or else failed, or else ended. */
struct job_ending job_ending(struct analysis *analysis, const struct job *job);
