/* jobsight forget. */
#include "actions/actions.h"

#include "actions/upkeep.h"
#include "analysis/forget.h"
#include "base/text.h"
#include "store/alerts.h"
#include "store/compact.h"
#include "store/retention.h"
#include "store/tokens.h"
#include "store/verify.h"

static const struct option_spec forget_options[] = {
    {"cluster", NULL, OPTION_TEXT, "NAME", "Only the one who has that name there (all)"},
    {"lift", NULL, OPTION_FLAG, NULL, "Record the name again, as for a new person"},
    {0},
};

static bool revoke_theirs(struct database *database, const char *user, const char *cluster, bool is_of_site,
                          GError **error)
{
    g_autoptr(GArray) all = tokens_new();
    bool is_done = tokens_find(database, NULL, all, error);
    for (guint i = 0; is_done && i < all->len; i++) {
        const struct token *token = &g_array_index(all, struct token, i);
        if (strcmp(token->user, user) == 0 && strcmp(token->role, "node") != 0 &&
            (!cluster || (token->cluster ? strcmp(token->cluster, cluster) == 0 : is_of_site)))
            is_done = tokens_delete(database, token->id, error);
    }
    return is_done;
}

static bool run_forget(const struct request *request, GError **error)
{
    const GPtrArray *users = options_operands(request->options);
    const char *store = request_store(request), *cluster = options_text(request->options, "cluster");
    if (users->len != 1)
        return fail_usage(error, "name one user");
    const char *user = users->pdata[0];
    bool lifts = options_flag(request->options, "lift");
    g_autoptr(Database) database = store_exists(store, error) ? database_open_to_write(store, error) : NULL;
    /* What names no cluster is of the site's own. */
    bool is_of_site = g_strcmp0(cluster, request->settings->cluster) == 0;
    if (!database || !retention_set_forgotten(database, cluster, user, !lifts, error) ||
        (is_of_site && !retention_set_forgotten(database, "", user, !lifts, error)) ||
        !(lifts || (revoke_theirs(database, user, cluster, is_of_site, error) &&
                    alerts_forget(database, user, cluster, error) &&
                    (!is_of_site || alerts_forget(database, user, "", error)))) ||
        !database_commit(database, error))
        return false;
    size_t changed = 0;
    if (!lifts && (!compact_inbox(&(struct compaction){store, database, request->warner, {0}}, error) ||
                   !forget_in_blocks(database, &changed, error) ||
                   !forget_in_summaries(database, request->warner, error) ||
                   !upkeep_refresh(request, database, error) || !database_erase(database, error)))
        return false;
    if (!lifts && changed == 0)
        warn_user(request->warner, "no stored block named them; if that is a slip, --lift takes it back");
    if (lifts)
        request_say(request, "What arrives of %s is kept from now on.", user);
    else
        request_say(request, "Took %s out of %zu stored block%s, and will out of all that arrives.", user,
                    changed, text_plural(changed));
    return true;
}

const struct verb verb_forget = {
    .name = "forget",
    .operands = "USER",
    .summary = "Remove a person from the store, and keep anonymous totals",
    .options = (const struct option_spec *const[]){forget_options, owner_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_forget,
};
