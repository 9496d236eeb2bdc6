/* What is said of alerts: to staff, to their users, and to programs. */
#pragma once

#include "base/settings.h"
#include "store/alerts.h"

/* All of these are for the caller to free. The arrays are of struct alert. */
char *alerts_subject(const GPtrArray *alerts, const char *digest);
char *alerts_for_staff(const struct settings *settings, const GPtrArray *alerts, int64_t now_ms);
char *alerts_as_json(const struct settings *settings, const GPtrArray *alerts, int64_t now_ms);
