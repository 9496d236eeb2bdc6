/* The task messages of LDMS's netlink notifier, in formats 0 to 3. */
#pragma once

#include "base/json_read.h"
#include "import/log_context.h"

/* Whether it is any message of the notifier or of linux_proc_sampler. */
bool ldms_matches(const struct json *value);
bool ldms_read(const struct json *message, struct log_context *log, GError **error);
