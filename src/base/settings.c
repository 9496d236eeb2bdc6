#include "base/settings.h"

#include "base/setting_values.h"
#include "base/site_paths.h"
#include "base/suggestion.h"
#include "base/text.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define AT(member) offsetof(struct settings, member)

static const struct setting {
    const char *group;
    const char *key;
    size_t offset;
    setting_setter *set;
    const char *by_default;
} known_settings[] = {
    {"store", "path", AT(store), set_text, ""},
    {"site", "cluster", AT(cluster), set_text, ""},
    {"site", "user-share", AT(user_share_pct), set_percent, "25%"},
    {"site", "slow-storage", AT(slow_storage), set_words, ""},
    {"site", "fast-storage", AT(fast_storage), set_text, ""},
    {"site", "benchmarks", AT(benchmarks), set_text, ""},
    {"site", "name", AT(site_name), set_text, ""},
    {"site", "login-nodes", AT(login_nodes), set_hosts, "login*"},
    {"site", "remote", AT(remote), set_text, ""},
    {"site", "munge", AT(munge), set_text, "no"},
    {"site", "ca-file", AT(ca_file), set_text, ""},
    {"site", "token-file", AT(token_file), set_text, "~/.config/jobsight/token"},
    {"server", "listen", AT(listen), set_words, "127.0.0.1:8087"},
    {"server", "certificate", AT(certificate), set_text, ""},
    {"server", "key", AT(key), set_text, ""},
    {"server", "url", AT(url), set_text, ""},
    {"server", "access-log", AT(access_log), set_text, ""},
    {"server", "public", AT(is_public), set_flag, "yes"},
    {"server", "staff", AT(staff), set_words, ""},
    {"server", "admins", AT(admins), set_words, ""},
    {"server", "leaders", AT(leaders), set_words, ""},
    {"server", "same-users", AT(same_users), set_words, ""},
    {"server", "open-clusters", AT(open_clusters), set_words, ""},
    {"server", "trusted-proxies", AT(trusted_proxies), set_words, ""},
    {"server", "proxy-header", AT(proxy_header), set_text, ""},
    {"server", "body-size", AT(body_bytes), set_size, "64M"},
    {"server", "connections", AT(connections), set_natural, "1000"},
    {"server", "query-time", AT(query_ms), set_duration, "60s"},
    {"server", "query-memory", AT(query_bytes), set_size, "2G"},
    {"server", "upkeep-share", AT(upkeep_pct), set_percent, "12%"},
    {"server", "name", AT(server_name), set_text, ""},
    {"server", "rules-server", AT(rules_server), set_text, ""},
    {"server", "compactors", AT(compactors), set_words, ""},
    {"alerts", "interval", AT(alert_interval_ms), set_duration, "10m"},
    {"alerts", "quiet-time", AT(quiet_ms), set_duration, "3d"},
    {"alerts", "look-back", AT(look_back_ms), set_duration, "2d"},
    {"alerts", "command", AT(alert_command), set_text, ""},
    {"mail", "smtp", AT(smtp), set_text, ""},
    {"mail", "smtp-login", AT(smtp_login), set_text, ""},
    {"mail", "sendmail", AT(sendmail), set_text, "/usr/sbin/sendmail"},
    {"mail", "from", AT(mail_from), set_text, ""},
    {"mail", "domain", AT(mail_domain), set_text, ""},
    {"mail", "to-users", AT(mails_users), set_flag, "no"},
    {"mail", "job-end", AT(mails_job_ends), set_flag, "no"},
    {"reports", "periods", AT(report_periods), set_words, "quarter"},
    {"reports", "to", AT(report_readers), set_words, ""},
    {"reports", "public", AT(reports_are_public), set_flag, "no"},
    {"retention", "thin-after", AT(thin_after_ms), set_age, "never"},
    {"retention", "delete-after", AT(delete_after_ms), set_age, "never"},
    {"kafka", "brokers", AT(kafka_brokers), set_text, ""},
    {"kafka", "clusters", AT(kafka_clusters), set_words, ""},
    {"kafka", "prefix", AT(kafka_prefix), set_text, ""},
    {"kafka", "group", AT(kafka_group), set_text, "jobsight"},
    {"kafka", "properties", AT(kafka_properties), set_text, ""},
    {"findings", "rules", AT(rules), set_names, "/etc/jobsight/rules.d, ~/.config/jobsight/rules.d"},
    {"findings", "min-samples", AT(least_samples), set_natural, "10"},
    {"findings", "min-time", AT(least_ms), set_duration, "5s"},
    {"findings", "enough-time", AT(enough_ms), set_duration, "10m"},
    {"agent", "interval", AT(interval_ms), set_duration, "30s"},
    {"agent", "min-uid", AT(least_uid), set_natural, "1000"},
    {"agent", "exclude-users", AT(excluded_users), set_names, ""},
    {"agent", "inbox-size", AT(inbox_bytes), set_size, "64M"},
    {"agent", "roll-up", AT(roll_up), set_natural, "0"},
    {"agent", "metrics-command", AT(metrics_command), set_text, ""},
    {"agent", "metrics-user", AT(metrics_user), set_text, "nobody"},
    {"processes", "events", AT(events), set_flag, "yes"},
    {"processes", "threads", AT(threads), set_flag, "no"},
    {"processes", "metrics", AT(metrics), set_metrics, "faults, runnable, cpus, swap"},
    {"processes", "short-time", AT(short_ms), set_duration, "0"},
    {"processes", "short-programs", AT(short_programs), set_names, "*"},
    {"processes", "sum-programs", AT(summed_programs), set_names, ""},
    {"processes", "sensitive-programs", AT(sensitive_programs), set_names, ""},
    {"processes", "sensitive-users", AT(sensitive_users), set_names, ""},
    {"processes", "sample-serial", AT(serial_sampling), set_sampling, ""},
    {"processes", "sample-mpi", AT(mpi_sampling), set_sampling, ""},
    {"processes", "always-tasks", AT(always_tasks), set_natural, "0"},
    {"software", "record", AT(software), set_flag, "yes"},
    {"software", "hooks", AT(notes), set_flag, "yes"},
    {"software", "hosts", AT(software_hosts), set_hosts, ""},
    {"software", "skip-hosts", AT(skipped_hosts), set_hosts, ""},
    {"software", "programs", AT(software_programs), set_names, ""},
    {"software", "skip-programs", AT(skipped_programs), set_names, ""},
    {"software", "packages", AT(packages), set_names, ""},
    {"software", "skip-packages", AT(skipped_packages), set_names, ""},
    {"software", "function-libraries", AT(function_libraries), set_names, ""},
    {"software", "reverse-map", AT(reverse_maps), set_names, ""},
    {"devices", "gpus", AT(gpus), set_flag, "yes"},
    {"devices", "nvml", AT(nvml_library), set_text, ""},
    {"devices", "gpu-timeout", AT(gpu_timeout_ms), set_duration, "30s"},
    {"devices", "tcp", AT(tcp), set_flag, "yes"},
    {"devices", "scratch", AT(scratch), set_names, "/tmp, /dev/shm"},
    {"arguments", "record", AT(arguments.record), set_flag, "no"},
    {"arguments", "keep", AT(arguments.keep), set_names, ""},
    {"arguments", "drop", AT(arguments.drop), set_names, ""},
    {"environment", "record", AT(environment.record), set_flag, "no"},
    {"environment", "keep", AT(environment.keep), set_names, ""},
    {"environment", "drop", AT(environment.drop), set_names, ""},
    {"files", "record", AT(files.record), set_flag, "no"},
    {"files", "keep", AT(files.keep), set_names, ""},
    {"files", "drop", AT(files.drop), set_names, ""},
};

