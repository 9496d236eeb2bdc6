#include "collect/users.h"

#include <inttypes.h>
#include <pwd.h>

/* Looks in a copied tree's own list, by name if one is given and otherwise by id. */
static bool find_in_copy(struct sysroot *root, const char **name, int64_t *uid)
{
    struct cursor text;
    if (root->live || !sysroot_read(root, root->fd, "etc/passwd", &text))
        return false;
    while (!cursor_done(text)) {
        struct cursor line = cursor_until(&text, '\n');
        struct cursor login = cursor_until(&line, ':');
        cursor_until(&line, ':');
        int64_t id = 0;
        if (!cursor_natural(&line, &id) || !(*name ? cursor_equals(login, *name) : id == *uid))
            continue;
        g_autofree char *found = g_strndup(login.at, cursor_left(login));
        *name = g_intern_string(found);
        *uid = id;
        return true;
    }
    return false;
}

GHashTable *user_name_cache_new(void)
{
    return g_hash_table_new(NULL, NULL);
}

const char *user_name(GHashTable *cache, struct sysroot *root, int64_t uid)
{
    const char *name = g_hash_table_lookup(cache, GUINT_TO_POINTER(uid));
    if (name)
        return name;
    if (!find_in_copy(root, &name, &uid)) {
        const struct passwd *entry = getpwuid((uid_t)uid);
        g_autofree char *made_up = g_strdup_printf("_user_%" PRId64, uid);
        name = g_intern_string(entry ? entry->pw_name : made_up);
    }
    g_hash_table_insert(cache, GUINT_TO_POINTER(uid), (gpointer)name);
    return name;
}

bool user_id(struct sysroot *root, const char *name, int64_t *uid, GError **error)
{
    if ((parse_natural(cursor_of(name), uid) && *uid < UINT32_MAX) || find_in_copy(root, &name, uid))
        return true;
    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return fail_usage(error, "there is no user '%s' on this node", name);
    *uid = entry->pw_uid;
    return true;
}
