/* A store's database, in SQLite or ClickHouse: blocks keyed by their content, and what finds them. */
#pragma once

#include "base/times.h"
#include "model/block.h"

#define DATABASE_FILE "jobsight.db"
#define SERVER_LOCK_FILE "server.lock"

/* How far a block has been merged with its neighbours. Stored on disk. */
enum grain {
    GRAIN_ARRIVAL = 0,
    GRAIN_HOUR = 1,
    GRAIN_DAY = 2,
    GRAIN_THIN = 3, /* only its heartbeats are left */
};

struct stored_block {
    int64_t id; /* never 0, and never another block's */
    struct block_head head;
    enum grain grain;
    /* Only database_list() tells these, which are SQLite's: */
    int64_t covers; /* it has all of its origin's and period's blocks up to this id */
    bool is_in_slice;
};

struct database;

/* Creates the store if need be. Changes last from the next database_commit() on. */
struct database *database_open_to_write(const char *store, GError **error);
/* One that does not exist yet is empty. Unless it is shared, it is seen as it is now until it is closed. */
struct database *database_open_to_read(const char *store, GError **error);
/* The same, but that is an error. */
struct database *database_open_existing(const char *store, GError **error);
/* The others refuse a store that has only a part of another, and so does each database_begin(). */
struct database *database_open_to_migrate_into(const char *store, GError **error);
/* For a server: readers and the writer no longer wait for each other. */
bool database_serve(struct database *database, GError **error);
void database_close(struct database *database);
typedef struct database Database;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

/* Whether others may write to it at any time. It may be NULL. */
bool database_is_shared(const struct database *database);
/* How many servers have what is committed, at the least. */
int64_t database_replicas(const struct database *database);

/* Writing begins by itself. This does so early, so that what is read next stays as it is unless it is shared.
 */
bool database_begin(struct database *database, GError **error);
/* Makes all changes so far durable. If it fails, a shared one may have some: blocks before what is derived
 * from them, and a message before the note that it is sent. */
bool database_commit(struct database *database, GError **error);
/* Commits once enough has been written to be worth the wait. */
bool database_commit_if_due(struct database *database, GError **error);
/* Lets what is read next show all changes so far, which takes a commit if it is shared. */
bool database_settle(struct database *database, GError **error);
/* Where there are replicas, it commits and waits until what anyone has committed by now shows on the one it
 * reads. */
bool database_await_replicas(struct database *database, GError **error);
/* The same as database_commit_if_due(), but another writer that waits gets its turn. */
bool database_give_way(struct database *database, GError **error);
/* Drops the changes since the last commit, and all that was read. */
void database_abandon(struct database *database);
/* Gives the space of what is deleted back to the file system, where that is worth it. */
bool database_shrink(struct database *database, GError **error);
/* The same, so that none of it is left. */
bool database_erase(struct database *database, GError **error);

/*
 * Keeps two writers of a shared database from the same work at the same time. A database has one turn at a
 * time, until it is ended or closed. A commit fails if the turn has lapsed.
 */
bool database_take_turn(struct database *database, const char *work, bool *has_turn, GError **error);
bool database_await_turn(struct database *database, const char *work, const struct warner *warner,
                         GError **error);
void database_end_turn(struct database *database);
/* Whoever changes summaries or horizons has this one. */
#define SUMMARIES_TURN "summaries"

/* The block must lie within one UTC day. stored may be NULL; its id is 0 if retention lets none of it in. */
bool database_put(struct database *database, struct block *block, enum grain grain,
                  struct stored_block *stored, GError **error);
bool database_promote(struct database *database, const struct stored_block *stored, enum grain grain,
                      int64_t covers, GError **error);
/* How many arrivals were older than what is kept. */
size_t database_count_too_old(const struct database *database);
bool database_delete(struct database *database, const struct stored_block *stored, GError **error);
/* The same for one that is merged. Where that is better done later, it only appends the id to an array. */
bool database_retire(struct database *database, const struct stored_block *stored, GArray *later,
                     GError **error);
bool database_delete_retired(struct database *database, int64_t id, GError **error);

/* The blocks of one origin on the days that a window touches, as struct stored_block. Those that another
 * covers are left out, and their ids added to an array of the retired, which may be NULL. */
GArray *database_list(struct database *database, const struct origin *origin, struct window window,
                      GArray *covered, GError **error);
/* Widens bounds to the first and last time in those blocks. */
bool database_bounds(struct database *database, const struct origin *origin, struct window window,
                     struct window *bounds, GError **error);
/* A struct block_head for each origin and day that has any to merge. */
GArray *database_list_unmerged(struct database *database, int64_t now_ms, GError **error);
/* The start (int64_t) of each day that has blocks, in their order. */
GArray *database_list_days(struct database *database, GError **error);
/* NULL without an error if it is not there. From a shared one it may have gone since it was listed. */
GBytes *database_read(struct database *database, const struct stored_block *stored, GError **error);

/* The bytes are NULL if they are missing. */
typedef bool stored_block_handler(void *context, const struct stored_block *stored, GBytes *bytes,
                                  GError **error);
/* Hands on a day's blocks. If one is merged meanwhile, what took its place is handed on. */
bool database_walk_day(struct database *database, int64_t day_ms, stored_block_handler *handler,
                       void *context, GError **error);
bool database_walk(struct database *database, stored_block_handler *handler, void *context, GError **error);

/* For messages. The caller frees it. */
char *database_block_name(const struct database *database, const struct stored_block *block);

/* Names each fault in the back end's own structures to the warner, and counts it. */
bool database_verify(struct database *database, const struct warner *warner, size_t *faults, GError **error);
