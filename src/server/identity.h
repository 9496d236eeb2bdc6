/* Finds out who is at the other end, and what the settings let them see. */
#pragma once

#include "server/server.h"

#include <sys/types.h>

struct identity {
    enum viewer_role role;
    char *user;      /* NULL for the public */
    char *cluster;   /* on which that is their name; NULL for all */
    const char *way; /* "token", "password", "munge", "socket", "proxy", "session" or "none" */
    int64_t token;   /* on which it rests, or 0 */
    int64_t session; /* or 0 */
};

void identity_clear(struct identity *identity);
typedef struct identity Identity;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Identity, identity_clear)

struct credentials {
    const char *address;       /* by which failures are counted */
    const char *authorization; /* the header; may be NULL */
    const char *proxy_user;    /* may be NULL */
    const uid_t *peer;         /* on a Unix socket; may be NULL */
    const char *cookie;        /* of a session; may be NULL */
};

/* With none, they are the public. These fail with ERROR_DENIED, or ERROR_TOO_OFTEN after too many failures.
 */
bool identify(struct server *server, const struct settings *settings, const struct credentials *credentials,
              struct identity *identity, GError **error);
/* The password may be a token. */
bool identify_by_password(struct server *server, const char *address, const char *user, const char *password,
                          struct identity *identity, GError **error);

#define SESSION_COOKIE "jobsight"
#define SPENT_LINK "this link has been used, or has expired; run 'jobsight login' for a new one"
bool check_link(struct server *server, const char *address, const char *link, GError **error);

/* As in struct viewer. The caller frees them. */
char **identity_clusters(const struct identity *identity, const struct settings *settings);
char **identity_projects(const struct identity *identity, const struct settings *settings);
char **identity_homes(const struct identity *identity, const struct settings *settings);
/* Of their uploads. The caller frees it. */
char *identity_as_owner(const struct identity *identity, const struct settings *settings);
