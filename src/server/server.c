#include "server/server.h"

#include "base/hostlist.h"
#include "base/locks.h"
#include "base/text.h"

#include <stdio.h>

static void print_message(void *unused, const char *message)
{
    (void)unused;
    g_autofree char *printable = text_printable(message);
    (void)fprintf(stderr, "jobsight-server: %s\n", printable);
}

const struct warner server_log = {print_message, NULL};

struct counted_settings {
    struct settings settings;
    atomic_int holders;
};

static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER, lookup_lock = PTHREAD_MUTEX_INITIALIZER;
static struct counted_settings *current;
static struct database *looked_up;

const struct settings *current_settings(void)
{
    HOLD(&settings_lock);
    current->holders++;
    return &current->settings;
}

void settings_release(const struct settings *settings)
{
    struct counted_settings *counted = (struct counted_settings *)settings;
    if (!counted || --counted->holders > 0)
        return;
    settings_clear(&counted->settings);
    g_free(counted);
}

static bool check(const struct settings *settings, GError **error)
{
    for (char **leader = settings->leaders; *leader; leader++)
        if (!strchr(*leader, '='))
            return fail(error, "leaders in [server]: '%s' is not USER=PROJECT", *leader);
    if (*settings->proxy_header && !*settings->trusted_proxies)
        return fail(error, "proxy-header in [server] needs trusted-proxies");
    return !*settings->certificate == !*settings->key ||
           fail(error, "certificate and key in [server] go together");
}

static bool is_own_name(const struct settings *settings, const char *name)
{
    return *settings->server_name
               ? g_ascii_strcasecmp(settings->server_name, name) == 0
               : host_short_length(name) == host_short_length(g_get_host_name()) &&
                     g_ascii_strncasecmp(name, g_get_host_name(), host_short_length(name)) == 0;
}

bool server_leads(const struct settings *settings)
{
    return !*settings->rules_server || is_own_name(settings, settings->rules_server);
}

bool server_compacts(const struct settings *settings, const char *node)
{
    guint count = g_strv_length(settings->compactors);
    return count == 0 || is_own_name(settings, settings->compactors[g_str_hash(node) % count]);
}

/* So that a name that is misspelt shows. */
static void tell_duties(const struct settings *settings)
{
    bool compacts = !*settings->compactors;
    for (char **name = settings->compactors; *name; name++)
        compacts |= is_own_name(settings, *name);
    if (*settings->rules_server || *settings->compactors)
        warn_user(&server_log, "this is '%s', which is %s rules-server and %s of the compactors",
                  *settings->server_name ? settings->server_name : g_get_host_name(),
                  server_leads(settings) ? "the" : "not the", compacts ? "one" : "none");
}

bool settings_reload(GError **error)
{
    struct counted_settings *fresh = g_new0(struct counted_settings, 1), *spent = fresh;
    fresh->holders = 1;
    bool is_good = settings_load(&fresh->settings, error) && check(&fresh->settings, error);
    if (is_good) {
        tell_duties(&fresh->settings);
        HOLD(&settings_lock);
        spent = current;
        current = fresh;
    }
    settings_release((const struct settings *)spent);
    return is_good;
}

struct database *lookup_begin(const struct server *server, GError **error)
{
    pthread_mutex_lock(&lookup_lock);
    struct database *database = looked_up =
        looked_up ? looked_up : database_open_to_read(server->store, error);
    if (!database)
        pthread_mutex_unlock(&lookup_lock);
    return database;
}

void lookup_end(struct database *database)
{
    database_abandon(database);
    pthread_mutex_unlock(&lookup_lock);
}

void lookup_close(void)
{
    g_clear_pointer(&looked_up, database_close);
}
