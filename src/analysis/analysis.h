/* What one query's analysis works on. Its results borrow their nodes and names from here. */
#pragma once

#include "analysis/nodes.h"
#include "base/locks.h"

struct analysis {
    struct catalog *catalog;
    struct window window;
    int64_t now_ms;
    GPtrArray *nodes;
    GPtrArray *configs; /* of struct site_config */
    bool uses_summaries;
    bool is_serial; /* it keeps to one thread */
    GStringChunk *names;
    pthread_mutex_t names_lock;
    GHashTable *name_lists;
    GHashTable *by_short_name; /* arrays of nodes; NULL until it is needed */
    GPtrArray *strangers;      /* nodes that only the scheduler knows */
};

/* Takes the catalog, and applies the configurations that are in it. */
struct analysis *analysis_new(struct catalog *catalog, struct window window, int64_t now_ms);
void analysis_free(struct analysis *analysis);
typedef struct analysis Analysis;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* Takes a configuration, which then applies to all nodes instead of any other. */
void analysis_configure(struct analysis *analysis, struct site_config *config);
/* The cluster that has this alias, or else the name itself. */
const char *analysis_cluster_named(const struct analysis *analysis, const char *name);

void analysis_set_window(struct analysis *analysis, struct window window);
/* By a name as the scheduler has it. One that has no records is made. */
struct node *analysis_node_named(struct analysis *analysis, const char *cluster, const char *name);

/* The one copy of a user's or command's name, so that names compare by address. From any thread. */
const char *analysis_name(struct analysis *analysis, const char *text);

/* The one copy of a list of such names, or of nodes' names, since most jobs share theirs with others. */
const GPtrArray *analysis_name_list(struct analysis *analysis, const GPtrArray *names);

/* A source's first and last sample of a node on the days that the window touches. */
struct window analysis_bounds(struct analysis *analysis, struct node *node, enum source source);
/* The same for all sources together. */
struct window analysis_all_bounds(struct analysis *analysis, struct node *node);

/* Says so, if a block turned out to be malformed when its columns were fetched. */
bool analysis_block_is_damaged(const struct analysis *analysis, const struct block *block);
