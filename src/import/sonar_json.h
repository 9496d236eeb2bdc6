/* Sonar's JSON: the new envelopes, and the old node descriptions. */
#pragma once

#include "base/json_read.h"
#include "import/log_context.h"

/* Reads any top-level value. */
bool sonar_json_read(const struct json *value, struct log_context *log, GError **error);

/* What every envelope says, for the reader of its type. */
struct envelope {
    const struct json *attributes;
    const char *version;
    const char *cluster; /* may be NULL */
    struct cursor node;
    const char *time_text;
    int64_t time_ms;
};

bool sonar_sample_read(const struct envelope *envelope, struct log_context *log, GError **error);
bool sonar_sysinfo_read(const struct envelope *envelope, struct log_context *log, GError **error);
bool sonar_jobs_read(const struct envelope *envelope, struct log_context *log, GError **error);
bool sonar_cluster_read(const struct envelope *envelope, struct log_context *log, GError **error);
bool sonar_old_sysinfo_read(const struct envelope *envelope, struct log_context *log, GError **error);
