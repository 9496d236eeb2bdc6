/* Turns the counters in a piece's rows into what was used since each row before: fills in piece->uses. */
#pragma once

#include "analysis/precedence.h"
#include "analysis/streams.h"

struct rating {
    struct piece *piece;
    struct streams *streams;
    struct precedence *precedence; /* NULL if the node has only this source, and it is not `run` */
    struct window window;
    struct window part;     /* rows outside this are left for another day */
    int64_t time_before_ms; /* of the source's last sample before the piece, or UNKNOWN */
    /* Whether a process that is older than the recording counts from its start, or only from then on. */
    bool counts_from_start;
    bool corrects_shells; /* in Sonar's rows */
};

void rates_of_sonar(struct rating *rating);
void rates_of_own(struct rating *rating);
