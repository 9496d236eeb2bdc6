/* Appends blocks to files that no other process writes, which is safe on NFS and Lustre. */
#pragma once

#include "model/block.h"

struct inbox_writer;

/*
 * Touches nothing yet: the store, its inbox and the first file are made for the first block. The mark goes
 * into the names of its files, and may be NULL.
 */
struct inbox_writer *inbox_writer_new(const char *store, const char *mark);
/* Leaves an open file unsealed, as a crash would. */
void inbox_writer_free(struct inbox_writer *writer);
typedef struct inbox_writer InboxWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InboxWriter, inbox_writer_free)

/* Makes sure that there is a file to write to. */
bool inbox_writer_prepare(struct inbox_writer *writer, GError **error);
/* Readers can see the block when this returns. After a failure, the next block begins a new file. */
bool inbox_writer_append(struct inbox_writer *writer, GBytes *block, GError **error);
/* Makes the last append durable. */
bool inbox_writer_sync(struct inbox_writer *writer, GError **error);
/* Makes the open file durable, and gives it up to consumers. */
bool inbox_writer_seal(struct inbox_writer *writer, GError **error);

/* From now on the oldest files with its mark give way to new blocks. 0 is no cap. */
void inbox_writer_set_cap(struct inbox_writer *writer, int64_t most_bytes);
/* How many blocks have given way. */
int64_t inbox_writer_displaced(const struct inbox_writer *writer);
bool inbox_writer_can_hold(const struct inbox_writer *writer, size_t length);
bool inbox_writer_is_half_full(const struct inbox_writer *writer);
