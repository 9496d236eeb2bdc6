/* Reads a log of Sonar's, LDMS's or XALT's, or sacct's output. Each line is told by its content, so a file
 * may mix formats. */
#pragma once

#include "import/lines.h"
#include "import/log_context.h"

#define NAMED_BAD_LINES 10

struct log_reading {
    struct log_context log;
    struct line_mark mark; /* where to begin; afterwards, where to go on when the file has grown */
    GPtrArray *complaints; /* about the first few bad lines */
    size_t bad_lines;
    size_t most_bytes; /* of text; 0 for no limit */
    const char *name;  /* for messages, if not its path */
    gint kib_read;     /* for another thread to watch */
};

enum log_outcome {
    LOG_READ,
    LOG_FOREIGN,    /* it has text, and none of it is theirs */
    LOG_UNREADABLE, /* from some point on; the records before it are kept */
};

/* Hands all of the file's records to the harvest's handler. Any outcome but LOG_READ sets the error. */
enum log_outcome log_file_read(struct log_reading *reading, const char *path, GError **error);
