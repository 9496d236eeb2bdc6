/* The fields that set what a job used against what it asked for. Rules are written in them. */
#include "query/figures.h"
#include "query/job_fields.h"

static struct value get_number(void *row, int fact)
{
    return value_of_number(job_fact(job_row_facts(row), (enum fact)fact));
}

static struct value get_count(void *row, int fact)
{
    return value_of_count(job_fact(job_row_facts(row), (enum fact)fact));
}

enum text {
    OUTCOME,
    REQUEST,
    NAME,
    PARTITION,
    IDLE_HOSTS,
    CARD_MODEL,
    SMALLER_CARD,
    SLOW_STORAGE,
    FAST_STORAGE
};

static struct value get_text(void *row, int text)
{
    struct job_facts *facts = job_row_facts(row);
    switch (text) {
    case OUTCOME:
        return value_of_text(job_outcome(facts));
    case REQUEST:
        return value_of_text(job_request_source(facts));
    case NAME:
        return value_of_text(job_name(facts));
    case PARTITION:
        return value_of_text(job_partition(facts));
    case IDLE_HOSTS:
        job_fact(facts, FACT_IDLE_NODES);
        return value_of_text(facts->idle_hosts);
    case CARD_MODEL:
        job_fact(facts, FACT_CARD_KIB);
        return value_of_text(facts->card_model);
    case SMALLER_CARD:
        return value_of_text(job_smaller_card(facts));
    case SLOW_STORAGE:
        job_fact(facts, FACT_SLOW_BYTES_S);
        return value_of_text(facts->slow_storage);
    default:
        return value_of_text(facts->site->settings->fast_storage);
    }
}

static struct value get_batch(void *row, int needs_record)
{
    return value_of_integer((((struct job_row *)row)->job->is_batch && !needs_record) ||
                            job_row_allocation(row));
}

static struct value get_wrong_cluster(void *data, int unused)
{
    (void)unused;
    struct job_row *row = data;
    const struct allocation *allocation = job_row_allocation(row);
    return value_of_integer(allocation &&
                            project_book_forbids(job_context_projects(row->context),
                                                 allocation_text(allocation, METRIC_ACCOUNT),
                                                 row->job->key.cluster, row->job->totals.start_ms));
}

static struct value get_findings(void *data, int unused)
{
    (void)unused;
    struct job_row *row = data;
    const GArray *findings = job_row_findings(row);
    if (row->finding_names)
        return value_of_text(row->finding_names);
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < findings->len; i++)
        if (g_array_index(findings, struct finding, i).severity != SEVERITY_VERDICT)
            g_string_append(g_string_append(names, i ? "," : ""),
                            g_array_index(findings, struct finding, i).rule->name);
    return value_of_text(row->finding_names = g_string_free(names, FALSE));
}

static struct value get_severity(void *row, int unused)
{
    (void)unused;
    const GArray *findings = job_row_findings(row);
    enum severity worst =
        findings->len > 0 ? g_array_index(findings, struct finding, 0).severity : SEVERITY_VERDICT;
    return (struct value){.state = VALUE_KNOWN,
                          .integer = worst + 1,
                          .text = worst == SEVERITY_VERDICT ? "" : severity_name(worst)};
}

static struct value get_verdict(void *row, int unused)
{
    (void)unused;
    const GArray *findings = job_row_findings(row);
    const struct finding *last =
        findings->len > 0 ? &g_array_index(findings, struct finding, findings->len - 1) : NULL;
    return value_of_text(last && last->severity == SEVERITY_VERDICT ? last->rule->name : NULL);
}

#define TEXT(name, text, help)                                                                               \
    {                                                                                                        \
        name, KIND_TEXT, get_text, text, FIELD_OF_FACTS, help                                                \
    }
#define FLAG(name, fact, help)                                                                               \
    {                                                                                                        \
        name, KIND_BOOLEAN, get_count, FACT_##fact, FIELD_OF_FACTS, help                                     \
    }
