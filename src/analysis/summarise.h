/* Brings a database's summaries up to date with its blocks. */
#pragma once

#include "store/database.h"

/* All or nothing: until it commits, queries read the blocks of the days that have changed. */
bool summaries_refresh(struct database *database, const struct warner *warner, GError **error);
