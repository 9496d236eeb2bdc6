/*
 * When a parent waits for a child, the kernel adds the child's whole CPU time and I/O to the parent's
 * counters. The ledger tells how much of that was already recorded under the child, so that only the rest
 * counts: the last moments of the child, and children too short to be sampled.
 */
#pragma once

#include "collect/process.h"

/* For a process that is seen for the first time, and has its role. */
void ledger_open(struct process *process, bool children_were_jobs);
/* For each process that has gone. Its chain of parents must be as it was at the sample before. */
void ledger_close(const struct process *ended);
/* For each process that is left, once all that have gone are closed. */
void ledger_settle(struct process *process, int64_t tick_ms);
