/* What only the order of a job's points shows. */
#pragma once

#include "model/point.h"

struct memory_mark {
    int64_t time_ms;
    double kib;
};

struct trends {
    /* The latest steady rise of its memory: */
    int64_t rise_from_ms;
    struct memory_mark top, older, newer;
    int64_t gpu_busy_ms; /* when a card last worked, or 0 */
    int64_t gpu_idle_ms; /* the longest that none did after that */
    int64_t io_ms;       /* in which it read or wrote much */
};

void trends_add(struct trends *trends, const struct point *point);

static inline int64_t trends_rise_ms(const struct trends *trends)
{
    return trends->top.time_ms - trends->rise_from_ms;
}

/* Of the later part of the rise, since a program begins by loading its data. */
double trends_rise_kib_per_ms(const struct trends *trends);
