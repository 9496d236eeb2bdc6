/* The lines of a file, which may be compressed with gzip or zstd. */
#pragma once

#include "base/error.h"

/* Sonar's longest lines are a few megabytes. */
#define MAX_LINE_BYTES (32 << 20)

struct line {
    char *text; /* may be changed; has no line end, and no NUL after it; lasts until the next line */
    size_t length;
    size_t number;
    bool terminated;
};

struct lines;

/* A place between two lines of a file that is not compressed. */
struct line_mark {
    size_t offset;
    size_t lines_before;
};

struct lines *lines_open(const char *path, struct line_mark from, GError **error);
/* On the size of the text. */
void lines_set_limit(struct lines *lines, size_t most_bytes);
void lines_close(struct lines *lines);
typedef struct lines Lines;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lines, lines_close)

/* False at the end, or with an error. */
bool lines_next(struct lines *lines, struct line *line, GError **error);
/* How much of the file on disk has been read. */
size_t lines_bytes_read(const struct lines *lines);
/* After the last line that was read. The start, if the file is compressed. */
struct line_mark lines_mark(const struct lines *lines);
