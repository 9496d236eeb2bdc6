/* Adds the census up by name, and perhaps by user, project, size or month too. */
#pragma once

#include "expr/expr.h"
#include "query/software_names.h"

enum breakdown {
    PER_NOTHING,
    PER_USER,
    PER_PROJECT,
    PER_SIZE,
    PER_MONTH,
    BREAKDOWNS,
};

struct grouping {
    enum dimension dimension;
    bool is_by_user; /* instead */
    enum breakdown breakdown;
    bool tells_paths_apart;
    bool is_unweighted;
    /* Which runs count: */
    const struct record_filter *filter;
    bool takes_serial, takes_mpi, takes_only_unwanted;
    const GPtrArray *used; /* patterns; may be NULL */
    /* Which names do. May be NULL. */
    bool (*takes_name)(void *context, const struct software_name *name);
    void *context;
};

struct software_group {
    struct software_name name; /* its path is NULL if it has several */
    const char *part;          /* of the breakdown; may be NULL */
    int64_t part_order;
    double usage[USAGES];
    double allocated_node_us, mpi_runs, mpi_core_us;
    double charged_us, name_charged_us; /* what shares are of: its own, and that of all parts */
    size_t jobs;
    int64_t threads, tasks, last_day_ms;
    GHashTable *users, *binaries;
    const char *objection; /* may be NULL */
    /* While a job's day is being added: */
    size_t job_mark, day_mark, row_mark;
    double day_node_us;
};

struct software_groups {
    GPtrArray *groups;     /* the largest first */
    double all_charged_us; /* of everyone's runs */
    size_t all_rows;
};

struct software_groups software_groups_find(struct analysis *analysis, struct census *census,
                                            struct namer *namer, const struct grouping *grouping);
struct software_group *software_group_new(struct software_name name);
void software_group_free(gpointer data);
/* The time by which a row weighs: what it was allocated, or else its CPU time, or else the cores that it
 * held. */
double charged_us_of(const struct software_row *row);
