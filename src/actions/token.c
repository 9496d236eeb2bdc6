/* jobsight token: create, list, revoke and import. */
#include "actions/actions.h"

#include "actions/own_tokens.h"
#include "actions/secrets.h"
#include "base/text.h"
#include "query/answer.h"
#include "store/tokens.h"

#include <inttypes.h>

#define OWN_LIFE_MS (90 * DAY_MS)
#define LONGEST_OWN_LIFE_MS (366 * DAY_MS)

static const struct option_spec token_options[] = {
    {"user", "u", OPTION_TEXT, "NAME", "Whose it is; with revoke, all of theirs"},
    {"role", NULL, OPTION_TEXT, "ROLE", "public, user, staff, admin or node"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "Where it holds (the site's; for staff, all)"},
    {"expires", NULL, OPTION_DURATION, "T", "How long it lasts, such as 90d"},
    {0},
};

enum token_column {
    ID,
    USER,
    ROLE,
    CLUSTER,
    KIND,
    CREATED,
    EXPIRES
};

static struct value get_column(void *row, int column)
{
    const struct token *token = row;
    const char *const texts[] = {
        [USER] = token->user,
        [ROLE] = token->role,
        [CLUSTER] = token->cluster,
        [KIND] = token->password_hash ? "password"
                                      : (const char *const[]){"token", "link", "session"}[token->kind]};
    return column == ID || column > KIND ? value_of_integer(column == ID        ? token->id
                                                            : column == CREATED ? token->created_ms
                                                                                : token->expires_ms)
                                         : value_of_text(texts[column]);
}

static const struct field_spec fields[] = {
    {"id", KIND_INTEGER, get_column, ID, 0, "What revoke takes"},
    {"user", KIND_TEXT, get_column, USER, 0, "Whose it is"},
    {"role", KIND_TEXT, get_column, ROLE, 0, "What they may do"},
    {"cluster", KIND_TEXT, get_column, CLUSTER, 0, "The one on which it holds, or none for all"},
    {"kind", KIND_TEXT, get_column, KIND, 0, "token; an imported password; or a login's link or session"},
    {"created", KIND_TIME, get_column, CREATED, 0, "When"},
    {"expires", KIND_TIME, get_column, EXPIRES, 0, "When, if ever"},
    {0},
};

static const struct field_alias aliases[] = {{"default", "id,user,role,cluster,kind,created,expires"}, {0}};

static bool is_admin(const struct request *request)
{
    return viewer_may(&request->viewer, PRIVACY_ADMIN, "", NULL);
}

/* Others than admins see only their own, and none with a higher role than they have now. */
static bool find_visible(const struct request *request, struct database *database, const char *digest,
                         GArray *all, GError **error)
{
    bool is_found = tokens_find(database, digest, all, error);
    for (guint i = all->len; !is_admin(request) && i-- > 0;) {
        const struct token *token = &g_array_index(all, struct token, i);
        enum viewer_role role = VIEWER_OWNER;
        viewer_role_parse(token->role, &role, NULL);
        if (!token_is_viewers(request, token) || role > request->viewer.role)
            g_array_remove_index(all, i);
    }
    return is_found;
}

/* It borrows its texts. */
static bool describe(const struct request *request, const char *user, struct token *token, GError **error)
{
    const struct options *options = request->options;
    enum viewer_role role;
    if (!viewer_role_parse(options_text(options, "role"), &role, error))
        return false;
    const char *cluster = options_text(options, "cluster");
    *token = (struct token){
        0,
        (char *)user,
        (char *)viewer_role_name(role),
        (char *)cluster,
        NULL,
        request->now_ms,
        options_has(options, "expires") ? request->now_ms + options_number(options, "expires", 0) : UNKNOWN,
        TOKEN_LASTING,
        0};
    if (!token_takes_name(user) || (cluster && !token_takes_name(cluster)))
        return fail_usage(error,
                          "--user and --cluster take names of at most %d bytes, with no blank or slash",
                          BLOCK_MAX_NAME / 2);
    return role != VIEWER_ADMIN || !cluster ||
           fail_usage(error, "an admin can make any token, and so cannot be kept to one cluster");
}

static bool create_own(const struct request *request, struct database *database, GError **error)
{
    g_autofree char *secret = token_make();
    struct token token = {.created_ms = request->now_ms,
                          .expires_ms =
                              request->now_ms + options_number(request->options, "expires", OWN_LIFE_MS)};
    if (token.expires_ms - token.created_ms > LONGEST_OWN_LIFE_MS || options_has(request->options, "cluster"))
        return fail_as(error, ERROR_DENIED,
                       "a token for over a year, or with --cluster, is one that an admin makes");
    if (!token_for_viewer(request, VIEWER_USER, &token, error) ||
        !token_issue(database, &token, secret, error))
        return false;
    request_say(request, "%s", secret);
    return true;
}

