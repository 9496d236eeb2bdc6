#include "query/job_fields.h"

#include "query/job_software.h"

#include "base/text.h"
#include "query/allocation_fields.h"
#include "query/figures.h"

#include <inttypes.h>

/* The argument of a figure's field is its level plus these. */
enum {
    LEVEL_BITS = 15,
    PEAK = 16,
    RELATIVE = 32,
    OF_OWN_CARDS = 64,
};

static struct value get_figure(void *data, int argument)
{
    struct job_row *row = data;
    enum level level = (enum level)(argument & LEVEL_BITS);
    double figure = (argument & PEAK ? totals_peak : totals_average)(&row->job->totals, level);
    if (!(argument & (RELATIVE | OF_OWN_CARDS)))
        return value_of_number(level_in_field_unit(level, figure));
    struct capacity capacity = *job_row_capacity(row);
    if (argument & OF_OWN_CARDS) {
        double own_cards = job_card_count(row->job);
        capacity.gpu_memory_gib =
            capacity.cards > 0 ? capacity.gpu_memory_gib / capacity.cards * own_cards : 0;
        capacity.cards = own_cards;
    }
    return value_of_number(level_relative(level, figure, &capacity));
}

static struct value get_amount(void *data, int amount)
{
    double total = totals_amount(&((struct job_row *)data)->job->totals, (enum amount)amount);
    if (amount == AMOUNT_CPU_MS)
        return value_of_count(total);
    return value_of_number(
        total / (amount == AMOUNT_CPU_MJ || amount == AMOUNT_GPU_MJ ? 1000 : unit_scale(UNIT_GIB)));
}

enum text {
    MARKED_ID,
    USERS,
    COMMANDS,
    CLUSTER,
};

static const char *joined(const GPtrArray *names, char **cache)
{
    if (names->len > 1 && !*cache)
        *cache = names_join(names);
    return names->len > 1 ? *cache : names->pdata[0];
}

static struct value get_text(void *data, int text)
{
    static const char *const marks[2][2] = {{"", ">"}, {"<", "!"}};
    struct job_row *row = data;
    const struct job *job = row->job;
    switch (text) {
    case MARKED_ID:
        if (!row->marked_id)
            row->marked_id =
                g_strdup_printf("%" PRId64 "%s", job->key.id, marks[job->is_primordial][job->is_running]);
        return (struct value){.state = VALUE_KNOWN, .integer = job->key.id, .text = row->marked_id};
    case USERS:
        return value_of_text(joined(job->users, &row->users));
    case COMMANDS:
        return value_of_text(row->commands ? row->commands : (row->commands = job_command_list(job)));
    default:
        return value_of_text(*job->key.cluster ? job->key.cluster : NULL);
    }
}

static struct value get_hosts(void *data, int unused)
{
    (void)unused;
    struct job_row *row = data;
    if (!row->hosts)
        row->hosts = job_hosts(row->job);
    return value_of_names(row->hosts);
}

enum plain {
    ID,
    START,
    END,
    DURATION,
    NOW,
    SAMPLES,
    PRIMORDIAL,
    BORN_LATER,
    RUNNING,
    COMPLETED,
    CLASSIFICATION,
    ZOMBIE,
    GPUS,
    SOME_GPU,
    NO_GPU,
    GPU_FAILING,
    VERBS,
    PLAIN_COUNT,
};

static struct value get_plain(void *data, int plain)
{
    const struct job_row *row = data;
    const struct job *job = row->job;
    const struct totals *totals = &job->totals;
    bool knows_gpus = totals->known & KNOWN_GPU_SET;
    const int64_t plains[PLAIN_COUNT] = {
        [ID] = job->key.id,
        [START] = totals->start_ms,
        [END] = totals->end_ms,
        [DURATION] = totals->end_ms - totals->start_ms,
        [NOW] = row->analysis->now_ms,
        [SAMPLES] = (int64_t)totals->samples,
        [PRIMORDIAL] = job->is_primordial,
        [BORN_LATER] = !job->is_primordial,
        [RUNNING] = job->is_running,
        [COMPLETED] = !job->is_running,
        [CLASSIFICATION] = 2 * job->is_primordial + job->is_running,
        [ZOMBIE] = job->has_zombie,
        [GPUS] = knows_gpus ? totals->gpu_set : UNKNOWN,
        [SOME_GPU] = totals->gpu_set != 0,
        [NO_GPU] = totals->gpu_set == 0,
        [GPU_FAILING] = knows_gpus ? totals->gpu_failing : UNKNOWN,
        [VERBS] = totals->known & KNOWN_VERBS ? totals->uses_verbs : UNKNOWN,
    };
    return value_of_integer(plains[plain]);
}

