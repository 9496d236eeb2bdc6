/* The times in which a node sent samples without a break. */
#pragma once

#include "analysis/tracks.h"

struct stretch {
    struct window time;     /* from its first sample to its last */
    int64_t longest_gap_ms; /* that was no break, around then */
    bool gpus_fail;
};

struct sampling {
    int64_t given_ms; /* the interval; 0 to find the node's own, */
    int64_t found_ms; /* which is kept here from day to day */
};

/* Appends the struct stretch of one day's tracks of a node. A change in its cards' health ends one too. */
void stretches_add_day(GArray *stretches, const GPtrArray *tracks, struct sampling *sampling);
