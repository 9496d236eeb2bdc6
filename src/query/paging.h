/* --offset and --limit: a sink that passes on only some of an answer's rows. */
#pragma once

#include "query/sink.h"

struct paging {
    struct sink sink;
    const struct sink *next;
    int64_t first, end, met;
};

void paging_begin(struct paging *paging, const struct sink *next, int64_t offset, int64_t limit);