static bool apply(struct settings *settings, const char *group, const char *key, char *value, GError **error)
{
    struct suggestion suggestion = {.typed = key};
    g_autofree char *spelt = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');
    for (const struct setting *known = known_settings; known < known_settings + G_N_ELEMENTS(known_settings);
         known++) {
        if (g_ascii_strcasecmp(group, known->group) != 0)
            continue;
        suggestion_offer(&suggestion, known->key);
        if (strcmp(spelt, known->key) != 0)
            continue;
        /* A comment after a value, or quotes around it, would otherwise make a pattern that never matches. */
        char *comment = known->set == set_text ? NULL : strstr(value, " #");
        if (comment)
            *comment = '\0';
        if (known->set != set_text)
            g_strdelimit(value, "\"'", ' ');
        g_hash_table_insert(settings->given, (gpointer)known, g_strdup(g_strstrip(value)));
        if (known->set(G_STRUCT_MEMBER_P(settings, known->offset), g_strstrip(value), error))
            return true;
        g_prefix_error(error, "%s in [%s]: ", key, group);
        return false;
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

/* Without one, GLib would print warnings of its own, and then take the root directory. */
static bool has_home(void)
{
    return g_getenv("HOME") || getpwuid(getuid());
}

static char *own_settings_path(void)
{
    return g_build_filename(has_home() ? g_get_user_config_dir() : "/nonexistent", "jobsight",
                            "jobsight.conf", NULL);
}

char *settings_path_to_write(void)
{
    const char *named = g_getenv("JOBSIGHT_SETTINGS");
    return named && *named ? g_strdup(named) : geteuid() == 0 ? g_strdup(SITE_SETTINGS) : own_settings_path();
}

char *settings_node_token_path(void)
{
    g_autofree char *settings = settings_path_to_write(), *directory = g_path_get_dirname(settings);
    return g_build_filename(directory, NODE_TOKEN_NAME, NULL);
}

bool settings_load(struct settings *settings, GError **error)
{
    *settings = (struct settings){.given = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(known_settings); i++)
        known_settings[i].set(G_STRUCT_MEMBER_P(settings, known_settings[i].offset),
                              known_settings[i].by_default, NULL);
    g_free(settings->store);
    settings->store = g_build_filename(
        has_home() || g_getenv("XDG_DATA_HOME") ? g_get_user_data_dir() : "/nonexistent", "jobsight", NULL);

    const char *named = g_getenv("JOBSIGHT_SETTINGS");
    g_autofree char *own = own_settings_path();
    bool loaded = named && *named ? read_file(settings, named, true, error)
                                  : read_file(settings, SITE_SETTINGS, false, error) &&
                                        read_file(settings, own, false, error);

    const char *store = g_getenv("JOBSIGHT_STORE");
    if (store && *store)
        set_text(&settings->store, store, NULL);
    if (g_str_has_prefix(settings->store, "~/")) {
        g_autofree char *expanded = g_build_filename(g_get_home_dir(), settings->store + 2, NULL);
        set_text(&settings->store, expanded, NULL);
    }
    return loaded;
}

GArray *settings_list(const struct settings *settings)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct setting_text));
    for (const struct setting *known = known_settings; known < known_settings + G_N_ELEMENTS(known_settings);
         known++) {
        const char *given = g_hash_table_lookup(settings->given, known);
        struct setting_text text = {known->group, known->key, given ? given : known->by_default, !given};
        g_array_append_val(all, text);
    }
    return all;
}

void settings_clear(struct settings *settings)
{
    g_clear_pointer(&settings->given, g_hash_table_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(known_settings); i++) {
        gpointer *field = G_STRUCT_MEMBER_P(settings, known_settings[i].offset);
        if (known_settings[i].set == set_text)
            g_free(*field);
        else if (known_settings[i].set == set_names || known_settings[i].set == set_words ||
                 known_settings[i].set == set_hosts)
            g_strfreev((char **)*field);
    }
    *settings = (struct settings){0};
}
