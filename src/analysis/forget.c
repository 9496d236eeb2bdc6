#include "analysis/forget.h"

#include "analysis/job_details.h"
#include "analysis/job_list.h"
#include "analysis/summarise.h"
#include "base/text.h"
#include "model/anonymous.h"
#include "model/commands.h"

#include "store/figures.h"
#include "store/retention.h"
#include "store/software_tables.h"

struct forgetting_pass {
    struct database *database;
    bool is_of_allocations;
    size_t changed;
};

static bool forget_in_block(void *context, const struct stored_block *stored, GBytes *bytes, GError **error)
{
    struct forgetting_pass *pass = context;
    return (pass->is_of_allocations && stored->head.origin.topic != TOPIC_ALLOCATIONS) ||
           (retention_rewrite(pass->database, stored, bytes, &pass->changed, error) &&
            database_give_way(pass->database, error));
}

bool forget_in_blocks(struct database *database, size_t *changed, GError **error)
{
    struct forgetting_pass pass = {database, false, 0};
    /* Until other writers can know of it, and then until what they wrote before that can be seen. */
    bool is_done = database_await_replicas(database, error);
    is_done = is_done && database_await_replicas(database, error);
    /* A step may come before the job that says whose it is, so the scheduler's records are gone through
     * twice. */
    for (int i = 0; is_done && i < 2; i++, pass.is_of_allocations = true)
        is_done = database_walk(database, forget_in_block, &pass, error) && database_commit(database, error);
    *changed += pass.changed;
    return is_done;
}

struct search {
    struct job_list *theirs, *anonymous;
    const struct retention *retention;
};

/* Without of_users the names are commands, and only those of login sessions stay. */
static const GPtrArray *with_names_replaced(struct analysis *analysis, const GPtrArray *names,
                                            const struct retention *of_users, const char *cluster)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        bool stays = of_users ? !retention_forgets(of_users, cluster, name)
                              : is_session_command(name) && !strchr(name, ' ');
        names_add(kept, stays ? name : analysis_name(analysis, FORGOTTEN_NAME));
    }
    return analysis_name_list(analysis, kept);
}

/* A stored report names commands, and is left out. */
static bool note_if_theirs(void *context, const struct job_summary *summary)
{
    struct search *search = context;
    struct analysis *analysis = search->theirs->analysis;
    g_autoptr(Job) job = summary->time.to_ms < search->retention->thinned_before_ms
                             ? job_list_unpack(search->theirs, summary)
                             : NULL;
    bool is_theirs = false;
    for (guint i = 0; job && i < job->users->len; i++)
        is_theirs |= retention_forgets(search->retention, job->key.cluster, job->users->pdata[i]);
    if (!is_theirs)
        return true;
    job_unpack_details(analysis, job);
    job->users = with_names_replaced(analysis, job->users, search->retention, job->key.cluster);
    job->commands = with_names_replaced(analysis, job->commands, NULL, NULL);
    job->key.command = job->key.command ? analysis_name(analysis, FORGOTTEN_NAME) : NULL;
    if (job->extras)
        job->extras->name = job->extras->label = NULL;
    job_list_add_packed(search->theirs, summary);
    job_list_add(search->anonymous, job);
    return true;
}

static bool forget_in_frozen(struct database *database, const struct warner *warner, GError **error)
{
    struct catalog *catalog = catalog_of_database(database, (struct catalog_trouble){warner, NULL}, error);
    if (!catalog)
        return false;
    g_autoptr(Analysis) analysis = analysis_new(catalog, ALL_TIME, time_now());
    g_autoptr(JobList) theirs = job_list_new(analysis), anonymous = job_list_new(analysis);
    struct search search = {theirs, anonymous, database_retention(database)};
    bool is_done = job_summaries_list(
        database, &(struct job_summary_search){.window = {0, search.retention->thinned_before_ms}},
        note_if_theirs, &search, error);
    for (guint i = 0; is_done && i < job_list_length(theirs); i++)
        is_done = job_summaries_replace(database, job_list_at(theirs, i), job_list_at(anonymous, i), error);
    return is_done;
}

bool forget_in_summaries(struct database *database, const struct warner *warner, GError **error)
{
    bool is_done = summaries_refresh(database, warner, error) &&
                   database_await_turn(database, SUMMARIES_TURN, warner, error) &&
                   forget_in_frozen(database, warner, error) && index_drop_forgotten(database, error) &&
                   software_drop_unused(database, error) && figures_mark_stale(database, ALL_TIME, error) &&
                   database_commit(database, error);
    database_end_turn(database);
    return is_done;
}
