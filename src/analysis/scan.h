/* Walks through the samples day by day and node by node, so that memory does not grow with the window. */
#pragma once

#include "analysis/day_set.h"
#include "analysis/job_reach.h"
#include "analysis/tracks.h"

struct scan_plan {
    const struct record_filter *filter;
    enum job_grouping grouping;
    bool counts_from_start; /* as in struct rating */
    bool corrects_shells;
    bool has_heartbeats;
    const struct day_set *days;  /* only these; NULL leaves it to the filter */
    const struct window *window; /* only this part of the analysis's; may be NULL */
    /* For jobs_gather(): */
    bool keeps_jobs_whole; /* the window and the hosts choose among jobs, and cut none */
    const GArray *bounds;  /* struct figure_bound; may be NULL. A job that is outside them may be left out */
    bool takes_stale_summaries; /* and so lacks what has come since they were made */
};

/* Any of the functions may be NULL. They are called in order, on the caller's thread. */
struct scan_visitor {
    void *context;
    reading_handler *on_reading;
    /* A day's tracks (struct track) that have points. */
    void (*on_tracks)(void *context, struct node *node, const GPtrArray *tracks);
    /* All nodes have been visited up to this time. */
    void (*on_day_end)(void *context, int64_t complete_until_ms);
    /* The same time, beforehand. reach lasts until then, and is NULL for a day of few nodes. */
    void (*on_day_begin)(void *context, int64_t complete_until_ms, const struct job_reach *reach);
};

void scan_samples(struct analysis *analysis, const struct scan_plan *plan,
                  const struct scan_visitor *visitor);
