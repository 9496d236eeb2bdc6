/* The kinds of nodes and cards that all clusters have now. Texts are the analysis's, and may be NULL. */
#pragma once

#include "analysis/records.h"

/* What is left over when memory is said to fit. */
#define MEMORY_MARGIN 1.2
#define RECENT_MS WEEK_MS

struct card_type {
    const char *model;
    double kib;
    bool is_slice;
};

struct node_type {
    const char *cluster;
    struct capacity capacity; /* of one node */
    GPtrArray *hosts;         /* short names */
    GPtrArray *partitions;
    GArray *cards; /* of struct card_type, as far as nodes describe them */
    /* Over the last week. NaN until node_types_add_demand(), and where nothing tells. */
    double spare_cpu_pct, spare_gpu_pct, wait_ms;
};

struct node_types {
    GPtrArray *all; /* of struct node_type, the smallest first */
    GArray *cards;  /* of struct card_type, slices too, the smallest first */
    GHashTable *by_host;
    int64_t newest_ms; /* of all that describes them */
};

/* From nodes' own descriptions, the configuration, and Slurm. */
struct node_types *node_types_find(struct analysis *analysis);
void node_types_free(struct node_types *types);
/* Takes a list, and gives the type of its first host, or NULL. */
struct node_type *node_types_of_hosts(const struct node_types *types, const char *cluster,
                                      const char *patterns);

void node_types_add_demand(struct node_types *types, struct analysis *analysis);
