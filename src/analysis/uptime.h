/* When nodes and their cards were up, as far as their samples show. */
#pragma once

#include "analysis/scan.h"

struct uptime_span {
    const struct node *node; /* NULL for a host that only the configuration knows */
    const char *host;
    const char *cluster;
    struct window time;
    bool is_of_gpus;
    bool is_up;
    int64_t
        since_ms; /* in a quick answer, the first sample of a node that is new in the window; otherwise 0 */
};

struct uptime_plan {
    struct window window;
    int64_t interval_ms; /* 0 to find each node's own */
    bool is_quick;       /* from summaries, which go by each node's own interval */
};

/* Of struct uptime_span, by host, start, host before GPUs, and end. */
GArray *uptime_find(struct analysis *analysis, const struct scan_plan *scan, const struct uptime_plan *plan);
/* The analysis's window, from the first sample that any of the nodes sent until what summaries know. */
struct window uptime_known_window(struct analysis *analysis, const struct record_filter *filter);
