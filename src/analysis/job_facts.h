/* What a job asked for, set against what it used. Each fact is worked out when it is first asked for. */
#pragma once

#include "analysis/allocation_book.h"
#include "analysis/job_report.h"
#include "analysis/node_types.h"
#include "base/settings.h"

/* What the jobs of one query have in common. */
struct job_site {
    struct analysis *analysis;
    const struct settings *settings;
    struct allocation_book *book;
    struct node_types *types; /* NULL until they are needed */
};

void job_site_clear(struct job_site *site);
const struct node_types *job_site_types(struct job_site *site);

/* docs/findings.md says what each means. Those of one group are worked out together. */
enum fact {
    /* The request */
    FACT_CPUS,
    FACT_KIB,
    FACT_GPUS,
    FACT_NODES,
    FACT_TASKS,
    FACT_LIMIT_MS,
    FACT_RUN_MS,
    FACT_USABLE_CPUS,
    FACT_IS_GPU_JOB,
    FACT_IS_INTERACTIVE,
    FACT_MISSES_RANKS,
    /* Its nodes, each */
    FACT_NODE_CPUS,
    FACT_NODE_KIB,
    FACT_NODE_GPUS,
    FACT_THREADS_PER_CORE,
    FACT_HAS_WHOLE_NODES,
    /* CPUs, memory and storage */
    FACT_HAS_EVIDENCE,
    FACT_COVERED_PCT,
    FACT_CPU_MS,
    FACT_BUSY_CORES,
    FACT_CPU_EFFICIENCY,
    FACT_TIME_EFFICIENCY,
    FACT_WASTED_CPU_HOURS,
    FACT_RUNNABLE,
    FACT_NODE_LOAD,
    FACT_IDLE_NODES,
    FACT_NODE_BALANCE,
    FACT_NEED_KIB,
    FACT_FEWEST_NODES,
    FACT_KIB_PER_NODE,
    FACT_MEMORY_EFFICIENCY,
    FACT_WASTED_GIB_HOURS,
    FACT_OOM_KILLS,
    FACT_RISE_MS,
    FACT_RISE_KIB_PER_HOUR,
    FACT_FULL_AFTER_MS,
    FACT_IO_BYTES_S,
    FACT_IO_TIME_PCT,
    /* Cards */
    FACT_GPU_EFFICIENCY,
    FACT_WASTED_GPU_HOURS,
    FACT_IDLE_GPUS,
    FACT_GPU_IDLE_MS,
    FACT_CARD_BALANCE,
    FACT_CARD_BUSY_PCT,
    FACT_CARD_SM_PCT,
    FACT_CARD_DOUBLE_PCT,
    FACT_CARD_PCIE_BYTES_S,
    FACT_CARD_NEED_KIB,
    FACT_CARD_KIB,
    FACT_CARD_STEADY_PCT,
    FACT_SHARES_CARD,
    /* Each by itself, since they read more records */
    FACT_ETHERNET_BYTES_S,
    FACT_SLOW_BYTES_S,
    FACT_SHORT_JOBS,
    FACT_RUNS,
    FACT_EARLIER_CPU_HOURS,
    FACT_COUNT,
};

/* In the order of precedence. */
enum request_source {
    REQUEST_OF_SCHEDULER,
    REQUEST_OF_CGROUP,
    REQUEST_OF_AFFINITY,
    REQUEST_OF_SHARE,
    REQUEST_UNKNOWN
};

struct job_facts {
    struct job_site *site;
    struct job *job;
    const struct allocation *allocation; /* may be NULL */
    struct capacity capacity;            /* of its nodes together */
    enum request_source source;
    bool gpu_is_implied; /* by its host alone */
    double of[FACT_COUNT];
    unsigned done;             /* a bit for each group */
    struct job_report *stored; /* may be NULL */
    /* Set along with a fact. They may be NULL. */
    const char *idle_hosts, *card_model, *slow_storage;
};

/* The allocation may be NULL. */
void job_facts_init(struct job_facts *facts, struct job_site *site, struct job *job,
                    const struct allocation *allocation);
void job_facts_clear(struct job_facts *facts);

/* NaN if it is not known. */
double job_fact(struct job_facts *facts, enum fact fact);

bool job_ran_to_its_end(struct job_facts *facts);
/* Slurm's word counts before that of its command. May be UNKNOWN. */
int64_t job_wait_status(const struct job_facts *facts);
/* Over all its nodes. NaN if no cgroup tells it. */
double job_cgroup_figure(const struct job *job, enum use_figure figure);

/* These may be NULL. */
const char *job_request_source(const struct job_facts *facts);
const char *job_outcome(struct job_facts *facts);
const char *job_partition(const struct job_facts *facts);
const char *job_name(const struct job_facts *facts);
/* A card or slice that the site has, that would hold the job and is much smaller than its own. */
const char *job_smaller_card(struct job_facts *facts);

/* The files that each work out a group. */
void facts_of_request(struct job_facts *facts);
void facts_of_use(struct job_facts *facts);
void facts_of_cards(struct job_facts *facts);
