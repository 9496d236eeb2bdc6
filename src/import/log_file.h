/* Reads a log of Sonar's. Each line is told by its content, so a file may mix formats. */
#pragma once

#include "import/log_context.h"

/* Adds up what happened over many files. */
struct log_reader {
    struct log_context log;
    const struct warner *warner;                           /* hears of the first few skipped lines */
    void (*progress)(void *context, size_t bytes_of_file); /* may be NULL */
    void *progress_context;
    size_t skipped_lines;
};

enum log_outcome {
    LOG_READ,
    LOG_FOREIGN,    /* it has text, and none of it is Sonar's */
    LOG_UNREADABLE, /* from some point on; the records before it are kept */
    LOG_NOT_STORED, /* the harvest's handler failed */
};

/* Hands all of the file's records to the harvest's handler. Any outcome but LOG_READ sets the error. */
enum log_outcome log_file_read(struct log_reader *reader, const char *path, GError **error);

/* Says how many skipped lines were not named. */
void log_reader_finish(const struct log_reader *reader);
