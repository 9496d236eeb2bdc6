/* The consumers' side of the inbox. */
#pragma once

#include "model/block.h"
#include "model/frame.h"

struct inbox_item {
    const char *path;
    size_t offset;
    enum frame_state state;
    GBytes *bytes; /* the block, or the stretch that holds none; take a reference to keep it */
};

typedef bool inbox_item_handler(void *context, const struct inbox_item *item, GError **error);

/* For messages. The caller frees it. */
char *inbox_item_name(const struct inbox_item *item);

/* NULL without an error if the file has gone since it was listed. */
GBytes *inbox_file_contents(const char *path, GError **error);

/* Hands on every block of a file's contents, and every stretch between them. */
bool inbox_split(const char *path, GBytes *contents, inbox_item_handler *handler, void *context,
                 GError **error);

/*
 * Does that for all files, open ones too. A file that is sealed meanwhile is still read once; one that
 * is deleted meanwhile is already in the database. A file that cannot be read is named to the warner.
 */
bool inbox_read_all(const char *store, inbox_item_handler *handler, void *context,
                    const struct warner *warner, GError **error);

/* Seals the files whose writers have gone, and returns the paths of all sealed files, oldest first. */
GPtrArray *inbox_claim_sealed(const char *store, GError **error);
/* The same, with those that are still written to. */
GPtrArray *inbox_claim_all(const char *store, GError **error);

/* Keeps bytes that cannot be used, durably, for a person or a later release to look at. */
bool inbox_set_aside(const char *store, GBytes *bytes, char **path, GError **error);
/* The paths of all that was set aside. */
GPtrArray *inbox_list_refused(const char *store, GError **error);
