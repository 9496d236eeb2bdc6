/* How many cores, cards and GiB a node has. */
#pragma once

#include "analysis/analysis.h"

/* From the newest description in the 14 days up to a time, or else the first in the day after it. */
struct capacity capacity_at(struct analysis *analysis, struct node *node, int64_t time_ms);

/* A sum's description is its first part's, and it is unknown if any part is. */
void capacity_add(struct capacity *sum, const struct capacity *part, bool is_first);
