/* What has changed since its summaries were made. A refresh claims that first, and clears its claims last. A
 * block that arrives in between takes the claim away again. */
#pragma once

#include "store/index.h"

enum stale_kind {
    STALE_SAMPLES,
    STALE_SOFTWARE,
};

/* For a block that comes or goes. */
bool stale_mark_block(struct database *database, const struct block_head *head, GError **error);
/* All the summarised days of a node, by its short name, or of all if that is NULL. */
bool stale_mark_summarised(struct database *database, const char *node, GError **error);

/* Appends each struct node_day. */
bool stale_list(struct database *database, enum stale_kind kind, GArray *found, GError **error);
/* The same for both kinds, of those before a time and those of no node. The arrays may be NULL. */
bool stale_claim(struct database *database, int64_t before_ms, GArray *of_samples, GArray *of_software,
                 GError **error);
/* NULL clears all claims. */
bool stale_clear(struct database *database, enum stale_kind kind, const struct node_day *day, GError **error);
