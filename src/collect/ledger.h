/*
 * When a parent waits for a child, the kernel adds the child's whole CPU time and I/O to the parent's
 * counters. The ledger tells how much of that was already recorded under the child, so that only the rest
 * counts: the last moments of the child, and children that left no record.
 */
#pragma once

#include "collect/process.h"

/* For a process whose children so far were jobs of their own, or are recorded by other means. */
void ledger_write_off(struct process *process);
/* Whether a child whose end is booked is not yet in its counters, and so may be a zombie. */
bool ledger_misses_child(const struct process *process, int64_t tick_us);
/* Keeps what it is owed for another sample. */
void ledger_await_zombie(struct process *reaper);
/* Takes in what the exit records say that it used. */
void ledger_finish(struct process *ended);
/* For a process that has gone, once all that will be recorded of it is booked. Children come before parents.
 */
void ledger_close(const struct process *ended, struct process *reaper);
/*
 * For each process that is left at a sample. Returns the CPU time that came in from process->reaped_job, and
 * that no record explains.
 */
int64_t ledger_settle(struct process *process, int64_t tick_us);
/* What it has used since the last call, or UNKNOWN. The caller records that. */
void ledger_book(struct process *process, int64_t fresh[INHERITED_COUNT]);
