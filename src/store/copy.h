/* Copies a store, or its blocks, while others use it. */
#pragma once

#include "store/database.h"

typedef bool copied_block_handler(void *context, GBytes *block, GError **error);

/* Hands on each whole block in the database, as it is at one moment. */
bool copy_stored_blocks(struct database *database, copied_block_handler *handler, void *context,
                        GError **error);
/* The same for a whole store, its inbox first. */
bool copy_all_blocks(const char *store, copied_block_handler *handler, void *context,
                     const struct warner *warner, GError **error);

/* Makes a store in a directory that does not exist yet. It has that name only once it is whole. */
bool store_back_up(const char *store, const char *backup, const struct warner *warner, GError **error);
/* Adds what a backup has, apart from what either has let go of. The summaries are then due for a refresh. */
bool store_restore(struct database *database, const char *store, const char *backup,
                   const struct warner *warner, GError **error);
