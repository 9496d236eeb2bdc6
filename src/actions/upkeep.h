/* What follows any change to a store's blocks. */
#pragma once

#include "query/verb.h"
#include "store/database.h"

/* Makes all summaries and figures that are stale anew. */
bool upkeep_refresh(const struct request *request, struct database *database, GError **error);
