/*
 * Packs a column of numbers as the errors of a prediction. starts gives each series' first index and
 * then count, or is NULL for a single series.
 */
#pragma once

#include "model/block.h"

/* Appends one section. */
void column_pack(GByteArray *out, const int64_t *values, size_t count, const int64_t *starts);
/* The values, for the caller to free, or NULL if the section is malformed. */
int64_t *column_unpack(struct section section, size_t count, const int64_t *starts);
