/* What passed through a node's ports, disks and network file systems, and the energy that it took. */
#pragma once

#include "analysis/records.h"

/* A class beside those of METRIC_DEVICE_CLASS. */
#define FLOW_GPU "gpu"

enum flow_figure {
    /* Over the stretch: */
    FLOW_RECEIVED_BYTES,
    FLOW_SENT_BYTES,
    FLOW_ENERGY_MJ,
    /* At its end: */
    FLOW_FIRST_LEVEL,
    FLOW_USED_KIB = FLOW_FIRST_LEVEL,
    FLOW_SIZE_KIB,
    FLOW_FIGURES,
};

/* One device between two readings. Texts are the analysis's. */
struct flow {
    const struct node *node;
    const char *class, *device;
    int64_t time_ms, span_ms;
    double of[FLOW_FIGURES]; /* any may be NaN */
};

typedef void flow_handler(void *context, const struct flow *flow);

/* Those that overlap a window, in the order of time. Where both have readings, one source gives way. */
void flows_walk(struct analysis *analysis, struct node *node, struct window window, enum source preferred,
                flow_handler *handler, void *context);
/* The same for the energy of whole cards. */
void flows_walk_cards(struct analysis *analysis, struct node *node, struct window window,
                      flow_handler *handler, void *context);

/* How much of its stretch is in a window. */
int64_t flow_overlap_ms(const struct flow *flow, struct window window);
