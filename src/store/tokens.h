/* Who may ask a server, or send to it. Only digests of the secrets are kept. */
#pragma once

#include "store/database.h"

enum token_kind {
    TOKEN_LASTING, /* or a password */
    TOKEN_LINK,    /* is good only for a session */
    TOKEN_SESSION, /* is good only as a cookie */
};

struct token {
    int64_t id;
    char *user, *role;
    char *cluster;                  /* NULL for all */
    char *password_hash;            /* of one that was imported; otherwise NULL */
    int64_t created_ms, expires_ms; /* the latter may be UNKNOWN */
    enum token_kind kind;
    int64_t parent; /* with which it was got, and is revoked; may be 0 */
};

GArray *tokens_new(void);
/* Sets its id, or takes the place of the one that has it. digest is NULL for a password, which replaces that
 * user's earlier one in the role. */
bool tokens_put(struct database *database, struct token *token, const char *digest, GError **error);
/* These append each struct token. Of NULL they take all. */
bool tokens_find(struct database *database, const char *digest, GArray *found, GError **error);
bool tokens_find_passwords(struct database *database, const char *user, GArray *found, GError **error);
/* Also those that were got with it. */
bool tokens_delete(struct database *database, int64_t id, GError **error);
/* The links and sessions that have expired. */
bool tokens_drop_spent(struct database *database, int64_t now_ms, GError **error);
