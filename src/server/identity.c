#include "server/identity.h"

#include "actions/secrets.h"
#include "base/locks.h"
#include "base/store_name.h"
#include "net/munge.h"
#include "server/allowance.h"
#include "store/retention.h"
#include "store/tokens.h"

#include <pwd.h>
#include <unistd.h>

#define FAILURES_PER_MINUTE 20

static struct allowance failures = ALLOWANCE(FAILURES_PER_MINUTE, MINUTE_MS);

void identity_clear(struct identity *identity)
{
    g_clear_pointer(&identity->user, g_free);
    g_clear_pointer(&identity->cluster, g_free);
}

static bool has_name(char *const *names, const char *name)
{
    return g_strv_contains((const char *const *)names, name);
}

static bool fail_too_often(GError **error)
{
    return fail_as(error, ERROR_TOO_OFTEN,
                   "more than %d logins from this address have failed within a minute", FAILURES_PER_MINUTE);
}

static bool fail_login(struct server *server, const char *address, const char *reason, GError **error)
{
    server->counters[COUNT_FAILED_LOGINS]++;
    return allowance_spend(&failures, address, 1) ? fail_as(error, ERROR_DENIED, "%s", reason)
                                                  : fail_too_often(error);
}

static bool is_valid(const struct token *token)
{
    return token->expires_ms == UNKNOWN || time_now() < token->expires_ms;
}

static bool take_token(const struct token *token, struct identity *identity)
{
    bool is_session = token->kind == TOKEN_SESSION;
    *identity = (struct identity){VIEWER_PUBLIC,
                                  g_strdup(token->user),
                                  g_strdup(token->cluster),
                                  token->password_hash ? "password"
                                  : is_session         ? "session"
                                                       : "token",
                                  is_session ? token->parent : token->id,
                                  is_session ? token->id : 0};
    viewer_role_parse(token->role, &identity->role, NULL);
    return true;
}

static bool look_up(struct server *server, const char *digest, const char *user, GArray *found,
                    GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lookup) database = lookup_begin(server, &failure);
    if (database && (digest ? tokens_find(database, digest, found, &failure)
                            : tokens_find_passwords(database, user, found, &failure)))
        return true;
    warn_user(&server_log, "%s", failure->message);
    return fail_as(error, ERROR_OF_STORE, "the server cannot read its tokens%s",
                   store_is_shared(server->store) ? ", as when a shard of its store is down" : "");
}

/* Leaves at most one in the array. */
static bool find_secret(struct server *server, const char *secret, enum token_kind kind, GArray *found,
                        GError **error)
{
    g_autofree char *digest = token_digest(secret);
    bool is_read = look_up(server, digest, NULL, found, error);
    g_array_set_size(found, found->len > 0 && g_array_index(found, struct token, 0).kind == kind);
    return is_read;
}

/* Nodes send all the time, and to ask a shared database for each upload would hold all of them up. */
#define NODE_MEMORY_MS (2 * SECOND_MS)
static pthread_mutex_t nodes_lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *known_nodes; /* arrays of one token, by its digest */
static int64_t known_since_ms;

static GArray *find_lasting(struct server *server, const char *secret, GError **error)
{
    g_autofree char *digest = token_digest(secret);
    pthread_mutex_lock(&nodes_lock);
    if (!known_nodes || time_monotonic() - known_since_ms > NODE_MEMORY_MS) {
        g_clear_pointer(&known_nodes, g_hash_table_unref);
        known_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
        known_since_ms = time_monotonic();
    }
    GArray *known = g_hash_table_lookup(known_nodes, digest);
    g_autoptr(GArray) found = known ? g_array_ref(known) : tokens_new();
    pthread_mutex_unlock(&nodes_lock);
    if (!known && !find_secret(server, secret, TOKEN_LASTING, found, error))
        return NULL;
    HOLD(&nodes_lock);
    if (!known && found->len > 0 && store_is_shared(server->store) &&
        strcmp(g_array_index(found, struct token, 0).role, "node") == 0)
        g_hash_table_replace(known_nodes, g_steal_pointer(&digest), g_array_ref(found));
    return g_steal_pointer(&found);
}

/* A token cannot be guessed, so a good one is taken however often others at its address fail. */
static bool identify_by_token(struct server *server, const char *address, const char *secret,
                              struct identity *identity, GError **error)
{
    g_autoptr(GArray) found = find_lasting(server, secret, error);
    if (!found)
        return false;
    const struct token *token = found->len ? &g_array_index(found, struct token, 0) : NULL;
    return token && is_valid(token)
               ? take_token(token, identity)
               : fail_login(server, address,
                            token ? "the token has expired" : "the token is not known, or was revoked",
                            error);
}

