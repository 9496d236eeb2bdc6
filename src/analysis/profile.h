/* One job's processes, each by itself, over time. */
#pragma once

#include "analysis/jobs.h"

struct profile_stream {
    const struct node *node;
    const char *command;
    int64_t pid;
    int64_t first_ms;
    size_t index; /* in the profile */
};

/* A cell has the levels, and then each amount per second. */
#define PROFILE_RATE(amount) (LEVEL_COUNT + (amount))
#define PROFILE_FIGURES PROFILE_RATE(AMOUNT_COUNT)

struct profile_cell {
    const struct profile_stream *stream;
    int64_t row_ms;
    int64_t time_ms;
    double level[PROFILE_FIGURES]; /* NaN if unknown */
    uint32_t processes;
};

struct profile {
    GPtrArray *streams; /* by first time, command and pid */
    GArray *cells;      /* by row, then stream */
    bool has_several_nodes;
    bool has_rolled_up;
    size_t namesakes; /* older jobs with the id, which are left out */
};

struct profile_plan {
    bool by_minute; /* keep each process's last sample of a minute, of all jobs with the id and not just the
                       newest */
    double highest; /* of any percentage or GiB; what is over twice that is taken as noise. 0 for no limit */
    size_t rows_per_bucket;
};

struct profile *profile_find(struct analysis *analysis, const struct scan_plan *scan,
                             const struct profile_plan *plan);
void profile_free(struct profile *profile);
typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
