/* jobsight runs --follow: each run as a line of JSON, once it has ended. */
#pragma once

#include "query/selection.h"

/* Goes on until nobody takes the lines. */
bool runs_follow(const struct request *request, const struct selection_defaults *defaults, GError **error);
