/* What one query's analysis works on. Its results borrow their nodes and names from here. */
#pragma once

#include "analysis/nodes.h"

struct analysis {
    struct catalog *catalog;
    struct window window;
    int64_t now_ms;
    GPtrArray *nodes;
    GStringChunk *names; /* of users and commands, each once, so that they compare by address */
};

/* Takes the catalog. */
struct analysis *analysis_new(struct catalog *catalog, struct window window, int64_t now_ms);
void analysis_free(struct analysis *analysis);
typedef struct analysis Analysis;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* Says so, if a block turned out to be malformed when its columns were fetched. */
bool analysis_block_is_damaged(const struct analysis *analysis, const struct block *block);
