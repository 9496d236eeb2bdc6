/* jobsight jobs: a row for each job. */
#include "base/text.h"
#include "query/answer.h"
#include "query/job_fields.h"
#include "query/selection.h"

/* Each is named after the field that it bounds. */
#define BOUNDS(side, stem)                                                                                   \
    {side "-" stem "-avg", NULL, OPTION_NUMBER, "N", NULL},                                                  \
    {                                                                                                        \
        side "-" stem "-peak", NULL, OPTION_NUMBER, "N", NULL                                                \
    }

static const struct option_spec bound_options[] = {
    {"min-cpu-avg", NULL, OPTION_NUMBER, "N", "Also -peak, and rcpu, [r]mem, [r]res, [r]gpu[mem]"},
    {"min-cpu-peak", NULL, OPTION_NUMBER, "N", NULL},
    {"max-cpu-avg", NULL, OPTION_NUMBER, "N", "Also -peak, and rcpu, gpu, rgpu"},
    {"max-cpu-peak", NULL, OPTION_NUMBER, "N", NULL},
    BOUNDS("min", "rcpu"),
    BOUNDS("min", "mem"),
    BOUNDS("min", "rmem"),
    BOUNDS("min", "res"),
    BOUNDS("min", "rres"),
    BOUNDS("min", "gpu"),
    BOUNDS("min", "rgpu"),
    BOUNDS("min", "gpumem"),
    BOUNDS("min", "rgpumem"),
    BOUNDS("max", "rcpu"),
    BOUNDS("max", "gpu"),
    BOUNDS("max", "rgpu"),
    {0},
};

static const struct option_spec job_options[] = {
    {"numjobs", "n", OPTION_NATURAL, "N", "Only each user's last N jobs, of all time"},
    {"running", NULL, OPTION_FLAG, NULL, "Only jobs that are running"},
    {"completed", NULL, OPTION_FLAG, NULL, "Only jobs that have ended"},
    {"some-gpu", NULL, OPTION_FLAG, NULL, "Only jobs that used a GPU"},
    {"no-gpu", NULL, OPTION_FLAG, NULL, "Only jobs that used none"},
    {"zombie", NULL, OPTION_FLAG, NULL, "Only jobs with a defunct process"},
    {"min-runtime", NULL, OPTION_DURATION, "T", "Only jobs that ran this long, such as 1h30m"},
    {"min-samples", NULL, OPTION_NATURAL, "N", "Only jobs with this many samples"},
    {"merge-all", "batch", OPTION_FLAG, NULL, "Take equal ids on different nodes as one job"},
    {"merge-none", NULL, OPTION_FLAG, NULL, "Show each node's part of a job by itself"},
    {0},
};

struct bound {
    const struct field_spec *field;
    bool is_lower;
    double limit;
};

static GArray *parse_bounds(struct answer *answer)
{
    const struct options *options = answer->request->options;
    GArray *bounds = g_array_new(FALSE, FALSE, sizeof(struct bound));
    for (const struct option_spec *option = bound_options; option->name; option++) {
        struct bound bound = {
            .field = field_find(&job_fields, option->name + strlen("min-"), NULL),
            .is_lower = g_str_has_prefix(option->name, "min-"),
            .limit = (double)options_number(options, option->name, 0) / MICRO,
        };
        if (!options_has(options, option->name) || (bound.is_lower && bound.limit == 0))
            continue;
        answer->traits |= bound.field->traits;
        g_array_append_val(bounds, bound);
    }
    return bounds;
}

static bool within_bounds(const struct answer *answer, const GArray *bounds, struct job_row *row)
{
    for (guint i = 0; i < bounds->len; i++) {
        const struct bound *bound = &g_array_index(bounds, struct bound, i);
        struct value value = answer_value(answer, bound->field, row);
        if (value.state != VALUE_KNOWN ||
            (bound->is_lower ? value.number < bound->limit : value.number > bound->limit))
            return false;
    }
    return true;
}

static bool passes_flags(const struct selection *selection, const struct job *job)
{
    const struct options *options = selection->request->options;
    const struct totals *totals = &job->totals;
    bool shows_sessions =
        selection->request->dialect->drops_shells || selection->filter.jobs || selection->filter.commands;
    return !options_flag(options, job->is_running ? "completed" : "running") &&
           !options_flag(options, totals->gpu_set ? "no-gpu" : "some-gpu") &&
           (job->has_zombie || !options_flag(options, "zombie")) &&
           totals->end_ms - totals->start_ms >= options_number(options, "min-runtime", 0) &&
           (int64_t)totals->samples >= options_number(options, "min-samples", 0) &&
           (shows_sessions || !job_is_idle_session(job));
}

