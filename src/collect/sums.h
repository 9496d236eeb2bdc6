/* Processes that have no records of their own, added up by owner and name until the next sample. */
#pragma once

#include "collect/process.h"

struct range {
    int64_t least, most;
};

/* Usage is that of the stretch alone. Numbers may be UNKNOWN. */
struct sum {
    struct owner owner;
    char *name;
    int64_t from_us, until_us; /* since boot */
    int64_t joined;            /* processes that are counted here for the first time */
    int64_t failed;

    int64_t used[INHERITED_COUNT];
    int64_t peak_kib;
    int64_t runnable;
    struct charges charges;
    /* Of those that are alive at the sample: */
    int64_t living;
    int64_t threads, virtual_kib, resident_kib, shared_kib, proportional_kib;
    struct range cpu_us, each_resident_kib;
};

/* A set of struct sum. */
GHashTable *sums_new(void);
/* Finds or begins a sum, and widens its stretch. */
struct sum *sums_reach(GHashTable *sums, const struct owner *owner, const char *name, int64_t from_us,
                       int64_t until_us);

void sum_add_usage(struct sum *sum, const int64_t used[INHERITED_COUNT], int64_t peak_kib);
void sum_add_living(struct sum *sum, const struct process *process, int64_t fresh_cpu_us);
