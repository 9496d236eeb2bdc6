/* The samples of one run: taken, sent to the store, and kept for the report, which needs no store. */
#pragma once

#include "collect/process_table.h"

#include <stdint.h>
#include <sys/types.h>

struct recording_plan {
    const char *store;
    const struct settings *settings;
    int64_t interval_ms; /* 0 to begin fast and back off */
    pid_t front;
    const GArray *sockets; /* as in struct process_scope */
};

struct recording;

/* Records the descendants of this process. Takes the band, which may be NULL. Failures to write go to the
 * warner. */
struct recording *recording_new(const struct recording_plan *plan, pid_t command, int64_t started_at_ms,
                                struct side_band *band, const struct warner *warner, GError **error);
/* Only after recording_drain() has succeeded. */
void recording_free(struct recording *recording);

/* Fills in what to poll, and returns how long that may take before the next call to go on. */
int64_t recording_prepare_poll(const struct recording *recording, struct pollfd fds[EVENT_FDS]);
/* Takes in events, and a sample if one is due. */
void recording_go_on(struct recording *recording);
void recording_sample(struct recording *recording, bool is_last);

/* Waits for a child that has ended, and keeps what it used for the next sample. recording may be NULL. */
void recording_reap(struct recording *recording, pid_t child);
bool recording_is_busy(struct recording *recording);

/* False if the store has not taken all samples in time. */
bool recording_drain(struct recording *recording, int64_t timeout_ms);
/* The caller frees it. */
char *recording_report(struct recording *recording);