static GPtrArray *last_of_each_user(const struct answer *answer, const GPtrArray *rows, int64_t count)
{
    const struct field_spec *user_field = field_find(&job_fields, "user", NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree bool *kept = g_new0(bool, rows->len + 1);
    for (guint i = rows->len; i-- > 0;) {
        const char *user = answer_value(answer, user_field, rows->pdata[i]).text;
        guint later = GPOINTER_TO_UINT(g_hash_table_lookup(counts, user));
        g_hash_table_insert(counts, (gpointer)user, GUINT_TO_POINTER(later + 1));
        kept[i] = count == 0 || later < count;
    }
    GPtrArray *last = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++)
        if (kept[i])
            g_ptr_array_add(last, rows->pdata[i]);
    return last;
}

static bool select_rows(struct answer *answer, const struct selection *selection, const GPtrArray *jobs,
                        GPtrArray *rows, GError **error)
{
    g_autoptr(GArray) bounds = parse_bounds(answer);
    bool needs_capacity = answer->traits & FIELD_NEEDS_CAPACITY;
    size_t with_capacity = 0, without_capacity = 0;
    for (guint i = 0; i < jobs->len; i++) {
        if (!passes_flags(selection, jobs->pdata[i]))
            continue;
        struct job_row *row = job_row_new(selection->analysis, jobs->pdata[i]);
        bool lacks_capacity = needs_capacity && !job_row_capacity(row)->description;
        ++*(lacks_capacity ? &without_capacity : &with_capacity);
        if (!(lacks_capacity && answer->request->dialect->drops_nodes_without_capacity) &&
            within_bounds(answer, bounds, row) && answer_takes(answer, row))
            g_ptr_array_add(rows, row);
        else
            job_row_free(row);
    }
    return with_capacity > 0 || without_capacity == 0 || fail_without_capacity(error);
}

static bool run_jobs(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    if (options_flag(options, "merge-all") && options_flag(options, "merge-none"))
        return fail_usage(error, "--merge-all and --merge-none exclude each other");
    struct selection_defaults defaults = {
        .own_jobs_only = !options_has(options, "job") && !options_has(options, "exclude-user") &&
                         !options_flag(options, "zombie") && !options_has(options, "q"),
        .all_history = options_number(options, "numjobs", 0) > 0,
        .dropped_commands = request->dialect->drops_shells ? SONALYZE_SHELLS " " SONAR_HEARTBEAT_COMMAND
                                                           : SONAR_HEARTBEAT_COMMAND,
    };
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, &defaults, error) ||
        !selection_open(&selection, error))
        return false;

    struct scan_plan plan =
        selection_plan(&selection, options_flag(options, "merge-all")    ? GROUP_BY_ID
                                   : options_flag(options, "merge-none") ? GROUP_BY_NODE_AND_ID
                                                                         : GROUP_BY_RULE);
    g_autoptr(GPtrArray) jobs = jobs_find(selection.analysis, &plan, NULL);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(job_row_free);
    if (!select_rows(&answer, &selection, jobs, rows, error))
        return false;
    g_autoptr(GPtrArray) shown = last_of_each_user(&answer, rows, options_number(options, "numjobs", 0));
    answer_sort(&answer, shown);

    bool any_gpu = false;
    for (guint i = 0; i < shown->len; i++)
        any_gpu = any_gpu || totals_use_gpus(&((const struct job_row *)shown->pdata[i])->job->totals);
    if (!any_gpu)
        answer_drop_gpu_fields(&answer);
    answer_table(&answer, shown);
    if (jobs->len == 0)
        warn_empty(&selection, "jobs");
    else if (shown->len == 0)
        warn_user(request->warner,
                  "found %u job%s, all idle login sessions or left out by the filters; try fewer filters",
                  jobs->len, text_plural(jobs->len));
    return true;
}

const struct verb verb_jobs = {
    .name = "jobs",
    .summary = "List jobs and what they used",
    .options = (const struct option_spec *const[]){window_options, record_options, job_options, bound_options,
                                                   answer_options, common_options, NULL},
    .fields = &job_fields,
    .run = run_jobs,
};
