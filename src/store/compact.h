/*
 * Moves the inbox into the database, and merges blocks there. Each step writes its output before it
 * deletes its input, and merging ignores repeats, so it may be stopped at any point and run again.
 */
#pragma once

#include "store/database.h"

struct compact_counts {
    size_t files;
    size_t blocks_moved;
    size_t blocks_merged;
    size_t set_aside;
};

struct compaction {
    const char *store;
    struct database *database;
    const struct warner *warner;
    struct compact_counts counts;
};

/* Takes in the sealed files, and those that their writers have left. */
bool compact_inbox(struct compaction *compaction, GError **error);

/* The same for whole blocks, one after another, that never were in an inbox. They are durable after it. */
bool compact_received(struct compaction *compaction, GBytes *blocks, GError **error);

/* Merges the blocks of each day that is over, and of each hour that is over in the present day. */
bool compact_blocks(struct compaction *compaction, int64_t now_ms, GError **error);

/* One part of that, for the origin and day of a block. It appends the ids of those that it retires. */
bool compact_day(struct compaction *compaction, const struct block_head *day, int64_t now_ms, GArray *spent,
                 GError **error);
/* For the two of them: keeps bytes that are no use out of the way, and says so. */
bool compact_set_aside(struct compaction *compaction, const char *name, const char *reason, GBytes *bytes,
                       GError **error);
