/* What the settings files and the command line together ask of the agent. */
#pragma once

#include "base/options.h"
#include "collect/sampler.h"

struct setup {
    struct settings settings;
    struct policy policy;
    const char *store;
    int64_t interval_ms;
    GArray *only_uids;
    int64_t metrics_uid, metrics_gid;
};

/* Reads the settings files. */
struct setup *setup_new(const struct options *options, struct users *users, const struct warner *warner,
                        GError **error);
void setup_free(struct setup *setup);
typedef struct setup Setup;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Setup, setup_free)

/* Where this agent keeps what it needs after a restart. The caller frees it. */
char *setup_state_path(const struct setup *setup, const char *mark, const char *cgroup);

struct event_sources {
    struct side_band *band;
    struct exit_records *exits;
};

/* Opens those that can be used. cgroup may be NULL. */
struct event_sources event_sources_open(const struct setup *setup, const char *cgroup, GError **band_error,
                                        GError **exits_error);
/* NULL if hooks are turned off, or another program listens for them. */
struct notes *notes_open(const struct setup *setup);
