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
};

struct uptime_plan {
    struct window window;
    int64_t interval_ms; /* 0 to find each node's own */
};

/* Of struct uptime_span, by host, start, host before GPUs, and end. */
GArray *uptime_find(struct analysis *analysis, const struct scan_plan *scan, const struct uptime_plan *plan);
