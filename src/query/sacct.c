/* jobsight sacct: Slurm's own account of its jobs. */
#include "analysis/allocation_book.h"
#include "base/order.h"
#include "base/text.h"
#include "query/allocation_fields.h"
#include "query/answer.h"
#include "query/selection.h"

#include <inttypes.h>

static const struct option_spec sacct_options[] = {
    {"user", "u", OPTION_LIST, "NAME,...", "Only these users"},
    {"job", "j", OPTION_LIST, "ID,...", "Only these jobs, arrays or heterogeneous jobs"},
    {"state", NULL, OPTION_LIST, "STATE,...", "Only jobs in these states"},
    {"account", NULL, OPTION_LIST, "NAME,...", "Only those of these accounts"},
    {"partition", NULL, OPTION_LIST, "NAME,...", "Only those in these partitions"},
    {"reservation", NULL, OPTION_LIST, "NAME,...", "Only those in these reservations"},
    {"gpu-type", NULL, OPTION_LIST, "TYPE,...", "Only those with these cards, such as a100"},
    {"some-gpu", NULL, OPTION_FLAG, NULL, "Only those with a card"},
    {"no-gpu", NULL, OPTION_FLAG, NULL, "Only those with none"},
    {"min-runtime", NULL, OPTION_DURATION, "T", "Only those that ran at least this long"},
    {"max-runtime", NULL, OPTION_DURATION, "T", "Or at most"},
    {"min-reserved-mem", NULL, OPTION_NATURAL, "GIB", "Only those that asked for at least this"},
    {"max-reserved-mem", NULL, OPTION_NATURAL, "GIB", "Or at most"},
    {"min-reserved-cores", NULL, OPTION_NATURAL, "N", "Only those that asked for at least this"},
    {"max-reserved-cores", NULL, OPTION_NATURAL, "N", "Or at most"},
    {"all", NULL, OPTION_FLAG, NULL, "Ignore those six"},
    {"regular", NULL, OPTION_FLAG, NULL, "Jobs of neither kind below (the default)"},
    {"array", NULL, OPTION_FLAG, NULL, "A table for each array"},
    {"het", NULL, OPTION_FLAG, NULL, "The parts of heterogeneous jobs"},
    {0},
};

struct sacct_row {
    struct analysis *analysis;
    const struct allocation *job;
};

static struct value get_recorded(void *data, int argument)
{
    const struct sacct_row *row = data;
    return allocation_value(row->analysis, row->job, argument);
}

static int64_t number_of(const struct allocation *job, enum metric metric)
{
    return MAX(0, allocation_number(job, metric));
}

enum derived {
    WAIT,
    MAX_RESIDENT,
    USED_CPU,
    REQUESTED_CPU,
    RELATIVE_CPU,
    RELATIVE_MEMORY,
    DERIVED_COUNT,
};

static struct value get_derived(void *data, int which)
{
    const struct allocation *job = ((const struct sacct_row *)data)->job;
    int64_t began_ms = number_of(job, METRIC_BEGAN_AT_MS),
            submitted_ms = number_of(job, METRIC_SUBMITTED_AT_MS);
    double used =
        ((double)number_of(job, METRIC_USER_CPU_MS) + (double)number_of(job, METRIC_SYSTEM_CPU_MS)) /
        SECOND_MS;
    double requested =
        (double)number_of(job, METRIC_REQUESTED_CPUS) * (double)number_of(job, METRIC_ELAPSED_MS) / SECOND_MS;
    double resident = job->steps_resident_kib == UNKNOWN ? NAN : (double)job->steps_resident_kib,
           memory = (double)number_of(job, METRIC_REQUESTED_KIB);
    const double figures[DERIVED_COUNT] = {
        [WAIT] = began_ms && submitted_ms ? (double)(began_ms - submitted_ms) / SECOND_MS : NAN,
        [MAX_RESIDENT] = resident,
        [USED_CPU] = used,
        [REQUESTED_CPU] = requested,
        [RELATIVE_CPU] = requested > 0 ? 100 * used / requested : NAN,
        [RELATIVE_MEMORY] = memory > 0 ? 100 * resident / memory : NAN,
    };
    return value_of_integer(isnan(figures[which]) ? UNKNOWN
                                                  : (int64_t)round(CLAMP(figures[which], -1e18, 1e18)));
}

