/* Puts what a node's own counters say beside the load of its processes. */
#include "analysis/flows.h"
#include "analysis/load.h"

struct whole_sums {
    double sum[WHOLE_FIGURES];
    int64_t covered_ms[WHOLE_FIGURES];
    int64_t until_ms[WHOLE_FIGURES];
};

struct whole_walk {
    const GArray *rows;
    int64_t bucket_ms;
    struct whole_sums *sums; /* by row */
};

/* IP over InfiniBand is in its ports' counters too. */
static const struct {
    const char *class;
    enum flow_figure figure;
    enum whole_figure whole;
    double scale;
} parts[] = {
    {FLOW_ETHERNET, FLOW_RECEIVED_BYTES, WHOLE_ETHERNET_IN, SECOND_MS},
    {FLOW_ETHERNET, FLOW_SENT_BYTES, WHOLE_ETHERNET_OUT, SECOND_MS},
    {FLOW_INFINIBAND, FLOW_RECEIVED_BYTES, WHOLE_RDMA_IN, SECOND_MS},
    {FLOW_INFINIBAND, FLOW_SENT_BYTES, WHOLE_RDMA_OUT, SECOND_MS},
    {FLOW_RDMA, FLOW_RECEIVED_BYTES, WHOLE_RDMA_IN, SECOND_MS},
    {FLOW_RDMA, FLOW_SENT_BYTES, WHOLE_RDMA_OUT, SECOND_MS},
    {FLOW_DISK, FLOW_RECEIVED_BYTES, WHOLE_DISK_IN, SECOND_MS},
    {FLOW_DISK, FLOW_SENT_BYTES, WHOLE_DISK_OUT, SECOND_MS},
    {FLOW_NFS, FLOW_RECEIVED_BYTES, WHOLE_NFS_IN, SECOND_MS},
    {FLOW_NFS, FLOW_SENT_BYTES, WHOLE_NFS_OUT, SECOND_MS},
    {FLOW_LUSTRE, FLOW_RECEIVED_BYTES, WHOLE_LUSTRE_IN, SECOND_MS},
    {FLOW_LUSTRE, FLOW_SENT_BYTES, WHOLE_LUSTRE_OUT, SECOND_MS},
    {FLOW_ENERGY, FLOW_ENERGY_MJ, WHOLE_CPU_WATTS, 1},
    {FLOW_GPU, FLOW_ENERGY_MJ, WHOLE_GPU_WATTS, 1},
    {FLOW_SCRATCH, FLOW_USED_KIB, WHOLE_SCRATCH_KIB, 1},
};

static struct window time_of_row(const struct whole_walk *walk, guint index)
{
    const struct load_row *row = &g_array_index(walk->rows, struct load_row, index);
    return walk->bucket_ms ? (struct window){row->time_ms, row->time_ms + walk->bucket_ms}
                           : (struct window){row->totals.start_ms, row->totals.end_ms};
}

static guint first_row_after(const struct whole_walk *walk, int64_t time_ms)
{
    guint low = 0;
    for (guint high = walk->rows->len; low < high;) {
        guint middle = (low + high) / 2;
        if (time_of_row(walk, middle).to_ms <= time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_flow(void *context, const struct flow *flow)
{
    const struct whole_walk *walk = context;
    for (size_t p = 0; p < G_N_ELEMENTS(parts); p++) {
        double mean = flow->of[parts[p].figure] * parts[p].scale /
                      (parts[p].figure < FLOW_FIRST_LEVEL ? (double)flow->span_ms : 1);
        if (isnan(mean) || strcmp(parts[p].class, flow->class) != 0)
            continue;
        for (guint r = first_row_after(walk, flow->time_ms - flow->span_ms);
             r < walk->rows->len && time_of_row(walk, r).from_ms < flow->time_ms; r++) {
            struct whole_sums *sums = &walk->sums[r];
            struct window time = time_of_row(walk, r);
            enum whole_figure whole = parts[p].whole;
            sums->sum[whole] += mean * (double)flow_overlap_ms(flow, time);
            /* Devices add up, and the time that they share counts once. */
            time.from_ms = MAX(time.from_ms, sums->until_ms[whole]);
            sums->covered_ms[whole] += flow_overlap_ms(flow, time);
            sums->until_ms[whole] = MAX(sums->until_ms[whole], flow->time_ms);
        }
    }
}

void load_add_whole_node(struct analysis *analysis, struct load_series *series, int64_t bucket_ms)
{
    struct node *node = g_array_index(series->nodes, struct load_node, 0).node;
    g_autofree struct whole_sums *sums = g_new0(struct whole_sums, series->rows->len);
    struct whole_walk walk = {series->rows, bucket_ms, sums};
    flows_walk(analysis, node, analysis->window, SOURCE_AGENT, add_flow, &walk);
    flows_walk_cards(analysis, node, analysis->window, add_flow, &walk);
    for (guint r = 0; r < series->rows->len; r++) {
        struct whole_means *whole = &g_array_index(series->rows, struct load_row, r).whole;
        for (int i = 0; i < WHOLE_FIGURES; i++) {
            if (sums[r].covered_ms[i] > 0) {
                whole->mean[i] = (float)(sums[r].sum[i] / (double)sums[r].covered_ms[i]);
                whole->known |= 1U << i;
            }
        }
    }
}
