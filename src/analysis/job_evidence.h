/* How well a job was watched. */
#pragma once

#include "analysis/jobs.h"

struct job_evidence {
    bool is_known;
    bool has_starts; /* of all processes, all the time */
    bool has_ends;
    bool has_all_tcp;
    const char *gpu_failure; /* the analysis's; may be NULL */
    int64_t lost_events;     /* on its nodes, of any job */
};

struct job_evidence job_evidence(struct analysis *analysis, const struct job *job);