static bool create(const struct request *request, struct database *database, GError **error)
{
    if (!is_admin(request) ||
        (request->viewer.role < VIEWER_OWNER && !options_has(request->options, "user") &&
         !options_has(request->options, "role")))
        return create_own(request, database, error);
    struct token token;
    g_autofree char *secret = token_make(), *digest = token_digest(secret);
    if (!describe(request, options_text(request->options, "user"), &token, error))
        return false;
    bool is_node = strcmp(token.role, "node") == 0;
    token.cluster =
        is_node && !token.cluster && *request->settings->cluster ? request->settings->cluster : token.cluster;
    if (is_node && !token.cluster)
        return fail_usage(error, "a node sends for one cluster; name it with --cluster");
    if (!tokens_put(database, &token, digest, error) || !database_commit(database, error))
        return false;
    request_say(request, "%s", secret);
    return true;
}

/* sonalyze's files have USER:PASSWORD on each line. A node's user is its cluster. */
static bool import(const struct request *request, struct database *database, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!viewer_may(&request->viewer, PRIVACY_OWNER, "import", error) ||
        !g_file_get_contents(path, &text, NULL, error))
        return false;
    g_auto(GStrv) lines = g_strsplit(text_skip_bom(text), "\n", -1);
    size_t count = 0;
    for (size_t i = 0; lines[i]; i++) {
        char *line = g_strstrip(lines[i]), *colon = strchr(line, ':');
        if (!*line || *line == '#')
            continue;
        if (!colon || colon == line || !colon[1])
            return fail(error, "%s:%zu: this is not USER:PASSWORD; nothing was imported", path, i + 1);
        *colon = '\0';
        struct token token = {0};
        g_autofree char *hash = describe(request, g_strchomp(line), &token, error)
                                    ? password_hash(g_strchug(colon + 1), error)
                                    : NULL;
        token.password_hash = hash;
        token.cluster = hash && !token.cluster && strcmp(token.role, "node") == 0 ? line : token.cluster;
        if (!hash || !tokens_put(database, &token, NULL, error))
            return false;
        count++;
    }
    if (!database_commit(database, error))
        return false;
    request_say(request, "Imported %zu password%s.", count, text_plural(count));
    return true;
}

static bool revoke_tokens(const struct request *request, struct database *database, const char *named,
                          GError **error)
{
    g_autoptr(GArray) all = tokens_new();
    g_autofree char *digest = named && g_str_has_prefix(named, TOKEN_PREFIX) ? token_digest(named) : NULL;
    const char *user = options_text(request->options, "user");
    int64_t id = 0;
    if (!digest && (named ? !parse_natural(cursor_of(named), &id) : !user))
        return fail_usage(error, "name a token, its id, or with --user all of someone's");
    if (!find_visible(request, database, digest, all, error))
        return false;
    size_t count = 0;
    for (guint i = 0; i < all->len; i++) {
        const struct token *token = &g_array_index(all, struct token, i);
        bool is_meant = (digest || !named || token->id == id) && (!user || strcmp(user, token->user) == 0);
        if (is_meant && !tokens_delete(database, token->id, error))
            return false;
        count += is_meant;
    }
    if (count == 0 || !database_commit(database, error))
        return count == 0 &&
               fail_as(error, ERROR_NOT_FOUND, "there is no such token; 'jobsight token list' shows them");
    request_say(request, "Revoked %zu token%s.", count, text_plural(count));
    return true;
}

static bool list(const struct request *request, GError **error)
{
    g_auto(Answer) answer = {0};
    g_autoptr(GArray) all = tokens_new();
    g_autoptr(Database) database =
        answer_prepare(&answer, request, error) ? database_open_to_read(request_store(request), error) : NULL;
    if (!database || !find_visible(request, database, NULL, all, error))
        return false;
    answer_list(&answer, all);
    return true;
}

static bool run_token(const struct request *request, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    const char *action = words->len > 0 ? words->pdata[0] : "list",
               *operand = words->len > 1 ? words->pdata[1] : NULL;
    if (words->len > 2 || !words_contain(operand ? "revoke import" : "create list revoke", action))
        return fail_usage(error, "say create, list, revoke ID, or import FILE");
    if (strcmp(action, "list") == 0)
        return list(request, error);
    g_autoptr(Database) database = database_open_to_write(request_store(request), error);
    return database && (*action == 'c'   ? create(request, database, error)
                        : *action == 'i' ? import(request, database, operand, error)
                                         : revoke_tokens(request, database, operand, error));
}

const struct verb verb_token = {
    .name = "token",
    .operands = "create|list|revoke [ID]|import FILE",
    .summary = "Manage who may ask a server, or send to it",
    .options = (const struct option_spec *const[]){token_options, answer_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases},
    .privacy = PRIVACY_PERSONAL,
    .operands_are_no_logs = true,
    .acts = true,
    .lists_too = true,
    .run = run_token,
};
