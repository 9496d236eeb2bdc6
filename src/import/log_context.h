/* What the parser of one line or JSON value of a log works with. */
#pragma once

#include "import/harvest.h"

struct log_counts {
    size_t process_samples;
    size_t heartbeats;
    size_t node_descriptions;
    size_t others; /* understood, and holding nothing that is kept, such as a failed probe */
};

struct log_context {
    struct harvest *harvest;
    struct log_counts counts;
};

/* Sonar's times are read to the second. */
static inline bool sonar_time_parse(struct cursor text, int64_t *time_ms)
{
    if (!time_parse(text, time_ms))
        return false;
    *time_ms = time_floor(*time_ms, SECOND_MS);
    return true;
}
