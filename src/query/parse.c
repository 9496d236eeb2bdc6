/* jobsight parse: processes' samples with all their fields. */
#include "analysis/sample_streams.h"
#include "base/order.h"
#include "model/block_codec.h"
#include "query/answer.h"
#include "query/selection.h"

static const struct option_spec parse_options[] = {
    {"clean", NULL, OPTION_FLAG, NULL, "A table for each process, with its rates"},
    {"merge-by-host-and-job", NULL, OPTION_FLAG, NULL, "A table for each job on each node"},
    {"merge-by-job", NULL, OPTION_FLAG, NULL, "A table for each job id"},
    {"last", NULL, OPTION_NATURAL, "N", "Only the last N rows of each such table"},
    {0},
};

struct sample_row {
    const char *texts[3]; /* host, user, command */
    struct sample sample;
};

enum {
    HOST,
    USER,
    COMMAND,
    TIME,
    /* The argument of a number's field is its enum sample_number, perhaps plus one of these. */
    NUMBER_BITS = 63,
    IN_THOUSANDS = 64,
    IN_KIB = 128,
    IN_GIB = 256,
};

static struct value get_fact(void *data, int fact)
{
    const struct sample_row *row = data;
    return fact == TIME ? value_of_integer(row->sample.time_ms) : value_of_text(row->texts[fact]);
}

static struct value get_text(void *row, int text)
{
    return value_of_text(((const struct sample_row *)row)->sample.texts[text]);
}

static struct value get_integer(void *row, int argument)
{
    int64_t number = ((const struct sample_row *)row)->sample.numbers[argument & NUMBER_BITS];
    return value_of_integer(number == UNKNOWN ? UNKNOWN
                                              : number / (argument & IN_THOUSANDS ? 1000
                                                          : argument & IN_KIB     ? 1024
                                                                                  : 1));
}

static struct value get_number(void *row, int argument)
{
    int64_t number = ((const struct sample_row *)row)->sample.numbers[argument & NUMBER_BITS];
    return value_of_number(number == UNKNOWN ? NAN
                                             : (double)number / (argument & IN_GIB ? KIB_PER_GIB : MICRO));
}

#define PERCENT_FIELD(names, number, help)                                                                   \
    {                                                                                                        \
        names, KIND_NUMBER(PERCENT, NOT), get_number, number, 0, help                                        \
    }
#define KIB_FIELD(names, number, help)                                                                       \
    {                                                                                                        \
        names, KIND_COUNT_OF(KIB), get_integer, number, 0, help                                              \
    }
#define GIB_FIELD(names, number, help)                                                                       \
    {                                                                                                        \
        names, KIND_NUMBER(GIB, DOWN), get_number, (number) | IN_GIB, 0, help                                \
    }

