/*
 * A summary is one whole job with no filter. It stands for the job wherever the window and the filter leave
 * all of it in. The jobs that they cut, and those with new samples, are read from blocks.
 */
#pragma once

#include "analysis/job_search.h"

/* So far before a window, the samples of a job that is kept whole are looked for. */
#define LONGEST_WHOLE_JOB_MS (31 * DAY_MS)

/* Makes them anew for all jobs that have samples on these days, unless their ids are in a set, to which it
 * adds them. */
bool job_summaries_refresh(struct analysis *analysis, const struct day_set *stale, GHashTable *met,
                           GError **error);

/* Lets a search for one user's jobs stop once it surely has the last few to start of those that pass a test.
 */
struct job_limit {
    size_t count;
    bool (*passes)(void *context, const struct job *job);
    void *context;
};

/* What jobs_search() gives, from summaries where they serve. limit may be NULL. */
struct job_list *jobs_gather(struct analysis *analysis, const struct scan_plan *plan,
                             const struct job_limit *limit);
