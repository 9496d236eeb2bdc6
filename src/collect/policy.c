#include "collect/policy.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "collect/helper.h"
#include "model/metric.h"

#include <stdlib.h>

/* The kernel cuts a process's name to this length. */
#define LONGEST_NAME 15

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

static bool resolve(void *unused, const struct question *question, GByteArray *answer)
{
    (void)unused;
    g_autofree char *real = realpath(question->data, NULL);
    return real && g_byte_array_append(answer, (const uint8_t *)real, (guint)strlen(real));
}

/* The kernel tells a program's real path, while people write /bin for /usr/bin. */
static char **with_links_resolved(char **patterns, struct helper *helper, const struct warner *warner)
{
    GPtrArray *all = g_ptr_array_new();
    for (; *patterns; patterns++) {
        const char *rest = pattern_after_fixed_path(*patterns);
        g_ptr_array_add(all, g_strdup(*patterns));
        if (!rest)
            continue;
        g_autofree char *path = g_strndup(*patterns, (size_t)(rest - *patterns));
        struct question question = question_about(0, 0, path);
        struct cursor real;
        enum helper_outcome outcome = helper_ask(helper, &question, &real);
        if (outcome == HELPER_ANSWERED && !cursor_equals(real, path))
            g_ptr_array_add(all, g_strdup_printf("%.*s%s", (int)cursor_left(real), real.at, rest));
        if (outcome == HELPER_IS_SILENT) {
            helper_give_up(helper);
            warn_user(warner, "%s does not answer, so any link in it is not followed", path);
        }
    }
    g_ptr_array_add(all, NULL);
    return (char **)g_ptr_array_free(all, FALSE);
}

bool policy_init(struct policy *policy, const struct settings *settings, const GArray *only_uids,
                 struct users *users, bool has_helper, const struct warner *warner, GError **error)
{
    struct helper *helper = helper_new(resolve, NULL, has_helper);
    *policy = (struct policy){settings,
                              only_uids,
                              g_array_new(FALSE, FALSE, sizeof(int64_t)),
                              g_array_new(FALSE, FALSE, sizeof(int64_t)),
                              with_links_resolved(settings->short_programs, helper, warner),
                              with_links_resolved(settings->summed_programs, helper, warner),
                              with_links_resolved(settings->sensitive_programs, helper, warner),
                              with_links_resolved(settings->software_programs, helper, warner),
                              with_links_resolved(settings->skipped_programs, helper, warner)};
    helper_free(helper);
    return look_up_all(settings->excluded_users, users, policy->excluded_uids, warner, error) &&
           look_up_all(settings->sensitive_users, users, policy->sensitive_uids, warner, error);
}

void policy_clear(struct policy *policy)
{
    g_clear_pointer(&policy->excluded_uids, g_array_unref);
    g_clear_pointer(&policy->sensitive_uids, g_array_unref);
    g_clear_pointer(&policy->short_programs, g_strfreev);
    g_clear_pointer(&policy->summed_programs, g_strfreev);
    g_clear_pointer(&policy->sensitive_programs, g_strfreev);
    g_clear_pointer(&policy->software_programs, g_strfreev);
    g_clear_pointer(&policy->skipped_programs, g_strfreev);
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

bool policy_takes_census(const struct policy *policy, const char *node)
{
    const struct settings *settings = policy->settings;
    return settings->software &&
           (!*settings->software_hosts || hostlist_any_matches(settings->software_hosts, node)) &&
           !hostlist_any_matches(settings->skipped_hosts, node);
}

bool policy_samples_run(const struct policy *policy, int64_t tasks, int64_t elapsed_ms, uint64_t lot)
{
    const struct settings *settings = policy->settings;
    const struct sampling_rule *rule =
        tasks > 1 && settings->mpi_sampling.count ? &settings->mpi_sampling : &settings->serial_sampling;
    int64_t chance_micro = MICRO;
    for (size_t i = 0; i < rule->count && elapsed_ms >= rule->steps[i].from_ms; i++)
        chance_micro = rule->steps[i].chance_micro;
    return (settings->always_tasks > 0 && tasks >= settings->always_tasks) ||
           (int64_t)(lot % MICRO) < chance_micro;
}

bool process_matches(const struct process *process, char **patterns)
{
    const char *command = process->now.command;
    if (!*patterns)
        return false;
    for (char **pattern = patterns; *pattern; pattern++)
        if (!strchr(*pattern, '/') &&
            (text_matches(cursor_of(*pattern), cursor_of(command)) ||
             (strlen(command) == LONGEST_NAME && g_str_has_prefix(*pattern, command))))
            return true;
    return process->program && path_matches(process->program, patterns);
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
