#include "query/job_lookup.h"

#include "analysis/job_runs.h"
#include "analysis/job_summaries.h"
#include "base/hostlist.h"
#include "base/job_ids.h"
#include "base/order.h"

#include <inttypes.h>

bool job_name_parse(const char *text, struct job_name *name, GError **error)
{
    size_t length = strcspn(text, "_+[.<>!");
    struct cursor rest = cursor_of(text + length);
    *name = (struct job_name){.is_last = g_ascii_strcasecmp(text, "last") == 0};
    if (name->is_last)
        return true;
    /* A step stands for its job, a range of tasks for its array, and the marks of a list may be pasted along.
     */
    bool has_member = *rest.at && strchr("_+[", *rest.at) && !g_str_has_prefix(rest.at, "_[") &&
                      !g_str_has_prefix(rest.at, "[]");
    if (has_member)
        name->separator = *rest.at++;
    return (job_id_parse(cursor_over(text, length), &name->id) &&
            (!has_member || (cursor_natural(&rest, &name->member) && strchr("].<>!", *rest.at)))) ||
           fail_usage(error, "'%s' is no job id; give one such as 123, 123_4 or 123+1, or 'last'", text);
}

void found_job_clear(struct found_job *found)
{
    g_clear_pointer(&found->rows, g_ptr_array_unref);
    g_clear_pointer(&found->earlier_runs, g_ptr_array_unref);
}

bool job_lookup_open(struct selection *selection, const struct request *request, bool names_last,
                     GError **error)
{
    struct selection_defaults defaults = {
        .own_jobs_only = names_last, .all_history = true, .dropped_commands = SONAR_HEARTBEAT_COMMAND};
    return selection_parse(selection, request, &defaults, error) &&
           selection_open(selection, needs_of_fields(FIELD_OF_FACTS), error);
}

struct lookup {
    struct job_context *context;
    struct selection *selection;
    const struct answer *answer;
    struct allocation_book *book;
    int64_t task; /* as in struct job_key, if only that one will do */
    bool skips_login_nodes, has_skipped;
};

static bool is_typed_on_login_node(const struct lookup *lookup, const struct job *job)
{
    return !job->is_batch && !(job->sources & 1U << SOURCE_RUN) && job->nodes->len > 0 &&
           hostlist_any_matches(lookup->context->site.settings->login_nodes,
                                g_array_index(job->nodes, struct job_node, 0).node->name);
}

static bool may_be_chosen(void *context, const struct job *job)
{
    struct lookup *lookup = context;
    if ((!lookup->selection->filter.jobs && job_is_idle_session(job)) ||
        (lookup->task && job->key.task != lookup->task))
        return false;
    if (lookup->skips_login_nodes && is_typed_on_login_node(lookup, job)) {
        lookup->has_skipped = true;
        return false;
    }
    g_autoptr(JobRow) row = job_row_new(lookup->context, (struct job *)job);
    return !lookup->answer || answer_takes(lookup->answer, row);
}

/* The sampled jobs that may be chosen, as rows, the oldest first. With no ids, they end in the user's last.
 */
static GPtrArray *sampled_rows(struct lookup *lookup, GArray *ids)
{
    struct selection *selection = lookup->selection;
    g_clear_pointer(&selection->filter.jobs, g_array_unref);
    if (ids)
        ids_sort(selection->filter.jobs = g_array_ref(ids));
    struct scan_plan plan = selection_plan(selection, GROUP_BY_RULE);
    g_autoptr(JobList) jobs =
        jobs_gather(selection->analysis, &plan, &(struct job_limit){1, may_be_chosen, lookup});
    jobs_split_runs(jobs, &plan, lookup->book);
    GPtrArray *rows = g_ptr_array_new_with_free_func(job_row_free);
    for (guint i = 0; i < job_list_length(jobs) && (ids || rows->len == 0); i++) {
        g_autoptr(Job) job = job_list_get(jobs, ids ? i : job_list_length(jobs) - 1 - i);
        if (!may_be_chosen(lookup, job))
            continue;
        job_keep_rest(job);
        g_ptr_array_add(rows, job_row_with(lookup->context, g_steal_pointer(&job)));
    }
    return rows;
}

