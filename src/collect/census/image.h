/* What the census keeps of one process. */
#pragma once

#include "collect/census/launch.h"
#include "collect/census/mappings.h"

/* Times are in microseconds. */
enum use_sum {
    USE_RUNS,
    USE_PROCESSES,
    USE_HELD_US,
    USE_ALIVE_US,
    USE_CPU_US,
    USE_BOOKED_CPU_US,
    USE_UNREAD_US,
    USE_GPU_US,
    USE_SUMS,
};

/* One program in a process, from its exec to the next or to the end. Times are since boot. */
struct image {
    struct image *earlier;       /* that it took the place of, until that is counted */
    struct chain *chain;         /* NULL until its program is known */
    struct launch_facts *launch; /* NULL until it is read */
    char name[16];               /* that the exec gave the process */
    int64_t from_us;             /* what came before is counted */
    int64_t until_us;            /* 0 while it runs */
    int64_t changed_us;          /* when its chain last grew */
    int64_t rank, threads;
    int64_t library_kib;    /* when its mappings were last read */
    int64_t used[USE_SUMS]; /* since it was last counted */
    bool is_copy;           /* made by a fork */
    bool is_task;           /* a launcher started it as one of several */
    bool has_events;        /* which tell all that it maps */
    bool is_noted;          /* by the hook */
    bool has_gpu;
    bool was_counted;
    bool is_spent; /* counted to its end, and kept only for what the next inherits */
};

struct process_software {
    struct image image;
    int64_t cpu_us, cpu_at_us; /* of the last reading that is shared out among its images */
    bool is_met;
    bool skips_booking; /* the first, which is of the time before we came */
};
