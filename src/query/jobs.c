/* jobsight jobs: a row for each job. */
#include "analysis/job_runs.h"
#include "analysis/job_summaries.h"
#include "base/store_name.h"
#include "base/text.h"
#include "query/allocation_fields.h"
#include "query/answer.h"
#include "query/job_fields.h"
#include "query/job_software.h"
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
    {"partition", NULL, OPTION_LIST, "NAME,...", "Only Slurm jobs in these partitions"},
    {"account", NULL, OPTION_LIST, "NAME,...", "Only those of these accounts"},
    {"reservation", NULL, OPTION_LIST, "NAME,...", "Only those in these reservations"},
    {"state", NULL, OPTION_LIST, "STATE,...", "Only those in these states"},
    {"gpu-type", NULL, OPTION_LIST, "TYPE,...", "Only those with these cards, such as a100"},
    {"uses", NULL, OPTION_LIST, "NAME,...", "Only jobs that used any of this software"},
    {"unsampled", NULL, OPTION_FLAG, NULL, "Also the Slurm jobs that no sample has"},
    {"whole", NULL, OPTION_FLAG, NULL, "All of each job that the window or --host touches"},
    {"sacct-from-sonar", NULL, OPTION_FLAG, NULL, "Estimate Slurm's fields from the samples"},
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

/* What decides whether a job is listed. */
struct job_test {
    struct answer *answer;
    const struct selection *selection;
    GArray *bounds;
    struct job_context *context;
    bool estimates_allocations;
    bool wanted_if_running[2];
    bool wanted_if_on_gpu[2];
    bool wants_zombies;
    bool shows_sessions;
    const GPtrArray *used; /* may be NULL */
    int64_t least_ms;
    int64_t least_samples;
    size_t with_capacity, without_capacity;
};

static struct job_test prepare_test(struct answer *answer, const struct selection *selection)
{
    const struct options *options = answer->request->options;
    answer->traits |= allocation_flags_given(options) ? FIELD_OF_SCHEDULER : 0;
    return (struct job_test){
        .answer = answer,
        .selection = selection,
        .bounds = parse_bounds(answer),
        .estimates_allocations = options_flag(options, "sacct-from-sonar"),
        .wanted_if_running = {!options_flag(options, "running"), !options_flag(options, "completed")},
        .wanted_if_on_gpu = {!options_flag(options, "some-gpu"), !options_flag(options, "no-gpu")},
        .wants_zombies = options_flag(options, "zombie"),
        .shows_sessions =
            answer->request->dialect->drops_shells || selection->filter.jobs || selection->filter.commands,
        .used = options_list(options, "uses"),
        .least_ms = options_number(options, "min-runtime", 0),
        .least_samples = options_number(options, "min-samples", 0),
    };
}

static void add_figure_bound(void *bounds, const void *field, bool is_lower, double limit)
{
    const char *names = ((const struct field_spec *)field)->names;
    g_autofree char *name = g_strndup(names, strcspn(names, " "));
    g_array_append_vals(bounds, &(struct figure_bound){g_intern_string(name), is_lower, limit}, 1);
}

/* What the shards may leave out. Nothing where a job that fails the test still has a part in the answer. */
static GArray *figure_bounds(const struct job_test *test, bool adds_unsampled)
{
    GArray *bounds = g_array_new(FALSE, FALSE, sizeof(struct figure_bound));
    if (adds_unsampled || test->answer->traits & FIELD_NEEDS_CAPACITY ||
        !store_is_shared(request_store(test->answer->request)))
        return bounds;
    if (test->answer->condition)
        expr_find_bounds(test->answer->condition, add_figure_bound, bounds);
    for (guint i = 0; i < test->bounds->len; i++) {
        const struct bound *bound = &g_array_index(test->bounds, struct bound, i);
        add_figure_bound(bounds, bound->field, bound->is_lower, bound->limit);
    }
    if (test->least_ms > 0)
        g_array_append_vals(bounds,
                            &(struct figure_bound){"duration", true, (double)test->least_ms / SECOND_MS}, 1);
    if (test->least_samples > 0)
        g_array_append_vals(bounds, &(struct figure_bound){"samples", true, (double)test->least_samples}, 1);
    return bounds;
}

