/* What a server's threads share. */
#pragma once

#include "base/settings.h"
#include "query/viewer.h"
#include "store/database.h"

#include <stdatomic.h>

/* docs/server.md lists these under their names in metrics.c. */
enum counter {
    COUNT_REQUESTS,
    COUNT_REFUSALS,
    COUNT_FAILED_LOGINS,
    COUNT_QUERIES,
    COUNT_RECEIVED_BYTES,
    COUNT_BLOCKS,
    COUNT_REFUSED_BLOCKS,
    COUNT_FAILED_WRITES,
    COUNT_KAFKA_MESSAGES,
    COUNT_MOVED_BLOCKS,
    COUNT_MERGED_BLOCKS,
    COUNT_ROUNDS,
    COUNT_FAILED_UPKEEP,
    COUNT_ALERT_ROUNDS,
    COUNT_FAILED_ALERT_ROUNDS,
    COUNT_ALERT_CPU_SECONDS,
    /* These go down too. */
    GAUGE_FIRST,
    GAUGE_CONNECTIONS = GAUGE_FIRST,
    GAUGE_QUERIES,
    GAUGE_ROUND_BEGAN,
    GAUGE_UPKEEP_FAILS,
    GAUGE_KAFKA_FAILS,
    GAUGE_ALERT_PEAK_BYTES,
    COUNTERS,
};

struct server {
    const char *store;
    int64_t replicas; /* that have an upload when it is acknowledged */
    struct intake *intake;
    atomic_int_least64_t counters[COUNTERS];
    atomic_bool is_stopping;
};

extern const struct warner server_log;

/* The settings as of the last reload. They stay as they are until they are released. */
const struct settings *current_settings(void);
void settings_release(const struct settings *settings);
typedef const struct settings HeldSettings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeldSettings, settings_release)
/* Keeps the old ones if it fails. */
bool settings_reload(GError **error);

/* Of the servers that share a store: whether this one runs the rules, and makes the summaries, */
bool server_leads(const struct settings *settings);
/* and whether it merges a node's blocks. */
bool server_compacts(const struct settings *settings, const char *node);

/* For quick lookups, one at a time. Each sees the latest commit. NULL if it cannot be opened. */
struct database *lookup_begin(const struct server *server, GError **error);
void lookup_end(struct database *database);
typedef struct database Lookup;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lookup, lookup_end)
void lookup_close(void);
