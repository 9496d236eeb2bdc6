/* Load as a share of capacity, uptime and the queue: of clusters over time, or of nodes over a whole window.
 */
#pragma once

#include "analysis/activity.h"
#include "analysis/analysis.h"
#include "analysis/filter.h"

/* A figure that is not known is NaN. */
struct overview_row {
    const char *cluster;
    const char *host; /* NULL for a cluster */
    struct window time;
    /* Of the capacity that sent samples, so that downtime is not taken for idleness. */
    double mean_pct[ACTIVITY_LEVELS], peak_pct[ACTIVITY_LEVELS];
    double hours[ACTIVITY_LEVELS]; /* of cores and cards */
    double nodes, nodes_up, nodes_down_at_end;
    double cores, cards;
    double pending;
};

/* Both give a new array of struct overview_row, for the analysis's window. Each cluster gets at most about so
 * many. */
GArray *overview_over_time(struct analysis *analysis, const struct record_filter *filter, int64_t most_rows);
GArray *overview_of_nodes(struct analysis *analysis, const struct record_filter *filter);

/* The shortest round length that is at least this. */
int64_t round_step(int64_t least_ms);
