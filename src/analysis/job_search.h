/* Finds jobs by scanning their samples. */
#pragma once

#include "analysis/job_list.h"

/* Watches a search for jobs. Any of the functions may be NULL. They only borrow the job. */
struct job_observer {
    void *context;
    reading_handler *on_reading;
    void (*on_point)(void *context, const struct job *job, const struct point *point);
};

/* Adds the jobs to the list, and sorts it. observer may be NULL. */
void jobs_search(struct job_list *list, const struct scan_plan *plan, const struct job_observer *observer);
/* The same as an array of struct job, where there are few. */
GPtrArray *jobs_find(struct analysis *analysis, const struct scan_plan *plan,
                     const struct job_observer *observer);