#define COUNT(name, unit, fact, help)                                                                        \
    {                                                                                                        \
        name, KIND_COUNT_OF(unit), get_count, FACT_##fact, FIELD_OF_FACTS, help                              \
    }
#define SPAN(name, fact, help)                                                                               \
    {                                                                                                        \
        name, KIND_DURATION, get_count, FACT_##fact, FIELD_OF_FACTS, help                                    \
    }
#define PERCENT(name, fact, help)                                                                            \
    {                                                                                                        \
        name, KIND_NUMBER(PERCENT, NEAREST), get_number, FACT_##fact, FIELD_OF_FACTS, help                   \
    }
#define NUMBER(name, fact, help)                                                                             \
    {                                                                                                        \
        name, KIND_NUMBER(NONE, HUNDREDTHS), get_number, FACT_##fact, FIELD_OF_FACTS, help                   \
    }

const struct field_spec job_fact_fields[] = {
    {"findings", KIND_TEXT, get_findings, 0, FIELD_OF_FACTS | FIELD_OF_RULES,
     "The rules that hold for it, root causes only"},
    {"severity", KIND_TEXT, get_severity, 0, FIELD_OF_FACTS | FIELD_OF_RULES,
     "That of the worst: warning, note or empty"},
    {"verdict", KIND_TEXT, get_verdict, 0, FIELD_OF_FACTS | FIELD_OF_RULES,
     "Whether it could use a larger machine"},
    TEXT("outcome", OUTCOME, "How it ended, such as completed, failed, timeout or running"),
    TEXT("name", NAME, "Its name in the queue"),
    TEXT("partition", PARTITION, "Its partition"),
    {"batch", KIND_BOOLEAN, get_batch, false, FIELD_OF_FACTS, "A scheduler started it"},
    {"accounted", KIND_BOOLEAN, get_batch, true, FIELD_OF_FACTS,
     "The store has the scheduler's record of it"},
    {"wrong-cluster", KIND_BOOLEAN, get_wrong_cluster, 0, FIELD_OF_FACTS,
     "Its project's grants are all for other clusters"},
    FLAG("interactive", IS_INTERACTIVE, "It is a shell or a portal's session in the queue"),
    FLAG("gpu-job", IS_GPU_JOB, "It was given a card, or used one"),
    SPAN("runtime", RUN_MS, "The time that it ran, without any suspension"),
    COUNT("runs", NONE, RUNS, "How often Slurm has started it"),
    NUMBER("earlier-cpu-hours", EARLIER_CPU_HOURS, "The CPU hours of its runs before this one"),
    COUNT("short-jobs", NONE, SHORT_JOBS, "Its user's jobs of under an hour within 12 hours of it"),
    PERCENT("covered", COVERED_PCT, "Percent of its time that samples cover"),
    TEXT("request", REQUEST, "Where its request is from: scheduler, cgroup, affinity or share"),
    NUMBER("req-cpus", CPUS, "The CPUs that it was given, counted in hardware threads"),
    COUNT("req-mem", KIB, KIB, "The KiB of memory, on all its nodes"),
    COUNT("req-node-mem", KIB, KIB_PER_NODE, "The same on each"),
    COUNT("req-gpus", NONE, GPUS, "The cards"),
    COUNT("req-nodes", NONE, NODES, "The nodes"),
    SPAN("req-time", LIMIT_MS, "Its time limit"),
    COUNT("tasks", NONE, TASKS, "The most tasks in one of its steps"),
    NUMBER("usable-cpus", USABLE_CPUS, "The CPUs that it could run on"),
    NUMBER("node-cpus", NODE_CPUS, "The CPUs of one of its nodes"),
    COUNT("node-mem", KIB, NODE_KIB, "The KiB of one"),
    NUMBER("node-gpus", NODE_GPUS, "The cards of one"),
    COUNT("threads-per-core", NONE, THREADS_PER_CORE, "How many of those CPUs are one core"),
    FLAG("whole-nodes", HAS_WHOLE_NODES, "It had its nodes to itself"),
    COUNT("fewest-nodes", NONE, FEWEST_NODES, "How few would hold its CPUs and its need of memory"),
    PERCENT("cpu-eff", CPU_EFFICIENCY, "Its CPU time in percent of req-cpus times runtime"),
    PERCENT("mem-eff", MEMORY_EFFICIENCY, "mem-need in percent of req-node-mem"),
    {"gpu-eff", KIND_NUMBER(PERCENT, NEAREST), get_number, FACT_GPU_EFFICIENCY,
     FIELD_OF_FACTS | FIELD_OF_GPUS, "Percent of the time that its cards worked for it"},
    PERCENT("time-eff", TIME_EFFICIENCY, "runtime in percent of req-time"),
    NUMBER("wasted-cpu-hours", WASTED_CPU_HOURS, "Idle CPUs times hours"),
    {"wasted-gpu-hours", KIND_NUMBER(NONE, HUNDREDTHS), get_number, FACT_WASTED_GPU_HOURS,
     FIELD_OF_FACTS | FIELD_OF_GPUS, "Idle cards times hours"},
    NUMBER("wasted-mem-hours", WASTED_GIB_HOURS, "GiB above its peak, times hours"),
    NUMBER("busy-cores", BUSY_CORES, "CPUs that were busy, on average"),
    NUMBER("runnable", RUNNABLE, "Its threads that were ready to run, on average"),
    NUMBER("node-load", NODE_LOAD, "The mean load of its most loaded node, whoever caused it"),
    COUNT("idle-nodes", NONE, IDLE_NODES, "Nodes on which it did nothing"),
    TEXT("idle-hosts", IDLE_HOSTS, "Their names"),
    PERCENT("node-balance", NODE_BALANCE, "CPU time on the least busy of the rest, in percent of the median"),
    COUNT("mem-need", KIB, NEED_KIB, "The peak KiB on its fullest node, without file cache"),
    COUNT("oom-kills", NONE, OOM_KILLS, "Its processes that were killed for want of memory"),
    SPAN("mem-rise-time", RISE_MS, "How long its memory last rose steadily"),
    COUNT("mem-rise", KIB, RISE_KIB_PER_HOUR, "By how many KiB an hour"),
    SPAN("mem-full-after", FULL_AFTER_MS, "When that reaches req-mem, from its start"),
    COUNT("io-rate", BYTES, IO_BYTES_S, "Bytes a second that it read and wrote, on each node"),
    PERCENT("io-time", IO_TIME_PCT, "Percent of its time in which it read or wrote much"),
    COUNT("slow-io-rate", BYTES, SLOW_BYTES_S, "The part of io-rate that went to slow storage"),
    TEXT("slow-storage", SLOW_STORAGE, "Which that was"),
    TEXT("fast-storage", FAST_STORAGE, "What the site lists as fast"),
    COUNT("eth-rate", BYTES, ETHERNET_BYTES_S, "Bytes a second from each node to its others, over Ethernet"),
    COUNT("idle-gpus", NONE, IDLE_GPUS, "Its cards that did no work"),
    SPAN("gpu-idle-time", GPU_IDLE_MS, "The longest that all were idle after they had worked"),
    TEXT("card-model", CARD_MODEL, "The model of its cards"),
    COUNT("card-size", KIB, CARD_KIB, "The KiB of one"),
    COUNT("card-mem", KIB, CARD_NEED_KIB, "The peak KiB on the fullest"),
    PERCENT("card-steady", CARD_STEADY_PCT, "Its mean GPU memory in percent of its peak"),
    PERCENT("card-busy", CARD_BUSY_PCT, "How busy a card was, of those that worked"),
    PERCENT("card-sm", CARD_SM_PCT, "How busy the SMs of one were"),
    PERCENT("card-double", CARD_DOUBLE_PCT, "How busy its double-precision units were"),
    COUNT("card-pcie", BYTES, CARD_PCIE_BYTES_S, "Bytes a second to and from one, unless it was shared"),
    PERCENT("card-balance", CARD_BALANCE, "The least busy of them in percent of the busiest"),
    TEXT("smaller-card", SMALLER_CARD, "A much smaller card or slice of the site that would hold it"),
    {0},
};