static struct value get_gpu_time(void *data, int unused)
{
    (void)unused;
    const struct totals *totals = &((struct job_row *)data)->job->totals;
    double duration_s = (double)(totals->end_ms - totals->start_ms) / SECOND_MS;
    return value_of_count(round(totals_average(totals, LEVEL_GPU_PCT) * duration_s / 100) * SECOND_MS);
}

static struct value get_scheduled(void *data, int argument)
{
    struct job_row *row = data;
    return job_row_allocation(row) ? allocation_value(row->analysis, row->allocation, argument)
                                   : (struct value){0};
}

#define SCHEDULED(name, kind, argument, help)                                                                \
    {                                                                                                        \
        name, kind, get_scheduled, argument, FIELD_OF_SCHEDULER, help                                        \
    }

#define AVERAGE_AND_PEAK(short_name, long_name, long_unit, unit, argument, traits, help)                     \
    {short_name "-avg " long_name "Avg" long_unit,                                                           \
     KIND_NUMBER(unit, UP),                                                                                  \
     get_figure,                                                                                             \
     argument,                                                                                               \
     traits,                                                                                                 \
     help ", on average"},                                                                                   \
    {                                                                                                        \
        short_name "-peak " long_name "Peak" long_unit, KIND_NUMBER(unit, UP), get_figure,                   \
            (argument) | PEAK, traits, help ", at its peak"                                                  \
    }

#define RELATIVE_FIGURES(short_name, long_name, argument, help)                                              \
    AVERAGE_AND_PEAK(short_name, long_name, "Pct", PERCENT, argument, FIELD_NEEDS_CAPACITY, help)

