/* Where a person's mail goes. */
#pragma once

#include "query/verb.h"
#include "store/database.h"

/* The cluster on which the viewer's name is theirs. */
const char *viewer_home(const struct request *request);
/* The one that they have confirmed, or else the site's for them, or NULL. It is interned. */
const char *mail_address_for(const struct settings *settings, struct database *database, const char *user,
                             const char *home);
