/* Tokens, links and sessions that someone gets on the strength of their credentials, and that go with those.
 */
#pragma once

#include "query/verb.h"
#include "store/tokens.h"

/* Sets whose it is and its role, by the options --user and --role. most is both the default and the limit. */
bool token_for_viewer(const struct request *request, enum viewer_role most, struct token *token,
                      GError **error);
bool token_is_viewers(const struct request *request, const struct token *token);
bool token_takes_name(const char *name);

/* Stores and commits it. It expires no later than its parent. */
bool token_issue(struct database *database, struct token *token, const char *secret, GError **error);
