/* A store is named by its directory, or by the address of a database in ClickHouse. */
#pragma once

#include "base/error.h"

/* Whether it is such an address. */
bool store_is_shared(const char *store);
/* Fails for one, with what to do instead. */
bool store_has_inbox(const char *store, GError **error);
/* Where this machine keeps the store's locks, access log and refused blocks. The caller frees it. */
char *store_directory(const char *store);
