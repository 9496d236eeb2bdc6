/* XALT's run, link and pkg records. */
#pragma once

#include "base/json_read.h"
#include "import/log_context.h"

bool xalt_matches(const struct json *value);
/* cluster, which may be NULL, is what came with a record that names none. */
bool xalt_read(const struct json *value, const char *cluster, struct log_context *log, GError **error);
/* Files the pkg records that waited for their runs. Returns how many have no known time, and are left out. */
size_t xalt_finish(struct log_context *log);
