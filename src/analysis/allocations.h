/* The scheduler's latest word on each job. */
#pragma once

#include "analysis/filter.h"
#include "analysis/jobs.h"

#define ALLOCATION_TEXTS ((METRIC_ALLOCATED_TRES - METRIC_JOB_STATE) / METRIC_SHAPES + 1)
#define ALLOCATION_NUMBERS ((METRIC_AVERAGE_WRITTEN_KIB - METRIC_ARRAY_JOB) / METRIC_SHAPES + 1)

struct allocation {
    const char *cluster;
    int64_t id;
    const char *step; /* NULL for the job itself */
    const char *user;
    const char *sonar_version;
    int64_t time_ms;
    int64_t version;
    int64_t steps_resident_kib; /* the most of the job and all its steps */
    const char *texts[ALLOCATION_TEXTS];
    int64_t numbers[ALLOCATION_NUMBERS];
};

#define allocation_text(allocation, metric) ((allocation)->texts[((metric)-METRIC_JOB_STATE) / METRIC_SHAPES])
#define allocation_number(allocation, metric)                                                                \
    ((allocation)->numbers[((metric)-METRIC_ARRAY_JOB) / METRIC_SHAPES])

/* The jobs (struct allocation) with records in a window, by id. The filter selects clusters and users. */
GPtrArray *allocations_find(struct analysis *analysis, const struct record_filter *filter,
                            struct window window);
/* NULL if the job is not the scheduler's, or has no record. */
const struct allocation *allocation_of_job(const GPtrArray *allocations, const struct job *job);
/* What the samples suggest. The caller frees it. */
struct allocation *allocation_estimate(struct analysis *analysis, const struct job *job);

/* The cards that it was given, or else asked for, as in "a100=2,*=2". */
const char *allocation_gpus(struct analysis *analysis, const struct allocation *allocation);
