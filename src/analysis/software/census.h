/* What jobs ran: from the summaries, and from blocks for the days that those lack or that the window cuts. */
#pragma once

#include "analysis/jobs.h"
#include "analysis/runs.h"
#include "analysis/software/node_day.h"

struct census;

struct census *census_new(struct analysis *analysis);
void census_free(struct census *census);
typedef struct census Census;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Census, census_free)

/* Makes the summaries anew for the days that have changed. */
bool census_refresh(struct census *census, GError **error);
/* The same for one of them, and for those that depend on it. */
bool census_refresh_day(struct census *census, struct node_day day, GError **error);

/* The rows of one job on one day, on all its nodes. */
typedef void job_day_handler(void *context, const struct software_row *rows, size_t count);

/* Goes through the window by days. Of the filter it uses the cluster and the hosts. XALT counts only for jobs
 * that we did not see. */
void census_walk(struct census *census, const struct record_filter *filter, job_day_handler *handler,
                 void *context);
/* Appends all its rows, whatever the window. */
void census_of_job(struct census *census, const struct job *job, GArray *rows);

const struct setup *census_setup(struct census *census, int64_t id);
/* May be NULL. */
const struct setup *census_setup_of_run(struct census *census, const struct run *run);
/* Of the builds with an id, the likeliest to have made a file. NULL if there is none. */
const struct build *census_build(struct census *census, const char *id, const char *path, const char *owner);
