/* The samples of one run: taken, sent to the store, and kept for the report, which needs no store. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct recording_plan {
    const char *store;
    const char *cluster;
    int64_t interval_ms; /* 0 to begin fast and back off */
    pid_t caller;
};

struct recording;

/* Records the descendants of this process. Failures to write go to the warner. */
struct recording *recording_new(const struct recording_plan *plan, pid_t command, int64_t started_at_ms,
                                const struct warner *warner, GError **error);
/* Only after recording_drain() has succeeded. */
void recording_free(struct recording *recording);

/* How long it is until the next sample is due. */
int64_t recording_wait_ms(const struct recording *recording);
void recording_sample(struct recording *recording);

/* Waits for a child that has ended, and keeps what it used for the next sample. recording may be NULL. */
void recording_reap(struct recording *recording, pid_t child);
bool recording_is_busy(struct recording *recording);

/* False if the store has not taken all samples in time. */
bool recording_drain(struct recording *recording, int64_t timeout_ms);
/* The caller frees it. */
char *recording_report(struct recording *recording);
