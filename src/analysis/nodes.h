/* Tells which of a catalog's blocks are of one node, however their sources name it. */
#pragma once

#include "import/site_config.h"
#include "store/catalog.h"

struct capacity {
    double cores;
    double memory_gib;
    double cards;
    double gpu_memory_gib;
    const char *description; /* NULL if the capacity is unknown */
    double threads_per_core; /* 0 if it is not known */
    const char *card_model;  /* may be NULL */
};

#define SOURCE_SLOTS (SOURCE_SONAR + 1)

struct node {
    uint32_t index; /* in the order of names */
    const char *cluster;
    const char *name;       /* the qualified one, if any source has it; "" for a cluster as a whole */
    const char *short_name; /* as in struct node_day */
    GArray *origins;
    bool is_uploaded; /* and so is never taken for a node of the site's that names no cluster */
    unsigned sources; /* a bit for each enum source that ever sampled it */
    /* These two may be NULL. */
    const struct site_config *config;
    const struct configured_nodes *configured;
    /* Read when first asked for. */
    bool has_bounds;
    struct window bounds[SOURCE_SLOTS];
    GArray *capacities;
};

/*
 * The nodes (struct node) in the order of their names, then clusters. A short name is the node that has it as
 * its first label, and a node in no named cluster is the one of that name in a named one, where there is just
 * one.
 */
GPtrArray *nodes_from_catalog(const struct catalog *catalog);
GPtrArray *nodes_new(void);
/* It has the origin's name, and no origins yet. */
struct node *nodes_add(GPtrArray *nodes, const struct origin *origin);
/* NULL if there is none. */
struct node *nodes_find(const GPtrArray *nodes, const char *cluster, struct cursor name);

/* Its blocks (struct catalog_entry) on the days that a window touches, by their first times. */
GArray *node_entries(struct catalog *catalog, const struct node *node, enum topic topic,
                     struct window window);

/* From its first sample to its last, of all time. It ends before it begins if there is none. */
struct window node_life(struct catalog *catalog, const struct node *node);

/* One with no name holds what is said of a whole cluster, as by Slurm or XALT. They come first in a list. */
static inline bool node_is_cluster(const struct node *node)
{
    return !*node->name;
}

/* Takes interned names. Records that name no cluster go with any. */
static inline bool clusters_match(const char *left, const char *right)
{
    return left == right || !*left || !*right;
}

static inline bool node_has_source(const struct node *node, enum source source)
{
    return node->sources & 1U << source;
}
