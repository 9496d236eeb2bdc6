/* Which records a query looks at. A list that is NULL selects all, or excludes none. */
#pragma once

#include "analysis/nodes.h"

struct record_filter {
    const char *cluster;
    GPtrArray *hosts; /* expanded patterns */
    GPtrArray *users, *excluded_users;
    GPtrArray *commands, *excluded_commands;
    GArray *jobs, *excluded_jobs; /* int64_t */
    bool excludes_system;
};

void record_filter_clear(struct record_filter *filter);
typedef struct record_filter RecordFilter;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordFilter, record_filter_clear)

bool filter_takes_node(const struct record_filter *filter, const struct node *node);
bool filter_takes_user(const struct record_filter *filter, const char *user);
bool filter_takes_process(const struct record_filter *filter, int64_t job, int64_t pid, const char *command);

/* Whether a sample in which no process passes still counts, as one of an idle node. */
bool filter_takes_idle_samples(const struct record_filter *filter);

bool names_list_has(const GPtrArray *names, const char *name);
