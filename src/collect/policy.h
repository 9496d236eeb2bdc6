/* Whose processes are watched, and how much is recorded of each: the settings, with users' names looked up.
 */
#pragma once

#include "base/text.h"
#include "collect/process.h"
#include "collect/users.h"

struct policy {
    const struct settings *settings;
    const GArray *only_uids; /* int64_t; if it is NULL or empty, all ordinary users */
    GArray *excluded_uids;
    GArray *sensitive_uids;
    /* The patterns of the settings, and the same with the links in their directories resolved: */
    char **short_programs, **summed_programs, **sensitive_programs, **software_programs, **skipped_programs;
};

/* Borrows the settings and the list. A name that the node does not know is warned of. */
bool policy_init(struct policy *policy, const struct settings *settings, const GArray *only_uids,
                 struct users *users, bool has_helper, const struct warner *warner, GError **error);
void policy_clear(struct policy *policy);
typedef struct policy Policy;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Policy, policy_clear)

bool policy_names_users(const struct policy *policy);
bool policy_watches(const struct policy *policy, int64_t uid, bool in_container);
bool policy_hides_user(const struct policy *policy, struct users *users, int64_t uid);
bool policy_takes_census(const struct policy *policy, const char *node);
/* Whether the sampling rules give a run a record of its own. Its lot is any number that is spread evenly. */
bool policy_samples_run(const struct policy *policy, int64_t tasks, int64_t elapsed_ms, uint64_t lot);

/* A pattern with a slash is matched with the program's path, and any other with its file's name and the
 * command. */
bool process_matches(const struct process *process, char **patterns);

bool detail_is_kept(const struct detail_settings *settings, struct cursor text);
