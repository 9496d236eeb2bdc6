/* Appends blocks to files that no other process writes, which is safe on NFS and Lustre. */
#pragma once

#include "model/block.h"

struct inbox_writer;

/* Touches nothing yet: the store, its inbox and the first file are made for the first block. */
struct inbox_writer *inbox_writer_new(const char *store);
/* Leaves an open file unsealed, as a crash would. */
void inbox_writer_free(struct inbox_writer *writer);
typedef struct inbox_writer InboxWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InboxWriter, inbox_writer_free)

/* Makes sure that there is a file to write to. */
bool inbox_writer_prepare(struct inbox_writer *writer, GError **error);
/* Readers can see the block when this returns. After a failure, the next block begins a new file. */
bool inbox_writer_append(struct inbox_writer *writer, GBytes *block, GError **error);
/* Makes the open file durable, and gives it up to consumers. */
bool inbox_writer_seal(struct inbox_writer *writer, GError **error);
