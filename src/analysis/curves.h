/* A job's or a node's use over time, reduced to the width of a chart. */
#pragma once

#include "analysis/activity.h"
#include "analysis/jobs.h"

enum curve_figure {
    CURVE_READ = ACTIVITY_LEVELS, /* bytes a second */
    CURVE_WRITTEN,
    CURVE_FIGURES,
};

/* A figure that is not known is NaN. */
struct curve_point {
    const char *name; /* interned */
    struct window time;
    double mean[CURVE_FIGURES], peak[CURVE_FIGURES];
};

enum curves_by {
    CURVES_BY_NODE,
    CURVES_BY_COMMAND,
    CURVES_BY_CARD,
};

struct curve_plan {
    enum curves_by by;
    struct window window;
    int64_t most_points; /* of each curve */
    size_t left_out;     /* is set: the curves between the busiest and the least busy, or the commands in
                            "(others)" */
};

/* These give a new array of struct curve_point, by curve and time. The scan should select little but the job.
 */
GArray *curves_of_job(struct analysis *analysis, const struct scan_plan *scan, const struct job *job,
                      struct curve_plan *plan);
GArray *curves_of_cards(struct analysis *analysis, const struct node *node, struct curve_plan *plan);
