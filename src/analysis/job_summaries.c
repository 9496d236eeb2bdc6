#include "analysis/job_summaries.h"

#include "analysis/job_report.h"
#include "model/commands.h"

/* Bounds the memory of a refresh. */
#define JOBS_PER_REFRESH 40000

/* Whether retention has thinned its samples. Its summary is then never made anew, since they are only a part
 * of it. */
static bool is_frozen(const struct analysis *analysis, const struct job_summary *summary)
{
    return summary->time.to_ms < catalog_thinned_before(analysis->catalog);
}

static bool put_summary(struct job_list *jobs, guint index, const struct scan_plan *plan, GError **error)
{
    struct job_summary summary = *job_list_at(jobs, index);
    g_autoptr(Job) job = job_list_get(jobs, index);
    g_autoptr(GByteArray) data = NULL;
    /* One that is in its nodes' last samples has ended all the same if those are old. */
    if (job_is_large(job) && (!job->is_running || job->totals.end_ms < jobs->analysis->now_ms - HOUR_MS)) {
        g_autoptr(GArray) id = g_array_append_val(g_array_new(FALSE, FALSE, sizeof summary.job), summary.job);
        struct scan_plan alone = *plan;
        alone.filter =
            &(struct record_filter){.jobs = id, .excluded_commands = plan->filter->excluded_commands};
        g_autoptr(JobReport) report = job_report_find(jobs->analysis, &alone, job, false);
        job_report_put(data = g_byte_array_append(g_byte_array_new(), summary.data, (guint)summary.length),
                       report);
        summary.data = data->data;
        summary.length = data->len;
    }
    return job_summaries_put(catalog_database(jobs->analysis->catalog), &summary, index, error);
}

static bool refresh_ids(struct analysis *analysis, GArray *ids, GError **error)
{
    struct database *database = catalog_database(analysis->catalog);
    ids_sort(ids);
    for (guint i = 0; i < ids->len; i++)
        if (!job_summaries_delete(database, g_array_index(ids, int64_t, i), error))
            return false;
    g_autoptr(GPtrArray) heartbeat = g_ptr_array_new();
    g_ptr_array_add(heartbeat, SONAR_HEARTBEAT_COMMAND);
    struct scan_plan plan = {.filter = &(struct record_filter){.jobs = ids, .excluded_commands = heartbeat},
                             .counts_from_start = true,
                             .corrects_shells = true};
    g_autoptr(JobList) jobs = job_list_new(analysis);
    jobs_search(jobs, &plan, NULL);
    for (guint i = 0; i < job_list_length(jobs); i++)
        if (!is_frozen(analysis, job_list_at(jobs, i)) && !put_summary(jobs, i, &plan, error))
            return false;
    return true;
}

bool job_summaries_refresh(struct analysis *analysis, const struct day_set *stale, GHashTable *met,
                           GError **error)
{
    g_autoptr(GArray) days = day_set_list(stale);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));

    for (guint d = 0; d < days->len; d++) {
        if (!index_list_jobs(catalog_database(analysis->catalog), g_array_index(days, struct node_day, d),
                             g_array_set_size(found, 0), error))
            return false;
        for (guint i = 0; i < found->len; i++)
            if (g_hash_table_add(met, GSIZE_TO_POINTER(g_array_index(found, int64_t, i))))
                g_array_append_val(ids, g_array_index(found, int64_t, i));
        if (ids->len < JOBS_PER_REFRESH && d + 1 < days->len)
            continue;
        if (!refresh_ids(analysis, ids, error))
            return false;
        g_array_set_size(ids, 0);
    }
    return true;
}

struct gathering {
    struct analysis *analysis;
    const struct scan_plan *plan;
    const struct job_limit *limit;
    struct job_list *jobs;
    GArray *stale_ids;
    GArray *cut_ids;
    GArray *latest_starts; /* ascending, of jobs that pass the limit's test */
};

enum share {
    NONE_OF_IT,
    SOME_OF_IT,
    ALL_OF_IT,
};

