/* What a job's nodes recorded beside its processes: its cgroups' totals, and how well it was watched. */
#pragma once

#include "analysis/jobs.h"

/* Summed over its nodes. Each is NaN if no node has it. */
struct job_cgroup_totals {
    double cpu_ms;
    double resident_peak_kib; /* at a sample, without cache */
    double cache_peak_kib;
    double kernel_peak_kib;
    double memory_limit_kib;
    double cpu_limit_cores; /* the lesser of its quota and its CPUs */
    double oom_kills;
    const char *scheduler; /* these two are the analysis's, and may be NULL */
    const char *label;
    bool is_known;
};

struct job_evidence {
    bool is_known;
    bool has_starts; /* of all processes, all the time */
    bool has_ends;
    bool has_all_tcp;
    const char *gpu_failure; /* the analysis's; may be NULL */
    int64_t lost_events;     /* on its nodes, of any job */
};

struct job_cgroup_totals job_cgroup_totals(struct analysis *analysis, const struct job *job);
struct job_evidence job_evidence(struct analysis *analysis, const struct job *job);
