/* A sink that passes on only some of an answer: for --offset and --limit, and up to a failure. */
#pragma once

#include "query/sink.h"

struct paging {
    struct sink sink;
    const struct sink *next;
    int64_t first, end, met;
    GError *const *failure; /* once there is one, nothing more passes; may be NULL */
};

void paging_begin(struct paging *paging, const struct sink *next, int64_t offset, int64_t limit);
