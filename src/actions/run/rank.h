/* A rank's side of its link to the node's sampler. It never waits for the sampler while its command runs. */
#pragma once

#include "actions/run/plan.h"
#include "collect/process_table.h"

struct rank {
    int sampler;
    pid_t root; /* of the run that all ranks of the sampler are in */
};

enum note_kind {
    NOTE_BEGINS,
    NOTE_CHILD_ENDED,
    NOTE_LEAVES
};

/* The sampler answers only the last kind, with a MESSAGE_REPORT. */
struct rank_note {
    enum note_kind kind;
    pid_t recorder;
    struct child_end end;
};

/* Starts the sampler if there is none. NULL outside a scheduler's job, or if that fails. */
struct rank *rank_join(const struct recording_plan *plan);
void rank_hang_up(struct rank *rank);
void rank_free(struct rank *rank);
typedef struct rank Rank;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rank, rank_free)

/* These are for its recorder. */
void rank_begin(const struct rank *rank);
void rank_reap(const struct rank *rank, pid_t child);
/* The node's last rank waits until all is saved, since its launcher then kills the sampler. True if this one
 * is to report. */
bool rank_leave(const struct rank *rank, const struct warner *warner);
