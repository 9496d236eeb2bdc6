/*
 * Gathers records into a block. Their order and repeats make no difference: of the records with one key
 * and time, the highest version wins, and at equal versions the first metric that differs decides.
 */
#pragma once

#include "base/times.h"
#include "model/block.h"
#include "model/record.h"

struct builder;

/* The origin's strings need not be interned. */
struct builder *builder_new(const struct origin *origin, const char *writer);
void builder_free(struct builder *builder);
typedef struct builder Builder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

void builder_add(struct builder *builder, const struct record *record);
/* One record for each count, keyed by METRIC_INDEX from 0. Quicker than adding them one by one. */
void builder_add_indexed(struct builder *builder, enum record_kind kind, int64_t time_ms, enum metric metric,
                         const int64_t *values, size_t count);
/* Adds the records of a block that is wholly unpacked, as far as they are inside a window. */
void builder_add_block(struct builder *builder, const struct block *block, struct window window);

size_t builder_row_count(const struct builder *builder);

/* Returns the block, or NULL if there are no records, and leaves the builder empty. */
struct block *builder_finish(struct builder *builder);
