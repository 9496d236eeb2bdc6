/* How much each of many may do in a period. From any thread. */
#pragma once

#include "base/locks.h"

struct allowance {
    int64_t most, period_ms;
    pthread_mutex_t lock;
    GHashTable *used;
    int64_t began_ms;
};

#define ALLOWANCE(most, period_ms)                                                                           \
    {                                                                                                        \
        most, period_ms, PTHREAD_MUTEX_INITIALIZER, NULL, 0                                                  \
    }

/* False, and nothing is spent, if it would be too much. A negative amount is given back. */
bool allowance_spend(struct allowance *allowance, const char *who, int64_t amount);
/* For a limit that is a setting. */
bool allowance_spend_within(struct allowance *allowance, const char *who, int64_t amount, int64_t most);