static enum share share_of(guint taken, guint count)
{
    return taken == 0 ? NONE_OF_IT : taken < count ? SOME_OF_IT : ALL_OF_IT;
}

/* A frozen job cannot be cut, so it is taken whole if all of its users are. */
static enum share share_taken(const struct gathering *gathering, const struct job *job, bool is_frozen)
{
    const struct record_filter *filter = gathering->plan->filter;
    struct window window = gathering->analysis->window;
    guint users = 0, commands = 0, nodes = 0;
    bool is_whole = job->totals.start_ms >= window.from_ms && job->totals.end_ms <= window.to_ms;
    for (guint i = 0; i < job->users->len; i++)
        users += filter_takes_user(
            filter, NULL, job->users->pdata[i],
            (struct batch_job){job->key.cluster, job->key.boot_id || job->key.epoch > 0 ? 0 : job->key.id});
    for (guint i = 0; i < job->commands->len; i++) {
        commands += filter_takes_command(filter, job->commands->pdata[i]);
        is_whole =
            is_whole && (gathering->plan->corrects_shells || !is_session_command(job->commands->pdata[i]));
    }
    for (guint i = 0; i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        nodes += filter_takes_node(filter, part->node);
        is_whole =
            is_whole && part->last_row_ms + (job->sources == 1U << SOURCE_SONAR ? 0 : 1) <= window.to_ms;
    }
    enum share least = MIN(share_of(users, job->users->len), share_of(commands, job->commands->len));
    least = MIN(least, share_of(nodes, gathering->plan->keeps_jobs_whole ? nodes : job->nodes->len));
    if (gathering->plan->keeps_jobs_whole && !is_frozen)
        return job->totals.end_ms >= window.from_ms && job->totals.start_ms <= window.to_ms ? least
                                                                                            : NONE_OF_IT;
    if (is_frozen)
        return least > NONE_OF_IT && users == job->users->len && job->totals.end_ms >= window.from_ms
                   ? ALL_OF_IT
                   : NONE_OF_IT;
    return MIN(least, is_whole ? ALL_OF_IT : SOME_OF_IT);
}

/* Of a job that can still be among the last few, since none starts after it ends. */
static int64_t earliest_end(const struct gathering *gathering)
{
    const struct job_limit *limit = gathering->limit;
    const GArray *starts = gathering->latest_starts;
    return limit && starts->len >= limit->count ? g_array_index(starts, int64_t, starts->len - limit->count)
                                                : 0;
}

static bool gather_summary(void *context, const struct job_summary *summary)
{
    struct gathering *gathering = context;
    const struct job_limit *limit = gathering->limit;
    GArray *starts = gathering->latest_starts;
    if (summary->time.to_ms < earliest_end(gathering))
        return false;
    if (!filter_takes_job(gathering->plan->filter, summary->job) ||
        (!is_frozen(gathering->analysis, summary) && ids_have(gathering->stale_ids, summary->job)))
        return true;
    g_autoptr(Job) job = job_list_unpack(gathering->jobs, summary);
    enum share share =
        job ? share_taken(gathering, job, is_frozen(gathering->analysis, summary)) : SOME_OF_IT;
    if (share == SOME_OF_IT)
        g_array_append_val(gathering->cut_ids, summary->job);
    if (share != ALL_OF_IT)
        return true;
    job_list_add_packed(gathering->jobs, summary);
    if (limit && limit->passes(limit->context, job)) {
        guint at = 0;
        while (at < starts->len && g_array_index(starts, int64_t, at) < job->totals.start_ms)
            at++;
        g_array_insert_val(starts, at, job->totals.start_ms);
    }
    return true;
}

/* The names of the nodes that a filter on hosts takes, or NULL. */
static GPtrArray *chosen_hosts(const struct analysis *analysis, const struct record_filter *filter)
{
    GPtrArray *names = filter->hosts ? g_ptr_array_new() : NULL;
    for (guint i = 0; names && i < analysis->nodes->len; i++)
        if (filter_takes_node(filter, analysis->nodes->pdata[i]))
            g_ptr_array_add(names, (gpointer)((const struct node *)analysis->nodes->pdata[i])->name);
    return names;
}

