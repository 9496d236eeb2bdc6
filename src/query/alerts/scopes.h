/* The rows that rules judge, beside jobs, and the fields that each scope has. */
#pragma once

#include "analysis/moments.h"
#include "query/usage/tally.h"
#include "rules/rule.h"

/* A cluster without a queue, or a partition, in one hour. Figures may be NaN. */
struct pool {
    const char *cluster, *partition;
    double cpus, taken_cpus, gpus, taken_gpus, pending;
    double readings;
    const char *elsewhere; /* the like pool with the most room; may be NULL */
    double room_elsewhere_pct;
};

double pool_taken_pct(const struct pool *pool);

/* Of a scope's rows, only its own part is filled in. */
struct judged {
    struct tally tally; /* of a user or a project */
    double granted[RESOURCE_MEMORY], grant_elapsed;
    struct moment moment; /* of a user on a host, or of a node */
    struct pool pool;
    /* Any of these may be NULL. */
    const char *cluster, *host, *user, *project, *partition;
    char *const *login_nodes;
    int64_t lasted_ms;
};

void rule_scopes(struct expr_scope scopes[RULE_SCOPES], int64_t now_ms);
