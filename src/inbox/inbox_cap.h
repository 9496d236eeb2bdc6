/* Keeps one node's agent within its share of an inbox, which on a diskless node is memory. */
#pragma once

#include <stdint.h>

/*
 * Deletes the oldest files with this mark, but not the spared one, until the rest have at most so many bytes.
 * Adds the blocks that were in them to a count, and returns the bytes that are left.
 */
int64_t inbox_trim(const char *directory, const char *mark, const char *spared_path, int64_t most_bytes,
                   int64_t *displaced_blocks);
