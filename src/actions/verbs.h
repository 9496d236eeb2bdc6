/* The verbs of the command line, and their help. */
#pragma once

#include "query/verb.h"

/* Ends in NULL. */
extern const struct verb *const all_verbs[];

/* The error suggests a verb that is spelt alike. */
const struct verb *verb_find(const char *name, GError **error);

void help_append_overview(GString *out, const struct dialect *dialect);
void help_append_verb(GString *out, const struct dialect *dialect, const struct verb *verb);
