/* The alerts that have been raised, and what became of them. */
#pragma once

#include "store/database.h"

/* Texts are interned, and "" is none. So is a time of 0. */
struct alert {
    int64_t id; /* 0 until it is stored. Ids grow, and are never used again */
    /* What it is about: */
    const char *rule, *cluster, *user, *project, *partition;
    const char *host; /* of batch jobs, the latest one's, which does not tell alerts apart */
    bool is_of_batch;
    /* What was seen, the last time: */
    struct window seen;
    const char *jobs; /* the latest few ids, with commas between */
    const char *evidence, *advice, *fit;
    int64_t waiting; /* other users; may be UNKNOWN */
    /* What became of it: */
    int64_t resolved_ms, acknowledged_ms, snoozed_until_ms;
    const char *handled_by;
    bool is_changed; /* since it was read */
};

/* Appends those that are not resolved, or were last seen or resolved from a time on, by id. The database may
 * be NULL. */
bool alerts_read(struct database *database, int64_t since_ms, GArray *alerts, GError **error);
/* Writes what the rules say of it, and gives a new one its id. */
bool alerts_save(struct database *database, struct alert *alert, GError **error);
/* Writes what a person has done with it. */
bool alerts_save_handling(struct database *database, const struct alert *alert, GError **error);
/* With no cluster, on all. It takes their subscriptions and waiting messages too. */
bool alerts_forget(struct database *database, const char *user, const char *cluster, GError **error);

/* "open", "acknowledged", "snoozed" or "resolved". */
const char *alert_state(const struct alert *alert, int64_t now_ms);
