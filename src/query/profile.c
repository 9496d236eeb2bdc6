/* jobsight profile: each of one job's processes, over time. */
#include "query/figures.h"
#include "query/profile_formats.h"
#include "query/selection.h"

#include <inttypes.h>

static const struct option_spec profile_options[] = {
    {"bucket", NULL, OPTION_NATURAL, "N", "Average each N samples"},
    {"max", NULL, OPTION_NUMBER, "M", "Cap figures at M, and zero those over twice M"},
    {0},
};

static struct value get_figure(void *row, int level)
{
    return value_of_number(
        level_in_field_unit((enum level)level, ((struct profile_row *)row)->cell->level[level]));
}

static struct value get_rate(void *row, int amount)
{
    double rate = ((struct profile_row *)row)->cell->level[PROFILE_RATE(amount)];
    return rate_in_field_unit((enum amount)amount, rate);
}

enum fact {
    TIME,
    HOST,
    PID,
    COMMAND,
    PROCESSES,
};

static struct value get_fact(void *data, int fact)
{
    static const struct value blank = {.state = VALUE_BLANK};
    const struct profile_row *row = data;
    const struct profile_cell *cell = row->cell;
    switch (fact) {
    case TIME:
        return row->repeats_time ? blank : value_of_integer(cell->time_ms);
    case HOST:
        return value_of_text(cell->stream->node->name);
    case PID:
        return value_of_integer(cell->stream->pid);
    case COMMAND:
        return value_of_text(cell->stream->command);
    default:
        return row->in_table && cell->processes == 1 ? blank : value_of_integer(cell->processes);
    }
}

static const struct field_spec fields[] = {
    {"time Timestamp", KIND_TIME, get_fact, TIME, 0, "The sample's time"},
    {"host Hostname", KIND_TEXT, get_fact, HOST, 0, "The node"},
    {"pid Pid", KIND_INTEGER, get_fact, PID, 0, "The process"},
    {"cmd Command", KIND_TEXT, get_fact, COMMAND, 0, "Its name"},
    {"nproc NumProcs", KIND_INTEGER, get_fact, PROCESSES, 0, "How many processes Sonar rolled up into it"},
    {"cpu CpuUtilPct", KIND_NUMBER(PERCENT, NEAREST), get_figure, LEVEL_CPU_PCT, 0,
     "CPU use (100 is one core)"},
    {"mem VirtualMemGB", KIND_NUMBER(GIB, NEAREST), get_figure, LEVEL_VIRTUAL_KIB, 0,
     "Virtual data and stack (GiB)"},
    {"res rss ResidentMemGB", KIND_NUMBER(GIB, NEAREST), get_figure, LEVEL_RESIDENT_KIB, 0,
     "Resident memory (GiB)"},
    {"gpu Gpu", KIND_NUMBER(PERCENT, NEAREST), get_figure, LEVEL_GPU_PCT, FIELD_OF_GPUS,
     "GPU use (100 is one card)"},
    {"gpumem GpuMemGB", KIND_NUMBER(GIB, NEAREST), get_figure, LEVEL_GPU_KIB, FIELD_OF_GPUS,
     "GPU memory (GiB)"},
    {"sm Sm", KIND_NUMBER(PERCENT, NEAREST), get_figure, LEVEL_GPU_SM_PCT, FIELD_OF_GPUS,
     "SM activity (100 is all of one card)"},
    RATE_FIELDS(get_rate),
    {"threads Threads", KIND_NUMBER(NONE, NEAREST), get_figure, LEVEL_THREADS, 0, "Threads"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "time,cpu,mem,gpu,gpumem,cmd"},
    {"devices", "sm," RATE_NAMES},
    {"Default", "Timestamp,CpuUtilPct,VirtualMemGB,Gpu,GpuMemGB,Command"},
    {0},
};

static const struct field_set profile_fields = {
    .fields = fields,
    .aliases = aliases,
    .json_default = "time,host,pid,cmd,nproc,cpu,mem,res,gpu,gpumem,threads,devices",
};

