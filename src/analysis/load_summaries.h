/* What each node's day adds to the daily load, with no filter. */
#pragma once

#include "analysis/load.h"

/* Makes them anew for these days, and for the days whose first rates depend on them. */
bool load_summaries_refresh(struct analysis *analysis, const struct day_set *stale, GError **error);

typedef void load_row_handler(void *context, struct node *node, int64_t first_sample_ms,
                              const struct load_row *row);

/* Hands on the rows that summaries give exactly, and returns the days that are left. NULL if they cannot
 * serve at all. */
struct day_set *load_summaries_read(struct analysis *analysis, const struct scan_plan *plan,
                                    load_row_handler *handler, void *context);
