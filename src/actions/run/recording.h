/* The samples of one run: taken, sent to the store, and kept for the report, which needs no store. */
#pragma once

#include "actions/run/plan.h"
#include "collect/process_table.h"

#include <stdint.h>
#include <sys/types.h>

struct recording;

/* False outside a scheduler's job. Takes a label that is all zeros. */
bool job_label_of_self(struct job_label *job);

/*
 * Records the descendants of this process or, for ranks, of the reapers that its table is given. Takes the
 * band, which may be NULL. Failures to write go to the warner.
 */
struct recording *recording_new(const struct recording_plan *plan, pid_t command, int64_t started_at_ms,
                                struct side_band *band, const struct warner *warner, GError **error);
/* Only after recording_drain() has succeeded. */
void recording_free(struct recording *recording);

struct process_table *recording_processes(struct recording *recording);

/* Fills in what to poll, and returns how long that may take before the next call to go on. */
int64_t recording_prepare_poll(const struct recording *recording, struct pollfd fds[EVENT_FDS]);
/* Takes in events, and a sample if one is due. */
void recording_go_on(struct recording *recording);
void recording_sample(struct recording *recording, bool is_last);

/* False if the store has not taken all samples in time. */
bool recording_drain(struct recording *recording, int64_t timeout_ms);
/* The caller frees it. */
char *recording_report(struct recording *recording);
