#include "agent/setup.h"

#include "base/site_paths.h"
#include "base/store_name.h"

#include <inttypes.h>

/* It must hold a few samples of a crowded node. */
#define LEAST_INBOX_BYTES (64 << 10)

static bool fill(struct setup *setup, const struct options *options, struct users *users,
                 const struct warner *warner, GError **error)
{
    const struct settings *settings = &setup->settings;
    if (!settings_load(&setup->settings, error))
        return false;
    setup->store = options_has(options, "store") ? options_text(options, "store") : settings->store;
    setup->interval_ms = options_number(options, "interval", settings->interval_ms);
    if (!store_has_inbox(setup->store, error) || !interval_check(setup->interval_ms, error))
        return false;
    if (settings->inbox_bytes < LEAST_INBOX_BYTES)
        return fail(error, "inbox-size in [agent] must be at least %dK", LEAST_INBOX_BYTES >> 10);
    const GPtrArray *names = options_list(options, "user");
    for (guint i = 0; names && i < names->len; i++) {
        int64_t uid = 0;
        if (!users_id(users, names->pdata[i], &uid, NULL, error))
            return false;
        g_array_append_val(setup->only_uids, uid);
    }
    if (*settings->metrics_command &&
        !users_id(users, settings->metrics_user, &setup->metrics_uid, &setup->metrics_gid, error)) {
        g_prefix_error(error, "metrics-user in [agent]: ");
        return false;
    }
    return policy_init(&setup->policy, settings, setup->only_uids, users, true, warner, error);
}

struct setup *setup_new(const struct options *options, struct users *users, const struct warner *warner,
                        GError **error)
{
    g_autoptr(Setup) setup = g_new0(struct setup, 1);
    setup->only_uids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    return fill(setup, options, users, warner, error) ? g_steal_pointer(&setup) : NULL;
}

void setup_free(struct setup *setup)
{
    if (!setup)
        return;
    policy_clear(&setup->policy);
    settings_clear(&setup->settings);
    g_array_unref(setup->only_uids);
    g_free(setup);
}

char *setup_state_path(const struct setup *setup, const char *mark, const char *cgroup)
{
    /* Agents that watch different processes may share a node and a store. */
    g_autoptr(GString) watched = g_string_new(cgroup);
    for (guint i = 0; i < setup->only_uids->len; i++)
        g_string_append_printf(watched, " %" PRId64, g_array_index(setup->only_uids, int64_t, i));
    return g_strdup_printf("%s/state/%s-%08x" AGENT_STATE_ENDING, setup->store, mark, g_string_hash(watched));
}

struct event_sources event_sources_open(const struct setup *setup, const char *cgroup, GError **band_error,
                                        GError **exits_error)
{
    struct event_sources sources = {
        side_band_open((struct side_band_target){.cgroup = cgroup, .wants_tcp = setup->settings.tcp},
                       band_error),
        exit_records_open(exits_error)};
    if (sources.exits && !sources.band && !exit_records_name_processes(sources.exits)) {
        (void)fail(exits_error,
                   "before Linux 5.19, its records cannot be told to their processes without perf's");
        g_clear_pointer(&sources.exits, exit_records_close);
    }
    return sources;
}

struct notes *notes_open(const struct setup *setup)
{
    GArray *listeners = g_array_new(FALSE, FALSE, sizeof(int));
    const GArray *uids = setup->only_uids;
    for (guint i = 0; setup->settings.software && setup->settings.notes && i < MAX(1, uids->len); i++) {
        g_autofree char *address =
            uids->len ? g_strdup_printf(NOTE_AGENT_ADDRESS "-%" PRId64, g_array_index(uids, int64_t, i))
                      : g_strdup(NOTE_AGENT_ADDRESS);
        int fd = notes_bind(address);
        if (fd >= 0)
            g_array_append_val(listeners, fd);
    }
    return notes_new(listeners);
}
