/* How each batch system marks its jobs. A new one is a file and an entry in scheduler.c. */
#pragma once

#include "base/cursor.h"

struct scheduler {
    const char *name;
    bool (*job_in_cgroup)(struct cursor path, int64_t *id);
    const char *job_variable; /* in a job's environment */
};

extern const struct scheduler scheduler_slurm;

/* Takes the text of /proc/PID/cgroup. NULL if no line of it names a job. */
const struct scheduler *scheduler_from_cgroups(struct cursor cgroups, int64_t *id);
/* From this process's own environment, which its user can set at will. */
const struct scheduler *scheduler_from_environment(int64_t *id);
