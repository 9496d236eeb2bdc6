/* What a process has open, by the links in /proc/PID/fd. Reading those asks no file system. */
#pragma once

#include "collect/sysroot.h"

/* No more than this many of one process are looked at. */
#define MOST_DESCRIPTORS_READ 10000

typedef void descriptor_handler(void *context, int fd, const char *target);

/* These return how many it has, or -1 and set errno. The handler may be NULL. */
int64_t descriptors_walk_path(int above_fd, const char *directory, descriptor_handler *handler,
                              void *context);
int64_t descriptors_walk(const struct sysroot *root, int64_t pid, descriptor_handler *handler, void *context);
