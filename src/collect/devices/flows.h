/* The node's counters of bytes, for its ports, disks and network file systems, and how full its scratch space
 * is. */
#pragma once

#include "collect/details.h"
#include "model/builder.h"

/* A rate is taken between two readings of one boot, over a clock that is never stepped. */
struct flow_moment {
    int64_t now_ms;
    int64_t uptime_ms;
    const char *boot_id;
};

void flow_record_begin(struct record *record, const struct flow_moment *moment, const char *class,
                       struct cursor device);

struct flows;

/* Borrows the root. */
struct flows *flows_new(struct sysroot *root, bool starts_helper);
void flows_free(struct flows *flows);

/* Adds the addresses at which other nodes know this one. */
void flows_describe(struct flows *flows, int64_t now_ms, struct builder *builder);
void flows_sample(struct flows *flows, char **scratch_paths, const struct flow_moment *moment,
                  struct builder *builder);