/* NULL if the selection leaves it out. */
static struct job_row *unsampled_row(const struct lookup *lookup, const struct allocation *run)
{
    const struct selection *selection = lookup->selection;
    struct window time = allocation_time(run);
    if (time.from_ms > selection->window.to_ms || time.to_ms < selection->window.from_ms ||
        !filter_takes_any_host(&selection->filter, allocation_text(run, METRIC_NODE_LIST)))
        return NULL;
    g_autoptr(JobRow) row = job_row_with(lookup->context, job_of_allocation(selection->analysis, run));
    row->allocation = run;
    row->has_allocation = true;
    return !lookup->answer || answer_takes(lookup->answer, row) ? g_steal_pointer(&row) : NULL;
}

static void add_ids(GArray *ids, const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++) {
        const struct allocation *run = runs->pdata[i];
        g_array_append_val(ids, run->id);
        if (run->sluid > 0)
            g_array_append_val(ids, run->sluid);
    }
}

static gint compare_starts(gconstpointer left, gconstpointer right)
{
    return ORDER((*(struct job_row *const *)left)->job->totals.start_ms,
                 (*(struct job_row *const *)right)->job->totals.start_ms);
}

/* A row for each sampled job with the id or of these runs, and for each other run. */
static GPtrArray *rows_of(struct lookup *lookup, int64_t id, const GPtrArray *runs)
{
    g_autoptr(GArray) ids = g_array_append_val(g_array_new(FALSE, FALSE, sizeof id), id);
    add_ids(ids, runs);
    GPtrArray *rows = sampled_rows(lookup, ids);
    g_autoptr(GHashTable) sampled = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++)
        g_hash_table_add(sampled, (gpointer)job_row_allocation(rows->pdata[i]));
    for (guint i = 0; i < runs->len; i++) {
        struct job_row *row =
            g_hash_table_contains(sampled, runs->pdata[i]) ? NULL : unsampled_row(lookup, runs->pdata[i]);
        if (row)
            g_ptr_array_add(rows, row);
    }
    g_ptr_array_sort(rows, compare_starts);
    return rows;
}

static struct job_row *take_row(GPtrArray *rows, guint index)
{
    struct job_row *row = g_steal_pointer(&rows->pdata[index]);
    g_ptr_array_remove_index(rows, index);
    return row;
}

static void find_one(struct lookup *lookup, int64_t id, struct found_job *found)
{
    g_autoptr(GPtrArray) runs = book_runs(lookup->book, id);
    g_autoptr(GPtrArray) rows = rows_of(lookup, id, runs);
    if (rows->len == 0)
        return;
    g_ptr_array_add(found->rows, take_row(rows, rows->len - 1));
    const struct allocation *latest = job_row_allocation(found->rows->pdata[0]);
    if (latest)
        allocation_keep_runs_of(runs, latest);
    for (guint i = 0; latest && i < rows->len;)
        if (g_ptr_array_find(runs, job_row_allocation(rows->pdata[i]), NULL))
            g_ptr_array_add(found->earlier_runs, take_row(rows, i));
        else
            i++;
    if (rows->len > 0)
        warn_namesakes(lookup->selection->request, rows->len + 1);
}

static int64_t member_of(const struct allocation *part)
{
    return allocation_number(part, allocation_number(part, METRIC_ARRAY_JOB) > 0 ? METRIC_ARRAY_TASK
                                                                                 : METRIC_HET_OFFSET);
}

static gint compare_members(gconstpointer left, gconstpointer right)
{
    return ORDER(member_of((*(struct job_row *const *)left)->allocation),
                 member_of((*(struct job_row *const *)right)->allocation));
}

static void find_parts(struct lookup *lookup, int64_t id, const GPtrArray *parts, struct found_job *found)
{
    g_autoptr(GPtrArray) rows = rows_of(lookup, id, parts);
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < parts->len; i++)
        g_hash_table_add(wanted, parts->pdata[i]);
    for (guint i = rows->len; i-- > 0;)
        if (g_hash_table_remove(wanted, job_row_allocation(rows->pdata[i])))
            g_ptr_array_add(found->rows, take_row(rows, i));
    g_ptr_array_sort(found->rows, compare_members);
    found->array =
        allocation_number((const struct allocation *)parts->pdata[0], METRIC_ARRAY_JOB) > 0 ? id : 0;
}

/* As PBS and LSF have them: the elements share the id. */
static void find_elements(struct lookup *lookup, struct found_job *found)
{
    const struct job *one = ((struct job_row *)found->rows->pdata[0])->job;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    GPtrArray *rows = rows_of(lookup, found->array = one->key.id, none);
    for (guint i = rows->len; i-- > 0;) {
        const struct job *job = ((struct job_row *)rows->pdata[i])->job;
        if (!job->key.task || job->key.cluster != one->key.cluster ||
            job->totals.start_ms < one->totals.start_ms - ID_REUSE_MS)
            g_ptr_array_remove_index(rows, i);
    }
    g_ptr_array_unref(found->rows);
    found->rows = rows;
}

