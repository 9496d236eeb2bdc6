/* What each user, and all together, used of a node in each five minutes. A brief dip or spike is thus evened
 * out. */
#pragma once

#include "analysis/scan.h"

#define MOMENT_MS (5 * MINUTE_MS)

enum moment_figure {
    MOMENT_CORES,
    MOMENT_KIB,
    MOMENT_BUSY_GPUS,
    MOMENT_GPU_KIB,
    MOMENT_JOBS,
    MOMENT_CARDLESS_CORES,   /* of jobs that hold no card, */
    MOMENT_LARGEST_CARDLESS, /* and of the busiest of those */
    MOMENT_ZOMBIE_JOBS,
    MOMENT_ORPHANED_KIB, /* of GPU memory */
    MOMENT_USERS,        /* who were at work */
    MOMENT_FIGURES,
};

struct moment {
    const struct node *node;
    const char *user;    /* NULL for the whole node */
    struct window time;  /* that its samples cover */
    int64_t interval_ms; /* between samples */
    struct capacity capacity;
    double of[MOMENT_FIGURES];
    int64_t gpu_set;
    bool is_batch, gpu_is_failing;
    /* Of the busiest job, or one with a zombie: */
    int64_t job;
    const char *command;
    double job_rank;
    size_t points; /* that went into it */
};

/* Gets the node's own, and those of the users who had any process. Each node's come in the order of time. */
typedef void moments_handler(void *context, const struct moment *of_node,
                             const struct moment *const *of_users, size_t count);

void moments_walk(struct analysis *analysis, const struct record_filter *filter, struct window window,
                  moments_handler *handler, void *context);
/* For the agent's samples of cards, with no user and only the memory that is held for processes that are
 * gone. */
void moments_walk_orphans(struct analysis *analysis, const struct record_filter *filter, struct window window,
                          moments_handler *handler, void *context);

/* The cards that are held. NaN if they are not known by number. */
double moment_cards(const struct moment *moment);