const struct field_spec job_use_fields[] = {
    {"job Job", KIND_INTEGER, get_plain, ID, 0, "The scheduler's id, or the pid of the job's first process"},
    {"jobm JobAndMark", KIND_TEXT, get_text, MARKED_ID, 0,
     "The id, with < if it began earlier, > if it is running, ! if both"},
    {"user User", KIND_TEXT, get_text, USERS, 0, "Whose it is"},
    {"cmd Cmd", KIND_TEXT, get_text, COMMANDS, 0, "The names of its processes"},
    {"cluster Cluster", KIND_TEXT, get_text, CLUSTER, 0, "Its cluster"},
    {"host", KIND_HOSTS, get_hosts, 0, FIELD_SHORT_HOSTS, "Its nodes, as a pattern"},
    {"hosts Hosts", KIND_HOSTS, get_hosts, 0, FIELD_SHORT_HOSTS | FIELD_HOST_LIST,
     "The same, but a list in --json"},
    {"start Start", KIND_TIME, get_plain, START, 0, "When it started, or was first sampled"},
    {"end End", KIND_TIME, get_plain, END, 0, "When it was last sampled"},
    {"duration Duration", KIND_DURATION, get_plain, DURATION, 0, "From start to end"},
    {"samples Samples", KIND_INTEGER, get_plain, SAMPLES, 0, "How many samples the figures are from"},
    AVERAGE_AND_PEAK("cpu", "Cpu", "Pct", PERCENT, LEVEL_CPU_PCT, 0, "CPU use, where 100 is one core"),
    AVERAGE_AND_PEAK("mem", "Mem", "GB", GIB, LEVEL_VIRTUAL_KIB, 0, "Virtual data and stack in GiB"),
    AVERAGE_AND_PEAK("res", "ResidentMem", "GB", GIB, LEVEL_RESIDENT_KIB, 0, "Resident memory in GiB"),
    AVERAGE_AND_PEAK("gpu", "Gpu", "Pct", PERCENT, LEVEL_GPU_PCT, FIELD_OF_GPUS,
                     "GPU use, where 100 is one card"),
    AVERAGE_AND_PEAK("gpumem", "GpuMem", "GB", GIB, LEVEL_GPU_KIB, FIELD_OF_GPUS, "GPU memory in GiB"),
    AVERAGE_AND_PEAK("sm", "Sm", "Pct", PERCENT, LEVEL_GPU_SM_PCT, FIELD_OF_GPUS,
                     "SM activity, where 100 is all of one card"),
    AVERAGE_AND_PEAK("thread", "Thread", "", NONE, LEVEL_THREADS, 0, "Threads"),
    RELATIVE_FIGURES("rcpu", "RelativeCpu", LEVEL_CPU_PCT | RELATIVE, "Percent of its nodes' cores"),
    RELATIVE_FIGURES("rmem", "RelativeMem", LEVEL_VIRTUAL_KIB | RELATIVE,
                     "Virtual memory as percent of its nodes' memory"),
    RELATIVE_FIGURES("rres", "RelativeResidentMem", LEVEL_RESIDENT_KIB | RELATIVE,
                     "Resident memory as percent of its nodes'"),
    RELATIVE_FIGURES("rgpu", "RelativeGpu", LEVEL_GPU_PCT | RELATIVE, "Percent of its nodes' cards"),
    RELATIVE_FIGURES("rgpumem", "RelativeGpuMem", LEVEL_GPU_KIB | RELATIVE,
                     "Percent of its nodes' GPU memory"),
    RELATIVE_FIGURES("sgpu", "OccupiedRelativeGpu", LEVEL_GPU_PCT | OF_OWN_CARDS,
                     "Percent of the cards that it used"),
    RELATIVE_FIGURES("sgpumem", "OccupiedRelativeGpuMem", LEVEL_GPU_KIB | OF_OWN_CARDS,
                     "Percent of those cards' memory"),
    {"cputime CpuTime", KIND_DURATION, get_amount, AMOUNT_CPU_MS, 0, "CPU time of all its processes"},
    {"gputime GpuTime", KIND_DURATION, get_gpu_time, 0, 0, "Average GPU use times its duration"},
    {"read ReadGB", KIND_NUMBER(GIB, NEAREST), get_amount, AMOUNT_READ_BYTES, 0, "GiB read from storage"},
    {"written WrittenGB", KIND_NUMBER(GIB, NEAREST), get_amount, AMOUNT_WRITTEN_BYTES, 0,
     "GiB written to storage"},
    {"sent SentGB", KIND_NUMBER(GIB, NEAREST), get_amount, AMOUNT_SENT_BYTES, 0,
     "GiB sent to other nodes over TCP"},
    {"received ReceivedGB", KIND_NUMBER(GIB, NEAREST), get_amount, AMOUNT_RECEIVED_BYTES, 0,
     "GiB received from them"},
    {"verbs Verbs", KIND_BOOLEAN, get_plain, VERBS, 0, "It opened an RDMA adapter"},
    {"cpuenergy CpuEnergy", KIND_NUMBER(NONE, NEAREST), get_amount, AMOUNT_CPU_MJ, 0,
     "Its share of the CPUs' and memory's energy, in joules"},
    {"gpuenergy GpuEnergy", KIND_NUMBER(NONE, NEAREST), get_amount, AMOUNT_GPU_MJ, 0,
     "Its share of the cards' energy, in joules"},
    {"gpus Gpus", KIND_GPUS, get_plain, GPUS, 0, "The cards that it used"},
    {"gpufail GpuFail", KIND_INTEGER, get_plain, GPU_FAILING, 0, "1 if a card failed while it ran"},
    {"SomeGpu", KIND_BOOLEAN, get_plain, SOME_GPU, 0, "It was seen on a card, even an idle one"},
    {"NoGpu", KIND_BOOLEAN, get_plain, NO_GPU, 0, "It was not"},
    {"Running", KIND_BOOLEAN, get_plain, RUNNING, 0, "It is in the last sample of one of its nodes"},
    {"Completed", KIND_BOOLEAN, get_plain, COMPLETED, 0, "It is not"},
    {"Primordial", KIND_BOOLEAN, get_plain, PRIMORDIAL, 0, "It is in the first sample of its nodes"},
    {"BornLater", KIND_BOOLEAN, get_plain, BORN_LATER, 0, "It is not"},
    {"classification Classification", KIND_INTEGER, get_plain, CLASSIFICATION, 0,
     "2 if primordial, plus 1 if running"},
    {"Zombie", KIND_BOOLEAN, get_plain, ZOMBIE, 0, "It has a defunct process"},
    {"now Now", KIND_TIME, get_plain, NOW, 0, "The present time"},
    SCHEDULED("Account", KIND_TEXT, METRIC_ACCOUNT, "The account that Slurm charges"),
    SCHEDULED("JobName", KIND_TEXT, METRIC_JOB_NAME, "Its name"),
    SCHEDULED("State", KIND_TEXT, METRIC_JOB_STATE, "Its state"),
    SCHEDULED("Partition", KIND_TEXT, METRIC_PARTITION, "Its partition"),
    SCHEDULED("Reservation", KIND_TEXT, METRIC_RESERVATION, "Its reservation"),
    SCHEDULED("Layout", KIND_TEXT, METRIC_LAYOUT, "How its tasks are laid out"),
    SCHEDULED("NodeList", KIND_TEXT, METRIC_NODE_LIST, "The nodes that it was given"),
    SCHEDULED("Priority", KIND_INTEGER, METRIC_PRIORITY, "Its priority"),
    SCHEDULED("ExitCode", KIND_INTEGER, METRIC_EXIT_CODE, "Its exit status"),
    SCHEDULED("Submit", KIND_TIME, METRIC_SUBMITTED_AT_MS, "When it was submitted"),
    SCHEDULED("Time", KIND_TIME, ALLOCATION_TIME, "When Slurm's record was taken"),
    SCHEDULED("Version", KIND_TEXT, METRIC_SONAR_VERSION, "The version of Sonar that took it"),
    SCHEDULED("TimelimitRaw", KIND_DURATION, METRIC_TIME_LIMIT_MS, "Its time limit"),
    SCHEDULED("ElapsedRaw", KIND_COUNT_OF(SECONDS), METRIC_ELAPSED_MS | IN_SECONDS, "Seconds that it ran"),
    SCHEDULED("Suspended", KIND_COUNT_OF(SECONDS), METRIC_SUSPENDED_MS | IN_SECONDS,
              "Seconds that it was suspended"),
    SCHEDULED("UserCPU", KIND_COUNT_OF(SECONDS), METRIC_USER_CPU_MS | IN_SECONDS, "CPU seconds in user mode"),
    SCHEDULED("SystemCPU", KIND_COUNT_OF(SECONDS), METRIC_SYSTEM_CPU_MS | IN_SECONDS,
              "CPU seconds in the kernel"),
    SCHEDULED("AveCPU", KIND_COUNT_OF(SECONDS), METRIC_AVERAGE_CPU_MS | IN_SECONDS,
              "Its tasks' mean CPU seconds"),
    SCHEDULED("MinCPU", KIND_COUNT_OF(SECONDS), METRIC_MIN_CPU_MS | IN_SECONDS,
              "Its tasks' least CPU seconds"),
    SCHEDULED("ReqMem", KIND_COUNT_OF(KIB), METRIC_REQUESTED_KIB, "KiB that it asked for"),
    SCHEDULED("MaxRSS", KIND_COUNT_OF(KIB), METRIC_MAX_RESIDENT_KIB, "Its tasks' most resident KiB"),
    SCHEDULED("AveRSS", KIND_COUNT_OF(KIB), METRIC_AVERAGE_RESIDENT_KIB, "Its tasks' mean resident KiB"),
    SCHEDULED("MaxVMSize", KIND_COUNT_OF(KIB), METRIC_MAX_VIRTUAL_KIB, "Its tasks' most virtual KiB"),
    SCHEDULED("AveVMSize", KIND_COUNT_OF(KIB), METRIC_AVERAGE_VIRTUAL_KIB, "Its tasks' mean virtual KiB"),
    SCHEDULED("AveDiskRead", KIND_COUNT_OF(KIB), METRIC_AVERAGE_READ_KIB, "Its tasks' mean KiB read"),
    SCHEDULED("AveDiskWrite", KIND_COUNT_OF(KIB), METRIC_AVERAGE_WRITTEN_KIB, "Its tasks' mean KiB written"),
    SCHEDULED("ReqCPUS", KIND_INTEGER, METRIC_REQUESTED_CPUS, "CPUs that it asked for"),
    SCHEDULED("ReqNodes", KIND_INTEGER, METRIC_REQUESTED_NODES, "Nodes that it asked for"),
    SCHEDULED("ReqGPUS", KIND_TEXT, ALLOCATION_GPUS, "Its cards, as in a100=2,*=2"),
    SCHEDULED("ArrayJobID", KIND_INTEGER, METRIC_ARRAY_JOB, "Its array"),
    SCHEDULED("ArrayTaskID", KIND_INTEGER, METRIC_ARRAY_TASK, "Its index there"),
    SCHEDULED("HetJobID", KIND_INTEGER, METRIC_HET_JOB, "Its heterogeneous job"),
    SCHEDULED("HetJobOffset", KIND_INTEGER, METRIC_HET_OFFSET, "Its part of that"),
    SCHEDULED("JobStep ArrayStep HetStep", KIND_TEXT, METRIC_JOB_STEP,
              "Empty, since the record is the job's own"),
    {0},
};