/* Whether nothing but the window can give a job of one user other figures than its summary's. */
static bool cuts_only_by_time(const struct scan_plan *plan)
{
    const struct record_filter *filter = plan->filter;
    const GPtrArray *excluded = filter->excluded_commands;
    return plan->corrects_shells && !filter->hosts && !filter->end_node && !filter->commands &&
           (!excluded || excluded->len == (names_list_has(excluded, SONAR_HEARTBEAT_COMMAND) ? 1U : 0));
}

static void list_summaries(struct gathering *gathering)
{
    const struct record_filter *filter = gathering->plan->filter;
    struct database *database = catalog_database(gathering->analysis->catalog);
    g_autoptr(GPtrArray) hosts = chosen_hosts(gathering->analysis, filter), cluster = g_ptr_array_new();
    g_ptr_array_add(cluster, (gpointer)filter->cluster);
    const struct job_narrowing narrowing = {filter->cluster ? cluster : filter->visible_clusters,
                                            filter->users,
                                            filter->commands,
                                            hosts,
                                            cuts_only_by_time(gathering->plan) ? gathering->plan->bounds
                                                                               : NULL,
                                            gathering->analysis->window};
    /* A round is named by its first sample, and its last may be the one in the window. */
    struct job_summary_search search = {.window = gathering->analysis->window,
                                        .narrowing = filter->jobs ? NULL : &narrowing};
    search.window.from_ms -= HOUR_MS;
    GError *failure = NULL;
    if (filter->jobs) {
        for (guint i = 0; i < filter->jobs->len && !failure; i++) {
            search.job = &g_array_index(filter->jobs, int64_t, i);
            job_summaries_list(database, &search, gather_summary, gathering, &failure);
        }
    } else if (filter->users && filter->users->len == 1 && *(const char *)filter->users->pdata[0]) {
        search.user = filter->users->pdata[0];
        search.may_stop = gathering->limit != NULL;
        bool is_read = job_summaries_list(database, &search, gather_summary, gathering, &failure);
        search = (struct job_summary_search){
            {MAX(search.window.from_ms, earliest_end(gathering)), search.window.to_ms},
            .user = "",
            .narrowing = &narrowing};
        if (is_read)
            job_summaries_list(database, &search, gather_summary, gathering, &failure);
    } else {
        job_summaries_list(database, &search, gather_summary, gathering, &failure);
    }
    catalog_note_failure(gathering->analysis->catalog, failure);
}

static void add_unindexed_ids(struct analysis *analysis, GArray *ids)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));
    catalog_list_unindexed(analysis->catalog, 1U << TOPIC_SAMPLES, entries);
    for (guint i = 0; i < entries->len; i++) {
        const struct catalog_entry *entry = &g_array_index(entries, struct catalog_entry, i);
        if (entry->head.last_ms / DAY_MS >= analysis->window.from_ms / DAY_MS &&
            entry->head.first_ms / DAY_MS <= analysis->window.to_ms / DAY_MS)
            catalog_entry_jobs(analysis->catalog, entry, ids);
    }
}

/* Of the jobs in the window that have samples which their summaries do not know. */
static GArray *find_stale_ids(struct analysis *analysis, const struct record_filter *filter)
{
    g_autoptr(DaySet) stale = day_set_unsummarised(analysis->catalog);
    g_autoptr(GArray) days = day_set_list(stale);
    g_autoptr(DaySet) wanted = days->len > 0 ? day_set_for_filter(analysis->catalog, filter) : NULL;
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    GError *failure = NULL;
    for (guint i = 0; i < days->len && !failure; i++) {
        struct node_day day = g_array_index(days, struct node_day, i);
        if (day.day_ms + DAY_MS > analysis->window.from_ms && day.day_ms <= analysis->window.to_ms &&
            (!wanted || day_set_has(wanted, day.node, day.day_ms)))
            index_list_jobs(catalog_database(analysis->catalog), day, ids, &failure);
    }
    catalog_note_failure(analysis->catalog, failure);
    add_unindexed_ids(analysis, ids);
    ids_sort(ids);
    return ids;
}

