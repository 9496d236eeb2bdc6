/* Runs another verb, as a part of this one. */
#pragma once

#include "query/verb.h"

/* Its output, for the caller to free, or NULL. The words end in NULL. It works on the request's store, as its
 * viewer. */
char *verb_capture(const struct request *request, const struct verb *verb, const char *const *words,
                   GError **error);
