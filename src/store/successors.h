/* A reader of a shared database has no snapshot, so a block that it has listed may be merged before it is
 * read.
 */
#pragma once

#include "store/database.h"

/*
 * The records of such a block's origin and time, from the blocks that are there now. Merging ignores repeats,
 * so that serves in its place. NULL without an error if retention has taken them.
 */
GBytes *successors_read(struct database *database, const struct stored_block *gone, GError **error);
