/* All that the report on one job says. */
#pragma once

#include "analysis/job_cards.h"
#include "analysis/job_context.h"
#include "analysis/job_traffic.h"

struct command_use {
    const char *name;
    size_t processes;
    double cpu_ms;
    double children_cpu_ms; /* the part of that which its ended children used between samples */
    double peak_kib;        /* of its largest process; NaN if unknown */
};

struct job_report {
    const struct job *job;
    struct capacity capacity;
    GArray *commands; /* of struct command_use, the busiest first */
    GArray *points;
    double unattributed_cpu_ms; /* counted by a cgroup or a parent, and in no process's own records */
    struct job_cgroup_totals cgroup;
    struct job_evidence evidence;
    GArray *cards; /* of struct job_card */
    GArray *links; /* of struct job_link */
    GArray *flows; /* of struct job_flow */
};

/* Reads the job's samples again, for the details. The plan should select little else. Borrows the job. */
struct job_report *job_report_find(struct analysis *analysis, const struct scan_plan *plan,
                                   const struct job *job);
void job_report_free(struct job_report *report);
typedef struct job_report JobReport;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobReport, job_report_free)

/* A level's mean in each of count equal parts of the job's time, or NaN where no sample covers the part. */
void job_report_chart(const struct job_report *report, enum level level, double *means, size_t count);
