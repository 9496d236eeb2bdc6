/* ~/.sonalyze, whose [data-source] section gives the flags that a command line leaves out. */
#pragma once

#include "base/options.h"

bool sonalyze_defaults_apply(struct options *options, GError **error);
