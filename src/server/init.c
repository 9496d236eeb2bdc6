#include "server/init.h"

#include "actions/actions.h"
#include "actions/capture.h"
#include "actions/own_tokens.h"
#include "actions/secrets.h"
#include "base/files.h"
#include "base/site_paths.h"
#include "base/store_name.h"
#include "base/text.h"
#include "base/times.h"
#include "server/http.h"
#include "store/tokens.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#define MUNGE_SOCKET "/run/munge/munge.socket.2"

const struct option_spec init_options[] = {
    {"init", NULL, OPTION_FLAG, NULL, "Write settings and the first tokens, and end"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "With --init: the cluster (this host's name)"},
    {"url", NULL, OPTION_TEXT, "URL", "With --init: how others reach the server"},
    {"certificate", NULL, OPTION_TEXT, "FILE", "With --init: the certificate for TLS"},
    {"key", NULL, OPTION_TEXT, "FILE", "With --init: that certificate's key"},
    {0},
};

struct plan {
    const struct options *options;
    char *settings_path;
    bool is_of_site; /* and not one user's own */
    const char *store, *admin;
    GString *additions;
    const char *section; /* the last of those */
    GString *said;
    const char *conflict; /* an option that the settings contradict */
};

static void add_setting(struct plan *plan, const struct settings *old, const char *section, const char *key,
                        const char *value)
{
    g_autoptr(GArray) all = settings_list(old);
    for (guint i = 0; value && i < all->len; i++) {
        const struct setting_text *known = &g_array_index(all, struct setting_text, i);
        if (strcmp(known->section, section) != 0 || strcmp(known->key, key) != 0)
            continue;
        bool differs = !known->is_default && strcmp(known->value, value) != 0;
        /* An admin may well listen in more places than we would. */
        if (differs && strcmp(key, "listen") == 0)
            g_string_append_printf(plan->said, "Kept %s = %s, which the settings had.\n", key, known->value);
        else if (differs && options_has(plan->options, key) && !plan->conflict)
            plan->conflict = known->key;
        if (!known->is_default)
            return;
        if (g_strcmp0(plan->section, section) != 0)
            g_string_append_printf(plan->additions, "\n[%s]\n", plan->section = section);
        g_string_append_printf(plan->additions, "%s = %s\n", key, value);
    }
}

static bool check_options(const struct options *options, GError **error)
{
    const char *url = options_text(options, "url");
    if (options_has(options, "cluster") && !token_takes_name(options_text(options, "cluster")))
        return fail_usage(error, "--cluster takes a name with no blank or slash");
    if (url && !g_regex_match_simple("^https?://[^\\s/]+\\S*\\z", url, G_REGEX_RAW, 0))
        return fail_usage(error, "--url takes one such as https://HOST:8087");
    if (options_has(options, "certificate") != options_has(options, "key"))
        return fail_usage(error, "--certificate and --key go together");
    if (options_has(options, "key") && (!url || !g_str_has_prefix(url, "https://")))
        return fail_usage(error, "a certificate is for a name; give it as --url https://HOST:8087");
    return !options_has(options, "key") ||
           tls_files_check(options_text(options, "certificate"), options_text(options, "key"), error);
}

/* With no certificate of its own it stays on loopback, where a proxy can reach it. The caller frees it. */
static char *network_place(const struct options *options)
{
    const GPtrArray *given = options_list(options, "listen");
    if (given)
        return names_join(given);
    if (!options_has(options, "key"))
        return g_strdup("127.0.0.1:8087");
    g_auto(GStrv) parts =
        g_regex_split_simple("^https://[^/]*:(\\d+)(?:/.*)?$", options_text(options, "url"), G_REGEX_RAW, 0);
    return g_strconcat("0.0.0.0:", g_strv_length(parts) > 1 ? parts[1] : "443", NULL);
}

/* NULL if there are only Unix sockets. The caller frees it. */
static char *url_of_first_port(const char *places)
{
    g_auto(GStrv) list = g_strsplit(places, ",", -1);
    for (char **place = list; *place; place++)
        if (!g_str_has_prefix(g_strstrip(*place), "unix:"))
            return g_strconcat("http://", strchr(*place, ':') ? "" : "127.0.0.1:", *place, NULL);
    return NULL;
}

