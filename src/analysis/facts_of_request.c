/* What a job was given, from the best source that says. */
#include "analysis/job_facts.h"

#include "analysis/steps.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "import/sacct_values.h"

static double positive(int64_t number)
{
    return number > 0 ? (double)number : NAN;
}

static double first_known(double first, double second)
{
    return isnan(first) ? second : first;
}

static double of_tres(const char *list, const char *name, enum sacct_syntax syntax)
{
    struct cursor text;
    int64_t number = UNKNOWN;
    return list && tres_find(cursor_of(list), name, &text) && sacct_parse(syntax, text, &number)
               ? positive(number)
               : NAN;
}

static double count_hosts(const char *patterns)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    return patterns && hostlist_expand(patterns, hosts, NULL) ? positive(hosts->len) : NAN;
}

/* What it was given can be more than it asked for. */
static void take_allocation(double *of, const struct allocation *allocation)
{
    const char *given = allocation_text(allocation, METRIC_ALLOCATED_TRES),
               *asked = allocation_text(allocation, METRIC_REQUESTED_TRES),
               *name = allocation_text(allocation, METRIC_JOB_NAME);
    int64_t gpus = tres_gpus(cursor_of(given ? given : asked ? asked : ""));
    of[FACT_CPUS] = first_known(of_tres(given, "cpu", SYNTAX_NATURAL),
                                first_known(positive(allocation->cpus),
                                            positive(allocation_number(allocation, METRIC_REQUESTED_CPUS))));
    of[FACT_KIB] = first_known(of_tres(given, "mem", SYNTAX_SIZE),
                               first_known(of_tres(asked, "mem", SYNTAX_SIZE),
                                           positive(allocation_number(allocation, METRIC_REQUESTED_KIB))));
    of[FACT_NODES] = of_tres(given, "node", SYNTAX_NATURAL);
    if (isnan(of[FACT_NODES]))
        of[FACT_NODES] = count_hosts(allocation_text(allocation, METRIC_NODE_LIST));
    of[FACT_GPUS] = gpus == UNKNOWN ? NAN : (double)gpus;
    of[FACT_TASKS] = positive(MAX(allocation->tasks, allocation->tasks_at_once));
    of[FACT_LIMIT_MS] = positive(allocation_number(allocation, METRIC_TIME_LIMIT_MS));
    of[FACT_IS_INTERACTIVE] =
        name && (words_contain("interactive bash zsh sh", name) || g_str_has_prefix(name, "sys/dashboard"));
}

static void take_stated(double *of, const struct job_extras *extras)
{
    of[FACT_CPUS] = first_known(of[FACT_CPUS], extras->stated[STATED_CPUS]);
    of[FACT_KIB] = first_known(of[FACT_KIB], extras->stated[STATED_KIB]);
    of[FACT_GPUS] = first_known(of[FACT_GPUS], extras->stated[STATED_GPUS]);
    of[FACT_TASKS] = fmax(of[FACT_TASKS], extras->stated[STATED_TASKS]);
    of[FACT_LIMIT_MS] = first_known(of[FACT_LIMIT_MS], extras->stated[STATED_TIME_MS]);
    if (isnan(of[FACT_NODES]))
        of[FACT_NODES] = count_hosts(extras->node_list);
}

/* NaN unless each node has it. */
static double over_nodes(const struct job *job, enum use_figure figure)
{
    double sum = job->nodes->len > 0 ? 0 : NAN;
    for (guint i = 0; i < job->nodes->len; i++)
        sum += g_array_index(job->nodes, struct job_node, i).use.of[figure];
    return sum;
}

static void take_what_nodes_show(struct job_facts *facts)
{
    const struct job *job = facts->job;
    double *of = facts->of, cores = facts->capacity.description ? facts->capacity.cores : NAN;
    double limit = over_nodes(job, USE_CPU_LIMIT_CORES), allowed = over_nodes(job, USE_ALLOWED_CPUS);
    /* A scheduler may give a whole node, but a container that has it all was given no limit. */
    if (limit < cores || (job->is_batch && limit > 0)) {
        facts->source = REQUEST_OF_CGROUP;
        of[FACT_CPUS] = limit;
    } else if (allowed < cores) {
        facts->source = REQUEST_OF_AFFINITY;
        of[FACT_CPUS] = allowed;
    } else if (!job->is_batch && cores > 0) {
        facts->source = REQUEST_OF_SHARE;
        of[FACT_CPUS] = fmax(1, cores * (double)facts->site->settings->user_share_pct / 100);
    }
}

