/* Copies a store, or its blocks, while others use it. */
#pragma once

#include "store/database.h"

typedef bool copied_block_handler(void *context, GBytes *block, GError **error);

/* Each hands on whole blocks. A file that leaves the inbox is in the database by then, so open that
 * afterwards. */
bool copy_inbox(const char *store, copied_block_handler *handler, void *context, const struct warner *warner,
                GError **error);
bool copy_stored_blocks(struct database *database, copied_block_handler *handler, void *context,
                        GError **error);
bool copy_all_blocks(const char *store, copied_block_handler *handler, void *context,
                     const struct warner *warner, GError **error);

/* Adds another store's inbox to a database, which is this store's. */
bool copy_inbox_into(struct database *database, const char *store, const char *other,
                     const struct warner *warner, GError **error);

/* Makes a store in a directory that does not exist yet. It has that name only once it is whole. */
bool store_back_up(const char *store, const char *backup, const struct warner *warner, GError **error);
