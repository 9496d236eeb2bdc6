#include "query/viewer.h"

static const char *const role_names[] = {"public", "node", "user", "staff", "admin", "owner"};

static const struct {
    const char *name;
    enum viewer_role least;
} classes[] = {
    [PRIVACY_UNCLASSED] = {"unclassed", VIEWER_OWNER}, [PRIVACY_PUBLIC] = {"public", VIEWER_PUBLIC},
    [PRIVACY_MACHINE] = {"machine", VIEWER_USER},      [PRIVACY_PERSONAL] = {"personal", VIEWER_USER},
    [PRIVACY_STAFF] = {"staff", VIEWER_STAFF},         [PRIVACY_ADMIN] = {"admin", VIEWER_ADMIN},
    [PRIVACY_OWNER] = {"owner", VIEWER_OWNER}};

const char *viewer_role_name(enum viewer_role role)
{
    return role_names[role];
}

bool viewer_role_parse(const char *name, enum viewer_role *role, GError **error)
{
    for (*role = VIEWER_PUBLIC; name && *role < VIEWER_OWNER; ++*role)
        if (g_ascii_strcasecmp(name, role_names[*role]) == 0)
            return true;
    *role = VIEWER_PUBLIC;
    return fail_usage(error, "--role takes public, node, user, staff or admin");
}

const char *privacy_name(enum privacy privacy)
{
    return classes[privacy].name;
}

bool viewer_may(const struct viewer *viewer, enum privacy privacy, const char *what, GError **error)
{
    enum viewer_role least = classes[privacy].least;
    if (privacy == PRIVACY_UNCLASSED)
        return fail_as(error, ERROR_DENIED, "%s has no privacy class", what);
    if (viewer->role == VIEWER_NODE)
        return fail_as(error, ERROR_DENIED, "a node's credentials are only for sending");
    if (least == VIEWER_OWNER && viewer->role < least)
        return fail_as(error, ERROR_DENIED, "%s works on files, so it can be used only where the store is",
                       what);
    /* Settings and tokens are of no one cluster. */
    if (least >= VIEWER_ADMIN && viewer->role >= least && viewer->clusters)
        return fail_as(error, ERROR_DENIED, "%s needs the role '%s' on all clusters", what,
                       role_names[least]);
    return viewer->role >= least ||
           fail_as(error, ERROR_DENIED, "%s needs the role '%s', and you have '%s'%s", what,
                   role_names[least], role_names[viewer->role],
                   viewer->role == VIEWER_PUBLIC
                       ? "; put a token into JOBSIGHT_TOKEN. An admin can give you one, and so does "
                         "'jobsight token create' on a machine where you need none"
                       : "");
}
