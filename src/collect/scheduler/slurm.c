#include "collect/scheduler/scheduler.h"

/*
 * Version 1: /slurm[_NODE]/uid_UID/job_ID/...
 * Version 2: /system.slice/[NODE_]slurmstepd.scope/job_ID/...
 * Either may have a prefix. What lies below a user's own systemd is the user's to name, and no job.
 */
static bool job_in_cgroup(struct cursor path, int64_t *id)
{
    bool below_slurm = false;
    while (!cursor_done(path)) {
        struct cursor name = cursor_until(&path, '/');
        if (cursor_literal(&name, "user@"))
            return false;
        if (below_slurm && cursor_literal(&name, "job_"))
            return parse_natural(name, id) && *id > 0;
        below_slurm = below_slurm || cursor_find(&name, "slurm");
    }
    return false;
}

const struct scheduler scheduler_slurm = {
    .name = "slurm",
    .job_in_cgroup = job_in_cgroup,
    .job_variable = "SLURM_JOB_ID",
};
