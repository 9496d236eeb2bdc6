/* Writes blocks to an inbox from a thread of its own, so that a file system that hangs holds nothing up. */
#pragma once

#include "inbox/inbox_writer.h"

struct spool;

/* Takes the writer. */
struct spool *spool_new(struct inbox_writer *inbox, GError **error);
/* Only after spool_drain() has succeeded. */
void spool_free(struct spool *spool);

void spool_add(struct spool *spool, GBytes *block);
/* Replaces a file before the next block is written. Only the latest contents are sure to get there. */
void spool_replace_file(struct spool *spool, const char *path, GBytes *contents);
/* As for inbox_writer_set_cap(). */
void spool_set_cap(struct spool *spool, int64_t most_bytes);
/* Waits until all is written and sealed. False if that takes too long. */
bool spool_drain(struct spool *spool, int64_t timeout_ms);

struct spool_status {
    int64_t unwritten_blocks; /* these two since the start */
    int64_t displaced_blocks;
    bool is_half_full;
    bool is_failing;
};

struct spool_status spool_status(struct spool *spool);
/* The first of a run of failures, once, for the caller to free; otherwise NULL. */
char *spool_take_failure(struct spool *spool);
