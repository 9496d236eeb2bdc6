/*
 * Forked workers and shared segments make the resident sizes of a job's processes add up to far more than it
 * holds. Proportional sizes add up, but are costly to read. So a job is surveyed now and then, and in between
 * each process is taken to share as much as it did at the last survey.
 */
#pragma once

#include "collect/process.h"

struct survey_budget {
    int64_t left_us;
    int64_t refilled_us; /* 0 before the first sample */
    guint next_job;      /* so that all get their turn */
};

/* Takes the processes of one sample, with their jobs and parents. */
void memory_shares_update(struct sysroot *root, const GPtrArray *processes, struct survey_budget *budget);

/* UNKNOWN if its job needs no shares. */
int64_t memory_share_kib(const struct process *process);
