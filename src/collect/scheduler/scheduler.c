#include "collect/scheduler/scheduler.h"

#include <glib.h>

static const struct scheduler *const schedulers[] = {&scheduler_slurm};

const struct scheduler *scheduler_from_cgroups(struct cursor cgroups, int64_t *id)
{
    /* On a node with both versions of cgroups, only some of the lines name the job. */
    while (!cursor_done(cgroups)) {
        struct cursor line = cursor_until(&cgroups, '\n');
        cursor_until(&line, ':');
        cursor_until(&line, ':');
        for (size_t i = 0; i < G_N_ELEMENTS(schedulers); i++)
            if (schedulers[i]->job_in_cgroup(line, id))
                return schedulers[i];
    }
    return NULL;
}

const struct scheduler *scheduler_from_environment(int64_t *id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(schedulers); i++) {
        const char *value = g_getenv(schedulers[i]->job_variable);
        if (value && parse_natural(cursor_of(value), id) && *id > 0)
            return schedulers[i];
    }
    return NULL;
}
