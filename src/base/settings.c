#include "base/settings.h"

#include "base/text.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define SITE_SETTINGS "/etc/jobsight/jobsight.conf"

static const struct {
    const char *group;
    const char *key;
    size_t offset;
} known_settings[] = {
    {"store", "path", offsetof(struct settings, store)},
    {"site", "cluster", offsetof(struct settings, cluster)},
};

static void replace(char **field, const char *value)
{
    g_free(*field);
    *field = g_strdup(value);
}

static bool apply(struct settings *settings, const char *group, const char *key, char *value, GError **error)
{
    struct suggestion suggestion = {.typed = key};
    for (size_t i = 0; i < G_N_ELEMENTS(known_settings); i++) {
        if (g_ascii_strcasecmp(group, known_settings[i].group) != 0)
            continue;
        if (g_ascii_strcasecmp(key, known_settings[i].key) == 0) {
            replace(G_STRUCT_MEMBER_P(settings, known_settings[i].offset), g_strstrip(value));
            return true;
        }
        suggestion_offer(&suggestion, known_settings[i].key);
    }
    g_autofree char *hint = suggestion_text(&suggestion, "");
    return fail(error, "unknown setting '%s' in [%s]%s", key, group, hint);
}

static bool apply_all(struct settings *settings, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_data(file, text_skip_bom(text), (gsize)-1, G_KEY_FILE_NONE, error))
        return false;
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    for (char **group = groups; *group; group++) {
        g_auto(GStrv) keys = g_key_file_get_keys(file, *group, NULL, NULL);
        for (char **key = keys; *key; key++) {
            g_autofree char *value = g_key_file_get_value(file, *group, *key, NULL);
            if (!apply(settings, *group, *key, value, error))
                return false;
        }
    }
    return true;
}

static bool read_file(struct settings *settings, const char *path, bool required, GError **error)
{
    if ((!required && !g_file_test(path, G_FILE_TEST_EXISTS)) || apply_all(settings, path, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

bool settings_load(struct settings *settings, GError **error)
{
    /* GLib would print warnings of its own, and then take the root directory. */
    bool has_home = g_getenv("HOME") || getpwuid(getuid());
    settings->store = g_build_filename(
        has_home || g_getenv("XDG_DATA_HOME") ? g_get_user_data_dir() : "/nonexistent", "jobsight", NULL);
    settings->cluster = g_strdup("");

    const char *named = g_getenv("JOBSIGHT_SETTINGS");
    g_autofree char *own = g_build_filename(has_home ? g_get_user_config_dir() : "/nonexistent", "jobsight",
                                            "jobsight.conf", NULL);
    bool loaded = named && *named ? read_file(settings, named, true, error)
                                  : read_file(settings, SITE_SETTINGS, false, error) &&
                                        read_file(settings, own, false, error);

    const char *store = g_getenv("JOBSIGHT_STORE");
    if (store && *store)
        replace(&settings->store, store);
    if (g_str_has_prefix(settings->store, "~/")) {
        g_autofree char *expanded = g_build_filename(g_get_home_dir(), settings->store + 2, NULL);
        replace(&settings->store, expanded);
    }
    return loaded;
}

void settings_clear(struct settings *settings)
{
    g_clear_pointer(&settings->store, g_free);
    g_clear_pointer(&settings->cluster, g_free);
}
