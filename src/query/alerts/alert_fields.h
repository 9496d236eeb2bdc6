/* Alerts as rows, and their users as rows. */
#pragma once

#include "base/settings.h"
#include "query/fields.h"
#include "store/alerts.h"

struct alert_row {
    const struct alert *alert;
    int64_t now_ms;
    const struct settings *settings;
};

/* All alerts with one user, rule or host. */
struct alert_group {
    const char *name, *cluster;
    int64_t alerts, open, jobs;
    const char *rules, *hosts, *users; /* interned, with commas between */
    struct window seen;
};

extern const struct field_set alert_fields, alert_group_fields;

/* by is "user", "rule" or "host". A new array, the one with the most alerts first. */
GArray *alert_groups(const GArray *rows, const char *by);
