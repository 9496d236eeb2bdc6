/* File operations that must be whole or durable. */
#pragma once

#include "base/error.h"

#include <unistd.h>

/* A descriptor that g_auto() closes. Negative is none. */
typedef int FileDescriptor;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(FileDescriptor, close, -1)

/* Creates the missing parts of a path for their owner alone. */
bool directory_make_private(const char *path, GError **error);
/* What root makes in a user's directory is given to that user, who would otherwise be locked out. */
void file_give_to_directory_owner(int fd, const char *directory);
/* Both of those, for a directory inside a store. */
bool directory_make_inside(const char *path, GError **error);
/* Makes the creation, renaming and removal of a directory's entries durable. */
bool directory_sync(const char *path, GError **error);
/* The entries' names in bytewise order, or NULL. */
GPtrArray *directory_list(const char *path, GError **error);

/* The two joined as an absolute path with no "." or "..", by their text alone. The caller frees it. */
char *path_tidy(const char *directory, const char *path);

/* Sets errno on failure. */
bool write_all(int fd, const void *data, size_t length);

/* Swaps in a whole new file, in a directory inside a store. It need not outlast a power cut. */
bool file_replace_private(const char *path, GBytes *contents);
/* NULL unless it is a file that no other user can have written. */
GBytes *file_read_own(const char *path);

/* A file in $TMPDIR that has no name, or -1. */
int temporary_file_open(void);
