/* Sums the processes of each job, as one recorder saw it on one node, into a point for each sample. */
#pragma once

#include "analysis/job_extras.h"
#include "analysis/piece.h"

enum job_grouping {
    GROUP_BY_RULE, /* a batch job is one across its nodes, and any other job is its node's */
    GROUP_BY_ID,
    GROUP_BY_NODE_AND_ID,
    GROUP_BY_NODE, /* for load, where Sonar's jobs need not be told apart */
};

/* Strings compare by address. What does not tell jobs apart is zero. */
struct job_key {
    int64_t id;
    int64_t task; /* as in struct series */
    const char *cluster;
    const struct node *node;
    const char *boot_id;
    int64_t epoch;
    int64_t birth_ms;
    /* Sonar's job 0 means "unknown", so each of its processes is a job: */
    int64_t pid;
    const char *command;
};

struct job_key job_key_of(const struct series *series, const struct node *node, enum job_grouping grouping);
guint job_key_hash(gconstpointer key);
gboolean job_key_equal(gconstpointer left, gconstpointer right);

struct track {
    struct job_key job;
    int64_t recorded_by;
    enum source source;
    bool is_batch;
    GArray *points;
    GPtrArray *users;
    GPtrArray *commands;
    int64_t last_row_ms;
    int64_t wait_status; /* of the job's command, or UNKNOWN */
    bool has_zombie;
    struct node_use use;       /* as far as its points do not tell it */
    struct job_extras *extras; /* may be NULL */
};

/* A time on the day of the tracks (struct track) that a scan hands on. */
static inline int64_t tracks_time(const GPtrArray *tracks)
{
    return g_array_index(((const struct track *)tracks->pdata[0])->points, struct point, 0).time_ms;
}

/* One row that counts, before it is summed. */
struct reading {
    const struct node *node;
    const struct job_key *job;
    const struct piece *piece;
    const struct series *series;
    size_t row;
    const struct row_use *use;
    struct point point;
};

typedef void reading_handler(void *context, const struct reading *reading);

struct tracks {
    const struct node *node;
    enum job_grouping grouping;
    reading_handler *on_reading; /* may be NULL */
    void *context;
    GPtrArray *all; /* some may have no points */
    GHashTable *by_key;
};

void tracks_init(struct tracks *tracks, const struct node *node, enum job_grouping grouping);
void tracks_clear(struct tracks *tracks);

/* The piece's rates must be worked out. time_before_ms is as in struct rating. */
void tracks_add_piece(struct tracks *tracks, const struct piece *piece, int64_t time_before_ms);

/* Adds a point of no use for each of the agent's samples, so that an idle node's load is zero and not
 * unknown. */
void tracks_add_heartbeats(struct tracks *tracks, const struct piece *piece, struct window part,
                           int64_t time_before_ms, int64_t interval_ms);
