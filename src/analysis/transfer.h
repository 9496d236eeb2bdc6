/* Packs and unpacks with the same code, so that the two cannot drift apart. */
#pragma once

#include "analysis/analysis.h"
#include "model/wire.h"

struct transfer {
    GByteArray *out; /* NULL to unpack */
    struct wire *in;
    struct analysis *analysis;
};

void transfer_integer(struct transfer *transfer, int64_t *value);
/* Of a time or a duration, whose sums with others then cannot overflow. */
void transfer_time(struct transfer *transfer, int64_t *time_ms, int64_t base_ms);
void transfer_figures(struct transfer *transfer, double *values, size_t count);
/* The analysis's, or NULL. */
void transfer_name(struct transfer *transfer, const char **name);
/* Sets the length of an array that is being unpacked, and returns it. */
guint transfer_length(struct transfer *transfer, GArray *array);