/* One whose session has ended is of the public again. */
static bool identify_by_cookie(struct server *server, const char *secret, struct identity *identity,
                               GError **error)
{
    g_autoptr(GArray) found = tokens_new();
    return find_secret(server, secret, TOKEN_SESSION, found, error) &&
           (found->len == 0 || !is_valid(&g_array_index(found, struct token, 0)) ||
            take_token(&g_array_index(found, struct token, 0), identity));
}

bool check_link(struct server *server, const char *address, const char *link, GError **error)
{
    g_autoptr(GArray) found = tokens_new();
    return find_secret(server, link, TOKEN_LINK, found, error) &&
           ((found->len > 0 && is_valid(&g_array_index(found, struct token, 0))) ||
            fail_login(server, address, SPENT_LINK, error));
}

/* Digests of the passwords that were found right, each with its hash. */
static bool is_remembered(const char *digest, bool remembers)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static GHashTable *known;
    HOLD(&lock);
    known = known ? known : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (remembers)
        g_hash_table_add(known, g_strdup(digest));
    return g_hash_table_contains(known, digest);
}

static bool may_try(const char *address, GError **error)
{
    return (allowance_spend(&failures, address, 1) && allowance_spend(&failures, address, -1)) ||
           fail_too_often(error);
}

/* Unless it hashes, it finds only what was found before. May be NULL. */
static const struct token *find_password(const GArray *tokens, const char *password, bool hashes)
{
    for (guint i = 0; i < tokens->len; i++) {
        const struct token *token = &g_array_index(tokens, struct token, i);
        g_autofree char *both = g_strconcat(token->password_hash, "\n", password, NULL),
                        *digest = token_digest(both);
        if (is_valid(token) &&
            (is_remembered(digest, false) ||
             (hashes && password_matches(token->password_hash, password) && is_remembered(digest, true))))
            return token;
    }
    return NULL;
}

bool identify_by_password(struct server *server, const char *address, const char *user, const char *password,
                          struct identity *identity, GError **error)
{
    if (g_str_has_prefix(password, TOKEN_PREFIX))
        return identify_by_token(server, address, password, identity, error);
    g_autoptr(GArray) found = tokens_new();
    if (!look_up(server, NULL, user, found, error))
        return false;
    /* Others' failures at the same address do not lock this user out. */
    g_autofree char *of_user = found->len > 0 ? g_strconcat(address, " ", user, NULL) : NULL;
    address = of_user ? of_user : address;
    if (!may_try(address, error))
        return false;
    const struct token *token = find_password(found, password, false);
    if (token)
        return take_token(token, identity);
    /* The slow hash takes 64 MiB, so it is worked out one at a time. Those who waited for that may be past
     * their limit by now. */
    static pthread_mutex_t hashing = PTHREAD_MUTEX_INITIALIZER;
    HOLD(&hashing);
    if (!may_try(address, error))
        return false;
    token = find_password(found, password, true);
    return token ? take_token(token, identity)
                 : fail_login(server, address, "the user or the password is wrong", error);
}

static bool identify_by_basic(struct server *server, const char *address, const char *encoded,
                              struct identity *identity, GError **error)
{
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    g_autofree char *text = g_strndup((const char *)bytes, length);
    g_auto(GStrv) parts = g_strsplit(text ? text : "", ":", 2);
    const char *user = parts[0] ? parts[0] : "", *password = parts[0] && parts[1] ? parts[1] : "";
    return identify_by_password(server, address, user, *password ? password : user, identity, error);
}

/* A name that the site's own cluster, or its single sign-on, vouches for. */
static bool take_name(const struct settings *settings, const char *user, const char *way,
                      struct identity *identity)
{
    enum viewer_role role = has_name(settings->admins, user)  ? VIEWER_ADMIN
                            : has_name(settings->staff, user) ? VIEWER_STAFF
                                                              : VIEWER_USER;
    *identity = (struct identity){
        role, g_strdup(user), role == VIEWER_USER ? g_strdup(settings->cluster) : NULL, way, 0, 0};
    return true;
}

static bool take_uid(const struct settings *settings, uid_t uid, const char *way, struct identity *identity)
{
    struct passwd entry, *found = NULL;
    char texts[16384];
    g_autofree char *user = getpwuid_r(uid, &entry, texts, sizeof texts, &found) == 0 && found
                                ? g_strdup(found->pw_name)
                                : g_strdup_printf("_user_%u", (unsigned)uid);
    return take_name(settings, user, way, identity);
}

