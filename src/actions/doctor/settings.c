/* The settings, the files that they name, and the site's rules. */
#include "actions/capture.h"
#include "actions/doctor/checkup.h"

#include <sys/stat.h>

#define TOPIC "Settings"

static void check_file(struct checkup *checkup, const char *key, const char *path, bool is_secret)
{
    struct stat status;
    /* A file that is closed to us may well be open to the service that needs it. */
    if (!*path || (stat(path, &status) != 0 && errno == EACCES))
        return;
    if (stat(path, &status) != 0)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Correct the setting %s, or take it out.", key),
                     "%s, which %s names, is not there", path, key);
    else if (is_secret && status.st_mode & S_IROTH)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Run chmod o-r on it, and replace the secret."),
                     "Every user can read %s", path);
}

/* It is not run, and only a program that is named by its whole path is looked for. */
static void check_command(struct checkup *checkup, const char *key, const char *command)
{
    g_autofree char *program = g_strndup(command, strcspn(command, " \t;|&<>"));
    if (*program == '/' && !strpbrk(program, "$`'\"\\*?["))
        check_file(checkup, key, program, false);
}

static void check_files(struct checkup *checkup, const struct settings *settings)
{
    g_autofree char *node_token = settings_node_token_path();
    check_file(checkup, "ca-file", settings->ca_file, false);
    check_file(checkup, "benchmarks", settings->benchmarks, false);
    /* Not each user has one of their own. */
    if (*settings->token_file != '~')
        check_file(checkup, "token-file", settings->token_file, false);
    for (char **map = settings->reverse_maps; *map; map++)
        check_file(checkup, "reverse-map", *map, false);
    if (g_file_test(node_token, G_FILE_TEST_EXISTS))
        check_file(checkup, "the shipper", node_token, true);
}

static bool is_local(const char *place)
{
    return !strchr(place, ':') || *place == ':' || g_str_has_prefix(place, "unix:") ||
           g_str_has_prefix(place, "127.") || g_str_has_prefix(place, "[::1]") ||
           g_str_has_prefix(place, "localhost:");
}

static void check_agreement(struct checkup *checkup, const struct settings *settings)
{
    if (!*settings->certificate != !*settings->key)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC,
                     MEND("Set both certificate and key in [server], or neither."),
                     "TLS has only one of its two files");
    for (char **place = settings->listen; *place; place++)
        if (!is_local(*place) && !*settings->certificate && !*settings->trusted_proxies)
            checkup_flag(checkup, VERDICT_NOTE, TOPIC,
                         MEND("Set certificate and key in [server], or put a proxy with TLS in front."),
                         "On %s, tokens and records cross the network as they are", *place);
}

static void keep_first_line(void *first, const char *message)
{
    if (!*(char **)first)
        *(char **)first = g_strndup(message, strcspn(message, "\n"));
}

static void check_rules(struct checkup *checkup)
{
    g_autofree char *mistake = NULL;
    struct request quiet = *checkup->request;
    quiet.warner = &(struct warner){keep_first_line, &mistake};
    g_autoptr(GError) error = NULL;
    g_autofree char *said = verb_capture(&quiet, &verb_rules, (const char *const[]){"--check", NULL}, &error);
    if (said)
        checkup_pass(checkup, "Rules", "%s", g_strdelimit(g_strchomp(said), ".", '\0'));
    else
        checkup_flag(checkup, VERDICT_FAULT, "Rules", MEND("'jobsight rules --check' shows each mistake."),
                     "%s", mistake ? mistake : error->message);
}

void check_settings(struct checkup *checkup)
{
    g_auto(Settings) settings = {0};
    g_autoptr(GError) error = NULL;
    if (settings_load(&settings, &error))
        checkup_pass(checkup, TOPIC, "%u are given, and the rest are as by default",
                     g_hash_table_size(settings.given));
    else
        checkup_flag(checkup, VERDICT_FAULT, TOPIC,
                     MEND("Correct that line. Until then no agent or server starts, and the checks below "
                          "lack the settings after it."),
                     "%s", error->message);
    check_files(checkup, &settings);
    check_agreement(checkup, &settings);
    check_rules(checkup);
}

/* Nodes and the server may share one file of settings, and each lacks what only the other needs. */
void check_services_settings(struct checkup *checkup)
{
    const struct settings *settings = checkup->request->settings;
    if (checkup->has_agent)
        check_command(checkup, "metrics-command", settings->metrics_command);
    if (*settings->remote && !checkup->is_servers_machine)
        return;
    g_autofree char *logs = g_path_get_dirname(settings->access_log);
    check_file(checkup, "certificate", settings->certificate, false);
    check_file(checkup, "key", settings->key, true);
    check_file(checkup, "smtp-login", settings->smtp_login, true);
    check_file(checkup, "properties", settings->kafka_properties, true);
    check_file(checkup, "access-log", logs, false);
    check_command(checkup, "command", settings->alert_command);
}
