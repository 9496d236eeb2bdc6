/* How much of a window each node could take work: it was sampled, and the scheduler had not taken it out. */
#pragma once

#include "analysis/uptime.h"

struct outage {
    struct window time;
    bool is_silent;
    const char *scheduler_state; /* NULL if the scheduler did not have it out */
};

struct availability {
    const char *cluster;
    const char *host;
    int64_t down_ms;
    GArray *outages; /* in the order of time, and apart */
    /* As in its spans: */
    const struct node *node;
    int64_t since_ms;
};

/* A struct availability for each host of the spans, and each that the scheduler had out, by cluster and host.
 */
GArray *availability_find(struct analysis *analysis, const struct record_filter *filter, const GArray *spans,
                          struct window window);
