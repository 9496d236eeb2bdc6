/* What finds blocks without reading them. Nodes go by their short names here, whatever their cluster. */
#pragma once

#include "store/database.h"

struct node_day {
    const char *node; /* interned */
    int64_t day_ms;
};

struct node_day node_day_of(const char *node, int64_t time_ms);

/* Appends each struct origin that has blocks. */
bool index_list_origins(struct database *database, GArray *origins, GError **error);

/* These append each struct node_day that has samples of a job id, or of a user. */
bool index_find_job(struct database *database, int64_t job, GArray *found, GError **error);
bool index_find_user(struct database *database, const char *user, GArray *found, GError **error);
/* Appends the start (int64_t) of each day that may have the scheduler's records of a job, array or SLUID. */
bool index_find_allocation(struct database *database, int64_t id, GArray *days, GError **error);
/* Appends the ids (int64_t) that have samples there. */
bool index_list_jobs(struct database *database, struct node_day day, GArray *jobs, GError **error);

/* Whether the site has blocks or tokens of that name. */
bool index_has_cluster(struct database *database, const char *cluster, bool *is_found, GError **error);
bool index_drop_forgotten(struct database *database, GError **error);
