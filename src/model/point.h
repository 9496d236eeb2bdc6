/* What a process, a job or a node used at one moment, and in the stretch of time that ends there. */
#pragma once

#include "base/times.h"

#include <math.h>

/* Averaged over time. A percentage is of one core or card. */
enum level {
    LEVEL_CPU_PCT,
    LEVEL_VIRTUAL_KIB,
    LEVEL_RESIDENT_KIB,
    LEVEL_GPU_PCT,
    LEVEL_GPU_KIB,
    LEVEL_THREADS,
    LEVEL_GPU_SM_PCT,
    LEVEL_RUNNABLE,
    LEVEL_COUNT,
};

/* Added up over time. */
enum amount {
    AMOUNT_CPU_MS,
    AMOUNT_READ_BYTES,
    AMOUNT_WRITTEN_BYTES,
    /* The kernel counts those above for each process. The rest are charged to it at each sample. */
    COUNTER_COUNT,
    AMOUNT_SENT_BYTES = COUNTER_COUNT,
    AMOUNT_RECEIVED_BYTES,
    AMOUNT_CPU_MJ,
    AMOUNT_GPU_MJ,
    AMOUNT_COUNT,
};

#define KNOWN_LEVEL(level) (1U << (level))
#define KNOWN_AMOUNT(amount) (1U << (LEVEL_COUNT + (amount)))
#define KNOWN_GPU_SET (1U << (LEVEL_COUNT + AMOUNT_COUNT))
#define KNOWN_VERBS (KNOWN_GPU_SET << 1)

#define KIB_PER_GIB 1048576.0

/* Memory in GiB, and the rest as they are. */
static inline double level_in_field_unit(enum level level, double value)
{
    bool is_memory = level == LEVEL_VIRTUAL_KIB || level == LEVEL_RESIDENT_KIB || level == LEVEL_GPU_KIB;
    return is_memory ? value / KIB_PER_GIB : value;
}

/* Sonar's usual interval. A sample of Sonar's weighs as much as this much time of ours. */
#define SONAR_INTERVAL_MS (5 * MINUTE_MS)

struct point {
    int64_t time_ms;
    int64_t span_ms; /* for Sonar, its sampling interval around then */
    int64_t over_ms; /* for so long at the end of the span, all its processes had ended. Levels are over all
                        of it */
    double level[LEVEL_COUNT];
    double amount[AMOUNT_COUNT];
    double high_water_kib; /* that one process newly reached, perhaps between samples */
    int64_t gpu_set;
    uint32_t lane;      /* the index of its node */
    uint32_t processes; /* that were alive */
    uint32_t known;     /* what is unknown is zero above */
    bool gpu_failing;
    bool has_zombie;
    bool uses_verbs;
    bool is_instant; /* Sonar's: it stands for its moment, and weighs the same as any other */
};

static inline double point_weight(const struct point *point)
{
    return point->is_instant ? 1 : (double)point->span_ms / SONAR_INTERVAL_MS;
}

static inline int64_t point_start(const struct point *point)
{
    return point->is_instant ? point->time_ms : point->time_ms - point->span_ms;
}

/* The part of a point in which some process was alive. */
static inline struct point point_while_alive(const struct point *point)
{
    struct point alive = *point;
    int64_t over_ms = MIN(point->over_ms, point->span_ms - 1);
    alive.time_ms -= over_ms;
    alive.span_ms -= over_ms;
    alive.over_ms = 0;
    alive.level[LEVEL_CPU_PCT] *= (double)point->span_ms / (double)alive.span_ms;
    return alive;
}

/* Of the time in which some process was alive; NaN if it is unknown. */
static inline double point_per_second(const struct point *point, enum amount amount)
{
    return point->known & KNOWN_AMOUNT(amount)
               ? point->amount[amount] * SECOND_MS / (double)MAX(1, point->span_ms - point->over_ms)
               : NAN;
}

/* Adds what went on at the same time. */
static inline void point_add(struct point *sum, const struct point *part)
{
    for (int i = 0; i < LEVEL_COUNT; i++)
        sum->level[i] += part->level[i];
    for (int i = 0; i < AMOUNT_COUNT; i++)
        sum->amount[i] += part->amount[i];
    sum->high_water_kib = MAX(sum->high_water_kib, part->high_water_kib);
    sum->gpu_set |= part->gpu_set;
    sum->processes += part->processes;
    sum->known |= part->known;
    sum->gpu_failing |= part->gpu_failing;
    sum->has_zombie |= part->has_zombie;
    sum->uses_verbs |= part->uses_verbs;
}

typedef void point_handler(void *context, const struct point *point);
