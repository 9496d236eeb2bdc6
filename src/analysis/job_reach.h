/* How far each job reaches into a day's nodes, so that a search can sum it up before the day's last node. */
#pragma once

#include "analysis/analysis.h"

struct job_reach;

struct job_reach *job_reach_new(void);
void job_reach_free(struct job_reach *reach);
typedef struct job_reach JobReach;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobReach, job_reach_free)

/* Nodes are added in the order of the scan. entries are the struct catalog_entry * of its blocks of the day.
 */
void job_reach_add(struct job_reach *reach, struct catalog *catalog, const struct node *node, int64_t day_ms,
                   const GPtrArray *entries);

/* Whether this is the last node on which the id has samples. */
bool job_reach_ends_at(const struct job_reach *reach, int64_t job, const struct node *node);