static const struct field_spec fields[] = {
    {"version v Version", KIND_TEXT, get_text, SAMPLE_VERSION, 0, "Sonar's version"},
    {"localtime Timestamp", KIND_TIME, get_fact, TIME, 0, "The sample's time"},
    {"time", KIND_TIME, get_fact, TIME, FIELD_ISO, "The same, to the second"},
    {"host Hostname", KIND_TEXT, get_fact, HOST, 0, "The node"},
    {"user User", KIND_TEXT, get_fact, USER, 0, "The user"},
    {"cmd Cmd", KIND_TEXT, get_fact, COMMAND, 0, "The process's name"},
    {"job Job", KIND_INTEGER, get_integer, SAMPLE_JOB, 0, "Its job"},
    {"pid Pid", KIND_INTEGER, get_integer, SAMPLE_PID, 0, "Its pid"},
    {"ppid Ppid", KIND_INTEGER, get_integer, SAMPLE_PARENT_PID, 0, "Its parent's"},
    {"cores NumCores Cores", KIND_INTEGER, get_integer, SAMPLE_CORES, 0, "The node's cores"},
    {"threads NumThreads Threads", KIND_INTEGER, get_integer, SAMPLE_THREADS, 0, "Its threads"},
    {"rolledup Rolledup", KIND_INTEGER, get_integer, SAMPLE_ROLLED_UP, 0,
     "How many more processes are summed into it"},
    {"Flags", KIND_INTEGER, get_integer, SAMPLE_IS_HEARTBEAT, 0, "1 for a heartbeat"},
    {"contained InContainer", KIND_BOOLEAN, get_integer, SAMPLE_IN_CONTAINER, 0, "It is in a container"},
    {"cputime_sec CpuTimeSec", KIND_INTEGER, get_integer, SAMPLE_CPU_MS | IN_THOUSANDS, 0,
     "Its CPU seconds so far"},
    PERCENT_FIELD("cpu_pct cpu% CpuPct", SAMPLE_LIFE_PCT_MICRO, "Its mean CPU use so far"),
    PERCENT_FIELD("cpu_util_pct CpuUtilPct", SAMPLE_CPU_PCT_MICRO,
                  "Its CPU use since the sample before; needs --clean or a merge"),
    PERCENT_FIELD("cpu_util_sampled CpuSampledUtilPct", SAMPLE_MOMENT_PCT_MICRO,
                  "Its CPU use in a short moment"),
    KIB_FIELD("cpukib CpuKB", SAMPLE_VIRTUAL_KIB, "Its virtual KiB"),
    KIB_FIELD("RssAnonKB", SAMPLE_RESIDENT_KIB, "Its anonymous resident KiB"),
    KIB_FIELD("MemtotalKB", SAMPLE_NODE_KIB, "The node's KiB"),
    GIB_FIELD("mem_gb", SAMPLE_VIRTUAL_KIB, "Its virtual GiB"),
    GIB_FIELD("res_gb", SAMPLE_RESIDENT_KIB, "Its anonymous resident GiB"),
    GIB_FIELD("memtotal", SAMPLE_NODE_KIB, "The node's GiB"),
    {"gpus Gpus", KIND_GPUS, get_integer, SAMPLE_GPU_SET, 0, "Its cards"},
    PERCENT_FIELD("gpu_pct gpu% GpuPct", SAMPLE_GPU_PCT_MICRO, "Its use of them"),
    PERCENT_FIELD("gpumem_pct gpumem% GpuMemPct", SAMPLE_GPU_MEMORY_PCT_MICRO, "Its use of their memory"),
    KIB_FIELD("gpukib GpuKB", SAMPLE_GPU_KIB, "Its KiB on them"),
    GIB_FIELD("gpumem_gb", SAMPLE_GPU_KIB, "Its GiB on them"),
    {"gpu_status gpufail GpuFail", KIND_INTEGER, get_integer, SAMPLE_GPU_FAILING, 0,
     "Not 0 if they were failing"},
    KIB_FIELD("read DataReadKB", SAMPLE_READ_BYTES | IN_KIB, "KiB that it has read"),
    KIB_FIELD("written DataWrittenKB", SAMPLE_WRITTEN_BYTES | IN_KIB, "KiB that it has written"),
    KIB_FIELD("cancelled DataCancelledKB", SAMPLE_CANCELLED_BYTES | IN_KIB,
              "KiB that it wrote and removed before they were stored"),
    {"minflt", KIND_INTEGER, get_integer, SAMPLE_MINOR_FAULTS, 0, "Its minor page faults"},
    {"majflt", KIND_INTEGER, get_integer, SAMPLE_MAJOR_FAULTS, 0, "Those that read from storage"},
    {"switches", KIND_INTEGER, get_integer, SAMPLE_VOLUNTARY_SWITCHES, 0,
     "Times that its threads went to sleep"},
    {"forced-switches", KIND_INTEGER, get_integer, SAMPLE_FORCED_SWITCHES, 0,
     "Times that they were put off a CPU"},
    {"runnable", KIND_INTEGER, get_integer, SAMPLE_RUNNABLE_TASKS, 0, "Its threads that can run"},
    {"swap", KIND_COUNT_OF(KIB), get_integer, SAMPLE_SWAP_KIB, 0, "Its KiB in swap"},
    {"pss", KIND_COUNT_OF(KIB), get_integer, SAMPLE_PROPORTIONAL_KIB, 0, "Its share of resident KiB"},
    {"open-files", KIND_INTEGER, get_integer, SAMPLE_OPEN_FILES, 0, "Its open descriptors"},
    {"joined", KIND_INTEGER, get_integer, SAMPLE_JOINED, 0, "Of a sum: the processes that are new in it"},
    {"cpus", KIND_INTEGER, get_integer, SAMPLE_ALLOWED_CPUS, 0, "How many CPUs it may use"},
    {"oom-score", KIND_INTEGER, get_integer, SAMPLE_OOM_SCORE, 0, "How likely it is to be killed for memory"},
    {"cpu-min-ms", KIND_INTEGER, get_integer, SAMPLE_LEAST_CPU_MS, 0,
     "Of a sum: the least CPU time of any member since the sample before"},
    {"cpu-max-ms", KIND_INTEGER, get_integer, SAMPLE_MOST_CPU_MS, 0, "The most"},
    {"res-min", KIND_COUNT_OF(KIB), get_integer, SAMPLE_LEAST_RESIDENT_KIB, 0,
     "Of a sum: the least resident KiB of any member"},
    {"res-max", KIND_COUNT_OF(KIB), get_integer, SAMPLE_MOST_RESIDENT_KIB, 0, "The most"},
    {"cpu-list", KIND_TEXT, get_text, SAMPLE_CPU_LIST, 0, "Which CPUs it may use"},
    {"syscall", KIND_TEXT, get_text, SAMPLE_SYSTEM_CALL, 0,
     "The system call in which its first thread waits"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "job,user,cmd"},
    {"Default", "Job,User,Cmd"},
    {"all",
     "version,localtime,host,cores,threads,memtotal,user,pid,job,cmd,cpu_pct,mem_gb,res_gb,gpus,gpu_pct,"
     "gpumem_pct,gpumem_gb,gpu_status,cputime_sec,rolledup,cpu_util_pct"},
    {"All",
     "Version,Timestamp,Hostname,Cores,Threads,MemtotalKB,User,Pid,Ppid,Job,Cmd,CpuPct,CpuKB,RssAnonKB,Gpus,"
     "GpuPct,GpuMemPct,GpuKB,GpuFail,CpuTimeSec,Rolledup,CpuUtilPct"},
    {"details", "time,pid,cmd,minflt,majflt,switches,forced-switches,runnable,cpus,cpu-list,swap,pss,oom-"
                "score,open-files,syscall"},
    {"roundtrip",
     "v,time,host,cores,user,job,pid,cmd,cpu%,cpukib,gpus,gpu%,gpumem%,gpukib,gpufail,cputime_sec,rolledup"},
    {0},
};

