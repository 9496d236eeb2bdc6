/* The store's SQLite file: blocks keyed by their content, and what finds them. */
#pragma once

#include "base/times.h"
#include "model/block.h"

#define DATABASE_FILE "jobsight.db"

/* How far a block has been merged with its neighbours. Stored on disk. */
enum grain {
    GRAIN_ARRIVAL = 0,
    GRAIN_HOUR = 1,
    GRAIN_DAY = 2,
    GRAIN_THIN = 3, /* only its heartbeats are left */
};

struct stored_block {
    int64_t id; /* grows in the order of arrival, and is never used again */
    struct block_head head;
    enum grain grain;
    int64_t covers; /* it has all of its origin's and period's blocks up to this id */
    bool is_in_slice;
};

struct database;

/* Creates the store if need be. Changes last from the next database_commit() on. */
struct database *database_open_to_write(const char *store, GError **error);
/* Sees the database as it is now, until it is closed. One that does not exist yet is empty. */
struct database *database_open_to_read(const char *store, GError **error);
/* For a server: readers and the writer no longer wait for each other, and arrivals are filed in slices. */
bool database_serve(struct database *database, GError **error);
void database_close(struct database *database);
typedef struct database Database;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

/* The block must lie within one UTC day. If it is there already, id is that one's; and 0 if retention lets
 * none of it in. */
bool database_put(struct database *database, struct block *block, enum grain grain, int64_t *id,
                  GError **error);
bool database_promote(struct database *database, int64_t id, enum grain grain, int64_t covers,
                      GError **error);
/* How many arrivals were older than what is kept. */
size_t database_count_too_old(const struct database *database);
bool database_delete(struct database *database, int64_t id, GError **error);
/* Writing begins a transaction by itself. This does so early, so that what is read next stays as it is. */
bool database_begin(struct database *database, GError **error);
/* Makes all changes so far durable. */
bool database_commit(struct database *database, GError **error);
/* Commits once enough has been written to be worth the wait for the disk. */
bool database_commit_if_due(struct database *database, GError **error);
/* Once a second it commits, and pauses for long enough that another writer gets its turn. */
bool database_give_way(struct database *database, GError **error);
/* Drops the changes since the last commit, or a reader's snapshot. */
void database_abandon(struct database *database);
/* Leaves no old page in a server's log, once no query needs it. */
bool database_empty_log(struct database *database, GError **error);
/* Gives the space of deleted blocks back to the file system. */
bool database_shrink(struct database *database, GError **error);

/* The blocks of one origin on the days that a window touches, as struct stored_block. Those that another
 * covers are left out, and their ids added to an array that may be NULL. */
GArray *database_list(struct database *database, const struct origin *origin, struct window window,
                      GArray *covered, GError **error);
/* Widens bounds to the first and last time in those blocks. */
bool database_bounds(struct database *database, const struct origin *origin, struct window window,
                     struct window *bounds, GError **error);
/* One block of each origin and day that has any to merge. */
GArray *database_list_unmerged(struct database *database, int64_t now_ms, GError **error);
GArray *database_list_all(struct database *database, GError **error);
/* NULL without an error if there is no such block. */
GBytes *database_read(struct database *database, int64_t id, GError **error);
/* For messages. The caller frees it. */
char *database_block_name(const struct database *database, const struct stored_block *block);

/* Names each fault in SQLite's own structures to the warner, and counts it. */
bool database_verify(struct database *database, const struct warner *warner, size_t *faults, GError **error);
