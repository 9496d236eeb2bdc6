/* MUNGE vouches for a uid on a cluster. Its library is loaded only where the settings turn it on. */
#pragma once

#include "base/settings.h"

#include <sys/types.h>

bool munge_is_on(const struct settings *settings);
/* A credential for one server, good once and for a minute. The caller frees it. */
char *munge_sign(const struct settings *settings, const char *url, GError **error);
/* If the settings have the server's URL, the credential must be for that. */
bool munge_check(const struct settings *settings, const char *credential, uid_t *uid, GError **error);