struct raw_listing {
    struct answer *answer;
    const struct selection *selection;
    GArray *held; /* if they must be sorted */
    size_t shown;
};

static bool show_record(void *context, const struct record_ref *record)
{
    struct raw_listing *listing = context;
    const struct record_filter *filter = &listing->selection->filter;
    const char *user = ref_text(record, METRIC_USER), *command = ref_text(record, METRIC_COMMAND);
    struct sample_row row = {.texts = {record->node->name, user ? user : "", command ? command : ""}};
    if (!filter_takes_user(filter, record->node, row.texts[USER], ref_batch_job(record)) ||
        !filter_takes_process(filter, ref_number(record, METRIC_JOB), ref_number(record, METRIC_PID),
                              row.texts[COMMAND]))
        return true;
    sample_read(&row.sample, record);
    if (!answer_takes(listing->answer, &row))
        return true;
    listing->shown++;
    if (answer_streams(listing->answer)) {
        answer_row(listing->answer, &row);
        return true;
    }
    struct analysis *analysis = listing->selection->analysis;
    for (int i = HOST; i <= COMMAND; i++)
        row.texts[i] = analysis_name(analysis, row.texts[i]);
    sample_keep_texts(&row.sample, analysis);
    g_array_append_val(listing->held, row);
    return true;
}

static gint compare_sequence(gconstpointer left, gconstpointer right)
{
    int64_t ours = ref_number(left, METRIC_SEQUENCE), theirs = ref_number(right, METRIC_SEQUENCE);
    return ORDER(ours, theirs);
}

