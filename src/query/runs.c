/* jobsight runs: a row for each process, from its start to its end. */
#include "analysis/runs.h"
#include "base/text.h"
#include "query/listing.h"

#include <inttypes.h>
#include <sys/wait.h>

/* Deeper levels of a tree are not indented further. */
#define DEEPEST_INDENT 24

static const struct option_spec run_options[] = {
    {"program", NULL, OPTION_LIST, "PATTERN,...", "Only these executables, such as '/opt/*'"},
    {"failed", NULL, OPTION_FLAG, NULL, "Only those that failed or were killed"},
    {"running", NULL, OPTION_FLAG, NULL, "Only those that have not ended"},
    {"min-runtime", NULL, OPTION_DURATION, "T", "Only those that ran this long"},
    {"tree", NULL, OPTION_FLAG, NULL, "Show each process under its parent"},
    {"threads", NULL, OPTION_FLAG, NULL, "Show threads too, where they were recorded"},
    {"files", NULL, OPTION_FLAG, NULL, "Show the files that they opened instead"},
    {0},
};

struct run_row {
    struct run run;
    char *decorated; /* its name in a table: indented in a tree, or with the count of a sum */
};

enum fact {
    HOST,
    COMMAND,
    PROGRAM,
    START,
    END,
    DURATION,
    STATE,
    STATUS,
    SIGNAL,
    COUNT,
    FAILED,
    CPU_TIME,
    DEPTH,
    SOURCE
};

static const char *program_of(const struct run *run)
{
    return run_text(run, run_number(run, METRIC_JOINED) == UNKNOWN ? METRIC_PROGRAM : METRIC_PATH);
}

static int64_t duration_of(const struct run *run)
{
    return run->start_ms == UNKNOWN ? UNKNOWN : MAX(0, run->best.time_ms - run->start_ms);
}

static int64_t failures_of(const struct run *run)
{
    int64_t status = run_number(run, METRIC_WAIT_STATUS);
    return status == UNKNOWN ? run_number(run, METRIC_FAILED) : status != 0;
}

static const char *state_of(const struct run *run)
{
    int64_t status = run_number(run, METRIC_WAIT_STATUS);
    if (!run_has_ended(run))
        return run->is_lost ? "lost" : "running";
    if (status != UNKNOWN)
        return WIFSIGNALED(status) ? "killed" : status ? "failed" : "ok";
    return run_number(run, METRIC_JOINED) == UNKNOWN ? "ended" : "sum";
}

static struct value get_fact(void *data, int fact)
{
    const struct run_row *row = data;
    const struct run *run = &row->run;
    int64_t status = run_number(run, METRIC_WAIT_STATUS), cpu_us = run_number(run, METRIC_CPU_US);
    switch (fact) {
    case HOST:
        return value_of_text(run->best.node->name);
    case COMMAND:
        return value_of_text(row->decorated ? row->decorated : run_command(run));
    case PROGRAM:
        return value_of_text(program_of(run));
    case START:
        return value_of_integer(run->start_ms);
    case END:
        return value_of_integer(run_has_ended(run) ? run->best.time_ms : UNKNOWN);
    case DURATION:
        return value_of_integer(run_has_ended(run) ? duration_of(run) : UNKNOWN);
    case STATE:
        return value_of_text(state_of(run));
    case STATUS:
        return value_of_integer(status != UNKNOWN && WIFEXITED(status) ? WEXITSTATUS(status) : UNKNOWN);
    case SIGNAL:
        return value_of_integer(status != UNKNOWN && WIFSIGNALED(status) ? WTERMSIG(status) : UNKNOWN);
    case COUNT:
        return value_of_integer(MAX(1, run_number(run, METRIC_JOINED)));
    case FAILED:
        return value_of_integer(failures_of(run));
    case CPU_TIME:
        return value_of_number(cpu_us < 0 ? NAN : (double)cpu_us / MICRO);
    case DEPTH:
        return value_of_integer(run->depth);
    default:
        return value_of_text(source_name(run->best.block->head.origin.source));
    }
}

static struct value get_integer(void *row, int metric)
{
    return value_of_integer(run_number(&((const struct run_row *)row)->run, (enum metric)metric));
}

static struct value get_text(void *row, int metric)
{
    return value_of_text(run_text(&((const struct run_row *)row)->run, (enum metric)metric));
}

