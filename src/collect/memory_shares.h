/*
 * Forked workers and shared segments make the resident sizes of a job's processes add up to far more than it
 * holds. Proportional sizes add up, but are costly to read. So a job is surveyed now and then, and in between
 * each process is taken to share as much as it did at the last survey.
 */
#pragma once

#include "collect/details.h"

struct surveyor {
    struct sysroot *root;
    struct details *details;
    bool takes_all_jobs; /* and not only those whose sum could be far wrong */
    int64_t left_us;
    int64_t refilled_us; /* 0 before the first sample */
    guint next_job;      /* so that all get their turn */
};

/* Takes the living processes of one sample, with their jobs and parents. Sorts them. */
void memory_shares_update(struct surveyor *surveyor, GPtrArray *living);

/* UNKNOWN if its job needs no shares. */
int64_t memory_share_kib(const struct process *process);
