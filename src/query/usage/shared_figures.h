/* Writes the plain figures of a shared database, and answers `usage` from them. */
#pragma once

#include "query/usage/table.h"

/* Those that have been stale since before a time. It does nothing to a database that is not shared. */
bool figures_publish(const struct request *request, struct database *database, int64_t before_ms,
                     GError **error);

/* Has the shards add the table up, for a selection that need not be open. It stays empty if the figures are
 * stale, or cannot answer this. */
bool figures_fill_table(const struct selection *selection, const struct split *split,
                        struct usage_table *table, GError **error);
