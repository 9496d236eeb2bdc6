/* Processes from start to end, joined from all the records that any source has of each. */
#pragma once

#include "analysis/filter.h"
#include "analysis/records.h"

struct run {
    struct record_ref best;
    struct record_ref other; /* for what the best lacks; its block may be NULL */
    int64_t start_ms;        /* may be UNKNOWN */
    bool is_lost;            /* it has no end, and the node has booted again or has stopped telling of it */
    unsigned depth;          /* in a tree */
};

int64_t run_number(const struct run *run, enum metric metric);
const char *run_text(const struct run *run, enum metric metric);
bool run_has_ended(const struct run *run);
/* Its name, or else that of its program's file. May be NULL. */
const char *run_command(const struct run *run);

/* Copies keep their records until they are cleared. */
struct run run_copy(const struct run *run);
void run_clear(gpointer run);

struct run_search {
    const struct record_filter *filter;
    bool has_threads;
    bool is_tree; /* each process then comes right after its parent */
    void (*take)(void *context, const struct run *run);
    void *context;
    /* If it is set, only what a node has recorded since then is read. */
    int64_t (*recorded_since)(void *context, const struct node *node);
};

/* Those that overlap the window, node by node, and by their starts within each batch of 100,000. */
void runs_find(struct analysis *analysis, const struct run_search *search);
