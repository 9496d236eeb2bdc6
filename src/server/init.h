/* jobsight-server --init: working settings and the first tokens. */
#pragma once

#include "base/options.h"

extern const struct option_spec init_options[];

/* It adds only what is missing, so it can be run again. Appends what it did and what comes next. */
bool server_init(const struct options *options, GString *said, GError **error);
