/* The site's projects, as they were last imported. */
#pragma once

#include "model/project.h"
#include "store/database.h"

/* Takes the place of one with the same name, cluster, start and decision. */
bool projects_put(struct database *database, const struct project *project, GError **error);
/* Of all its periods. NULL deletes all. */
bool projects_delete(struct database *database, const char *name, GError **error);
/* A new array of struct project, by name and start. The database may be NULL. */
GArray *projects_read(struct database *database, GError **error);
