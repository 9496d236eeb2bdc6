/* The tree that holds /proc and /sys: this machine's, or a copy. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct sysroot {
    char *path; /* NULL for this machine */
    int fd;
    int proc_fd;
    bool live; /* system calls speak of the same processes as the files do */
    int64_t ticks_per_second;
    int64_t spare_fds; /* how many more may be kept open */
    GByteArray *buffer;
};

/* NULL is this machine. */
struct sysroot *sysroot_open(const char *path, GError **error);
void sysroot_close(struct sysroot *root);

/* The file's bytes, up to 4 MiB of them, last until the next read. Sets errno on failure. */
bool sysroot_read(struct sysroot *root, int directory_fd, const char *path, struct cursor *text);
/* The same for an open file that the kernel makes whole at each read, as it does a process's. */
bool sysroot_read_again(struct sysroot *root, int fd, struct cursor *text);
/* A file's first line, for the caller to free, or NULL. The path is below the root. */
char *sysroot_read_line(struct sysroot *root, const char *path);

/* Appends, as int64_t, the numbers that follow a prefix in the names in a directory. */
bool sysroot_list_numbers(int directory_fd, const char *path, const char *prefix, GArray *numbers);

/* A file in a directory below the root, until the next read. Empty if it cannot be read, or the directory is
 * NULL. */
struct cursor sysroot_text_in(struct sysroot *root, const char *directory, const char *name);
/* The number that such a file begins with, or UNKNOWN. */
int64_t sysroot_number_in(struct sysroot *root, const char *directory, const char *name);
bool sysroot_has(const struct sysroot *root, const char *path);

/* The paths of a directory's subdirectories and links, as those in /sys/class are. The caller frees the
 * array. */
GPtrArray *sysroot_list_directories(int directory_fd, const char *path);

/* The number in a line such as "VmHWM:  12 kB", or UNKNOWN. The key includes its colon. */
int64_t keyed_number(struct cursor text, const char *key);

/* UNKNOWN if a copy does not say. */
int64_t sysroot_uptime_us(struct sysroot *root);
