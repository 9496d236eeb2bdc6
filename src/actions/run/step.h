/*
 * The ranks of a step share nothing but the store. Each sampler leaves a mark there, in steps/NAME, that says
 * which job it is in and how many of its ranks have ended.
 */
#pragma once

#include "actions/run/plan.h"

/* These return a name for the caller to free. */
char *step_name_check(const char *given);
/* NULL unless srun started this very process, as one of several. */
char *step_of_own_task(int64_t *ranks);

/* Returns how many ranks have ended on all nodes together. */
int64_t step_mark(const struct recording_plan *plan, int64_t ended_ranks);
/* Removes the marks. Of several that try at once, one gets the report and the others an empty text. The
 * caller frees it. */
char *step_report(const struct recording_plan *plan, bool has_succeeded, const struct warner *warner);
