/* Blocks to bytes and back. docs/format.md describes the bytes. */
#pragma once

#include "base/cursor.h"
#include "model/block.h"

/* Equal records give equal bytes. Fails only for a block that is past the limits. */
GBytes *block_encode(struct block *block, GError **error);

/* Checks the frame and the sizes. Columns stay packed until they are asked for. */
struct block *block_decode(GBytes *bytes, GError **error);

/* Reads just the head of a frame that frame_check() found whole. */
bool block_peek(GBytes *bytes, struct block_head *head, GError **error);

struct block_outline {
    struct cursor origin; /* as it is encoded */
    size_t unpacked_bytes;
};

/* What a whole frame says of itself. This expands nothing, and keeps no name. */
struct block_outline block_outline(GBytes *bytes);
