#include "store/clickhouse/address.h"

#include "base/cursor.h"
#include "base/text.h"

#define EXAMPLE "clickhouse://HOST:8123/DATABASE?credentials=FILE"
#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define LONGEST_NAME 100

static bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)] && strlen(text) <= LONGEST_NAME;
}

static bool read_credentials(struct address *address, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    g_free(address->credentials);
    address->credentials = g_strdup(g_strstrip((char *)text_skip_bom(text)));
    return (strchr(address->credentials, ':') && !strpbrk(address->credentials, "\r\n")) ||
           fail(error, "%s must hold one line, USER:PASSWORD", path);
}

static bool set_option(struct address *address, const char *pair, GError **error)
{
    g_autofree char *name = g_ascii_strdown(pair, (gssize)strcspn(pair, "="));
    g_autofree char *value = strchr(pair, '=') ? g_uri_unescape_string(strchr(pair, '=') + 1, NULL) : NULL;
    if (value && strcmp(name, "credentials") == 0)
        return read_credentials(address, value, error);
    if (value && strcmp(name, "replicas") == 0)
        return (parse_natural(cursor_of(value), &address->replicas) && address->replicas > 0) ||
               fail_usage(error, "replicas takes a number from 1, not '%s'", value);
    char **text = strcmp(name, "cluster") == 0   ? &address->cluster
                  : strcmp(name, "ca-file") == 0 ? &address->ca_file
                                                 : NULL;
    if (!value || !text)
        return fail_usage(
            error,
            "a store's address takes credentials=FILE, cluster=NAME, replicas=N and ca-file=FILE, not '%s'",
            name);
    g_free(*text);
    *text = g_steal_pointer(&value);
    return true;
}

static bool add_hosts(struct address *address, const char *list, bool is_secure, GError **error)
{
    g_auto(GStrv) hosts = g_strsplit(list, ",", -1);
    for (char **host = hosts; *host; host++) {
        if (!is_made_of(*host, WORD_CHARACTERS ".-:[]"))
            return fail_usage(error, "'%s' is not HOST:PORT", *host);
        const char *colon = strrchr(*host, ':');
        bool has_port = colon && !strchr(colon, ']');
        g_ptr_array_add(address->urls, g_strconcat(is_secure ? "https://" : "http://", *host,
                                                   has_port    ? ""
                                                   : is_secure ? ":8443"
                                                               : ":8123",
                                                   NULL));
    }
    return *hosts || fail_usage(error, "name a server, as in " EXAMPLE);
}

bool address_parse(struct address *address, const char *store, GError **error)
{
    *address = (struct address){g_strndup(store, strcspn(store, "?")), g_ptr_array_new_with_free_func(g_free),
                                .replicas = 1};
    /* Everyone can read a command line. */
    if (strchr(address->name, '@'))
        return fail_usage(
            error,
            "a store's address holds no password; put USER:PASSWORD into a file, and name it as in " EXAMPLE);
    g_auto(GStrv) parts = g_strsplit(address->name, "/", -1);
    guint count = g_strv_length(parts);
    if (count < 4 || *parts[1] || count > 5 || (count == 5 && *parts[4]))
        return fail_usage(error, "'%s' is not an address like " EXAMPLE, address->name);
    address->database = g_strdup(parts[3]);
    g_auto(GStrv) options = g_strsplit(strchr(store, '?') ? strchr(store, '?') + 1 : "", "&", -1);
    for (char **option = options; *option; option++)
        if (**option && !set_option(address, *option, error))
            return false;
    return add_hosts(address, parts[2], g_ascii_strcasecmp(parts[0], "clickhouses:") == 0, error) &&
           (is_made_of(address->database, WORD_CHARACTERS) ||
            fail_usage(error, "a database's name is letters, digits and '_', not '%s'", address->database)) &&
           (!address->cluster || is_made_of(address->cluster, WORD_CHARACTERS "-.") ||
            fail_usage(error, "a cluster's name is letters, digits, '_', '-' and '.', not '%s'",
                       address->cluster));
}

void address_clear(struct address *address)
{
    g_free(address->name);
    g_ptr_array_unref(address->urls);
    g_free(address->database);
    g_free(address->cluster);
    g_free(address->credentials);
    g_free(address->ca_file);
}
