#include "render/progress.h"

#include "base/text.h"
#include "base/times.h"

#include <stdio.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30,
    LINE_WIDTH = 62,
    REDRAW_MS = 100,
};

void progress_begin(struct progress *progress, size_t total_bytes)
{
    *progress =
        (struct progress){.total_bytes = total_bytes, .is_enabled = total_bytes > 0 && isatty(STDERR_FILENO)};
}

void progress_show(struct progress *progress, size_t done_bytes)
{
    bool is_complete = done_bytes >= progress->total_bytes;
    if (!progress->is_enabled ||
        (progress->is_drawn && !is_complete && time_monotonic() - progress->drawn_ms < REDRAW_MS))
        return;
    double share = is_complete ? 1 : (double)done_bytes / (double)progress->total_bytes;
    g_autoptr(GString) line = g_string_new("[");
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(line, i < (int)(share * BAR_WIDTH) ? '#' : '-');
    g_string_append_printf(line, "] %3d%% of ", (int)(share * 100));
    if (progress->unit)
        g_string_append_printf(line, "%zu %s", progress->total_bytes, progress->unit);
    else
        text_append_size(line, (double)progress->total_bytes);
    (void)fprintf(stderr, "\r%s", line->str);
    progress->is_drawn = true;
    progress->drawn_ms = time_monotonic();
}

void progress_erase(struct progress *progress)
{
    if (progress->is_drawn)
        (void)fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
    progress->is_drawn = false;
}