static void fit_layout(struct answer *answer, const struct profile *profile)
{
    struct layout *layout = &answer->layout;
    if (layout->has_default_fields && layout->format != FORMAT_TYPED_JSON) {
        bool is_own = layout->dialect->shows_resident_by_default;
        g_autofree char *words = g_strconcat("time,", profile->has_several_nodes ? "host," : "",
                                             is_own ? "cpu,res,gpu,gpumem,pid," : "cpu,mem,gpu,gpumem,",
                                             profile->has_rolled_up ? "nproc," : "", "cmd", NULL);
        layout_set_fields(layout, &profile_fields, words);
    }
    bool any_gpu = false;
    for (guint i = 0; i < profile->cells->len; i++) {
        const struct profile_cell *cell = &g_array_index(profile->cells, struct profile_cell, i);
        any_gpu = any_gpu || cell->level[LEVEL_GPU_PCT] > 0 || cell->level[LEVEL_GPU_KIB] > 0;
        if (i > 0)
            layout_tell_times_apart(layout, cell[-1].row_ms, cell->row_ms);
    }
    if (!any_gpu)
        answer_drop_gpu_fields(answer);
}

static bool show_profile(struct answer *answer, const struct profile *profile, int64_t job, GError **error)
{
    g_autofree struct profile_row *all = g_new0(struct profile_row, profile->cells->len);
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (guint i = 0; i < profile->cells->len; i++) {
        all[i].cell = &g_array_index(profile->cells, struct profile_cell, i);
        if (answer_takes(answer, &all[i]))
            g_ptr_array_add(rows, &all[i]);
    }
    if (rows->len == 0)
        warn_user(answer->request->warner, "no row passes -q");
    fit_layout(answer, profile);
    enum output_format format = answer->layout.format;
    if (format == FORMAT_CSV || format == FORMAT_AWK || format == FORMAT_HTML)
        return profile_show_matrix(answer, profile, rows, error);
    if (format == FORMAT_STRING_JSON) {
        profile_show_points(answer, profile, rows, job);
        return true;
    }
    answer_sort(answer, rows);
    for (guint i = 0; format == FORMAT_FIXED && i < rows->len; i++) {
        struct profile_row *row = rows->pdata[i];
        row->in_table = true;
        row->repeats_time =
            i > 0 && ((struct profile_row *)rows->pdata[i - 1])->cell->row_ms == row->cell->row_ms;
    }
    answer_table(answer, rows);
    return true;
}

static bool run_profile(const struct request *request, GError **error)
{
    struct selection_defaults defaults = {.job_id_drops_root = true,
                                          .dropped_commands = SONAR_HEARTBEAT_COMMAND};
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, &defaults, error))
        return false;
    if (!selection.filter.jobs || selection.filter.jobs->len != 1)
        return fail_usage(error, "profile needs one job, as in --job 1234");
    if (!selection_open(&selection, NEED_PROCESSES, error))
        return false;

    struct scan_plan scan = selection_plan(&selection, GROUP_BY_RULE);
    struct profile_plan plan = {
        .by_minute = request->dialect->profile_is_by_minute,
        .highest = (double)options_number(request->options, "max", 0) / MICRO,
        .rows_per_bucket = (size_t)options_number(request->options, "bucket", 0),
    };
    g_autoptr(Profile) profile = profile_find(selection.analysis, &scan, &plan);
    int64_t job = g_array_index(selection.filter.jobs, int64_t, 0);
    if (profile->cells->len == 0) {
        g_autofree char *what = g_strdup_printf("job %" PRId64, job);
        return fail_empty(&selection, what, error);
    }
    if (profile->namesakes > 0)
        warn_namesakes(request, profile->namesakes + 1);
    return show_profile(&answer, profile, job, error);
}

const struct verb verb_profile = {
    .name = "profile",
    .operands = "[LOG...]",
    .summary = "Show each process of one job, over time",
    .options = (const struct option_spec *const[]){window_options, record_options, profile_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &profile_fields,
    .privacy = PRIVACY_PERSONAL,
    .run = run_profile,
};
