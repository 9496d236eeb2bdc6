/* jobsight runs: a row for each process, from its start to its end. */
#include "query/listing.h"
#include "query/run_row.h"
#include "query/runs_follow.h"

#include <inttypes.h>

/* Deeper levels of a tree are not indented further. */
#define DEEPEST_INDENT 24

static const struct option_spec run_options[] = {
    {"program", NULL, OPTION_LIST, "PATTERN,...", "Only these executables, such as '/opt/*'"},
    {"failed", NULL, OPTION_FLAG, NULL, "Only those that failed or were killed"},
    {"running", NULL, OPTION_FLAG, NULL, "Only those that have not ended"},
    {"min-runtime", NULL, OPTION_DURATION, "T", "Only those that ran this long"},
    {"tree", NULL, OPTION_FLAG, NULL, "Show each process under its parent"},
    {"threads", NULL, OPTION_FLAG, NULL, "Show threads too, where they were recorded"},
    {"follow", NULL, OPTION_FLAG, NULL, "Print each as a line of JSON when it ends"},
    {"files", NULL, OPTION_FLAG, NULL, "Show the files that they opened instead"},
    {0},
};

struct run_listing {
    struct answer *answer;
    GArray *held; /* if they must be sorted */
    size_t shown;
    struct census *census;
};

static void row_clear(gpointer row)
{
    run_clear(&((struct run_row *)row)->run);
    run_row_clear_texts(row);
}

static void take_run(void *context, const struct run *run)
{
    struct run_listing *listing = context;
    const struct answer *answer = listing->answer;
    struct run_row row = {*run, .census = listing->census};
    if (!run_is_chosen(answer->request->options, run) || !answer_takes(answer, &row)) {
        run_row_clear_texts(&row);
        return;
    }
    listing->shown++;
    if (answer->layout.format == FORMAT_FIXED && run_number(run, METRIC_JOINED) > 1)
        row.decorated = g_strdup_printf("%s (%" PRId64 " runs)", run_command(run) ? run_command(run) : "-",
                                        run_number(run, METRIC_JOINED));
    if (!answer_streams(answer)) {
        row.run = run_copy(run);
        g_array_append_val(listing->held, row);
        return;
    }
    if (!row.decorated && run->depth > 0 && answer->layout.format == FORMAT_FIXED)
        row.decorated = g_strdup_printf("%*s\\_ %s", 3 * (int)MIN(run->depth - 1, DEEPEST_INDENT), "",
                                        run_command(run) ? run_command(run) : "-");
    answer_row(answer, &row);
    run_row_clear_texts(&row);
}

/* A person's table says whose and where, if that can differ. */
static void fit_layout(struct answer *answer, const struct selection *selection)
{
    struct layout *layout = &answer->layout;
    const struct options *options = answer->request->options;
    guint nodes = 0;
    for (guint i = 0; i < selection->analysis->nodes->len; i++) {
        const struct node *node = selection->analysis->nodes->pdata[i];
        nodes += *node->name && filter_takes_node(&selection->filter, node);
    }
    bool has_one_user =
        selection->filter.jobs || (selection->filter.users && selection->filter.users->len == 1);
    g_autofree char *words = g_strconcat(
        "start,", nodes > 1 ? "host," : "", has_one_user ? "" : "user,",
        selection->filter.jobs && selection->filter.jobs->len == 1 ? "" : "job,", "pid,",
        options_flag(options, "threads") ? "tid," : "", "duration,cputime,res-peak,state,cmd", NULL);
    layout->time_step_ms = SECOND_MS;
    if (layout->has_default_fields && layout->format != FORMAT_TYPED_JSON)
        layout_set_fields(layout, answer->fields, words);
}

static bool list_runs(const struct request *request, const struct selection_defaults *defaults,
                      GError **error)
{
    const struct options *options = request->options;
    if (options_flag(options, "tree") && options_has(options, "sort"))
        return fail_usage(error, "--tree has an order of its own; leave out --sort");
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, defaults, error) ||
        !selection_open(&selection, 0, error))
        return false;
    fit_layout(&answer, &selection);
    g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    g_array_set_clear_func(held, row_clear);
    g_autoptr(Census) census = census_new(selection.analysis);
    struct run_listing listing = {&answer, held, 0, census};
    answer_begin(&answer);
    answer_section(&answer, NULL);
    runs_find(selection.analysis,
              &(struct run_search){&selection.filter, options_flag(options, "threads"),
                                   options_flag(options, "tree"), take_run, &listing, NULL});
    answer_rows(&answer, held);
    answer_end(&answer);
    if (listing.shown == 0)
        warn_empty(&selection, "runs");
    return true;
}

static const struct field_spec file_fields[] = {
    {"time", KIND_TIME, get_record_time, 0, 0, "The sample at which it was seen"},
    {"host", KIND_TEXT, get_record_host, 0, 0, "The node"},
    {"job", KIND_INTEGER, get_record_integer, METRIC_JOB, 0, "The job"},
    {"user", KIND_TEXT, get_record_text, METRIC_USER, 0, "Its user"},
    {"pid", KIND_INTEGER, get_record_integer, METRIC_PID, 0, "The process"},
    {"cmd", KIND_TEXT, get_record_text, METRIC_COMMAND, 0, "Its name"},
    {"change", KIND_TEXT, get_record_text, METRIC_FILE_STATE, 0, "opened, closed or deleted"},
    {"path", KIND_TEXT, get_record_text, METRIC_PATH, 0, "The file"},
    {0},
};

static const struct field_alias file_aliases[] = {
    {"default", "time,job,pid,cmd,change,path"},
    {"all", "time,host,job,user,pid,cmd,change,path"},
    {0},
};

static bool is_chosen_file(const struct selection *selection, const struct record_ref *record)
{
    const char *user = ref_text(record, METRIC_USER), *command = ref_text(record, METRIC_COMMAND);
    return filter_takes_user(&selection->filter, record->node, user ? user : "", ref_batch_job(record)) &&
           filter_takes_process(&selection->filter, ref_number(record, METRIC_JOB),
                                ref_number(record, METRIC_PID), command ? command : "");
}

static bool run_runs(const struct request *request, GError **error)
{
    static const struct field_set file_set = {
        .fields = file_fields, .aliases = file_aliases, .json_default = "all"};
    const struct selection_defaults defaults = {.own_jobs_only = !options_has(request->options, "job")};
    if (!options_flag(request->options, "files"))
        return (options_flag(request->options, "follow") ? runs_follow : list_runs)(request, &defaults,
                                                                                    error);
    for (const struct option_spec *option = run_options; option->name; option++)
        if (strcmp(option->name, "files") != 0 && options_has(request->options, option->name))
            return fail_conflict(error, option->name, "files");
    const struct listing files = {.what = "files (they take record = yes in [files])",
                                  .topic = TOPIC_RUNS,
                                  .kind = KIND_FILE,
                                  .takes = is_chosen_file,
                                  .fields = &file_set,
                                  .defaults = defaults};
    return listing_run(request, &files, error);
}

const struct verb verb_runs = {
    .name = "runs",
    .summary = "List the processes that ran, with how each ended",
    .options = (const struct option_spec *const[]){window_options, record_options, run_options,
                                                   answer_options, common_options, NULL},
    .fields = &run_fields,
    .privacy = PRIVACY_PERSONAL,
    .run = run_runs,
};
