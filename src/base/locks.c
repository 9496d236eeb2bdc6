#include "base/locks.h"

#include "base/times.h"

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t wait_ms)
{
    int64_t until_ms = time_monotonic() + wait_ms;
    return pthread_cond_timedwait(condition, lock,
                                  &(struct timespec){until_ms / SECOND_MS, until_ms % SECOND_MS * 1000000}) ==
           0;
}
