#include "query/run_row.h"

#include "base/text.h"
#include "software/packages.h"

#include <sys/wait.h>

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
        return value_of_text(*run->best.node->name ? run->best.node->name : NULL);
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

static struct value get_part(void *data, int part)
{
    struct run_row *row = data;
    if (!row->has_setup)
        row->setup = census_setup_of_run(row->census, &row->run);
    row->has_setup = true;
    const char *text = row->setup ? row->setup->parts[part] : NULL;
    if (part < SETUP_FIRST_LIST || !row->setup)
        return value_of_text(text);
    char **spelt = &row->lists[part - SETUP_FIRST_LIST];
    return value_of_text(*spelt = *spelt                   ? *spelt
                                  : part == SETUP_PACKAGES ? packages_spell(text)
                                                           : list_spell(text));
}

void run_row_clear_texts(struct run_row *row)
{
    g_clear_pointer(&row->decorated, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(row->lists); i++)
        g_clear_pointer(&row->lists[i], g_free);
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
    {"source", KIND_TEXT, get_fact, SOURCE, 0, "agent, run, ldms or xalt"},
    {"script", KIND_TEXT, get_part, SETUP_SCRIPT, 0, "What an interpreter ran"},
    {"build-id", KIND_TEXT, get_part, SETUP_BINARY, 0, "Of its executable"},
    {"compiler", KIND_TEXT, get_part, SETUP_COMPILER, 0, "What made that"},
    {"language", KIND_TEXT, get_part, SETUP_LANGUAGE, 0, "Of its script, or else of its executable"},
    {"container", KIND_TEXT, get_part, SETUP_CONTAINER, 0, "Its image, or else its runtime"},
    {"libraries", KIND_TEXT, get_part, SETUP_LIBRARIES, 0, "Those that it loaded"},
    {"packages", KIND_TEXT, get_part, SETUP_PACKAGES, 0, "Those that it imported or is from"},
    {"modules", KIND_TEXT, get_part, SETUP_MODULES, 0, "Those that were loaded"},
    {"tasks", KIND_INTEGER, get_integer, METRIC_TASKS, 0, "The size of its MPI launch, or 1"},
    {"threads", KIND_INTEGER, get_integer, METRIC_THREADS, 0, "The most that it had or asked for"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "start,job,pid,duration,cputime,res-peak,state,cmd"},
    {"all", "host,job,scheduler,label,user,uid,gid,pid,ppid,tid,cmd,exe,args,env,start,end,duration,state,"
            "status,signal,count,failed,cputime,res-peak,read,written,depth,source,software"},
    {"software", "script,build-id,compiler,language,container,libraries,packages,modules,tasks,threads"},
    {0},
};

const struct field_set run_fields = {.fields = fields, .aliases = aliases, .json_default = "all"};

bool run_is_chosen(const struct options *options, const struct run *run)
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
