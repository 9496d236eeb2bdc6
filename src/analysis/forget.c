#include "analysis/forget.h"

#include "analysis/job_details.h"
#include "analysis/job_list.h"
#include "analysis/summarise.h"
#include "base/text.h"
#include "model/block_codec.h"
#include "store/retention.h"
#include "store/software_tables.h"

static bool forget_in_block(struct database *database, const struct stored_block *stored, size_t *changed,
                            GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) bytes = database_read(database, stored->id, &failure);
    if (failure)
        return fail(error, "%s", failure->message);
    g_autoptr(Block) block = bytes ? block_decode(bytes, NULL) : NULL;
    g_autoptr(Block) rest = block ? retention_filter(database, block) : NULL;
    if (rest == block)
        return true;
    ++*changed;
    /* As an arrival it could be too old to be taken back. */
    int64_t id = 0;
    return (!rest || database_put(database, rest, MAX(stored->grain, GRAIN_HOUR), &id, error)) &&
           (id == stored->id || database_delete(database, stored->id, error));
}

bool forget_in_blocks(struct database *database, size_t *changed, GError **error)
{
    g_autoptr(GArray) all = database_list_all(database, error);

    /* A step may come before the job that says whose it is, so the scheduler's records are gone through
     * twice. */
    for (int pass = 0; all && pass < 2; pass++) {
        for (guint i = 0; i < all->len; i++) {
            const struct stored_block *stored = &g_array_index(all, struct stored_block, i);
            if ((pass == 0 || stored->head.origin.topic == TOPIC_ALLOCATIONS) &&
                (!forget_in_block(database, stored, changed, error) || !database_give_way(database, error)))
                return false;
        }
    }
    return all && database_commit(database, error);
}

struct search {
    struct job_list *theirs, *anonymous;
    const struct retention *retention;
};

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
    return summaries_refresh(database, warner, error) && forget_in_frozen(database, warner, error) &&
           index_drop_forgotten(database, error) && software_drop_unused(database, error) &&
           database_shrink(database, error) && database_empty_log(database, error);
}
