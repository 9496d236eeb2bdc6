/* Where the scheduler's records change which jobs there are. */
#pragma once

#include "analysis/allocation_book.h"
#include "analysis/job_search.h"

/* Nodes see only a job's id. This makes a job of each run of one that was requeued. */
void jobs_split_runs(struct job_list *list, const struct scan_plan *plan, struct allocation_book *book);

/* For a run that has begun and has no samples. The caller frees it. */
struct job *job_of_allocation(struct analysis *analysis, const struct allocation *allocation);
/* Adds those in the analysis's window that the list lacks. The records are read from the days of a window. */
void jobs_add_unsampled(struct job_list *list, const struct record_filter *filter,
                        struct allocation_book *book, struct window days);
