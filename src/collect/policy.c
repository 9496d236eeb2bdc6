#include "collect/policy.h"

#include "base/text.h"
#include "model/metric.h"

static bool look_up_all(char **names, struct users *users, GArray *uids, const struct warner *warner,
                        GError **error)
{
    for (; *names; names++) {
        g_autoptr(GError) failure = NULL;
        int64_t uid = 0;
        if (users_id(users, *names, &uid, NULL, &failure))
            g_array_append_val(uids, uid);
        /* One file serves all nodes, which need not have the same users. */
        else if (failure->code == ERROR_USAGE)
            warn_user(warner, "%s", failure->message);
        else
            return fail(error, "%s", failure->message);
    }
    return true;
}

bool policy_init(struct policy *policy, const struct settings *settings, const GArray *only_uids,
                 struct users *users, const struct warner *warner, GError **error)
{
    *policy = (struct policy){settings, only_uids, g_array_new(FALSE, FALSE, sizeof(int64_t)),
                              g_array_new(FALSE, FALSE, sizeof(int64_t))};
    return look_up_all(settings->excluded_users, users, policy->excluded_uids, warner, error) &&
           look_up_all(settings->sensitive_users, users, policy->sensitive_uids, warner, error);
}

void policy_clear(struct policy *policy)
{
    g_clear_pointer(&policy->excluded_uids, g_array_unref);
    g_clear_pointer(&policy->sensitive_uids, g_array_unref);
}

static bool has_uid(const GArray *uids, int64_t uid)
{
    for (guint i = 0; uids && i < uids->len; i++)
        if (g_array_index(uids, int64_t, i) == uid)
            return true;
    return false;
}

bool policy_names_users(const struct policy *policy)
{
    return policy->only_uids && policy->only_uids->len > 0;
}

bool policy_watches(const struct policy *policy, int64_t uid, bool in_container)
{
    if (policy_names_users(policy))
        return has_uid(policy->only_uids, uid);
    return uid != UNKNOWN && (uid >= policy->settings->least_uid || in_container) &&
           !has_uid(policy->excluded_uids, uid);
}

bool policy_hides_user(const struct policy *policy, struct users *users, int64_t uid)
{
    char **names = policy->settings->sensitive_users;
    /* The name service may have been down when the settings were read. */
    return *names && uid != UNKNOWN &&
           (has_uid(policy->sensitive_uids, uid) ||
            g_strv_contains((const char *const *)names, users_name(users, uid)));
}

bool process_matches(const struct process *process, char **patterns)
{
    if (!*patterns)
        return false;
    struct cursor path = cursor_of(process->program ? process->program : "");
    if (g_str_has_suffix(path.at, DELETED_MARK))
        path.end -= strlen(DELETED_MARK);
    const char *slash = memrchr(path.at, '/', cursor_left(path));
    struct cursor name = {slash ? slash + 1 : path.at, path.end};
    for (; *patterns; patterns++) {
        struct cursor pattern = cursor_of(*patterns);
        bool is_directory = pattern.end[-1] == '/';
        if (is_directory ? g_str_has_prefix(path.at, *patterns)
            : strchr(*patterns, '/')
                ? text_matches(pattern, path)
                : text_matches(pattern, name) || text_matches(pattern, cursor_of(process->now.command)))
            return true;
    }
    return false;
}

static bool any_matches(char **patterns, struct cursor text)
{
    for (; *patterns; patterns++)
        if (text_matches(cursor_of(*patterns), text) ||
            (g_str_has_suffix(*patterns, "/") &&
             cursor_literal(&(struct cursor){text.at, text.end}, *patterns)))
            return true;
    return false;
}

bool detail_is_kept(const struct detail_settings *settings, struct cursor text)
{
    return (!*settings->keep || any_matches(settings->keep, text)) && !any_matches(settings->drop, text);
}
