/* The scheduler's word on one run of a job. */
#pragma once

#include "analysis/filter.h"
#include "analysis/jobs.h"
#include "analysis/records.h"

#define ALLOCATION_TEXTS ((METRIC_ALLOCATED_TRES - METRIC_JOB_STATE) / METRIC_SHAPES + 1)
#define ALLOCATION_NUMBERS ((METRIC_AVERAGE_WRITTEN_KIB - METRIC_ARRAY_JOB) / METRIC_SHAPES + 1)

/* No site uses its ids up in less. */
#define ID_REUSE_MS (30 * DAY_MS)

/* Texts are the analysis's and may be NULL, apart from the first two. Numbers may be UNKNOWN. */
struct allocation {
    const char *cluster;
    const char *user;
    int64_t id;
    int64_t sluid;
    const char *sonar_version;
    const char *qos;
    int64_t time_ms;
    int64_t version;
    int64_t cpus;
    int64_t nodes;
    int64_t waiting_tasks; /* of an array, that this record stands for */
    int64_t total_cpu_ms;
    /* Of the job and all its steps: */
    int64_t steps_resident_kib;   /* the most of one task */
    int64_t tasks_resident_kib;   /* the most of one step's tasks together */
    double node_need_kib;         /* on its fullest node; may be NaN */
    int64_t tasks, tasks_at_once; /* the most of one step, and of those that ran side by side */
    int64_t steps_cpu_ms;
    bool has_step_out_of_memory, has_mpirun;
    const char *failed_step; /* the name of the last */
    int64_t failed_step_status;
    const char *step_nodes; /* their host lists, separated by spaces */
    const char *texts[ALLOCATION_TEXTS];
    int64_t numbers[ALLOCATION_NUMBERS];
};

#define allocation_text(allocation, metric) ((allocation)->texts[((metric)-METRIC_JOB_STATE) / METRIC_SHAPES])
#define allocation_number(allocation, metric)                                                                \
    ((allocation)->numbers[((metric)-METRIC_ARRAY_JOB) / METRIC_SHAPES])

struct allocation allocation_of_record(struct analysis *analysis, const struct record_ref *record);

/* The id of its array or heterogeneous job, if that is above 0. */
int64_t allocation_group(const struct allocation *run);
bool allocation_has_begun(const struct allocation *allocation);
bool allocation_has_ended(const struct allocation *allocation);
/* From its start, or else its submission, to its end or the last word of it. */
struct window allocation_time(const struct allocation *allocation);
/* These may be NaN. Slurm adds a step's CPU time up only when the step has ended. */
double allocation_wait_ms(const struct allocation *allocation);
double allocation_run_ms(const struct allocation *allocation);
double allocation_cpu_ms(const struct allocation *allocation);
/* Of the runs with one id, keeps those that have begun and are of the same job as this one. Returns their
 * count. */
guint allocation_keep_runs_of(GPtrArray *runs, const struct allocation *one);

/* What the samples suggest. The caller frees it. */
struct allocation *allocation_estimate(struct analysis *analysis, const struct job *job);

/* The cards that it was given, or else asked for, as in "a100=2,*=2". */
const char *allocation_gpus(struct analysis *analysis, const struct allocation *allocation);
/* From its submission, which may be UNKNOWN, until it began or was last heard of. */
struct window allocation_waiting(const struct allocation *run);
