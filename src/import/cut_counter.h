/* A line that is cut inside its CPU time has lost a digit or more, which leaves at most a tenth. */
#pragma once

#include "base/cursor.h"

/* The most CPU time that a process with this lifetime mean is expected to use in a stretch. */
static inline double likely_most_cpu_ms(int64_t life_pct_micro, int64_t elapsed_ms)
{
    double cores = (double)life_pct_micro / MICRO / 100;
    return 2 * (cores > 1 ? cores : 1) * (double)elapsed_ms;
}

/* Whether a counter could be what is left of one that is likely after the reading before it. */
static inline bool cpu_time_may_be_cut(int64_t cpu_ms, int64_t before_ms, int64_t life_pct_micro,
                                       int64_t elapsed_ms)
{
    return cpu_ms < before_ms ||
           10 * (double)cpu_ms <= (double)before_ms + likely_most_cpu_ms(life_pct_micro, elapsed_ms);
}
