/* Private to the store: what SQLite and ClickHouse each provide. database.h and table.h say what these do. */
#pragma once

#include "store/retention.h"
#include "store/table.h"

/* The first member of a back end's own struct. */
struct database {
    const struct backend *backend;
    char *name;    /* for messages */
    bool is_empty; /* it has no tables */
    bool writes;
    bool has_begun;
    struct retention retention;

    unsigned forgotten_changes; /* how often the list of the forgotten was found to be another */
    GArray *uncommitted_blocks; /* of a shared one; may be NULL */
    bool is_migrated_into;
    size_t too_old;
    size_t uncommitted_bytes;
    int64_t last_ids[2]; /* that it gave out, by whether they are unique */
};

/* Those marked as optional may be NULL. */
struct backend {
    bool is_shared; /* others write to it at the same time, and a reader has no snapshot */
    void (*close)(struct database *database);
    bool (*serve)(struct database *database, GError **error); /* optional */
    bool (*begin)(struct database *database, GError **error); /* optional */
    bool (*commit)(struct database *database, GError **error);
    void (*abandon)(struct database *database);
    bool (*give_way)(struct database *database, GError **error); /* optional */
    bool (*shrink)(struct database *database, GError **error);
    bool (*erase)(struct database *database, GError **error);
    bool (*verify)(struct database *database, const struct warner *warner, size_t *faults, GError **error);
    /* Optional: */
    bool (*take_turn)(struct database *database, const char *work, bool *has_turn, GError **error);
    void (*end_turn)(struct database *database);
    bool (*await_replicas)(struct database *database, GError **error);
    int64_t (*unique_number)(struct database *database);
    int64_t (*replicas)(const struct database *database);
    void (*look_again)(struct database *database); /* drops what was read ahead */
    /* Into an empty one of its kind, as it is at one moment. */
    bool (*copy_whole)(struct database *database, struct database *to, GError **error);

    bool (*scan)(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 row_handler *handler, void *context, GError **error);
    bool (*put)(struct database *database, const struct table_spec *table, const void *row, GError **error);
    bool (*add)(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
                GError **error);

    /* Sets the id. is_new may be true of one that is not. */
    bool (*put_block)(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                      GError **error);
    GBytes *(*read_block)(struct database *database, const struct stored_block *stored, GError **error);
    /* With an array, it may only append the id, and is then given that alone. */
    bool (*delete_block)(struct database *database, const struct stored_block *stored, GArray *later,
                         GError **error);
    bool (*promote_block)(struct database *database, const struct stored_block *stored, enum grain grain,
                          int64_t covers, GError **error);
    GArray *(*list_blocks)(struct database *database, const struct origin *origin, struct window window,
                           GArray *covered, GError **error);
    bool (*bound_blocks)(struct database *database, const struct origin *origin, struct window window,
                         struct window *bounds, GError **error);
    /* Optional: this one is likely to be read. */
    void (*expect_block)(struct database *database, const struct stored_block *stored);
};

/* For the caller to close, even if it fails. */
bool sqlite_open(const char *store, bool writes, struct database **database, GError **error);
bool clickhouse_open(const char *store, bool writes, struct database **database, GError **error);

bool retention_read(struct database *database, GError **error);

/* Keeps the indexes up with a block that is new. */
bool index_block(struct database *database, struct block *block, GError **error);

/* The blocks that a filter on their heads takes, or NULL. */
GArray *database_find(struct database *database, const struct row_filter *filter, GError **error);
/* Stores bytes as they are, and leaves the indexes to the caller. */
bool database_put_bytes(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                        GError **error);

/* Ids of one name grow, and are never used again. Those that are unique are so even among several writers,
 * and may be long. */
bool database_next_id(struct database *database, const char *name, bool is_unique, int64_t *id,
                      GError **error);
/* 0 if there has been none. */
bool database_last_id(struct database *database, const char *name, int64_t *id, GError **error);

#define DIGEST_BYTES 16
void block_digest(GBytes *bytes, uint8_t digest[DIGEST_BYTES]);
