/* Adds one store to another. */
#pragma once

#include "store/database.h"

/* Adds what a backup has, apart from what either has let go of. The summaries are then due for a refresh. */
bool store_restore(struct database *database, const char *store, const char *backup,
                   const struct warner *warner, GError **error);
