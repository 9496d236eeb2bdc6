#include "collect/scheduler/scheduler.h"

/* /lsf/CLUSTER/job.ID[TASK].PID.TIME */
static enum cgroup_match match(struct cursor above, struct cursor name, struct job_label *label)
{
    if (!cursor_find(&above, "/lsf/") || !cursor_literal(&name, "job."))
        return CGROUP_IS_NO_JOB;
    return job_label_read_id(&name, label) && cursor_char(&name, '.') ? CGROUP_IS_JOB : CGROUP_IS_UNMAPPED;
}

const struct scheduler scheduler_lsf = {.name = "lsf", .match = match, .job_variable = "LSB_JOBID"};
