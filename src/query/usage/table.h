/* Adds the parts of jobs up by name and period. */
#pragma once

#include "query/usage/walk.h"
#include "store/figures.h"

enum usage_key {
    USAGE_BY_USER,
    USAGE_BY_PROJECT,
    USAGE_BY_CLUSTER,
    USAGE_BY_PARTITION,
    USAGE_BY_NODE,
    USAGE_BY_DISCIPLINE,
    USAGE_BY_FRAMEWORK,
    USAGE_BY_TASK,
    USAGE_BY_APPLICATION,
    USAGE_BY_CARD,
    USAGE_BY_COMMAND,
    USAGE_BY_NOTHING,
};

extern const char *const usage_key_names[USAGE_BY_NOTHING];

struct usage_group {
    struct tally tally;
    const char *name;    /* NULL for the work that has none */
    const char *cluster; /* NULL unless the name is one cluster's */
    enum period period;
    int64_t period_ms;
    size_t jobs, last_job;
    GHashTable *users, *projects, *nodes;
    GArray *waits_ms; /* of double */
    bool is_sorted;
    struct usage_sum *sum; /* has those four, if the shards have added it up; otherwise NULL */
};

struct usage_table {
    enum usage_key key;
    enum period period;
    GPtrArray *groups;
    GHashTable *by_name;
    /* Of the job in hand: */
    size_t job_number;
    const char *name, *cluster;
};

/* The parts must be split no more coarsely than the period. */
struct usage_table *usage_table_new(enum usage_key key, enum period period);
void usage_table_free(struct usage_table *table);
typedef struct usage_table UsageTable;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UsageTable, usage_table_free)

/* A usage_handler. */
void usage_table_add(void *context, const struct usage_part *part);
void usage_table_add_sum(struct usage_table *table, const struct usage_sum *sum);
/* By period, and then the most used core-hours first. */
void usage_table_sort(struct usage_table *table);
/* The wait that a share of the jobs stayed within, or NaN. */
double usage_group_wait_ms(struct usage_group *group, double share);

/* A job's cluster, or NULL where the site says that users' names hold beyond it. */
const char *usage_home(const struct job_row *row);
