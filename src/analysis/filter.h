/* Which records a query looks at. A list that is NULL selects all, or excludes none. */
#pragma once

#include "analysis/nodes.h"

struct batch_job {
    const char *cluster;
    int64_t id; /* 0 if the job is not a scheduler's */
};

/* Says whose jobs a viewer may see, where no list of users does. */
struct record_guard {
    bool (*lets_through)(void *context, const char *user, struct batch_job job); /* may be NULL */
    void *context;
};

struct record_filter {
    const char *cluster;
    GPtrArray *visible_clusters;
    struct record_guard guard;
    uint32_t first_node, end_node; /* only the nodes with these indexes, unless end_node is 0 */
    GPtrArray *hosts;              /* expanded patterns */
    GPtrArray *users, *excluded_users;
    GPtrArray *commands, *excluded_commands;
    GArray *jobs, *excluded_jobs; /* of int64_t, ascending */
    bool excludes_system;
};

void record_filter_clear(struct record_filter *filter);
typedef struct record_filter RecordFilter;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordFilter, record_filter_clear)

bool filter_takes_cluster(const struct record_filter *filter, const char *cluster);
bool filter_takes_node(const struct record_filter *filter, const struct node *node);
/* Takes host patterns, or NULL. */
bool filter_takes_any_host(const struct record_filter *filter, const char *patterns);
/* A node's configuration may exclude users too. node may be NULL. */
bool filter_takes_user(const struct record_filter *filter, const struct node *node, const char *user,
                       struct batch_job job);
bool filter_takes_job(const struct record_filter *filter, int64_t job);
bool filter_takes_command(const struct record_filter *filter, const char *command);
bool filter_takes_process(const struct record_filter *filter, int64_t job, int64_t pid, const char *command);

/* Whether a sample in which no process passes still counts, as one of an idle node. */
bool filter_takes_idle_samples(const struct record_filter *filter);

bool names_list_has(const GPtrArray *names, const char *name);

/* Sets of job ids: ascending arrays of int64_t. ids may be NULL. */
bool ids_have(const GArray *ids, int64_t id);
void ids_sort(GArray *ids);
