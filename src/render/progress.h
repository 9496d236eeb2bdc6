/* A progress bar on stderr, drawn only if that is a terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct progress {
    size_t total_bytes;
    const char *unit; /* if what it counts is not bytes */
    bool is_enabled;
    bool is_drawn;
    int64_t drawn_ms;
};

void progress_begin(struct progress *progress, size_t total_bytes);
void progress_show(struct progress *progress, size_t done_bytes);
/* Before anything else is printed. */
void progress_erase(struct progress *progress);
