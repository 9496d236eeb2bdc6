/* The types of settings. Each reads a value into a member of struct settings, in place of what that held. */
#pragma once

#include "base/error.h"

typedef bool setting_setter(void *field, const char *value, GError **error);

setting_setter set_text, set_flag, set_metrics, set_sampling;
/* Into an int64_t. */
setting_setter set_natural, set_duration, set_age, set_size, set_percent;
/* Into a list that ends in NULL. */
setting_setter set_names, set_words, set_hosts;
