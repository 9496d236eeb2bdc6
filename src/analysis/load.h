/* What all the selected processes of a node used, over time. */
#pragma once

#include "analysis/scan.h"
#include "model/totals.h"

/* Of the node as a whole, whoever caused it. */
enum whole_figure {
    /* Bytes a second, in pairs: */
    WHOLE_ETHERNET_IN,
    WHOLE_ETHERNET_OUT,
    WHOLE_RDMA_IN,
    WHOLE_RDMA_OUT,
    WHOLE_DISK_IN,
    WHOLE_DISK_OUT,
    WHOLE_NFS_IN,
    WHOLE_NFS_OUT,
    WHOLE_LUSTRE_IN,
    WHOLE_LUSTRE_OUT,
    /* The rest: */
    WHOLE_CPU_WATTS,
    WHOLE_GPU_WATTS,
    WHOLE_SCRATCH_KIB,
    WHOLE_FIGURES,
};

struct whole_means {
    float mean[WHOLE_FIGURES];
    unsigned known; /* a bit for each */
};

struct load_row {
    int64_t time_ms; /* of the sample, or the start of the bucket */
    struct totals totals;
    struct whole_means whole;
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

/* Fills in the whole figures of one node's series. */
void load_add_whole_node(struct analysis *analysis, struct load_series *series, int64_t bucket_ms);

/* Replaces the series by their sum. */
void load_group(GPtrArray *series);

/* Weeks begin on Monday. */
int64_t load_bucket_start(int64_t time_ms, int64_t bucket_ms);

/* Where to end a batch of nodes, so that their rows fit in memory together. */
uint32_t load_batch_end(struct analysis *analysis, const struct record_filter *filter, uint32_t first_node,
                        int64_t bucket_ms);
