/* Tokens are random, so a plain digest guards them. Passwords are not, and get a slow hash. */
#pragma once

#include "base/error.h"

#define TOKEN_PREFIX "jst_"

/* The caller frees all three. */
char *token_make(void);
char *token_digest(const char *token);
char *password_hash(const char *password, GError **error);
bool password_matches(const char *hash, const char *password);
