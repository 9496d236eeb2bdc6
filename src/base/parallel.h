/* Works on items with all cores, and hands the results on in order, so that no answer depends on timing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct parallel_work {
    void *context;
    /* On any thread. */
    void (*work)(void *context, size_t index);
    /* On the caller's thread. False stops the rest, of which some may have been worked on. */
    bool (*consume)(void *context, size_t index);
    /* Ten times a second while the caller waits for this item; may be NULL. */
    void (*waiting)(void *context, size_t index);
    bool is_serial;
};

/* Work runs only a few items ahead of the consumer, which bounds memory. */
bool parallel_run(const struct parallel_work *work, size_t count);

/* For the rest of this process. Call it before any thread is started. */
void parallel_leave_half_the_cores(void);