static void count_gpus(struct job_facts *facts)
{
    const struct job *job = facts->job;
    double *of = facts->of, given = 0, used = fmax(job_card_count(job), totals_use_gpus(&job->totals));
    for (guint i = 0; job->extras && i < job->extras->cards->len; i++)
        given += (g_array_index(job->extras->cards, struct job_card, i).flags & CARD_IS_GIVEN) != 0;
    /* A site need not track cards in its accounting. */
    if (isnan(of[FACT_GPUS]) && given + used > 0)
        of[FACT_GPUS] = fmax(given, used);
    facts->gpu_is_implied =
        isnan(of[FACT_GPUS]) && facts->source != REQUEST_OF_SCHEDULER && facts->capacity.cards > 0;
    of[FACT_IS_GPU_JOB] = of[FACT_GPUS] > 0 || used > 0;
    of[FACT_GPUS] = facts->gpu_is_implied ? 1 : of[FACT_GPUS];
}

static void describe_nodes(struct job_facts *facts)
{
    const struct capacity *capacity = &facts->capacity;
    double *of = facts->of, count = capacity->description ? (double)facts->job->nodes->len : NAN;
    of[FACT_NODE_CPUS] = capacity->cores / count;
    of[FACT_NODE_KIB] = capacity->memory_gib * KIB_PER_GIB / count;
    of[FACT_NODE_GPUS] = capacity->cards / count;
    of[FACT_THREADS_PER_CORE] = capacity->threads_per_core > 0 ? capacity->threads_per_core : NAN;
    of[FACT_USABLE_CPUS] = facts->source == REQUEST_OF_SHARE ? capacity->cores : of[FACT_CPUS];
    double spare = of[FACT_NODE_CPUS] * of[FACT_NODES] - of[FACT_CPUS];
    of[FACT_HAS_WHOLE_NODES] = isnan(spare) ? NAN : (double)(spare <= 0 && facts->job->is_batch);
}

static bool uses_mpirun(const struct job *job)
{
    for (guint i = 0; i < job->commands->len; i++)
        if (is_mpi_launcher(job->commands->pdata[i]))
            return true;
    return false;
}

void facts_of_request(struct job_facts *facts)
{
    const struct job *job = facts->job;
    const struct allocation *allocation = facts->allocation;
    double *of = facts->of;
    of[FACT_IS_INTERACTIVE] = false;
    if (allocation)
        take_allocation(of, allocation);
    /* The steps of mpirun are its daemons, and say nothing of the tasks that were asked for. */
    of[FACT_TASKS] =
        uses_mpirun(job) || (allocation && allocation->has_mpirun) ? NAN : first_known(of[FACT_TASKS], 1);
    if (job->extras)
        take_stated(of, job->extras);
    facts->source = isnan(of[FACT_CPUS]) ? REQUEST_UNKNOWN : REQUEST_OF_SCHEDULER;
    if (facts->source == REQUEST_UNKNOWN)
        take_what_nodes_show(facts);
    of[FACT_KIB] = first_known(of[FACT_KIB], over_nodes(job, USE_MEMORY_LIMIT_KIB));
    of[FACT_NODES] =
        fmax(fmax(of[FACT_NODES], job->nodes->len), allocation ? (double)MAX(1, allocation->nodes) : 1);
    /* Ranks that a scheduler starts are no descendants of the run that asked for them. */
    of[FACT_MISSES_RANKS] =
        job->is_batch && job->sources == 1U << SOURCE_RUN && names_list_has(job->commands, "srun");

    /* A record of a job that runs may be older than its samples, and Slurm's times are whole seconds. */
    of[FACT_RUN_MS] = (double)(job->totals.end_ms - job->totals.start_ms);
    if (allocation)
        of[FACT_RUN_MS] =
            fmax(allocation_run_ms(allocation),
                 of[FACT_RUN_MS] -
                     (double)CLAMP(allocation_number(allocation, METRIC_SUSPENDED_MS), 0, TIME_MAX_MS));
    count_gpus(facts);
    describe_nodes(facts);
}
