/* Takes the people who are forgotten out of all that a database holds. It may be stopped, and run again. */
#pragma once

#include "store/database.h"

/* Counts the blocks that named any of them. */
bool forget_in_blocks(struct database *database, size_t *changed, GError **error);
/* Refreshes the summaries, drops those of theirs that are frozen, and leaves no copy in free space. */
bool forget_in_summaries(struct database *database, const struct warner *warner, GError **error);