static const struct field_spec fields[] = {
    {"JobID", KIND_INTEGER, get_recorded, METRIC_JOB, 0, "The job's raw id"},
    {"JobName", KIND_TEXT, get_recorded, METRIC_JOB_NAME, FIELD_SHORT_TEXT, "Its name"},
    {"User", KIND_TEXT, get_recorded, METRIC_USER, 0, "Whose it is"},
    {"Account", KIND_TEXT, get_recorded, METRIC_ACCOUNT, 0, "The account that is charged"},
    {"State", KIND_TEXT, get_recorded, METRIC_JOB_STATE, 0, "Its state"},
    {"Partition", KIND_TEXT, get_recorded, METRIC_PARTITION, 0, "Its partition"},
    {"Reservation", KIND_TEXT, get_recorded, METRIC_RESERVATION, 0, "Its reservation"},
    {"Layout", KIND_TEXT, get_recorded, METRIC_LAYOUT, 0, "How its tasks are laid out"},
    {"NodeList", KIND_TEXT, get_recorded, METRIC_NODE_LIST, 0, "Its nodes"},
    {"Priority", KIND_INTEGER, get_recorded, METRIC_PRIORITY, 0, "Its priority"},
    {"ExitCode", KIND_INTEGER, get_recorded, METRIC_EXIT_CODE, 0, "Its exit status"},
    {"ArrayJobID", KIND_INTEGER, get_recorded, METRIC_ARRAY_JOB, 0, "Its array"},
    {"ArrayTaskID ArrayIndex", KIND_INTEGER, get_recorded, METRIC_ARRAY_TASK, 0, "Its index there"},
    {"HetJobID", KIND_INTEGER, get_recorded, METRIC_HET_JOB, 0, "Its heterogeneous job"},
    {"HetJobOffset", KIND_INTEGER, get_recorded, METRIC_HET_OFFSET, 0, "Its part of that"},
    {"ReqCPUS", KIND_INTEGER, get_recorded, METRIC_REQUESTED_CPUS, 0, "CPUs that it asked for, in all"},
    {"ReqNodes", KIND_INTEGER, get_recorded, METRIC_REQUESTED_NODES, 0, "Nodes that it asked for"},
    {"ReqMem", KIND_COUNT_OF(KIB), get_recorded, METRIC_REQUESTED_KIB, 0, "KiB that it asked for"},
    {"ReqGPUS", KIND_TEXT, get_recorded, ALLOCATION_GPUS, 0, "Its cards, as in a100=2,*=2"},
    {"ReqRes", KIND_TEXT, get_recorded, METRIC_REQUESTED_TRES, 0, "All that it asked for"},
    {"AllocRes", KIND_TEXT, get_recorded, METRIC_ALLOCATED_TRES, 0, "All that it was given"},
    {"Submit", KIND_TIME, get_recorded, METRIC_SUBMITTED_AT_MS, FIELD_ISO, "When it was submitted"},
    {"Start", KIND_TIME, get_recorded, METRIC_BEGAN_AT_MS, FIELD_ISO, "When it started"},
    {"End", KIND_TIME, get_recorded, METRIC_ENDED_AT_MS, FIELD_ISO, "When it ended"},
    {"Elapsed", KIND_COUNT_OF(SECONDS), get_recorded, METRIC_ELAPSED_MS | IN_SECONDS, 0,
     "Seconds that it ran"},
    {"Suspended", KIND_COUNT_OF(SECONDS), get_recorded, METRIC_SUSPENDED_MS | IN_SECONDS, 0,
     "Seconds that it was suspended"},
    {"Timelimit", KIND_COUNT_OF(SECONDS), get_recorded, METRIC_TIME_LIMIT_MS | IN_SECONDS, 0,
     "Seconds that it may run; 0 for no limit"},
    {"Wait", KIND_COUNT_OF(SECONDS), get_derived, WAIT, 0, "Seconds in the queue"},
    {"MaxRSS", KIND_COUNT_OF(KIB), get_derived, MAX_RESIDENT, 0,
     "The most resident KiB of a task in any step"},
    {"UsedCPU", KIND_COUNT_OF(SECONDS), get_derived, USED_CPU, 0, "CPU seconds that it used"},
    {"RequestedCPU", KIND_COUNT_OF(SECONDS), get_derived, REQUESTED_CPU, 0, "ReqCPUS times Elapsed"},
    {"rcpu RelativeCPU", KIND_COUNT_OF(PERCENT), get_derived, RELATIVE_CPU, 0,
     "UsedCPU in percent of RequestedCPU"},
    {"rmem RelativeResidentMem", KIND_COUNT_OF(PERCENT), get_derived, RELATIVE_MEMORY, 0,
     "MaxRSS in percent of ReqMem"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "JobID,JobName,User,Account,rcpu,rmem"},
    {"Default", "JobID,JobName,User,Account,RelativeCPU,RelativeResidentMem"},
    {0},
};

static const struct field_set sacct_fields = {
    .fields = fields,
    .aliases = aliases,
    .json_default = "JobID,JobName,User,Account,State,Partition,NodeList,Submit,Start,End,Elapsed,ReqCPUS,"
                    "ReqMem,ReqGPUS,UsedCPU,MaxRSS,rcpu,rmem",
};

