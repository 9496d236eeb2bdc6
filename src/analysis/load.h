/* What all the selected processes of a node used, over time. */
#pragma once

#include "analysis/scan.h"
#include "analysis/totals.h"

struct load_row {
    int64_t time_ms; /* of the sample, or the start of the bucket */
    struct totals totals;
};

struct load_node {
    struct node *node;
    int64_t first_sample_ms;
};

struct load_series {
    GArray *nodes; /* one, unless they are grouped */
    GArray *rows;  /* in the order of time; no empty buckets */
};

void load_series_free(gpointer data);

/* A struct load_series for each node with samples, in the order of names. A bucket_ms of 0 keeps each sample.
 */
GPtrArray *load_find(struct analysis *analysis, const struct scan_plan *plan, int64_t bucket_ms);

/* The daily rows that one day's tracks of a node add to, which may reach into the day before. */
GArray *load_of_day(struct node *node, const GPtrArray *tracks, int64_t *first_sample_ms);

/* Replaces the series by their sum. */
void load_group(GPtrArray *series);

/* Weeks begin on Monday. */
int64_t load_bucket_start(int64_t time_ms, int64_t bucket_ms);

/* Where to end a batch of nodes, so that their rows fit in memory together. */
uint32_t load_batch_end(struct analysis *analysis, const struct record_filter *filter, uint32_t first_node,
                        int64_t bucket_ms);
