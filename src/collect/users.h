/* Login names and user ids. */
#pragma once

#include "collect/sysroot.h"

struct users;

/* Borrows the root. With a helper, a name service that is slow holds nothing up. */
struct users *users_new(struct sysroot *root, bool has_helper);
void users_free(struct users *users);

/* An interned name. "_user_UID" stands in for one that is not known yet, and is looked up again later. */
const char *users_name(struct users *users, int64_t uid);

/* Takes a name or a number. gid may be NULL; for a number it is the same number. */
bool users_id(struct users *users, const char *name, int64_t *uid, int64_t *gid, GError **error);