static char *absolute(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    return !path ? NULL : store_is_shared(path) ? g_strdup(path) : path_tidy(*path == '/' ? "" : here, path);
}

static void choose_settings(struct plan *plan, const struct settings *old)
{
    const struct options *options = plan->options;
    const char *host = g_get_host_name(), *url = options_text(options, "url");
    g_autofree char *short_host = g_strndup(host, strcspn(host, ".")), *place = network_place(options),
                    *own_url = url_of_first_port(place),
                    *places = g_strconcat(place, plan->is_of_site ? ", unix:" SERVER_SOCKET : "", NULL),
                    *certificate = absolute(options_text(options, "certificate")),
                    *key = absolute(options_text(options, "key"));
    add_setting(plan, old, "site", "cluster",
                options_has(options, "cluster") ? options_text(options, "cluster") : short_host);
    /* One user's own queries stay with their own store. */
    add_setting(plan, old, "site", "remote", plan->is_of_site ? "unix:" SERVER_SOCKET : NULL);
    add_setting(plan, old, "site", "munge",
                plan->is_of_site && g_file_test(MUNGE_SOCKET, G_FILE_TEST_EXISTS) ? "yes" : NULL);
    add_setting(plan, old, "server", "listen", places);
    add_setting(plan, old, "server", "url", url ? url : own_url);
    add_setting(plan, old, "server", "certificate", certificate);
    add_setting(plan, old, "server", "key", key);
    add_setting(plan, old, "server", "admins", plan->admin);
}

static bool append_to_file(const char *path, mode_t mode, const char *text, GError **error)
{
    g_auto(FileDescriptor) fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, mode);
    return (fd >= 0 && write_all(fd, text, strlen(text)) && fsync(fd) == 0) ||
           fail_errno(error, "cannot write %s", path);
}

static bool write_settings(struct plan *plan, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(plan->settings_path);
    g_auto(Settings) old = {0};
    if (g_mkdir_with_parents(directory, 0755) != 0)
        return fail_errno(error, "cannot create %s", directory);
    if (!append_to_file(plan->settings_path, 0644, "", error) || !settings_load(&old, error))
        return false;
    choose_settings(plan, &old);
    if (plan->conflict)
        return fail(error, "%s has another %s. Take out that line%s, and run this again", plan->settings_path,
                    plan->conflict,
                    strcmp(plan->conflict, "url") == 0 ? ", and listen too if that is to change" : "");
    if (plan->additions->len > 0)
        g_string_append_printf(plan->said, "Added to %s:\n%s\n", plan->settings_path, plan->additions->str);
    return append_to_file(plan->settings_path, 0644, plan->additions->str, error);
}

/* What root then makes in it is given to its owner. */
static bool make_store(const struct plan *plan, GError **error)
{
    const struct passwd *owner = plan->is_of_site ? getpwnam(SERVER_USER) : NULL;
    return store_is_shared(plan->store) || g_file_test(plan->store, G_FILE_TEST_EXISTS) ||
           (directory_make_private(plan->store, error) &&
            (!owner || chown(plan->store, owner->pw_uid, owner->pw_gid) == 0 ||
             fail_errno(error, "cannot give %s to " SERVER_USER, plan->store)));
}

static char *run_token(const struct plan *plan, const struct settings *settings, const char *const *words,
                       GError **error)
{
    struct settings with_store = *settings;
    with_store.store = (char *)plan->store;
    g_autoptr(Options) none = options_new(verb_token.options);
    return verb_capture(&(struct request){.options = none,
                                          .settings = &with_store,
                                          .viewer = {plan->admin, .role = VIEWER_OWNER},
                                          .now_ms = time_now()},
                        &verb_token, words, error);
}

