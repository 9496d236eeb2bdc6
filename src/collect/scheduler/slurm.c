#include "collect/scheduler/scheduler.h"

#include "base/job_ids.h"

/*
 * Version 1: /slurm[_NODE]/uid_UID/job_ID/...
 * Version 2: /system.slice/[NODE_]slurmstepd.scope/job_ID/..., or from Slurm 26.05 a SLUID for job_ID.
 * Either may have a prefix.
 */
static enum cgroup_match match(struct cursor above, struct cursor name, struct job_label *label)
{
    if (!cursor_find(&above, "slurm"))
        return CGROUP_IS_NO_JOB;
    if (job_id_parse_sluid(name, &label->id)) {
        job_label_set_name(label, "", name);
        return CGROUP_IS_JOB;
    }
    if (cursor_literal(&name, "job_"))
        return parse_natural(name, &label->id) && label->id > 0 ? CGROUP_IS_JOB : CGROUP_IS_UNMAPPED;
    /* Every job has steps, so what lies above this was one. */
    return cursor_literal(&name, "step_") ? CGROUP_IS_UNMAPPED : CGROUP_IS_NO_JOB;
}

const struct scheduler scheduler_slurm = {.name = "slurm", .match = match, .job_variable = "SLURM_JOB_ID"};
