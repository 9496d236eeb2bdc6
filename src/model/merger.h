/*
 * Merges a stream of blocks of one origin into blocks that follow one another in time and have at most
 * about max_rows each. Memory follows how much the inputs overlap, not how many they are.
 */
#pragma once

#include "model/block.h"

#define MERGED_BLOCK_ROWS (1 << 18)

/* Borrows the block. An input that needed no merging comes through itself, and may still be packed. */
typedef bool merged_block_handler(void *context, struct block *block, GError **error);

struct merger;

/* Inputs that turn out to be malformed are named to the warner and left out. */
struct merger *merger_new(size_t max_rows, merged_block_handler *handler, void *context,
                          const struct warner *warner);
void merger_free(struct merger *merger);
typedef struct merger Merger;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merger, merger_free)

/* Takes the block. Add them in the order of their first times. */
bool merger_add(struct merger *merger, struct block *block, GError **error);
bool merger_finish(struct merger *merger, GError **error);
