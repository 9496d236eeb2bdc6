/* Reads many logs, with all cores, into encoded blocks. */
#pragma once

#include "import/log_file.h"
#include "import/log_tree.h"

struct log_batch {
    const char *forced_cluster;  /* may be NULL */
    const char *default_cluster; /* for logs whose records and path name none */
    const char *default_node;
    bool only_processes; /* these two as in struct log_context */
    bool keeps_order;
    const struct warner *warner;

    const struct settings *settings; /* may be NULL */
    void *context;
    /* Gets each file's blocks (GBytes) in the order of the files, and where to go on if it was read whole. */
    bool (*take)(void *context, const struct log_path *log, const GPtrArray *blocks,
                 const struct line_mark *end, GError **error);
    void (*progress)(void *context, size_t bytes); /* may be NULL */

    /* Results: */
    struct log_counts counts;
    size_t configurations;
    size_t files_read;
    size_t files_failed; /* unreadable, or named by the user and no log */
};

/* Bad lines and files are named to the warner. Fails only if take() does. */
bool log_batch_read(struct log_batch *batch, const GArray *logs, GError **error);
