/*
 * The blocks that a query may read, wherever they lie: in the database, or loose, as those of the inbox and
 * of logs that are read in place are. Listing and loading may be done from several threads.
 */
#pragma once

#include "store/index.h"

struct catalog_entry {
    struct block_head head;
    int64_t id;                /* in the database, */
    const struct loose *loose; /* unless it is loose */
};

/* Where a catalog says what goes wrong after it is opened. */
struct catalog_trouble {
    const struct warner *warner; /* hears of damaged blocks, which are skipped */
    GError **failure;            /* gets the first failure of the database; may be NULL */
};

struct uploader {
    const char *user;
    char *const *clusters; /* on which that name is theirs; NULL for all */
};

struct catalog;

struct catalog *catalog_new(struct catalog_trouble trouble);
/*
 * A snapshot of a store, with one user's uploads if owner is not NULL. Close it soon: it holds up whoever
 * writes to the database.
 */
struct catalog *catalog_open_store(const char *store, const struct uploader *owner,
                                   struct catalog_trouble trouble, GError **error);
/* Just the site's blocks in a database, which it borrows. */
struct catalog *catalog_of_database(struct database *database, struct catalog_trouble trouble,
                                    GError **error);
void catalog_free(struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* Adds a whole, encoded block. When there are many, they go to a temporary file. */
void catalog_add(struct catalog *catalog, GBytes *bytes, const char *name);

/* Each struct origin that has blocks, in no order. */
const GArray *catalog_origins(const struct catalog *catalog);
/* Appends an origin's blocks (struct catalog_entry) on the days that a window touches. */
void catalog_list(struct catalog *catalog, const struct origin *origin, struct window window,
                  GArray *entries);
/* Widens bounds to the first and last time in those blocks. */
void catalog_bounds(struct catalog *catalog, const struct origin *origin, struct window window,
                    struct window *bounds);
/* The block, with its name set, or NULL if it is damaged. */
struct block *catalog_load(struct catalog *catalog, const struct catalog_entry *entry);

/* Appends the blocks that no index or summary knows of: loose ones, and uploads. topics has a bit for each.
 */
void catalog_list_unindexed(struct catalog *catalog, unsigned topics, GArray *entries);
/* Appends the ids (int64_t) of the jobs that have samples in the block, perhaps more than once. */
void catalog_entry_jobs(struct catalog *catalog, const struct catalog_entry *entry, GArray *ids);
/* Appends each struct node_day on which the block has records. */
void catalog_entry_days(struct catalog *catalog, const struct catalog_entry *entry, GArray *days);
/* The same, for all that catalog_list_unindexed() lists. */
void catalog_list_loose_days(struct catalog *catalog, unsigned topics, GArray *days);
static inline bool catalog_entry_is_unindexed(const struct catalog_entry *entry)
{
    return entry->loose || *entry->head.origin.owner;
}
/* Samples before this are gone, and only summaries tell of them. */
int64_t catalog_thinned_before(const struct catalog *catalog);
/* For its indexes and summaries; NULL if there is none. */
struct database *catalog_database(const struct catalog *catalog);

const struct warner *catalog_warner(const struct catalog *catalog);
/* Takes the error of a call on the database, if there is one. */
void catalog_note_failure(struct catalog *catalog, GError *failure);