static void find_by_id(struct lookup *lookup, struct job_name name, struct found_job *found)
{
    g_autoptr(GPtrArray) parts = book_parts(lookup->book, name.id);
    for (guint i = 0; name.separator && i < parts->len; i++)
        if (MAX(0, member_of(parts->pdata[i])) == name.member)
            find_one(lookup, ((const struct allocation *)parts->pdata[i])->id, found);
    if (parts->len > 0 && !name.separator)
        find_parts(lookup, name.id, parts, found);
    if (parts->len > 0)
        return;
    lookup->task = name.separator ? name.member + 1 : 0;
    g_autoptr(GPtrArray) runs = name.separator ? g_ptr_array_new() : book_runs(lookup->book, name.id);
    g_autoptr(GPtrArray) rows = runs->len == 0 ? rows_of(lookup, name.id, runs) : NULL;
    struct job_row *latest = rows && rows->len > 0 ? take_row(rows, rows->len - 1) : NULL;
    if (!rows)
        find_one(lookup, name.id, found);
    if (latest)
        g_ptr_array_add(found->rows, latest);
    if (latest && latest->job->key.task && !name.separator)
        find_elements(lookup, found);
    else if (latest && rows->len > 0)
        warn_namesakes(lookup->selection->request, rows->len + 1);
}

/* The user's last run to begin after a time, or NULL. */
static const struct allocation *last_run_after(const struct lookup *lookup, int64_t after_ms)
{
    const struct window window = lookup->selection->window;
    const int64_t until_ms = MIN(window.to_ms, lookup->selection->request->now_ms);
    const struct allocation *last = NULL;
    for (int64_t span_ms = DAY_MS, from_ms = INT64_MAX; !last && from_ms > after_ms; span_ms *= 8) {
        from_ms = MAX(after_ms, until_ms - span_ms);
        book_read(lookup->book, (struct window){from_ms, window.to_ms});
        g_autoptr(GPtrArray) runs = book_list(lookup->book);
        for (guint i = 0; i < runs->len; i++) {
            const struct allocation *run = runs->pdata[i];
            bool is_later = allocation_has_begun(run) &&
                            allocation_time(run).from_ms >= (last ? allocation_time(last).from_ms : from_ms);
            g_autoptr(JobRow) row = is_later ? unsampled_row(lookup, run) : NULL;
            last = row ? run : last;
        }
    }
    return last;
}

static void find_last(struct lookup *lookup, struct found_job *found)
{
    g_autoptr(GPtrArray) rows = sampled_rows(lookup, NULL);
    struct job_row *row = rows->len > 0 ? rows->pdata[0] : NULL;
    const struct allocation *run =
        last_run_after(lookup, row ? row->job->totals.start_ms + 1 : lookup->selection->window.from_ms);
    run = run || !row ? run : job_row_allocation(row);
    int64_t group = run ? allocation_group(run) : 0;
    if (run)
        find_by_id(lookup, (struct job_name){.id = group > 0 ? group : run->id}, found);
    else if (row)
        g_ptr_array_add(found->rows, take_row(rows, 0));
    if (!run && row && row->job->key.task)
        find_elements(lookup, found);
}

bool job_lookup(struct job_context *context, struct selection *selection, const struct answer *answer,
                struct job_name name, struct found_job *found, GError **error)
{
    struct lookup lookup = {context, selection, answer, context->site.book, 0, name.is_last, false};
    *found = (struct found_job){g_ptr_array_new_with_free_func(job_row_free), 0,
                                g_ptr_array_new_with_free_func(job_row_free)};
    if (name.is_last)
        find_last(&lookup, found);
    else
        find_by_id(&lookup, name, found);
    /* An editor that was opened since is not the job that its user asks about, unless there is no other. */
    if (lookup.has_skipped && found->rows->len == 0) {
        lookup.skips_login_nodes = false;
        find_last(&lookup, found);
    }
    g_autofree char *what = name.is_last     ? g_strdup("jobs")
                            : name.separator ? g_strdup_printf("job %" PRId64 "%c%" PRId64, name.id,
                                                               name.separator == '+' ? '+' : '_', name.member)
                                             : g_strdup_printf("job %" PRId64, name.id);
    return found->rows->len > 0 || fail_empty(selection, what, error);
}
