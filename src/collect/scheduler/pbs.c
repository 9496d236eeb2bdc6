#include "collect/scheduler/scheduler.h"

#include "base/text.h"

/*
 * Version 1: /pbs_jobs.service/jobid/ID[TASK].SERVER, or below /pbspro[.service] or /torque.
 * Version 2: /pbs_jobs.service/jobs/ID.TASK, or just ID.
 */
static enum cgroup_match match(struct cursor above, struct cursor name, struct job_label *label)
{
    bool is_version_2 = text_matches(cursor_of("*/pbs_jobs.service/jobs/"), above);
    bool is_job = is_version_2 || text_matches(cursor_of("*/pbs*/jobid/"), above) ||
                  text_matches(cursor_of("*/torque/"), above);
    if (!is_job && !text_matches(cursor_of("*/pbspro*/"), above))
        return CGROUP_IS_NO_JOB;
    if (!job_label_read_id(&name, label) || !(cursor_done(name) || cursor_char(&name, '.')))
        return is_job ? CGROUP_IS_UNMAPPED : CGROUP_IS_NO_JOB;
    int64_t task = 0;
    if (is_version_2 && parse_natural(name, &task) && task < INT64_MAX)
        label->task_plus_one = task + 1;
    return CGROUP_IS_JOB;
}

const struct scheduler scheduler_pbs = {.name = "pbs", .match = match, .job_variable = "PBS_JOBID"};
