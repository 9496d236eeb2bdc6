/* Login names and user ids. */
#pragma once

#include "collect/sysroot.h"

/* An interned name, "_user_UID" if the id has none. Looked up once for each id. */
const char *user_name(GHashTable *cache, struct sysroot *root, int64_t uid);
GHashTable *user_name_cache_new(void);

/* Takes a name or a number. */
bool user_id(struct sysroot *root, const char *name, int64_t *uid, GError **error);
