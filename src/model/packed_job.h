/* Reads the front of a job's summary, which analysis/job_list.c writes. Texts are read in place. */
#pragma once

#include "model/summary_codec.h"

enum packed_job_flag {
    PACKED_IS_BATCH = 1,
    PACKED_HAS_ZOMBIE = 2,
    PACKED_KEY_HAS_NODE = 4,
    PACKED_KEY_HAS_BOOT = 8,
    PACKED_KEY_HAS_COMMAND = 16,
    PACKED_HAS_RUNS_DUE = 32,
    PACKED_HAS_TASK = 64,
    PACKED_HAS_GAP = 128,
    PACKED_SOURCES_SHIFT = 8,
};

struct packed_job {
    uint64_t flags;
    struct wire commands, users; /* for packed_next_name() */
    const char *cluster;
    size_t node_count;
    struct wire nodes;   /* for packed_next_node() */
    const char *boot_id; /* may be NULL */
    int64_t epoch, birth_ms, pid, task, wait_status;
    struct window runs_due;
    struct totals totals;
    struct wire rest;
};

/* A job of one user does not list it. False if the data is malformed. */
bool packed_job_read(struct packed_job *job, struct wire data, bool lists_users, int64_t end_ms);

/* NULL after the last. */
const char *packed_next_name(struct wire *names);

struct packed_node {
    const char *name;
    int64_t gpu_set;
    int64_t last_row_ms; /* may be 0 */
};

struct packed_node packed_next_node(struct wire *nodes, int64_t end_ms);
