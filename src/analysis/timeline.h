/* Sums the points of several nodes or recorders, whose samples do not fall at the same times. */
#pragma once

#include "model/point.h"

struct timeline {
    GArray *pending; /* NULL when there are none */
    bool has_several_tracks;
};

/* Adds one track's points, which are in the order of time. It may keep the array, and change it later. */
void timeline_add(struct timeline *timeline, GArray *points);

/*
 * Hands on the sums in the order of time. More points may come from complete_until_ms on, so a sampling round
 * that could still grow is held back.
 */
void timeline_flush(struct timeline *timeline, int64_t complete_until_ms, point_handler *handler,
                    void *context);

void timeline_clear(struct timeline *timeline);
