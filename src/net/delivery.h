/* Hands a message to a mail server, a webhook or the site's command. */
#pragma once

#include "base/settings.h"

#define COMMAND_TARGET "command"

bool target_is_webhook(const char *target);
/* The text is a whole mail for an address, and JSON for the other two. */
bool deliver(const struct settings *settings, const char *target, const char *text, GError **error);
/* Logs in to the site's mail server, and sends nothing. */
bool smtp_answers(const struct settings *settings, GError **error);
