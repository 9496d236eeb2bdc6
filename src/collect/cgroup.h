/* Where a job's cgroup is mounted, and the totals that the kernel keeps there, in either version. */
#pragma once

#include "collect/scheduler/scheduler.h"
#include "collect/sysroot.h"

enum hierarchy {
    HIERARCHY_UNIFIED, /* version 2 */
    HIERARCHY_CPUACCT,
    HIERARCHY_MEMORY,
    HIERARCHY_CPU,
    HIERARCHY_CPUSET,
    HIERARCHY_COUNT,
};

/* Below the sysroot. NULL where the job has none. */
struct cgroup_directories {
    char *of[HIERARCHY_COUNT];
};

/* Any may be UNKNOWN, as is a limit that is not set. */
struct cgroup_totals {
    int64_t cpu_us;
    int64_t resident_kib; /* anonymous and shared memory */
    int64_t cache_kib;
    int64_t kernel_peak_kib; /* the kernel's high-water mark, which takes in the cache */
    int64_t memory_limit_kib;
    int64_t cpu_limit_micro; /* the quota, in cores */
    int64_t allowed_cpus;
    int64_t oom_kills;
};

/* From the cgroups of a process. False if it is gone, or is not in that job. */
bool cgroup_find(struct sysroot *root, int64_t pid, const struct job_label *job,
                 struct cgroup_directories *directories);
void cgroup_directories_clear(struct cgroup_directories *directories);

/* False, with the totals untouched, if there is nothing to read. */
bool cgroup_read(struct sysroot *root, const struct cgroup_directories *directories,
                 struct cgroup_totals *totals);

/* Appends the pids (int64_t) in a cgroup and those below it. False if the directory is no cgroup. */
bool cgroup_list_processes(struct sysroot *root, const char *directory, GArray *pids);