static const char *after_scheme(const char *authorization, const char *scheme)
{
    size_t length = strlen(scheme);
    return g_ascii_strncasecmp(authorization, scheme, length) == 0
               ? authorization + length + strspn(authorization + length, " ")
               : NULL;
}

static bool identify_by_header(struct server *server, const struct settings *settings,
                               const struct credentials *credentials, struct identity *identity,
                               GError **error)
{
    const char *header = credentials->authorization, *address = credentials->address;
    if (after_scheme(header, "Bearer "))
        return identify_by_token(server, address, after_scheme(header, "Bearer "), identity, error);
    if (after_scheme(header, "Basic "))
        return identify_by_basic(server, address, after_scheme(header, "Basic "), identity, error);
    if (!after_scheme(header, "Munge ") || !munge_is_on(settings))
        return fail_login(server, address, "the server does not take that kind of credentials; use a token",
                          error);
    uid_t uid = 0;
    g_autoptr(GError) failure = NULL;
    return munge_check(settings, after_scheme(header, "Munge "), &uid, &failure)
               ? take_uid(settings, uid, "munge", identity)
               : fail_login(server, address, failure->message, error);
}

bool identify(struct server *server, const struct settings *settings, const struct credentials *credentials,
              struct identity *identity, GError **error)
{
    *identity = (struct identity){VIEWER_PUBLIC, NULL, NULL, "none", 0, 0};
    /* A proxy may pass on the password that it has checked. */
    if (credentials->proxy_user)
        return (!strchr(credentials->proxy_user, '/') ||
                fail_as(error, ERROR_DENIED, "a user's name has no slash")) &&
               take_name(settings, credentials->proxy_user, "proxy", identity);
    if (credentials->authorization)
        return identify_by_header(server, settings, credentials, identity, error);
    if (credentials->cookie)
        return identify_by_cookie(server, credentials->cookie, identity, error);
    return !credentials->peer || take_uid(settings, *credentials->peer, "socket", identity);
}

static char **clusters_with_users_of(const char *cluster, const struct settings *settings)
{
    if (has_name(settings->same_users, "*"))
        return NULL;
    GPtrArray *clusters = g_ptr_array_new();
    g_ptr_array_add(clusters, g_strdup(cluster));
    bool shares_names = has_name(settings->same_users, cluster);
    for (char **other = settings->same_users; shares_names && *other; other++)
        g_ptr_array_add(clusters, g_strdup(*other));
    /* What names no cluster was recorded or imported on the site's own. */
    if (strcmp(cluster, settings->cluster) == 0 ||
        (shares_names && has_name(settings->same_users, settings->cluster)))
        g_ptr_array_add(clusters, g_strdup(""));
    g_ptr_array_add(clusters, NULL);
    return (char **)g_ptr_array_free(clusters, FALSE);
}

char **identity_clusters(const struct identity *identity, const struct settings *settings)
{
    /* Only a role can hold on all clusters, unless the site has named none of its own. */
    bool is_of_all = !identity->cluster && (identity->role != VIEWER_USER || !*settings->cluster);
    return is_of_all ? NULL : identity_homes(identity, settings);
}

/* A role may hold on all clusters, but the person is then the site's own user of that name. */
static const char *home_of(const struct identity *identity, const struct settings *settings)
{
    return identity->cluster ? identity->cluster : settings->cluster;
}

char **identity_homes(const struct identity *identity, const struct settings *settings)
{
    return clusters_with_users_of(home_of(identity, settings), settings);
}

char *identity_as_owner(const struct identity *identity, const struct settings *settings)
{
    return owner_name(identity->user, home_of(identity, settings));
}

char **identity_projects(const struct identity *identity, const struct settings *settings)
{
    g_auto(GStrv) clusters = identity_clusters(identity, settings);
    GPtrArray *projects = g_ptr_array_new();
    for (char **entry = settings->leaders; identity->user && *entry; entry++) {
        g_auto(GStrv) sides = g_strsplit(*entry, "=", 2), leader = g_strsplit(sides[0], "/", 2);
        if (g_strcmp0(leader[0], identity->user) != 0 ||
            (clusters && !has_name(clusters, leader[1] ? leader[1] : settings->cluster)))
            continue;
        g_ptr_array_add(projects, g_strconcat(leader[1] ? leader[1] : "*", "=", sides[1], NULL));
        if (g_strcmp0(leader[1], settings->cluster) == 0)
            g_ptr_array_add(projects, g_strconcat("=", sides[1], NULL));
    }
    g_ptr_array_add(projects, NULL);
    return (char **)g_ptr_array_free(projects, FALSE);
}
