/* Keeps each node's activity, so that a chart of a large site reads no samples. */
#pragma once

#include "analysis/activity.h"
#include "analysis/scan.h"
#include "store/summaries.h"

#define ACTIVITY_SLOT_MS (5 * MINUTE_MS)
/* The samples of up to so many nodes are quick enough to read. */
#define FEW_NODES 32

void activity_summarise_day(const struct node *node, const GPtrArray *tracks, load_summary_handler *handler,
                            void *context);

/*
 * A server's days are summarised only once they are over. Until then these add what has come since each
 * node's last stretch, for some nodes at each step. The first step takes a next of 0.
 */
bool activity_catch_up(struct database *database, const struct warner *warner, int64_t now_ms, uint32_t *next,
                       bool *is_over, GError **error);

guint activity_node_count(const struct analysis *analysis, const struct record_filter *filter);
/* The end of the analysis's window or, if a server's summaries of many nodes do not reach it yet, theirs. */
int64_t activity_known_until(struct analysis *analysis, const struct record_filter *filter);

typedef void activity_handler(void *context, struct node *node, const struct activity *activity);
/* Hands on the parts of the analysis's window, in no order. Slots under an hour take a
 * scan, unless a server has them so far.
 */
void activity_walk(struct analysis *analysis, const struct record_filter *filter, int64_t slot_ms,
                   activity_handler *handler, void *context);
