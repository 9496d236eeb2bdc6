/* How many cores, cards and GiB a node has. */
#pragma once

#include "analysis/records.h"

/* How long a node's description holds. */
#define INVENTORY_LOOK_BACK_MS (14 * DAY_MS)

/* From the newest description in the 14 days up to a time, or the configuration, or the first in the day
 * after. */
struct capacity capacity_at(struct analysis *analysis, struct node *node, int64_t time_ms);

struct capacity capacity_described(struct analysis *analysis, const struct record_ref *node_info);
struct capacity capacity_configured(const struct configured_nodes *configured);

/* A sum's description is its first part's, and it is unknown if any part is. */
void capacity_add(struct capacity *sum, const struct capacity *part, bool is_first);
