/* Goes through all jobs of a window, in parts that each lie in one period. */
#pragma once

#include "analysis/job_shares.h"
#include "query/job_row.h"
#include "query/usage/tally.h"

struct usage_part {
    struct tally tally;
    struct job_row *row;
    size_t job_number;       /* from 1. A job's parts come together */
    const struct node *node; /* NULL unless they are split by node */
    int64_t time_ms;         /* the start of its period, or of the window if that is later */
    double wait_ms;          /* in the queue; NaN unless the job began in this part */
};

typedef void usage_handler(void *context, const struct usage_part *part);

/* What to select, so that the work at the window's edges is seen. */
struct window usage_reach(struct window window);
/* Leaves the analysis with another window. */
void usage_walk(const struct selection *selection, struct job_context *jobs, const struct split *split,
                usage_handler *handler, void *context);

/* May be NULL. */
const char *usage_project(const struct usage_part *part);
