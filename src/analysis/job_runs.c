#include "analysis/job_runs.h"

#include "base/hostlist.h"

/* Slurm's times are whole seconds, and nodes' clocks differ a little. */
#define CLOCK_SLACK_MS (2 * SECOND_MS)

/* The starts of the runs after the first that its samples reach into. */
static GArray *later_starts(struct allocation_book *book, const struct job *job)
{
    g_autoptr(GPtrArray) runs = book_runs(book, job->key.id);
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 1; i < runs->len; i++) {
        const struct allocation *run = runs->pdata[i];
        int64_t began_ms = allocation_number(run, METRIC_BEGAN_AT_MS);
        /* The run before has a while to die after its end. */
        int64_t pause_ms = began_ms - allocation_time(runs->pdata[i - 1]).to_ms - SECOND_MS;
        int64_t cut_ms = began_ms - CLAMP(pause_ms / 2, 0, CLOCK_SLACK_MS);
        if (cut_ms > job->totals.start_ms && began_ms <= job->totals.end_ms &&
            clusters_match(run->cluster, job->key.cluster))
            g_array_append_val(starts, cut_ms);
    }
    return starts;
}

void jobs_split_runs(struct job_list *list, const struct scan_plan *plan, struct allocation_book *book)
{
    g_autoptr(JobList) split = job_list_new(list->analysis);
    for (guint i = 0; i < job_list_length(list); i++) {
        g_autoptr(Job) job =
            job_summary_has_gap(job_list_at(list, i)) &&
                    job_list_at(list, i)->time.to_ms >= catalog_thinned_before(list->analysis->catalog)
                ? job_list_get(list, i)
                : NULL;
        g_autoptr(GArray) starts = job ? later_starts(book, job) : NULL;
        if (!starts || starts->len == 0)
            continue;
        g_autoptr(GArray) id = g_array_append_val(g_array_new(FALSE, FALSE, sizeof job->key.id), job->key.id);
        struct record_filter filter = *plan->filter;
        filter.jobs = id;
        filter.cluster = job->key.cluster;
        struct window window = {job->totals.start_ms - HOUR_MS, 0};
        struct scan_plan one_run = *plan;
        one_run.filter = &filter;
        one_run.window = &window;
        for (guint s = 0; s <= starts->len; s++, window.from_ms = window.to_ms + 1) {
            window.to_ms = s < starts->len ? g_array_index(starts, int64_t, s) : job->totals.end_ms + HOUR_MS;
            jobs_search(split, &one_run, NULL);
        }
        job_list_at(list, i)->data = NULL;
    }
    for (guint i = 0; i < job_list_length(split); i++)
        job_list_add_packed(list, job_list_at(split, i));
    if (job_list_length(split) > 0)
        job_list_sort(list);
}

static void set_totals(struct totals *totals, const struct allocation *allocation)
{
    struct window time = allocation_time(allocation);
    double cpu_ms = allocation_cpu_ms(allocation), run_ms = allocation_run_ms(allocation);
    *totals = (struct totals){.start_ms = time.from_ms, .end_ms = time.to_ms};
    if (!isnan(cpu_ms)) {
        totals->known |= KNOWN_AMOUNT(AMOUNT_CPU_MS);
        totals->amount[AMOUNT_CPU_MS] = cpu_ms;
        totals->weight[LEVEL_CPU_PCT] = run_ms > 0;
        totals->sum[LEVEL_CPU_PCT] = run_ms > 0 ? cpu_ms / run_ms * 100 : 0;
    }
    totals->peak[LEVEL_RESIDENT_KIB] =
        (double)MAX(0, MAX(allocation->tasks_resident_kib, allocation->steps_resident_kib));
}

struct job *job_of_allocation(struct analysis *analysis, const struct allocation *allocation)
{
    const char *name = allocation_text(allocation, METRIC_JOB_NAME),
               *node_list = allocation_text(allocation, METRIC_NODE_LIST);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    struct job *job = g_new(struct job, 1);
    *job = (struct job){.key = {.id = allocation->id, .cluster = allocation->cluster},
                        .nodes = g_array_new(FALSE, FALSE, sizeof(struct job_node)),
                        .is_batch = true,
                        .is_running = !allocation_has_ended(allocation),
                        .wait_status = UNKNOWN,
                        .has_details = true};
    g_ptr_array_add(one, (gpointer)allocation->user);
    job->users = analysis_name_list(analysis, one);
    one->pdata[0] = (gpointer)analysis_name(analysis, name ? name : "");
    job->commands = analysis_name_list(analysis, one);
    set_totals(&job->totals, allocation);
    if (node_list)
        hostlist_expand(node_list, hosts, NULL);
    for (guint i = 0; i < hosts->len; i++)
        g_array_append_vals(
            job->nodes,
            &(struct job_node){.node = analysis_node_named(analysis, allocation->cluster, hosts->pdata[i]),
                               .use = node_use_unknown()},
            1);
    return job;
}

void jobs_add_unsampled(struct job_list *list, const struct record_filter *filter,
                        struct allocation_book *book, struct window days)
{
    struct window window = list->analysis->window;
    g_autoptr(GHashTable) sampled = g_hash_table_new(NULL, NULL);
    /* A job's last record is filed under the day of its end. */
    book_read(book, (struct window){days.from_ms, MIN(days.to_ms, TIME_MAX_MS) + ID_REUSE_MS});
    for (guint i = 0; i < job_list_length(list); i++) {
        g_autoptr(Job) job = job_list_get(list, i);
        g_hash_table_add(sampled, (gpointer)book_find(book, job));
    }
    g_autoptr(GPtrArray) runs = book_list(book);
    for (guint i = 0; i < runs->len && !filter->commands; i++) {
        const struct allocation *run = runs->pdata[i];
        struct window time = allocation_time(run);
        if (g_hash_table_contains(sampled, run) || !allocation_has_begun(run) ||
            time.from_ms > window.to_ms || time.to_ms < window.from_ms ||
            !filter_takes_job(filter, run->id) ||
            !filter_takes_any_host(filter, allocation_text(run, METRIC_NODE_LIST)))
            continue;
        g_autoptr(Job) job = job_of_allocation(list->analysis, run);
        if (job->nodes->len > 0)
            job_list_add(list, job);
    }
    job_list_sort(list);
}
