/* The jobs that have cgroups of their own: their totals, and what their processes' records leave unexplained.
 */
#pragma once

#include "collect/cgroup.h"
#include "collect/process.h"

/* The part that outlasts a restart. Times are since boot. */
struct job_account {
    struct owner owner;

    int64_t alive_us;     /* when it last had a process */
    int64_t explained_us; /* the CPU time that is recorded for it */
    int64_t deficit_us;   /* what the cgroup had beyond that at the sample before */
    int64_t deficit_since_us;
    int64_t counter_us; /* the cgroup's, at the last reading */
};

struct job_cgroup {
    struct job_account account;
    struct cgroup_directories directories;
    struct cgroup_totals totals;
    bool is_found;
    bool has_totals; /* that are newer than the sample before */
    bool exists;     /* at the last reading */
    bool wants_reading;
    bool has_members; /* in this sample */
};

/* A set of struct job_cgroup. */
GHashTable *job_cgroups_new(void);
/* NULL if there is none. */
struct job_cgroup *job_cgroups_find(GHashTable *cgroups, const struct job_label *job);
struct job_cgroup *job_cgroups_add(GHashTable *cgroups, const struct job_account *account);
/* The job of a process whose placement names one. A container gets the pid of its first process as its id. */
const struct job_label *job_cgroups_join(GHashTable *cgroups, struct sysroot *root,
                                         const struct process *process);

void job_cgroup_read(struct job_cgroup *cgroup, struct sysroot *root);
/*
 * Once all of a sample is booked: the CPU time that no process explains, and since when it may have been
 * used. The caller records it.
 */
int64_t job_cgroup_take_unexplained(struct job_cgroup *cgroup, int64_t now_us, int64_t *since_us);
