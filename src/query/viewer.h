/* Who is asking, and what each kind of viewer may be told. */
#pragma once

#include "base/error.h"

/* Each may do what those before it may, but for a node, which may only send. */
enum viewer_role {
    VIEWER_PUBLIC,
    VIEWER_NODE,
    VIEWER_USER,
    VIEWER_STAFF,
    VIEWER_ADMIN,
    VIEWER_OWNER, /* can read the store's files, and so may name files too */
};

struct viewer {
    const char *user; /* NULL for the public */
    enum viewer_role role;
    char *const *clusters; /* on which the name and the role hold; NULL for all */
    char *const *projects; /* that they lead, as CLUSTER=PROJECT or *=PROJECT; may be NULL */
    char *const *homes;    /* the clusters whose user of that name they are; NULL for all */
    /* Is told before others' records are read, and can forbid it. May be NULL. */
    bool (*looks_at_others)(GError **error);
    /* Of their credentials, where a server has checked some: */
    const char *named_cluster; /* may be NULL */
    int64_t token;             /* on which they rest, or 0 */
    bool is_session;
};

enum privacy {
    PRIVACY_UNCLASSED, /* is refused */
    PRIVACY_PUBLIC,    /* load, uptime and totals. With a filter on users, commands or jobs, it is personal */
    PRIVACY_MACHINE,   /* of nodes, and of nobody in particular */
    PRIVACY_PERSONAL,  /* of people's jobs, of which a viewer gets those that they may see */
    PRIVACY_STAFF,     /* may name people or paths, and is filtered only by cluster */
    PRIVACY_ADMIN,
    PRIVACY_OWNER, /* works on the store's files */
};

const char *viewer_role_name(enum viewer_role role);
/* One of those that a token can have. */
bool viewer_role_parse(const char *name, enum viewer_role *role, GError **error);
const char *privacy_name(enum privacy privacy);
/* what is a verb, or a part of one. */
bool viewer_may(const struct viewer *viewer, enum privacy privacy, const char *what, GError **error);

static inline bool viewer_looks_at_others(const struct viewer *viewer, GError **error)
{
    return !viewer->looks_at_others || viewer->looks_at_others(error);
}

static inline bool viewer_sees_cluster(const struct viewer *viewer, const char *cluster)
{
    return !viewer->clusters || g_strv_contains((const char *const *)viewer->clusters, cluster);
}
