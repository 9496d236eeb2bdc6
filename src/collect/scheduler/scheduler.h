/* How batch systems and container runtimes mark their jobs. A new one is a file and an entry in scheduler.c.
 */
#pragma once

#include "base/cursor.h"

#define JOB_NAME_BYTES 24

/* Births are in milliseconds since boot, which with the pid tells one process from all others. */
struct job_label {
    const struct scheduler *scheduler; /* NULL without a queue */
    int64_t id;
    int64_t birth_ms;          /* of the root of a job without a queue */
    int64_t task_plus_one;     /* in an array whose elements share one id, and otherwise 0 */
    char name[JOB_NAME_BYTES]; /* of a container, or an id that is no number; otherwise empty */
};

enum cgroup_match {
    CGROUP_IS_NO_JOB,
    CGROUP_IS_JOB,
    CGROUP_IS_UNMAPPED, /* it is the scheduler's, in a form that is not known */
};

struct scheduler {
    const char *name;
    /* Looks at one component of a path, given the part above it. Fills in a label that is all zeros. */
    enum cgroup_match (*match)(struct cursor above, struct cursor name, struct job_label *label);
    const char *job_variable; /* in a job's environment */
    bool is_below_users;      /* its cgroups are made by a user's own systemd */
};

extern const struct scheduler scheduler_slurm, scheduler_pbs, scheduler_lsf, scheduler_flux;
/* A container's label has a name, and neither scheduler nor id. */
bool container_match(struct cursor above, struct cursor name, struct job_label *label);

/* For a match: takes "ID" or "ID[TASK]" off the text. */
bool job_label_read_id(struct cursor *text, struct job_label *label);
void job_label_set_name(struct job_label *label, const char *prefix, struct cursor name);

/* Where a process's cgroups put it. A batch job goes before a container in it. */
struct placement {
    struct job_label job;
    bool in_container;
    bool is_unmapped;
};

/* Takes one hierarchy's path. Returns the length of its start that is the job's cgroup, or 0. */
size_t placement_of_path(struct cursor path, struct placement *placement);
/* Takes the text of /proc/PID/cgroup. */
struct placement placement_of(struct cursor cgroups);
/* From this process's own environment, which its user can set at will. */
bool job_label_from_environment(struct job_label *label);

bool job_label_equal(const struct job_label *left, const struct job_label *right);

/* Whether two labels that have cgroups are of one, though a container's may have no id yet. */
bool job_label_same_cgroup(const struct job_label *left, const struct job_label *right);

static inline bool job_label_has_cgroup(const struct job_label *label)
{
    return label->scheduler || label->name[0];
}

/* Numbers that last as long as the program's version, for saving a label. 0 is no scheduler. */
unsigned scheduler_number(const struct scheduler *scheduler);
const struct scheduler *scheduler_numbered(unsigned number);
