#include "query/software_fields.h"

#define HOUR_US (HOUR_MS * 1000.0)

enum figure {
    NAME = USAGES,
    VERSION,
    KIND,
    PATH,
    OBJECTION,
    BAR,
    JOBS,
    USERS,
    BINARIES,
    THREADS,
    TASKS,
    LAST,
    LOADED,
    ALLOCATED_NODES,
    MPI_RUNS,
    MPI_CORES,
    SHARE,
};

static struct value get_text(void *row, int figure)
{
    static const char full_bar[LONGEST_BAR + 1] = "####################";
    const struct software_line *line = row;
    const struct software_name *name = &line->group->name;
    return value_of_text(figure == NAME      ? name->name
                         : figure == VERSION ? name->version
                         : figure == KIND    ? name->kind
                         : figure == PATH    ? name->path
                         : figure == BAR     ? full_bar + LONGEST_BAR - line->bar_length
                                             : line->group->objection);
}

static struct value get_part(void *row, int breakdown)
{
    const struct software_line *line = row;
    struct value value = value_of_text((int)line->breakdown == breakdown ? line->group->part : NULL);
    value.integer = line->group->part_order;
    return value;
}

static int64_t whole(double count)
{
    return (int64_t)fmin(round(fmax(0, count)), 1e18);
}

static struct value get_count(void *row, int figure)
{
    const struct software_line *line = row;
    const struct software_group *group = line->group;
    switch (figure) {
    /* A run is counted when it ends, but each job that is there has had one. */
    case USAGE_RUNS:
    case USAGE_PROCESSES:
        return value_of_integer(MAX(whole(group->usage[figure]), (int64_t)group->jobs));
    case JOBS:
        return value_of_integer((int64_t)group->jobs);
    case USERS:
        return value_of_integer(g_hash_table_size(group->users));
    case BINARIES:
        return value_of_integer(g_hash_table_size(group->binaries));
    case MPI_RUNS:
        return value_of_integer(MAX(whole(group->mpi_runs), group->tasks > 1));
    case LOADED:
        return value_of_integer(line->loaded_runs);
    case LAST:
        return value_of_integer(group->last_day_ms);
    default:
        return value_of_integer((figure == TASKS ? group->tasks : group->threads) > 0
                                    ? (figure == TASKS ? group->tasks : group->threads)
                                    : UNKNOWN);
    }
}

static struct value get_number(void *row, int figure)
{
    const struct software_line *line = row;
    const struct software_group *group = line->group;
    double us = figure < USAGES       ? group->usage[figure]
                : figure == MPI_CORES ? group->mpi_core_us
                                      : group->allocated_node_us;
    return value_of_number(figure == SHARE ? line->share * 100 : group->jobs == 0 ? 0 : us / HOUR_US);
}

#define HOURS(names, figure, traits, help)                                                                   \
    {                                                                                                        \
        names, KIND_NUMBER(NONE, HUNDREDTHS), get_number, figure, traits, help                               \
    }

static const struct field_spec fields[] = {
    {"name", KIND_TEXT, get_text, NAME, 0, "Of the program, module or whatever is counted"},
    {"version", KIND_TEXT, get_text, VERSION, 0, "Of a package or compiler"},
    {"kind", KIND_TEXT, get_text, KIND, 0, "Of a package: python, r, conda and so on"},
    {"path", KIND_TEXT, get_text, PATH, 0, "Where it is, if that is one place; a function's library"},
    {"unwanted", KIND_TEXT, get_text, OBJECTION, 0, "What a rule of the site's has against it"},
    {"user", KIND_TEXT, get_part, PER_USER, 0, "With --per user"},
    {"project", KIND_TEXT, get_part, PER_PROJECT, 0, "With --per project"},
    {"size", KIND_TEXT, get_part, PER_SIZE, 0, "With --per size: the tasks of a run"},
    {"month", KIND_TEXT, get_part, PER_MONTH, 0, "With --per month"},
    {"runs", KIND_INTEGER, get_count, USAGE_RUNS, 0, "How often it was run. All ranks of a launch are one"},
    {"processes", KIND_INTEGER, get_count, USAGE_PROCESSES, 0, "The same with each rank counted"},
    {"jobs", KIND_INTEGER, get_count, JOBS, 0, "In how many jobs"},
    {"users", KIND_INTEGER, get_count, USERS, 0, "By how many users"},
    {"binaries", KIND_INTEGER, get_count, BINARIES, 0, "Distinct executables"},
    HOURS("core_hours core-hours", USAGE_CORE_US, 0, "Its tasks times their duration, as XALT counts"),
    HOURS("cpu_hours cpu-hours", USAGE_CPU_US, 0, "CPU time, as measured"),
    HOURS("node_hours node-hours", USAGE_NODE_US, 0, "The time for which it ran on each node of each job"),
    HOURS("gpu_hours gpu-hours", USAGE_GPU_US, FIELD_OF_GPUS, "The time for which cards worked for it"),
    HOURS("allocated_core_hours allocated-core-hours", USAGE_ALLOCATED_CORE_US, 0,
          "Its part of the CPUs that its batch jobs held"),
    HOURS("allocated_node_hours allocated-node-hours", ALLOCATED_NODES, 0, "Its part of their nodes"),
    HOURS("allocated_gpu_hours allocated-gpu-hours", USAGE_ALLOCATED_GPU_US, FIELD_OF_GPUS,
          "Its part of their cards"),
    {"share", KIND_NUMBER(PERCENT, HUNDREDTHS), get_number, SHARE, 0, "Percent of all use of the cluster"},
    {"mpi_runs", KIND_INTEGER, get_count, MPI_RUNS, 0, "The runs that had several tasks"},
    HOURS("mpi_core_hours mpi-core-hours", MPI_CORES, 0, "Their core-hours"),
    {"tasks", KIND_INTEGER, get_count, TASKS, 0, "The most in one run"},
    {"threads", KIND_INTEGER, get_count, THREADS, 0, "The most that one process had or asked for"},
    {"last", KIND_TIME, get_count, LAST, FIELD_DATE, "The last day on which it ran"},
    {"loaded", KIND_INTEGER, get_count, LOADED, 0, "With --unused: the jobs that had the module loaded"},
    {"histogram", KIND_TEXT, get_text, BAR, 0, "A bar as long as its share"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "name,runs,jobs,users,binaries,core_hours,cpu_hours,gpu_hours,share"},
    {"allocated", "allocated_core_hours,allocated_node_hours,allocated_gpu_hours"},
    {"all",
     "name,version,kind,path,unwanted,user,project,size,month,runs,processes,jobs,users,binaries,core_hours,"
     "cpu_hours,node_hours,gpu_hours,allocated,share,mpi_runs,mpi_core_hours,tasks,threads,last,loaded"},
    {0},
};

const struct field_set software_fields = {.fields = fields, .aliases = aliases, .json_default = "all"};
