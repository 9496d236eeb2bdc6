/*
 * Plain figures for other programs to read and for the shards to add up, which only a shared database has.
 * They are derived from the summaries, and unknown ones are NaN.
 */
#pragma once

#include "store/database.h"

#define USAGE_FIGURES 15

/* What a job used in one month. */
struct job_usage {
    int64_t month_ms;
    int64_t identity; /* the same in each of its months, and no other job's */
    int64_t job;
    const char *cluster, *user;
    const char *home; /* the cluster, or NULL if the user's name holds beyond it */
    const char *project, *partition, *command;
    const char *hosts; /* each as CLUSTER/NODE, with commas between */
    bool is_idle_session;
    struct window time;
    double wait_ms;                /* if it began in the month */
    double figures[USAGE_FIGURES]; /* as in struct tally */
};

struct node_hour {
    const char *cluster, *node;
    int64_t time_ms;
    double sampled_ms;
    double cpu_pct, memory_kib, gpu_pct, gpu_memory_kib;
};

/* The window may be empty. */
bool figures_mark_stale(struct database *database, struct window days, GError **error);
/* Claims the stretches that ended before a time, and appends each struct window. */
bool figures_claim_stale(struct database *database, int64_t before_ms, GArray *found, GError **error);
/* settings stands for those that the figures depend on. */
bool figures_clear_stale(struct database *database, int64_t settings, GError **error);
/* Marks all as stale if they were made with other settings. */
bool figures_check_settings(struct database *database, int64_t settings, GError **error);
bool figures_are_fresh(struct database *database, struct window window, int64_t settings, bool *are_fresh,
                       GError **error);

/* Of the months and days that begin in a window. */
bool job_usage_delete(struct database *database, struct window window, GError **error);
bool node_hours_delete(struct database *database, struct window window, GError **error);
bool job_usage_put(struct database *database, const struct job_usage *usage, GError **error);
bool node_hours_put(struct database *database, const struct node_hour *hour, GError **error);

enum usage_grouping {
    SUMS_BY_USER,
    SUMS_BY_PROJECT,
    SUMS_BY_CLUSTER,
    SUMS_BY_PARTITION,
};

struct usage_sum {
    const char *name, *cluster; /* interned; "" for none */
    int64_t period_ms;
    int64_t jobs, users, projects, nodes;
    double waits_ms[3]; /* that 50, 90 and 100% stayed within */
    double figures[USAGE_FIGURES];
};

struct usage_search {
    struct window window;  /* of whole months */
    int months_per_period; /* 1, 3, 12, or 0 for one period */
    enum usage_grouping grouping;
    const char *cluster; /* NULL for all */
};

/* Appends each struct usage_sum. */
bool job_usage_sum(struct database *database, const struct usage_search *search, GArray *sums,
                   GError **error);