#define BOTH_FIGURES(short_name, long_name, long_unit)                                                       \
    {short_name, short_name "-avg," short_name "-peak"},                                                     \
    {                                                                                                        \
        long_name, long_name "Avg" long_unit "," long_name "Peak" long_unit                                  \
    }

static const struct field_alias aliases[] = {
    BOTH_FIGURES("cpu", "Cpu", "Pct"),
    BOTH_FIGURES("rcpu", "RelativeCpu", "Pct"),
    BOTH_FIGURES("mem", "Mem", "GB"),
    BOTH_FIGURES("rmem", "RelativeMem", "Pct"),
    BOTH_FIGURES("res", "ResidentMem", "GB"),
    BOTH_FIGURES("rres", "RelativeResidentMem", "Pct"),
    BOTH_FIGURES("gpu", "Gpu", "Pct"),
    BOTH_FIGURES("rgpu", "RelativeGpu", "Pct"),
    BOTH_FIGURES("sgpu", "OccupiedRelativeGpu", "Pct"),
    BOTH_FIGURES("gpumem", "GpuMem", "GB"),
    BOTH_FIGURES("rgpumem", "RelativeGpuMem", "Pct"),
    BOTH_FIGURES("sgpumem", "OccupiedRelativeGpuMem", "Pct"),
    BOTH_FIGURES("sm", "Sm", "Pct"),
    {"devices", "sm,read,written,sent,received,verbs,cpuenergy,gpuenergy"},
    {"eff", "cpu-eff,mem-eff,gpu-eff,time-eff"},
    {"wasted", "wasted-cpu-hours,wasted-gpu-hours,wasted-mem-hours"},
    {"req", "req-nodes,req-cpus,req-mem,req-gpus,req-time"},
    {"software", "application,framework,discipline,task"},
    {"threads", "thread-avg,thread-peak"},
    {"Threads", "ThreadAvg,ThreadPeak"},
    {"std", "jobm,user,duration,host"},
    {"Std", "JobAndMark,User,Duration,Hosts"},
    {"default", "std,cpu,mem,gpu,gpumem,cmd"},
    {"Default", "Std,Cpu,Mem,Gpu,GpuMem,Cmd"},
    {"all",
     "jobm,job,user,duration,duration/sec,start,start/sec,end,end/sec,cpu,rcpu,mem,rmem,res,rres,gpu,rgpu,"
     "sgpu,gpumem,rgpumem,sgpumem,threads,gpus,gpufail,cmd,host,now,now/sec,classification,cputime/sec,"
     "cputime,gputime/sec,gputime"},
    {"All",
     "JobAndMark,Job,User,Duration,Duration/sec,Start,Start/sec,End,End/sec,Cpu,RelativeCpu,Mem,RelativeMem,"
     "ResidentMem,RelativeResidentMem,Gpu,RelativeGpu,OccupiedRelativeGpu,GpuMem,RelativeGpuMem,"
     "OccupiedRelativeGpuMem,Threads,Gpus,GpuFail,Cmd,Hosts,Now,Now/sec,Classification,CpuTime/sec,CpuTime,"
     "GpuTime/sec,GpuTime,SomeGpu,NoGpu,Running,Completed,Zombie,Primordial,BornLater"},
    {0},
};

const struct field_set job_fields = {
    .fields = job_use_fields,
    .more = (const struct field_spec *const[]){job_fact_fields, job_software_fields, NULL},
    .aliases = aliases,
    .own_default = "jobm,user,start,duration,host,cpu,res,gpu,gpumem,cmd",
    .facts_default = "job,user,runtime,cpu-eff,mem-eff,gpu-eff,wasted-cpu-hours,wasted-gpu-hours,findings",
    .json_default = "job,user,cluster,host,hosts,start,end,duration,cputime,cpu,mem,res,gpu,gpumem,gpus,"
                    "devices,cmd,Running",
};
