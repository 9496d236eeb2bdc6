#include "collect/scheduler/scheduler.h"

#include "base/job_ids.h"

/* A unit [imp-]shell-RANK-ID.service, where Flux runs its jobs through systemd. */
static enum cgroup_match match(struct cursor above, struct cursor name, struct job_label *label)
{
    (void)above;
    int64_t rank = 0;
    cursor_literal(&name, "imp-");
    if (!cursor_literal(&name, "shell-") || !cursor_natural(&name, &rank) || !cursor_char(&name, '-'))
        return CGROUP_IS_NO_JOB;
    struct cursor id = cursor_until(&name, '.');
    job_label_set_name(label, "", id);
    return cursor_equals(name, "service") && job_id_parse_f58(id, &label->id) ? CGROUP_IS_JOB
                                                                              : CGROUP_IS_UNMAPPED;
}

const struct scheduler scheduler_flux = {
    .name = "flux", .match = match, .job_variable = "FLUX_JOB_ID", .is_below_users = true};
