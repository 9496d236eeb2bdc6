/* Tries all rules that raise alerts on a window. */
#pragma once

#include "query/job_row.h"
#include "store/alerts.h"

struct ended_job {
    const char *cluster, *user, *host; /* interned */
    int64_t id;
    struct window time;
    bool is_batch;
};

/* What to select for a window, since a job is judged as a whole. */
struct window survey_reach(struct window window);

/* A new array of struct alert, one for each time that a rule held, by their starts. It appends the jobs that
 * ended in the window to an array that may be NULL. */
GArray *survey_window(const struct selection *selection, struct window window, GArray *ended_jobs);
