/* The summaries of software: what each job ran on each node and day, with each setup and each list stored
 * once. */
#pragma once

#include "software/setup.h"
#include "software/stamp.h"
#include "store/index.h"

#include <math.h>

/* Times are in microseconds. Any may be NaN. */
enum usage {
    USAGE_RUNS,
    USAGE_PROCESSES,
    USAGE_CORE_US,
    USAGE_CPU_US,
    USAGE_NODE_US,
    USAGE_GPU_US,
    USAGE_JOB_US, /* its part of the job's time on the node */
    USAGE_ALLOCATED_CORE_US,
    USAGE_ALLOCATED_GPU_US,
    USAGES,
};

/* Unknown only if both are. */
static inline double usage_sum(double left, double right)
{
    return isnan(left) ? right : isnan(right) ? left : left + right;
}

/* Texts are interned, and "" is none. */
struct software_row {
    int64_t day_ms;
    const char *node; /* by its short name; none for XALT */
    const char *cluster, *user, *project;
    int64_t job;
    int64_t job_part; /* of a batch job its task plus one, and of any other its birth */
    bool is_batch;
    int64_t setup;
    int64_t tasks, threads; /* the latter may be 0 */
    double weight;          /* for how many runs each stands */
    double usage[USAGES];
};

typedef void software_row_handler(void *context, const struct software_row *row);

/* Those of the days that a window touches, in their order. */
bool software_rows_list(struct database *database, struct window window, software_row_handler *handler,
                        void *context, GError **error);
bool software_rows_of_job(struct database *database, struct node_day day, int64_t job,
                          software_row_handler *handler, void *context, GError **error);
/* serial tells apart the rows of one node and day. */
bool software_rows_put(struct database *database, const struct software_row *row, int64_t serial,
                       GError **error);
/* And the builds. */
bool software_rows_delete(struct database *database, struct node_day day, GError **error);

bool software_setup_put(struct database *database, int64_t id, const char *const parts[SETUP_PARTS],
                        GError **error);
/* The caller clears the parts. */
bool software_setup_get(struct database *database, int64_t id, char *parts[SETUP_PARTS], GError **error);

bool software_build_put(struct database *database, const char *node, const struct build *build,
                        int64_t serial, GError **error);
/* Adds a new struct build for each with an id. */
bool software_builds_get(struct database *database, const char *id, GPtrArray *builds, GError **error);

/* Deletes the setups and lists that no row names. */
bool software_drop_unused(struct database *database, GError **error);
