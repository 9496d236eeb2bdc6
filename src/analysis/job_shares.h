/* Splits what jobs used at the edges of periods, and among their nodes. */
#pragma once

#include "analysis/job_list.h"
#include "base/periods.h"

enum share_figure {
    SHARE_CPU_MS,
    SHARE_GPU_MS,
    SHARE_GIB_MS,
    SHARE_ENERGY_MJ,
    SHARE_COVERED_MS, /* the time that the samples stand for */
    SHARE_FIGURES,
};

struct job_share {
    int64_t period_ms;        /* its start; UNKNOWN for what lies outside the window */
    const struct node *node;  /* NULL unless it is split by node */
    double of[SHARE_FIGURES]; /* NaN for what the job's samples do not tell */
};

struct split {
    struct window window;
    enum period period;
    bool is_by_node;
    bool goes_by_time; /* and reads no samples */
};

/* Takes the first piece off a stretch, whose end is not part of it. Returns its period, as in struct
 * job_share. */
int64_t split_first_piece(const struct split *split, struct window *rest, int64_t *length_ms);

struct job_shares;

/* Reads the samples of those of the list's jobs that have to be split. The plan is the one that found them.
 */
struct job_shares *job_shares_find(struct job_list *jobs, const struct scan_plan *plan,
                                   const struct split *split);
void job_shares_free(struct job_shares *shares);
typedef struct job_shares JobShares;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobShares, job_shares_free)

/* A new array of struct job_share, which add up to the job's totals. A period and node may come more than
 * once. Without samples, it goes by time. */
GArray *job_shares_of(struct job_shares *shares, guint index, const struct job *job);