static bool within_limits(const struct allocation *job, const struct options *options)
{
    static const struct {
        const char *lowest, *highest;
        enum metric metric;
        double scale;
    } limits[] = {
        {"min-runtime", "max-runtime", METRIC_ELAPSED_MS, 1},
        {"min-reserved-mem", "max-reserved-mem", METRIC_REQUESTED_KIB, KIB_PER_GIB},
        {"min-reserved-cores", "max-reserved-cores", METRIC_REQUESTED_CPUS, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits) && !options_flag(options, "all"); i++) {
        double value = (double)number_of(job, limits[i].metric) / limits[i].scale;
        double highest = (double)options_number(options, limits[i].highest, 0);
        if (value < (double)options_number(options, limits[i].lowest, 0) || (highest > 0 && value > highest))
            return false;
    }
    return true;
}

static bool is_selected(const struct selection *selection, const struct allocation *job)
{
    const struct options *options = selection->request->options;
    const GArray *ids = selection->filter.jobs;
    int64_t array = number_of(job, METRIC_ARRAY_JOB), het = number_of(job, METRIC_HET_JOB);
    bool is_of_kind = options_flag(options, "array") ? array > 0
                      : options_flag(options, "het") ? het > 0
                                                     : array == 0 && het == 0;
    return is_of_kind &&
           (!ids || ids_have(ids, job->id) || (array > 0 && ids_have(ids, array)) ||
            (het > 0 && ids_have(ids, het))) &&
           !options_flag(options, *allocation_gpus(selection->analysis, job) ? "no-gpu" : "some-gpu") &&
           allocation_passes_flags(selection->analysis, job, options) && within_limits(job, options) &&
           filter_takes_any_host(&selection->filter, allocation_text(job, METRIC_NODE_LIST));
}

static int64_t array_at(const GArray *rows, guint index)
{
    return number_of(g_array_index(rows, struct sacct_row, index).job, METRIC_ARRAY_JOB);
}

static gint compare_arrays(gconstpointer a, gconstpointer b)
{
    const struct allocation *left = ((const struct sacct_row *)a)->job,
                            *right = ((const struct sacct_row *)b)->job;
    int order = ORDER(number_of(left, METRIC_ARRAY_JOB), number_of(right, METRIC_ARRAY_JOB));
    return order ? order : ORDER(number_of(left, METRIC_ARRAY_TASK), number_of(right, METRIC_ARRAY_TASK));
}

static void show_arrays(const struct answer *answer, GArray *rows)
{
    g_array_sort(rows, compare_arrays);
    for (guint first = 0, end = 0; first < rows->len; first = end) {
        while (end < rows->len && array_at(rows, end) == array_at(rows, first))
            end++;
        const struct sacct_row *row = &g_array_index(rows, struct sacct_row, first);
        g_autofree char *title =
            g_strdup_printf("%" PRId64 " array %s %u elements %s", array_at(rows, first), row->job->user,
                            end - first, get_recorded((void *)row, METRIC_JOB_STATE).text);
        g_autoptr(GArray) elements =
            g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *row), row, end - first);
        answer_section(answer, &(struct table_section){
                                   .title = title, .titles_csv = !answer->request->dialect->scales_tables});
        answer_rows(answer, elements);
    }
}

static bool run_sacct(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    if (!options_allow_one(options, "regular array het", error))
        return false;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error) ||
        !selection_open(&selection, NEED_ALLOCATIONS, error))
        return false;
    g_autoptr(AllocationBook) book =
        book_new(selection.analysis, &selection.filter, !request->dialect->has_one_run_for_each_id);
    book_read(book, selection_allocation_window(&selection));
    g_autoptr(GPtrArray) jobs = book_list(book);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct sacct_row));
    for (guint i = 0; i < jobs->len; i++) {
        struct sacct_row row = {selection.analysis, jobs->pdata[i]};
        if (is_selected(&selection, row.job) && answer_takes(&answer, &row))
            g_array_append_val(rows, row);
    }
    answer_begin(&answer);
    if (options_flag(options, "array")) {
        show_arrays(&answer, rows);
    } else {
        answer_section(&answer, NULL);
        answer_rows(&answer, rows);
    }
    answer_end(&answer);
    if (jobs->len == 0)
        warn_empty(&selection, "Slurm jobs");
    else if (rows->len == 0)
        warn_user(request->warner,
                  "none of %u job%s passes the filters; arrays need --array, and heterogeneous jobs --het",
                  jobs->len, text_plural(jobs->len));
    return true;
}

const struct verb verb_sacct = {
    .name = "sacct",
    .operands = "[LOG...]",
    .summary = "List Slurm's account of its jobs",
    .options = (const struct option_spec *const[]){window_options, sacct_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &sacct_fields,
    .privacy = PRIVACY_PERSONAL,
    .run = run_sacct,
};
