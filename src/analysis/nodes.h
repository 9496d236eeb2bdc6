/* Tells which of a catalog's blocks are of one node, however their sources name it. */
#pragma once

#include "store/catalog.h"

struct capacity {
    double cores;
    double memory_gib;
    double cards;
    double gpu_memory_gib;
    const char *description; /* interned; NULL if the capacity is unknown */
};

struct node {
    uint32_t index; /* in the order of names */
    const char *cluster;
    const char *name; /* the qualified one, if any source has it */
    /* Of struct catalog_entry, by first time. */
    GPtrArray *samples;
    GPtrArray *inventory;
    /* The first and last sample of each source in the days that the window touches. */
    struct window bounds[SOURCE_SONAR + 1];
    GArray *capacities; /* read when first asked for */
};

/*
 * The nodes (struct node) in the order of their names, then clusters. A short name is the node that has it as
 * its first label, and a node in no named cluster is the one of that name in a named one, where there is just
 * one.
 */
GPtrArray *nodes_from_catalog(const struct catalog *catalog, struct window window);

static inline bool node_has_source(const struct node *node, enum source source)
{
    return node->bounds[source].from_ms <= node->bounds[source].to_ms;
}
