#include "actions/own_tokens.h"

#include "actions/secrets.h"

#define MOST_OF_ONE_PERSON 100

bool token_takes_name(const char *name)
{
    return name && *name && strlen(name) <= BLOCK_MAX_NAME / 2 && !strpbrk(name, "/ \t\r\n");
}

/* NULL if the viewer's credentials name none. */
static const char *cluster_of(const struct viewer *viewer)
{
    return viewer->named_cluster && *viewer->named_cluster ? viewer->named_cluster : NULL;
}

bool token_for_viewer(const struct request *request, enum viewer_role most, struct token *token,
                      GError **error)
{
    const struct viewer *viewer = &request->viewer;
    const char *user = options_text(request->options, "user"),
               *named = options_text(request->options, "role");
    bool is_own = !user || strcmp(user, viewer->user) == 0;
    enum viewer_role role = is_own ? most : VIEWER_USER;
    if ((named && !viewer_role_parse(named, &role, error)) ||
        (!is_own && !viewer_may(viewer, PRIVACY_ADMIN, "doing this for someone else", error)))
        return false;
    if (role < VIEWER_USER || role > most)
        return fail_as(error, ERROR_DENIED, "the role '%s' takes a token that an admin makes",
                       viewer_role_name(role));
    token->user = (char *)(is_own ? viewer->user : user);
    token->role = (char *)viewer_role_name(role);
    token->cluster = (char *)cluster_of(viewer);
    token->parent = viewer->token;
    return token_takes_name(token->user) || fail_usage(error, "'%s' cannot be a user's name", token->user);
}

bool token_is_viewers(const struct request *request, const struct token *token)
{
    const char *site = request->settings->cluster, *own = cluster_of(&request->viewer);
    return strcmp(token->user, request->viewer.user) == 0 && strcmp(token->role, "node") != 0 &&
           strcmp(token->cluster ? token->cluster : site, own ? own : site) == 0;
}

bool token_issue(struct database *database, struct token *token, const char *secret, GError **error)
{
    g_autoptr(GArray) all = tokens_new();
    if (!tokens_drop_spent(database, token->created_ms, error) || !tokens_find(database, NULL, all, error))
        return false;
    guint count = 0;
    bool has_parent = !token->parent;
    for (guint i = 0; i < all->len; i++) {
        const struct token *other = &g_array_index(all, struct token, i);
        count += strcmp(other->user, token->user) == 0;
        has_parent |= other->id == token->parent;
        if (other->id == token->parent && other->expires_ms != UNKNOWN)
            token->expires_ms = MIN(token->expires_ms, other->expires_ms);
    }
    g_autofree char *digest = token_digest(secret);
    return (has_parent || fail_as(error, ERROR_DENIED, "your credentials have been revoked")) &&
           (count < MOST_OF_ONE_PERSON ||
            fail_as(error, ERROR_PAST_LIMIT, "one person may have %d tokens and logins; revoke some",
                    MOST_OF_ONE_PERSON)) &&
           tokens_put(database, token, digest, error) && database_commit(database, error);
}
