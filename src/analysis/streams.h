/* Remembers each process's last row of one source on one node, so that rates go on from block to block. */
#pragma once

#include "analysis/piece.h"

struct stream {
    struct stream_key key;
    const char *user;
    bool has_row;
    int64_t time_ms;
    int64_t cpu_ms;
    int64_t inherited[AMOUNT_COUNT]; /* these two are UNKNOWN until a row has them */
    int64_t seen[AMOUNT_COUNT];
    int64_t high_water_kib;
    bool was_zombie;
    int64_t final_ms; /* its last time, as far as the scan has looked ahead */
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

/* Forgets the processes that have not been seen since a time. */
void streams_prune(struct streams *streams, int64_t before_ms);
