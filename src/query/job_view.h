/* All that the report on a job or an array says. render/ lays it out. */
#pragma once

#include "analysis/job_now.h"
#include "query/job_lookup.h"

/* A finding, in words. */
struct advice {
    const char *rule;
    enum severity severity;
    char *evidence;
    char *change;  /* may be NULL */
    double wasted; /* hours, or NaN */
    const char *wasted_unit;
    size_t tasks;            /* of an array: how many it holds for, */
    struct job_row *example; /* and the one that the words are about */
};

struct advice_list {
    GArray *findings;      /* of struct advice */
    struct advice verdict; /* its rule is NULL if there is none */
    GPtrArray *sbatch;     /* options, for a Slurm job */
};

/* For one job, or for an array's tasks together. */
struct advice_list advice_for(struct job_row *const *rows, size_t count);
void advice_list_clear(struct advice_list *list);

struct job_view {
    struct job_row *row;
    const GPtrArray *earlier_runs; /* may be NULL */
    struct job_report *report;
    struct job_ending ending; /* the report's, or else what the accounting says */
    struct advice_list advice;
    struct job_now *now; /* may be NULL */
    bool shows_commands;
    bool refreshes;         /* it takes the place of the one before on a terminal */
    GError *const *failure; /* one that arises while it is drawn drops it; may be NULL */
};

/* The plan selects little else than the job. */
struct job_view job_view_of(struct job_row *row, const struct scan_plan *plan, bool shows_commands);
void job_view_clear(struct job_view *view);
typedef struct job_view JobView;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobView, job_view_clear)

/* Such as "123", "123_4" or "123+1". The caller frees it. */
char *job_display_id(struct job_row *row);