/* It is not replaced, since it may be the only copy of another server's. */
static bool check_node_token(const struct plan *plan, const char *path, const char *cluster, GError **error)
{
    g_autofree char *text = NULL;
    g_autoptr(GArray) found = tokens_new();
    g_autoptr(Database) database =
        g_file_get_contents(path, &text, NULL, error) ? database_open_to_write(plan->store, error) : NULL;
    g_autofree char *digest = database ? token_digest(g_strstrip((char *)text_skip_bom(text))) : NULL;
    if (!database || !tokens_find(database, digest, found, error))
        return false;
    const struct token *token = found->len > 0 ? &g_array_index(found, struct token, 0) : NULL;
    return (token && strcmp(token->role, "node") == 0 && g_strcmp0(token->cluster, cluster) == 0 &&
            (token->expires_ms == UNKNOWN || token->expires_ms > time_now())) ||
           fail(error,
                "%s has no token that this store takes from the nodes of '%s'. Move it away, and run this "
                "again",
                path, cluster);
}

static bool make_node_token(const struct plan *plan, const struct settings *settings, GError **error)
{
    g_autofree char *path = settings_node_token_path();
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return check_node_token(plan, path, settings->cluster, error);
    g_autofree char *token = run_token(
        plan, settings, (const char *const[]){"create", "--user", "nodes", "--role", "node", NULL}, error);
    const struct group *shippers = plan->is_of_site ? getgrnam(NODE_USER) : NULL;
    g_string_append_printf(plan->said, "The nodes' token is in %s.\n", path);
    return token && append_to_file(path, 0600, token, error) &&
           (!shippers || (chown(path, 0, shippers->gr_gid) == 0 && chmod(path, 0640) == 0) ||
            fail_errno(error, "cannot let " NODE_USER " read %s", path));
}

static bool make_admin_token(const struct plan *plan, const struct settings *settings, GError **error)
{
    g_autofree char *earlier = run_token(
        plan, settings, (const char *const[]){"list", "-q", "role = admin", "--fmt", "csv,id", NULL}, error);
    g_autofree char *token =
        earlier && !*earlier
            ? run_token(plan, settings,
                        (const char *const[]){"create", "--user", plan->admin, "--role", "admin", NULL},
                        error)
            : NULL;
    if (token)
        g_string_append_printf(plan->said,
                               "This is the token of the admin %s. It is shown only now:\n\n    %s",
                               plan->admin, token);
    return token || (earlier && *earlier);
}

static void tell_next_steps(const struct plan *plan, const struct settings *settings)
{
    if (plan->is_of_site && strcmp(plan->store, SERVER_STORE) == 0)
        g_string_append(plan->said, "\nNext, or 'systemctl restart' if it is running:\n\n"
                                    "    systemctl enable --now jobsight-server\n    jobsight login\n");
    else
        g_string_append_printf(plan->said,
                               "\nNext:\n\n    jobsight-server --store %s &\n    jobsight login --store %s\n",
                               plan->store, plan->store);
    if (options_has(plan->options, "url"))
        g_string_append_printf(plan->said,
                               "\nEach node needs the nodes' token, and these settings:\n\n"
                               "[site]\ncluster = %s\nremote = %s\nmunge = %s\n",
                               settings->cluster, settings->url, settings->munge);
}

bool server_init(const struct options *options, GString *said, GError **error)
{
    g_autofree char *path = settings_path_to_write(), *store = NULL;
    g_autoptr(GString) additions = g_string_new(NULL);
    const char *caller = geteuid() == 0 ? g_getenv("SUDO_USER") : NULL;
    struct plan plan = {options,
                        path,
                        strcmp(path, SITE_SETTINGS) == 0,
                        NULL,
                        caller ? caller : g_get_user_name(),
                        additions,
                        NULL,
                        said,
                        NULL};
    g_auto(Settings) settings = {0};
    if (!check_options(options, error) || !write_settings(&plan, error) || !settings_load(&settings, error))
        return false;
    plan.store = store = absolute(options_has(options, "store") ? options_text(options, "store")
                                  : plan.is_of_site && !g_getenv("JOBSIGHT_STORE") ? SERVER_STORE
                                                                                   : settings.store);
    if (!make_store(&plan, error) || !make_node_token(&plan, &settings, error) ||
        !make_admin_token(&plan, &settings, error))
        return false;
    tell_next_steps(&plan, &settings);
    return true;
}
