/* What the fuzz targets share. Each reads and writes only in a directory of its own. */
#pragma once

#include "query/verb.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes a file below that directory, which is the current one from then on. */
void fuzz_write(const char *path, const void *data, size_t size);

struct fuzz_query {
    const struct verb *verb;
    const char *words; /* separated by spaces */
};

/* Runs queries under both names, with the store "store", and throws the answers away. The last has no verb.
 */
void fuzz_ask(const struct fuzz_query *queries, const char *more_words);

/* One of each kind, with most of their fields. */
extern const struct fuzz_query fuzz_all_queries[];
