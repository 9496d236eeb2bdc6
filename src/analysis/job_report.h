/* What the report on one job says beyond its summary. It takes the job's records to find out. */
#pragma once

#include "analysis/job_ending.h"
#include "analysis/job_evidence.h"
#include "analysis/job_traffic.h"

#define CHART_COLUMNS 56

/* A level's mean in each equal part of the job's time, or NaN where no sample covers the part. */
struct curve {
    double mean[CHART_COLUMNS];
};

struct command_use {
    const char *name;
    int64_t processes;
    double cpu_ms;
    double children_cpu_ms; /* the part of that which its ended children used between samples */
    double peak_kib;        /* of its largest process; NaN if unknown */
    /* Of its processes that were there for half of the job or more: */
    int64_t ranks;
    double least_cpu_ms, most_cpu_ms;
};

struct command_curves {
    struct curve cpu_pct, resident_kib;
};

struct job_report {
    const struct job *job;
    struct capacity capacity;
    GArray *commands;       /* of struct command_use, the busiest first */
    GArray *command_curves; /* for each of those, if they were asked for */
    struct curve curves[LEVEL_COUNT];
    double unattributed_cpu_ms; /* counted by a cgroup or a parent, and in no process's own records */
    struct job_evidence evidence;
    struct job_ending ending;
    GArray *links; /* of struct job_link */
    GArray *flows; /* of struct job_flow */
};

struct job_report *job_report_new(const struct job *job);
/* Borrows the job. It is what was stored with the job's summary, or else read with a plan that selects little
 * else. */
struct job_report *job_report_find(struct analysis *analysis, const struct scan_plan *plan, struct job *job,
                                   bool wants_command_curves);
void job_report_free(struct job_report *report);
typedef struct job_report JobReport;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobReport, job_report_free)

/* Whether reading its records takes so long that its report is stored. */
bool job_is_large(const struct job *job);
void job_report_put(GByteArray *out, const struct job_report *report);
/* NULL if none was stored. */
struct job_report *job_report_unpack(struct analysis *analysis, struct job *job);
