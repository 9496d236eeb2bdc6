/* Writes the plain figures of a shared database, and answers `usage` from them. */
#pragma once

#include "query/usage/table.h"

/* Those that have been stale since before a time. It does nothing to a database that is not shared. */
bool figures_publish(const struct request *request, struct database *database, int64_t before_ms,
                     GError **error);

/* Has the shards add up the periods that fresh figures can answer for, and takes those off the front of the
 * split's window. The selection need not be open. */
bool figures_fill_table(const struct selection *selection, struct split *split, struct usage_table *table,
                        GError **error);
