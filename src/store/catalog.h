/* The blocks that a query may read, wherever they lie: in the inbox, in the database or in memory. */
#pragma once

#include "base/times.h"
#include "model/block.h"

/* How far before a window the scan reads, to learn the rates at its start. */
#define CATALOG_LOOK_BACK_MS HOUR_MS
/* How long a node's description holds. */
#define INVENTORY_LOOK_BACK_MS (14 * DAY_MS)

struct catalog_entry {
    struct block_head head;
    bool is_idle; /* the index shows that its node's day has none of the jobs or users that are wanted */
    int64_t id;   /* in the database, unless there are bytes */
    GBytes *bytes;
    char *name;
};

struct catalog_scope {
    struct window window;
    const char *owner;      /* whose uploads are included; NULL for none */
    const GArray *jobs;     /* int64_t; NULL for all */
    const GPtrArray *users; /* NULL for all */
};

struct catalog;

/* An empty one. Damaged blocks are named to the warner, and skipped. */
struct catalog *catalog_new(const struct warner *warner);
/* A snapshot of a store. Close it soon: it holds up whoever writes to the database. */
struct catalog *catalog_open_store(const char *store, const struct catalog_scope *scope,
                                   const struct warner *warner, GError **error);
void catalog_free(struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* Takes a reference to a whole, encoded block. */
void catalog_add(struct catalog *catalog, GBytes *bytes, const char *name);

/* Of struct catalog_entry, in no order. */
const GArray *catalog_entries(const struct catalog *catalog);
/* The block, with its name set, or NULL if it is damaged. */
struct block *catalog_load(struct catalog *catalog, const struct catalog_entry *entry);
const struct warner *catalog_warner(const struct catalog *catalog);
