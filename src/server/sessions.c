/* A browser trades a link of `jobsight login` for a cookie, and gives that up again. */
#include "server/routes.h"

#include "actions/own_tokens.h"
#include "actions/secrets.h"
#include "base/locks.h"

#define SESSION_LIFE_MS (12 * HOUR_MS)

static void reply_with_cookie(struct exchange *exchange, const char *secret)
{
    g_autofree char *cookie = g_strdup_printf(
        SESSION_COOKIE "=%s; Max-Age=%d; Path=/; HttpOnly; SameSite=Strict%s", secret,
        *secret ? (int)(SESSION_LIFE_MS / SECOND_MS) : 0, exchange_is_secure(exchange) ? "; Secure" : "");
    g_autoptr(GString) text = g_string_new(*secret ? "You are logged in.\n" : "You are logged out.\n");
    reply_text(exchange, 200, TEXT_TYPE, text);
    MHD_add_response_header(exchange->response, "Set-Cookie", cookie);
}

/* The session takes the link's row, so that of two who bring the same link only one gets in. */
static bool trade(struct exchange *exchange, const char *link, const char *secret, GError **error)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    HOLD(&one_at_a_time);
    g_autofree char *digest = token_digest(link);
    g_autoptr(GArray) found = tokens_new();
    g_autoptr(Database) database = database_open_to_write(exchange->server->store, error);
    if (!database || !database_begin(database, error) || !tokens_find(database, digest, found, error))
        return false;
    if (found->len == 0)
        return fail_as(error, ERROR_DENIED, "%s", SPENT_LINK);
    struct token session = g_array_index(found, struct token, 0);
    session.kind = TOKEN_SESSION;
    session.created_ms = time_now();
    session.expires_ms = session.created_ms + SESSION_LIFE_MS;
    return (!exchange->who.session || tokens_delete(database, exchange->who.session, error)) &&
           token_issue(database, &session, secret, error);
}

void answer_session(struct exchange *exchange)
{
    g_autofree char *link = g_strndup((const char *)exchange->body->data, exchange->body->len),
                    *secret = token_make();
    g_autoptr(GError) error = NULL;
    if (check_link(exchange->server, exchange->address, link ? link : "", &error) &&
        trade(exchange, link, secret, &error))
        reply_with_cookie(exchange, secret);
    else
        reply_refusal(exchange,
                      error->code == ERROR_DENIED                                         ? 403
                      : error->code == ERROR_TOO_OFTEN || error->code == ERROR_PAST_LIMIT ? 429
                                                                                          : 503,
                      "%s", error->message);
}

void answer_logout(struct exchange *exchange)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Database) database =
        exchange->who.session ? database_open_to_write(exchange->server->store, &error) : NULL;
    if (database && tokens_delete(database, exchange->who.session, &error))
        database_commit(database, &error);
    if (error)
        reply_refusal(exchange, 503, "%s", error->message);
    else
        reply_with_cookie(exchange, "");
}