static bool show_file(void *context, const struct log_path *log, const GPtrArray *encoded,
                      const struct line_mark *end, GError **error)
{
    (void)log;
    (void)end;
    const struct selection *selection = ((struct raw_listing *)context)->selection;
    const GPtrArray *configs = selection->analysis->configs;
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_free);
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record_ref));
    g_autofree struct node *nodes = g_new0(struct node, encoded->len + 1);
    for (guint i = 0; i < encoded->len; i++) {
        struct block *block = block_decode(encoded->pdata[i], error);
        if (!block)
            return false;
        g_ptr_array_add(blocks, block);
        nodes[i] = (struct node){.cluster = block->head.origin.cluster,
                                 .name = block->head.origin.node,
                                 .config = configs->len > 0 ? configs->pdata[0] : NULL};
        if (filter_takes_node(&selection->filter, &nodes[i]))
            block_list_records(block, &nodes[i], KIND_PROCESS_SAMPLE, selection->window, records);
    }
    g_array_sort(records, compare_sequence);
    for (guint i = 0; i < records->len; i++)
        show_record(context, &g_array_index(records, struct record_ref, i));
    return true;
}

/* Logs come in their own order, repeats and all. A store's samples come by node and time. */
static bool show_raw(struct answer *answer, const struct selection *selection, size_t *shown, GError **error)
{
    g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof(struct sample_row));
    struct raw_listing listing = {answer, selection, held, 0};
    answer_section(answer, NULL);
    for (guint i = 0; i < selection->analysis->nodes->len; i++)
        if (filter_takes_node(&selection->filter, selection->analysis->nodes->pdata[i]))
            records_walk(selection->analysis, selection->analysis->nodes->pdata[i], TOPIC_SAMPLES,
                         KIND_PROCESS_SAMPLE, selection->window, show_record, &listing);
    bool is_whole = true;
    if (selection->logs.is_used) {
        g_autoptr(GArray) logs = log_source_list(&selection->logs, selection->window, selection->filter.hosts,
                                                 NEED_PROCESSES | NEED_LATE_SAMPLES, error);
        struct log_batch batch = {
            .only_processes = true, .keeps_order = true, .context = &listing, .take = show_file};
        is_whole = logs && log_source_run(&selection->logs, &batch, logs, error);
    }
    answer_rows(answer, held);
    *shown = listing.shown;
    return is_whole;
}

struct stream_listing {
    const struct answer *answer;
    size_t *shown;
};

static void show_stream(void *context, const struct sample_stream *stream)
{
    const struct stream_listing *listing = context;
    const struct answer *answer = listing->answer;
    int64_t last = options_number(answer->request->options, "last", 0);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct sample_row));
    for (guint i = 0; i < stream->samples->len; i++) {
        struct sample_row row = {{stream->host, stream->user, stream->command},
                                 g_array_index(stream->samples, struct sample, i)};
        if (answer_takes(answer, &row))
            g_array_append_val(rows, row);
    }
    if (last > 0 && rows->len > last)
        g_array_remove_range(rows, 0, rows->len - (guint)last);
    if (rows->len > 0)
        answer_section(answer, &(struct table_section){.is_stream = true});
    *listing->shown += answer_rows(answer, rows);
}

static bool run_parse(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    bool by_job = options_flag(options, "merge-by-job"),
         by_host = options_flag(options, "merge-by-host-and-job");
    bool is_raw = !by_job && !by_host && !options_flag(options, "clean");
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error) ||
        !selection_open(&selection, is_raw ? 0 : NEED_PROCESSES, error))
        return false;
    answer_begin(&answer);
    size_t shown = 0;
    struct scan_plan plan = selection_plan(&selection, by_job ? GROUP_BY_ID : GROUP_BY_NODE_AND_ID);
    bool is_whole = !is_raw || show_raw(&answer, &selection, &shown, error);
    if (!is_raw)
        sample_streams_walk(selection.analysis, &plan, by_job || by_host, show_stream,
                            &(struct stream_listing){&answer, &shown});
    answer_end(&answer);
    if (is_whole && shown == 0)
        warn_empty(&selection, "samples");
    return is_whole;
}

const struct verb verb_parse = {
    .name = "parse",
    .aliases = "sample",
    .operands = "[LOG...]",
    .summary = "List processes' samples",
    .options = (const struct option_spec *const[]){window_options, record_options, parse_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields =
        &(const struct field_set){
            .fields = fields, .aliases = aliases, .json_default = "All", .is_csv_by_default = true},
    .privacy = PRIVACY_PERSONAL,
    .run = run_parse,
};