static struct job_row *row_of(const struct job_test *test, const struct job *job)
{
    struct job_row *row = job_row_new(test->context, (struct job *)job);
    row->has_allocation = test->estimates_allocations;
    if (test->estimates_allocations)
        row->allocation = row->estimate = allocation_estimate(row->analysis, job);
    return row;
}

static bool job_passes(void *context, const struct job *job)
{
    struct job_test *test = context;
    const struct totals *totals = &job->totals;
    if (!test->wanted_if_running[job->is_running] || !test->wanted_if_on_gpu[totals->gpu_set != 0] ||
        (test->wants_zombies && !job->has_zombie) || totals->end_ms - totals->start_ms < test->least_ms ||
        (int64_t)totals->samples < test->least_samples || (!test->shows_sessions && job_is_idle_session(job)))
        return false;
    const struct answer *answer = test->answer;
    struct job_row *row = row_of(test, job);
    bool lacks_capacity = answer->traits & FIELD_NEEDS_CAPACITY && !job_row_capacity(row)->description;
    ++*(lacks_capacity ? &test->without_capacity : &test->with_capacity);
    bool passes =
        !(lacks_capacity && answer->request->dialect->drops_nodes_without_capacity) &&
        within_bounds(answer, test->bounds, row) &&
        (!(answer->traits & FIELD_OF_SCHEDULER) ||
         allocation_passes_flags(row->analysis, job_row_allocation(row), answer->request->options)) &&
        (!test->used || job_uses(row, test->used)) && answer_takes(answer, row);
    job_row_free(row);
    return passes;
}

static bool has_gpus(const struct job_test *test, const struct job *job)
{
    g_autoptr(JobRow) row = test->answer->traits & FIELD_OF_FACTS ? row_of(test, job) : NULL;
    return totals_use_gpus(&job->totals) || (row && job_fact(job_row_facts(row), FACT_IS_GPU_JOB) > 0);
}

/* The indexes of the jobs that pass, and with a count of only each user's last. */
static GArray *choose_jobs(struct job_test *test, struct job_list *jobs, size_t count, bool *any_gpu)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autofree bool *kept = g_new0(bool, job_list_length(jobs) + 1);
    for (guint i = job_list_length(jobs); i-- > 0;) {
        g_autoptr(Job) job = job_list_get(jobs, i);
        if (!job_passes(test, job))
            continue;
        size_t later = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, job->users));
        g_hash_table_insert(counts, (gpointer)job->users, GSIZE_TO_POINTER(later + 1));
        kept[i] = count == 0 || later < count;
        *any_gpu = *any_gpu || (kept[i] && has_gpus(test, job));
    }
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < job_list_length(jobs); i++)
        if (kept[i])
            g_array_append_val(chosen, i);
    return chosen;
}

struct listed_jobs {
    const struct job_test *test;
    struct job_list *jobs;
};

static void *open_row(void *context, guint index)
{
    const struct listed_jobs *listed = context;
    struct job_row *row = row_of(listed->test, job_list_get(listed->jobs, index));
    row->owns_job = true;
    return row;
}

static void show_software(struct answer *answer)
{
    struct layout *layout = &answer->layout;
    g_autofree char *for_programs = g_strconcat(job_fields.json_default, ",software", NULL);
    if (layout->has_default_fields && !answer->is_about_facts && layout->dialect->shows_resident_by_default)
        layout_set_fields(layout, &job_fields,
                          layout->format == FORMAT_TYPED_JSON
                              ? for_programs
                              : "jobm,user,start,duration,host,cpu,res,gpu,gpumem,application,task");
}

