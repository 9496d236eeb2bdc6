/* The mail addresses that people have chosen, in place of the site's for them. */
#pragma once

#include "store/database.h"

/* Texts are interned, and "" for none. */
struct mail_address {
    const char *user, *home; /* as in struct subscription */
    const char *confirmed, *pending;
    const char *code_digest; /* of what was mailed to the pending one */
    int64_t asked_ms;        /* when the first of these was mailed: */
    int64_t codes;
};

/* Fills in the rest, from its user and home. */
bool mail_addresses_find(struct database *database, struct mail_address *address, GError **error);
bool mail_addresses_put(struct database *database, const struct mail_address *address, GError **error);
