/* Remembers each process's last row of one source on one node, so that rates go on from block to block. */
#pragma once

#include "analysis/piece.h"

/* A process of Sonar's that comes back after this long begins anew. */
#define STREAM_MEMORY_MS (2 * DAY_MS)

struct stream {
    struct stream_key key;
    const char *user;
    bool has_row;
    int64_t time_ms;
    int64_t booted_at_ms; /* by the clock of that row; may be UNKNOWN */
    int64_t cpu_ms;
    int64_t inherited[COUNTER_COUNT]; /* these two are UNKNOWN until a row has them */
    int64_t seen[COUNTER_COUNT];
    int64_t high_water_kib;
    bool was_zombie;
    bool has_ended; /* Sonar does not tell */
    /* Of Sonar's: its last counter fell, or is of a line with no end. Then these are of the row before, if
     * any. */
    bool is_doubtful;
    int64_t sure_time_ms, sure_cpu_ms;
    /* At its last row, as far as the scan has looked ahead: */
    int64_t final_ms;
    int64_t final_parent_pid;
    int64_t final_job;
    double final_counters[COUNTER_COUNT]; /* which its parent takes over */
};

struct streams;

struct streams *streams_new(void);
void streams_free(struct streams *streams);

/* Gets rows of one series, and the stream as it was just before them. */
typedef void stream_rows_handler(void *context, struct stream *stream, const struct series *series,
                                 size_t first_row, size_t end_row);

/* Hands on each wanted stream's rows in the order of time, though a new name or parent makes a new series. */
void streams_walk(struct streams *streams, const struct piece *piece, stream_rows_handler *handler,
                  void *context);

/* During a walk: whether a process of this user was last seen in a stretch, before its end. */
bool streams_any_ended(struct streams *streams, const char *user, struct window stretch);

/*
 * During a walk: adds up the counters of a process's descendants that were last seen in a stretch. False if
 * one was in another job.
 */
bool streams_sum_ended(struct streams *streams, const struct series *parent, struct window stretch,
                       double sums[COUNTER_COUNT]);

/* During a walk: whether a process with this pid is seen at or after a time. */
bool streams_pid_lives(const struct streams *streams, int64_t pid, int64_t time_ms);

/* Forgets the processes that have not been seen since a time, or whose end was seen before another. */
void streams_prune(struct streams *streams, int64_t seen_before_ms, int64_t ended_before_ms);
