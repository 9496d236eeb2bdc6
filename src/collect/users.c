#include "collect/users.h"

#include "base/times.h"
#include "collect/children.h"
#include "collect/helper.h"
#include "model/metric.h"

#include <inttypes.h>
#include <pwd.h>

enum {
    FIRST_RETRY_MS = 2 * SECOND_MS,
    LONGEST_RETRY_MS = 10 * MINUTE_MS,
    LONGEST_LOOKUP_MS = MINUTE_MS,
    OVERFLOW_ID = 65534,
};

enum task {
    NAME_OF_ID,
    ID_OF_NAME
};

struct known_user {
    const char *name;
    int64_t retry_at_ms; /* on the monotonic clock; INT64_MAX once the name is real */
    int64_t retry_after_ms;
};

struct users {
    struct sysroot *root;
    struct helper *helper;
    GHashTable *by_id;
    struct known_user *awaited; /* whose lookup is under way */
    int64_t awaited_since_ms;
};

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

static bool look_up(void *unused, const struct question *question, GByteArray *answer)
{
    (void)unused;
    const struct passwd *entry =
        question->task == NAME_OF_ID ? getpwuid((uid_t)question->number) : getpwnam(question->data);
    if (entry && question->task == NAME_OF_ID)
        g_byte_array_append(answer, (const uint8_t *)entry->pw_name, (guint)strlen(entry->pw_name));
    else if (entry)
        g_byte_array_append(answer, (const uint8_t *)(int64_t[]){entry->pw_uid, entry->pw_gid},
                            2 * sizeof(int64_t));
    return entry != NULL;
}

static bool look_up_without_privilege(void *unused, const struct question *question, GByteArray *answer)
{
    child_become(OVERFLOW_ID, OVERFLOW_ID);
    return look_up(unused, question, answer);
}

struct users *users_new(struct sysroot *root, bool has_helper)
{
    struct users *users = g_new0(struct users, 1);
    users->root = root;
    users->helper = helper_new(has_helper ? look_up_without_privilege : look_up, NULL, has_helper);
    helper_start(users->helper);
    users->by_id = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return users;
}

void users_free(struct users *users)
{
    if (!users)
        return;
    helper_free(users->helper);
    g_hash_table_unref(users->by_id);
    g_free(users);
}

static void take_outcome(struct users *users, enum helper_outcome outcome, struct cursor answer)
{
    struct known_user *user = users->awaited;
    if (outcome == HELPER_IS_SILENT && time_monotonic() - users->awaited_since_ms < LONGEST_LOOKUP_MS)
        return;
    if (outcome == HELPER_IS_SILENT)
        helper_give_up(users->helper);
    users->awaited = NULL;
    if (outcome == HELPER_ANSWERED) {
        g_autofree char *name = g_strndup(answer.at, cursor_left(answer));
        *user = (struct known_user){g_intern_string(name), INT64_MAX, 0};
        return;
    }
    user->retry_after_ms = CLAMP(2 * user->retry_after_ms, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    user->retry_at_ms = time_monotonic() + user->retry_after_ms;
}

const char *users_name(struct users *users, int64_t uid)
{
    struct known_user *user = g_hash_table_lookup(users->by_id, GUINT_TO_POINTER(uid));
    if (!user) {
        user = g_new0(struct known_user, 1);
        g_autofree char *made_up = g_strdup_printf("_user_%" PRId64, uid);
        if (find_in_copy(users->root, &user->name, &uid))
            user->retry_at_ms = INT64_MAX;
        else
            user->name = g_intern_string(made_up);
        g_hash_table_insert(users->by_id, GUINT_TO_POINTER(uid), user);
    }
    if (user->retry_at_ms == INT64_MAX || time_monotonic() < user->retry_at_ms)
        return user->name;
    struct cursor answer = {0};
    if (users->awaited) {
        enum helper_outcome outcome = helper_await(users->helper, 0, &answer);
        take_outcome(users, outcome, answer);
    }
    if (!users->awaited && time_monotonic() >= user->retry_at_ms) {
        users->awaited = user;
        users->awaited_since_ms = time_monotonic();
        enum helper_outcome outcome =
            helper_ask(users->helper, &(struct question){NAME_OF_ID, uid, NULL, 0}, &answer);
        take_outcome(users, outcome, answer);
    }
    return user->name;
}

bool users_id(struct users *users, const char *name, int64_t *uid, int64_t *gid, GError **error)
{
    int64_t ids[2] = {0};
    bool is_found =
        (parse_natural(cursor_of(name), ids) && ids[0] < UINT32_MAX) || find_in_copy(users->root, &name, ids);
    ids[1] = ids[0];
    if (!is_found) {
        if (users->awaited)
            helper_give_up(users->helper);
        users->awaited = NULL;
        struct question question = question_about(ID_OF_NAME, 0, name);
        struct cursor answer;
        enum helper_outcome outcome = helper_ask(users->helper, &question, &answer);
        /* Names are asked for only when settings are read, which may take a little longer. */
        outcome = outcome == HELPER_IS_SILENT ? helper_await(users->helper, 2 * SECOND_MS, &answer) : outcome;
        if (outcome == HELPER_IS_SILENT) {
            helper_give_up(users->helper);
            return fail(error, "the lookup of the user '%s' does not answer; a uid needs none", name);
        }
        if (outcome == HELPER_FAILED || cursor_left(answer) != sizeof ids)
            return fail_usage(error, "there is no user '%s' on this node", name);
        memcpy(ids, answer.at, sizeof ids);
    }
    *uid = ids[0];
    if (gid)
        *gid = ids[1];
    return true;
}
