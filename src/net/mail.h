/* Writes mails. Whatever is in their texts stays text. */
#pragma once

#include "base/settings.h"

struct mail {
    const char *to; /* must pass mail_is_address() */
    const char *subject, *body;
    const char *file_name, *html; /* of an attachment; may be NULL */
};

/* One plain address, which can be taken for no option, list or header. */
bool mail_is_address(const char *text);
/* The caller frees these. This one is NULL without a mail domain, or if the name makes no address. */
char *mail_address_of(const struct settings *settings, const char *user);
char *mail_sender(const struct settings *settings);
/* The whole message, with LF at the ends of lines. */
char *mail_compose(const struct settings *settings, const struct mail *mail);
