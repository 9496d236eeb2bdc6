/* Thins and deletes what is old. Each step leaves the store sound, so it may be stopped at any point. */
#pragma once

#include "store/retention.h"

/* An age of 0 is never. Only days whose summaries are whole are thinned. Returns the blocks that are now
 * past. */
GArray *ageing_begin(struct database *database, int64_t now_ms, int64_t thin_after_ms,
                     int64_t delete_after_ms, GError **error);
bool ageing_take(struct database *database, const struct stored_block *stored, GError **error);
