/* A job's latest sample on each of its nodes, as htop and nvtop would show it. Figures may be NaN. */
#pragma once

#include "analysis/jobs.h"

struct process_now {
    const struct node *node;
    int64_t pid;
    const char *command;
    char state;
    double cpu_pct, resident_kib, threads, gpu_pct;
};

/* These two are of all that ran there. */
struct node_now {
    const struct node *node;
    int64_t time_ms;
    double load[3];
    GArray *core_pcts; /* of double, by CPU number */
};

struct card_now {
    const struct node *node;
    int64_t index;
    double pct, sm_pct, kib, total_kib, watts, celsius, sent_bytes_s, received_bytes_s;
};

struct job_now {
    GArray *processes; /* the busiest first */
    GArray *nodes;
    GArray *cards;
};

/* The plan selects little else than the job, which has its details. */
struct job_now *job_now_find(struct analysis *analysis, const struct scan_plan *plan, const struct job *job);
void job_now_free(struct job_now *now);