static const struct field_spec fields[] = {
    {"host", KIND_TEXT, get_fact, HOST, 0, "The node"},
    {"job", KIND_INTEGER, get_integer, METRIC_JOB, 0, "Its job"},
    {"scheduler", KIND_TEXT, get_text, METRIC_SCHEDULER, 0, "The job's batch system"},
    {"label", KIND_TEXT, get_text, METRIC_JOB_LABEL, 0, "The job's container, or an id that is no number"},
    {"user", KIND_TEXT, get_text, METRIC_USER, 0, "Its user"},
    {"uid", KIND_INTEGER, get_integer, METRIC_UID, 0, "Its real user id"},
    {"gid", KIND_INTEGER, get_integer, METRIC_GID, 0, "Its real group id"},
    {"pid", KIND_INTEGER, get_integer, METRIC_PID, 0, "The process"},
    {"ppid", KIND_INTEGER, get_integer, METRIC_PARENT_PID, 0, "The one that started it"},
    {"tid", KIND_INTEGER, get_integer, METRIC_THREAD_ID, 0, "The thread, in a thread's row"},
    {"cmd", KIND_TEXT, get_fact, COMMAND, 0, "Its name"},
    {"exe program", KIND_TEXT, get_fact, PROGRAM, 0, "The path of its last executable"},
    {"args", KIND_TEXT, get_text, METRIC_ARGUMENTS, 0, "Its arguments, if the site records them"},
    {"env", KIND_TEXT, get_text, METRIC_ENVIRONMENT, 0, "Its environment, likewise"},
    {"start", KIND_TIME, get_fact, START, 0, "When it started"},
    {"end", KIND_TIME, get_fact, END, 0, "When it ended"},
    {"duration", KIND_DURATION, get_fact, DURATION, 0, "The time between"},
    {"state", KIND_TEXT, get_fact, STATE, 0, "running, ok, failed, killed, ended, lost or sum"},
    {"status", KIND_INTEGER, get_fact, STATUS, 0, "Its exit status"},
    {"signal", KIND_INTEGER, get_fact, SIGNAL, 0, "The signal that killed it"},
    {"count", KIND_INTEGER, get_fact, COUNT, 0, "How many processes the row stands for"},
    {"failed", KIND_INTEGER, get_fact, FAILED, 0, "How many of them failed or were killed"},
    {"cputime", KIND_NUMBER(SECONDS, NOT), get_fact, CPU_TIME, FIELD_TIME_SPAN,
     "Its CPU seconds, without its children's"},
    {"res-peak", KIND_COUNT_OF(KIB), get_integer, METRIC_PEAK_RESIDENT_KIB, 0, "Its most resident KiB"},
    {"read", KIND_COUNT_OF(BYTES), get_integer, METRIC_READ_BYTES, 0, "Bytes that it read from storage"},
    {"written", KIND_COUNT_OF(BYTES), get_integer, METRIC_WRITTEN_BYTES, 0, "Bytes that it wrote there"},
    {"depth", KIND_INTEGER, get_fact, DEPTH, 0, "Its level, with --tree"},
    {"source", KIND_TEXT, get_fact, SOURCE, 0, "agent, run or ldms"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "start,job,pid,duration,cputime,res-peak,state,cmd"},
    {"all", "host,job,scheduler,label,user,uid,gid,pid,ppid,tid,cmd,exe,args,env,start,end,duration,state,"
            "status,signal,count,failed,cputime,res-peak,read,written,depth,source"},
    {0},
};

struct run_listing {
    struct answer *answer;
    GArray *held; /* if they must be sorted */
    size_t shown;
};

static void row_clear(gpointer row)
{
    run_clear(&((struct run_row *)row)->run);
    g_free(((struct run_row *)row)->decorated);
}

static bool is_chosen(const struct options *options, const struct run *run)
{
    const GPtrArray *patterns = options_list(options, "program");
    const char *program = program_of(run);
    bool matches = !patterns;
    for (guint i = 0; patterns && program && i < patterns->len; i++) {
        const char *name =
            strchr(patterns->pdata[i], '/') || !strrchr(program, '/') ? program : strrchr(program, '/') + 1;
        matches = matches || text_matches(cursor_of(patterns->pdata[i]), cursor_of(name));
    }
    return matches && (!options_flag(options, "failed") || failures_of(run) > 0) &&
           (!options_flag(options, "running") || (!run_has_ended(run) && !run->is_lost)) &&
           (!options_has(options, "min-runtime") ||
            duration_of(run) >= options_number(options, "min-runtime", 0));
}

static void take_run(void *context, const struct run *run)
{
    struct run_listing *listing = context;
    const struct answer *answer = listing->answer;
    struct run_row row = {*run, NULL};
    if (!is_chosen(answer->request->options, run) || !answer_takes(answer, &row))
        return;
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
    g_free(row.decorated);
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
    struct run_listing listing = {&answer, held, 0};
    answer_begin(&answer);
    answer_section(&answer, NULL);
    runs_find(selection.analysis, &(struct run_search){&selection.filter, options_flag(options, "threads"),
                                                       options_flag(options, "tree"), take_run, &listing});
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
    return filter_takes_user(&selection->filter, record->node, user ? user : "") &&
           filter_takes_process(&selection->filter, ref_number(record, METRIC_JOB),
                                ref_number(record, METRIC_PID), command ? command : "");
}

static bool run_runs(const struct request *request, GError **error)
{
    static const struct field_set file_set = {
        .fields = file_fields, .aliases = file_aliases, .json_default = "all"};
    const struct selection_defaults defaults = {.own_jobs_only = !options_has(request->options, "job")};
    if (!options_flag(request->options, "files"))
        return list_runs(request, &defaults, error);
    for (const struct option_spec *option = run_options; option->name; option++)
        if (strcmp(option->name, "files") != 0 && options_has(request->options, option->name))
            return fail_usage(error, "--%s does not go with --files", option->name);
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
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases, .json_default = "all"},
    .run = run_runs,
};