static bool run_jobs(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    if (!options_allow_one(options, "merge-all merge-none", error))
        return false;
    struct selection_defaults defaults = {
        .own_jobs_only = !options_has(options, "job") && !options_has(options, "exclude-user") &&
                         !options_flag(options, "zombie") && !options_has(options, "q"),
        .job_id_drops_root = true,
        .all_history = options_number(options, "numjobs", 0) > 0,
        .dropped_commands = request->dialect->drops_shells ? SONALYZE_SHELLS " " SONAR_HEARTBEAT_COMMAND
                                                           : SONAR_HEARTBEAT_COMMAND,
    };
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, &defaults, error))
        return false;
    struct job_test test = prepare_test(&answer, &selection);
    G_GNUC_UNUSED g_autoptr(GArray) bounds = test.bounds;
    if (!selection_open(&selection,
                        needs_of_fields(answer.traits) |
                            (request->dialect->has_one_run_for_each_id && !options_flag(options, "unsampled")
                                 ? 0
                                 : NEED_ALLOCATIONS),
                        error))
        return false;
    g_auto(JobContext) context = job_context_of(&selection, answer.traits);
    test.context = &context;

    struct scan_plan plan =
        selection_plan(&selection, options_flag(options, "merge-all")    ? GROUP_BY_ID
                                   : options_flag(options, "merge-none") ? GROUP_BY_NODE_AND_ID
                                                                         : GROUP_BY_RULE);
    plan.keeps_jobs_whole = options_flag(options, "whole");
    bool adds_unsampled = options_flag(options, "unsampled") || answer.is_about_facts;
    g_autoptr(GArray) for_shards = figure_bounds(&test, adds_unsampled);
    plan.bounds = for_shards;
    struct job_limit limit = {(size_t)options_number(options, "numjobs", 0), job_passes, &test};
    g_autoptr(JobList) jobs = jobs_gather(selection.analysis, &plan, &limit);
    if (!request->dialect->has_one_run_for_each_id)
        jobs_split_runs(jobs, &plan, context.site.book);
    if (adds_unsampled)
        jobs_add_unsampled(jobs, &selection.filter, context.site.book,
                           selection_allocation_window(&selection));
    /* Whether a job is running goes by the window's end. */
    if (plan.keeps_jobs_whole)
        analysis_set_window(
            selection.analysis,
            (struct window){MAX(0, selection.window.from_ms - LONGEST_WHOLE_JOB_MS), TIME_MAX_MS});
    bool any_gpu = false;
    g_autoptr(GArray) shown = choose_jobs(&test, jobs, limit.count, &any_gpu);
    if (test.with_capacity == 0 && test.without_capacity > 0)
        return fail_without_capacity(error);
    if (test.used)
        show_software(&answer);
    if (!any_gpu)
        answer_drop_gpu_fields(&answer);
    answer_table_of(&answer, shown,
                    &(struct row_source){&(struct listed_jobs){&test, jobs}, open_row, job_row_free});
    if (job_list_length(jobs) == 0)
        warn_empty(&selection, for_shards->len > 0 ? "jobs that pass the filters" : "jobs");
    else if (shown->len == 0 && for_shards->len > 0)
        warn_user(request->warner, "found no jobs that pass the filters; try fewer");
    else if (shown->len == 0)
        warn_user(request->warner,
                  "found %u job%s, all idle login sessions or left out by the filters; try fewer filters",
                  job_list_length(jobs), text_plural(job_list_length(jobs)));
    return true;
}

const struct verb verb_jobs = {
    .name = "jobs",
    .operands = "[LOG...]",
    .summary = "List jobs and what they used",
    .options = (const struct option_spec *const[]){window_options, record_options, job_options, bound_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &job_fields,
    .privacy = PRIVACY_PERSONAL,
    .run = run_jobs,
};
