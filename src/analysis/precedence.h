/*
 * Sources never add up. Where several saw the same processes on a node, `jobsight run` comes first, then a
 * run around it, then the agent, then Sonar. Learn from a source's pieces before asking about a later
 * source's.
 */
#pragma once

#include "analysis/streams.h"

struct precedence;

struct precedence *precedence_new(void);
void precedence_free(struct precedence *precedence);

void precedence_learn_run(struct precedence *precedence, const struct piece *piece);
/* Pieces must come in the order of time. */
void precedence_learn_agent(struct precedence *precedence, const struct piece *piece, int64_t interval_ms);

/* Whether a better source covers any of the stretch that a row of this series stands for. */
bool precedence_hides(const struct precedence *precedence, enum source source, const struct series *series,
                      struct window stretch);

/*
 * The nearest process above a run that outlives it inherits the run's counters when it ends. This takes them
 * out of what that process's ended children seem to have used in a stretch, beyond what was seen of them.
 */
void precedence_deduct_runs(struct precedence *precedence, const struct streams *streams,
                            const struct series *series, struct window stretch,
                            const double seen[COUNTER_COUNT], double gains[COUNTER_COUNT]);

/* Forgets what ended before a time. */
void precedence_prune(struct precedence *precedence, int64_t before_ms);
