/* Who wants to be told of what, and the messages that have not been delivered yet. */
#pragma once

#include "store/database.h"

/* Texts are interned. */
struct subscription {
    int64_t id;
    const char *user, *home; /* whose it is, and the cluster on which that is their name */
    const char *visible;     /* the clusters that they could see, each between newlines; "" for all */
    const char *rules;       /* patterns, with commas between */
    const char *cluster;     /* "" for all */
    const char *target;      /* a mail address, a URL, or "command" */
    const char *digest;      /* "day", "week", or "" for at once */
    int64_t created_ms;
    int64_t told_id, told_ms; /* the newest alert that has been dealt with, and when that was */
    bool rests_on_role;       /* a server took it from one of its staff */
};

/* A new one gets its id, and is not told of the alerts that are there already. */
bool subscriptions_save(struct database *database, struct subscription *subscription, GError **error);
bool subscriptions_read(struct database *database, GArray *subscriptions, GError **error);
bool subscriptions_redirect(struct database *database, int64_t id, const char *target, GError **error);
/* With the last one to a target go the letters that wait for it. */
bool subscriptions_delete(struct database *database, int64_t id, GError **error);

struct letter {
    int64_t id;
    const char *target;
    char *text; /* a whole mail, or JSON */
    int64_t created_ms, tries;
};

/* users has each name that the text tells of between newlines, so that forgetting them finds it. */
bool outbox_put(struct database *database, const char *target, const char *users, const char *text,
                GError **error);
/* A new array of the letters whose time has come, the oldest first, or NULL. */
GArray *outbox_due(struct database *database, int64_t now_ms, GError **error);
bool outbox_postpone(struct database *database, int64_t id, int64_t until_ms, GError **error);
bool outbox_delete(struct database *database, int64_t id, GError **error);

/* Marks of what is done only once, such as a job's mail. One that is not there has a time of 0. */
bool marks_time(struct database *database, const char *mark, int64_t *time_ms, GError **error);
/* It is kept for over a year after that time. */
bool marks_set(struct database *database, const char *mark, int64_t time_ms, GError **error);