/* A job that is to be kept whole is read beyond the window, but not beyond the chosen hosts: otherwise one
 * node's page could take a scan of thousands. */
static void search_blocks(struct job_list *jobs, const struct scan_plan *plan)
{
    struct analysis *analysis = jobs->analysis;
    if (!plan->keeps_jobs_whole) {
        jobs_search(jobs, plan, NULL);
        return;
    }
    struct window window = analysis->window;
    g_autoptr(JobList) found = job_list_new(analysis);
    analysis_set_window(analysis,
                        (struct window){MAX(0, window.from_ms - LONGEST_WHOLE_JOB_MS), TIME_MAX_MS});
    jobs_search(found, plan, NULL);
    analysis_set_window(analysis, window);
    for (guint i = 0; i < job_list_length(found); i++)
        if (job_list_at(found, i)->time.to_ms >= window.from_ms &&
            job_list_at(found, i)->time.from_ms <= window.to_ms)
            job_list_add_packed(jobs, job_list_at(found, i));
    job_list_sort(jobs);
}

/* Replaces all jobs with these ids by what the blocks give. */
static void rescan(struct gathering *gathering, GArray *ids)
{
    struct record_filter filter = *gathering->plan->filter;
    guint kept = 0;
    for (guint i = 0; i < ids->len; i++)
        if (filter_takes_job(&filter, g_array_index(ids, int64_t, i)))
            g_array_index(ids, int64_t, kept++) = g_array_index(ids, int64_t, i);
    ids_sort(filter.jobs = g_array_set_size(ids, kept));
    for (guint i = 0; i < job_list_length(gathering->jobs); i++) {
        struct job_summary *summary = job_list_at(gathering->jobs, i);
        summary->data =
            ids_have(ids, summary->job) && !is_frozen(gathering->analysis, summary) ? NULL : summary->data;
    }
    struct scan_plan plan = *gathering->plan;
    plan.filter = &filter;
    bool has_frozen = catalog_thinned_before(gathering->analysis->catalog) > 0;
    g_autoptr(JobList) found = has_frozen ? job_list_new(gathering->analysis) : NULL;
    if (ids->len > 0)
        search_blocks(found ? found : gathering->jobs, &plan);
    for (guint i = 0; found && i < job_list_length(found); i++) {
        g_autoptr(Job) job = job_list_get(found, i);
        /* Uploads are not thinned. */
        if (!is_frozen(gathering->analysis, job_list_at(found, i)) ||
            g_array_index(job->nodes, struct job_node, 0).node->is_uploaded)
            job_list_add_packed(gathering->jobs, job_list_at(found, i));
    }
    if (found || ids->len == 0)
        job_list_sort(gathering->jobs);
}

struct job_list *jobs_gather(struct analysis *analysis, const struct scan_plan *plan,
                             const struct job_limit *limit)
{
    const struct record_filter *filter = plan->filter;
    struct job_list *jobs = job_list_new(analysis);
    if (!analysis->uses_summaries || plan->grouping != GROUP_BY_RULE || filter->excludes_system) {
        search_blocks(jobs, plan);
        return jobs;
    }
    g_autoptr(GArray) stale_ids = plan->takes_stale_summaries ? g_array_new(FALSE, FALSE, sizeof(int64_t))
                                                              : find_stale_ids(analysis, filter);
    g_autoptr(GArray) cut_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    bool is_limited = limit && limit->count > 0 && filter->users && filter->users->len == 1 && !filter->jobs;
    struct gathering gathering = {analysis, plan,  is_limited ? limit : NULL, jobs, stale_ids,
                                  cut_ids,  starts};
    list_summaries(&gathering);
    rescan(&gathering, g_array_append_vals(cut_ids, stale_ids->data, stale_ids->len));
    return jobs;
}
