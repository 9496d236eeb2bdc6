/* What a site says of one of its projects, for one period. */
#pragma once

#include "base/times.h"

/* Texts are interned, and "" is none. Figures may be NaN. */
struct project {
    const char *name; /* Slurm's account, in lower case as Slurm has it */
    const char *leader, *discipline;
    const char *cluster;         /* on which it is to run */
    struct window period;        /* ALL_TIME if none is given */
    double cpu_hours, gpu_hours; /* that were granted, or asked for in vain */
    double publications;
    bool is_denied;
};
