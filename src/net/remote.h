/* Has a server answer a request, with the same output, messages and status as here. */
#pragma once

#include "query/verb.h"

/* The server that the options, the environment or the settings name for it, or NULL. */
const char *remote_of(const struct request *request);
bool remote_run(const struct request *request, const char *url, GError **error);
