/* Writes blocks to an inbox from a thread of its own, so that a file system that hangs holds nothing up. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct spool;

struct spool *spool_new(const char *store, GError **error);
/* Only after spool_drain() has succeeded. */
void spool_free(struct spool *spool);

void spool_add(struct spool *spool, GBytes *block);
/* Waits until all is written and sealed. False if that takes too long. */
bool spool_drain(struct spool *spool, int64_t timeout_ms);

/* The first failure, once, for the caller to free; otherwise NULL. */
char *spool_take_failure(struct spool *spool);
