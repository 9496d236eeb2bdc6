/* What a store has let go of, and so must not take back: old days, and people. */
#pragma once

#include "model/anonymous.h"
#include "store/database.h"

struct retention {
    int64_t thinned_before_ms; /* earlier samples and runs are gone, and the summaries of that time frozen */
    int64_t deleted_before_ms; /* never later than that */
    GHashTable *forgotten;     /* digests of names, so that the list shows nobody */
};

/* As of the last database_begin(). A database that cannot be read has let go of nothing. NULL is such a one.
 */
const struct retention *database_retention(struct database *database);

bool retention_is_past(const struct retention *retention, const struct block_head *head);
/* cluster may be NULL, which only asks about all of them. */
bool retention_forgets(const struct retention *retention, const char *cluster, const char *user);
/* Takes the name of an upload's owner. */
bool retention_forgets_owner(const struct retention *retention, const char *owner);
/* The block, or one without the people who are forgotten, for the caller to free. NULL if nothing is left. */
struct block *retention_filter(struct database *database, struct block *block, GError **error);

/* Puts that in a stored block's place if it is another, and counts it. The bytes may be NULL. */
bool retention_rewrite(struct database *database, const struct stored_block *stored, GBytes *bytes,
                       size_t *changed, GError **error);

/* With no cluster, on all. */
bool retention_set_forgotten(struct database *database, const char *cluster, const char *user,
                             bool is_forgotten, GError **error);
bool retention_adopt_forgotten(struct database *database, const struct retention *other, GError **error);
/* They never move back. */
bool retention_advance(struct database *database, int64_t thinned_before_ms, int64_t deleted_before_ms,
                       GError **error);

/* USER/CLUSTER, as the owner of an upload is named, or USER without a cluster. The caller frees it. */
char *owner_name(const char *user, const char *cluster);
