/* Narrows a selection to what its viewer may see, before anything is read or summed. */
#pragma once

#include "query/selection.h"

/* Sets the filter's users. */
bool access_choose_users(struct selection *selection, bool own_by_default, GError **error);
/* Once the analysis is there: sets the clusters, and opens the jobs of the viewer's projects. */
void access_open(struct selection *selection);
/* Whether access_open() would leave all of the site's records in. */
bool access_hides_nothing(const struct selection *selection);
void access_clear(struct selection *selection);
