/* How a job used its CPUs, memory and storage. What rests on a gap in the samples is unknown. */
#include "analysis/job_facts.h"

#include "base/hostlist.h"
#include "base/order.h"

#define ENOUGH_COVERED_PCT 80
/* A node on which less than this much of a core was busy did nothing. */
#define IDLE_CORES 0.02
#define MOST_NODES_LOOKED_INTO 64

/* Whether it was sampled for most of the job's time, and would have shown the job. */
static bool was_watched(struct analysis *analysis, const struct node *node, const struct totals *totals)
{
    g_autoptr(GArray) entries = node_entries(analysis->catalog, node, TOPIC_SAMPLES,
                                             (struct window){totals->start_ms, totals->end_ms});
    size_t samples = 0;
    for (guint i = 0; i < entries->len; i++) {
        const struct catalog_entry *entry = &g_array_index(entries, struct catalog_entry, i);
        bool overlaps = entry->head.origin.source != SOURCE_RUN && entry->head.last_ms >= totals->start_ms &&
                        entry->head.first_ms <= totals->end_ms;
        g_autoptr(Block) block = overlaps ? catalog_load(analysis->catalog, entry) : NULL;
        for (size_t tick = 0; block && tick < block->time_count; tick++)
            samples += block->times[tick] >= totals->start_ms && block->times[tick] <= totals->end_ms;
    }
    return samples > 0 && 2 * samples >= totals->samples;
}

static GHashTable *short_names_of(const char *patterns)
{
    GHashTable *names = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *list = g_strdelimit(g_strdup(patterns ? patterns : ""), " ", ',');
    if (*list)
        hostlist_expand(list, hosts, NULL);
    for (guint i = 0; i < hosts->len; i++)
        g_hash_table_add(names, (gpointer)node_day_of(hosts->pdata[i], 0).node);
    return names;
}

/* Adds the nodes that it was given and never ran anything on. Returns how many more have no samples of it. */
static double find_unused_nodes(const struct job_facts *facts, GPtrArray *idle)
{
    const struct job *job = facts->job;
    const struct allocation *allocation = facts->allocation;
    double unseen = facts->of[FACT_NODES] - (job->sources ? job->nodes->len : 0);
    if (!(unseen > 0) || facts->of[FACT_NODES] == 1)
        return 0;
    g_autoptr(GHashTable) given = short_names_of(allocation    ? allocation_text(allocation, METRIC_NODE_LIST)
                                                 : job->extras ? job->extras->node_list
                                                               : NULL);
    g_autoptr(GHashTable) with_steps =
        allocation && allocation->step_nodes && allocation_has_ended(allocation)
            ? short_names_of(allocation->step_nodes)
            : NULL;
    for (guint i = 0; job->sources && i < job->nodes->len; i++)
        /* Then Slurm has other names for them. */
        if (!g_hash_table_remove(given, g_array_index(job->nodes, struct job_node, i).node->short_name))
            return unseen;
    GHashTableIter all;
    g_hash_table_iter_init(&all, given);
    for (gpointer name; g_hash_table_iter_next(&all, &name, NULL);) {
        bool is_idle =
            (with_steps && !g_hash_table_contains(with_steps, name)) ||
            (job->sources && g_hash_table_size(given) <= MOST_NODES_LOOKED_INTO &&
             was_watched(facts->site->analysis,
                         analysis_node_named(facts->site->analysis, job->key.cluster, name), &job->totals));
        if (is_idle)
            g_ptr_array_add(idle, name);
        unseen -= is_idle;
    }
    return unseen;
}

/* Returns how many nodes nothing is known of. */
static double weigh_nodes(struct job_facts *facts)
{
    const struct job *job = facts->job;
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    g_autoptr(GArray) busy = g_array_new(FALSE, FALSE, sizeof(double));
    double *of = facts->of, unseen = find_unused_nodes(facts, idle), need_kib = NAN;
    for (guint i = 0; job->sources && i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        const double *use = part->use.of;
        if (use[USE_CPU_MS] < IDLE_CORES * of[FACT_RUN_MS])
            g_ptr_array_add(idle, (gpointer)part->node->short_name);
        else if (!isnan(use[USE_CPU_MS]))
            g_array_append_val(busy, use[USE_CPU_MS]);
        need_kib = fmax(need_kib, node_use_need_kib(&part->use));
        add_known(&of[FACT_OOM_KILLS], use[USE_OOM_KILLS]);
        of[FACT_NODE_LOAD] = fmax(of[FACT_NODE_LOAD], use[USE_LOAD_SUM] / use[USE_LOAD_SAMPLES] / 100);
    }
    g_array_sort(busy, order_double);
    g_autofree char *hosts = hostlist_compress(idle, false);
    facts->idle_hosts = idle->len > 0 ? analysis_name(facts->site->analysis, hosts) : NULL;
    of[FACT_IDLE_NODES] = idle->len > 0 || unseen <= 0 ? (double)idle->len : NAN;
    of[FACT_NODE_BALANCE] =
        busy->len > 1 ? g_array_index(busy, double, 0) / g_array_index(busy, double, busy->len / 2) * 100
                      : NAN;
    /* Several runs on a node each have their own peak. */
    of[FACT_NEED_KIB] =
        fmax(need_kib, totals_peak(&job->totals, LEVEL_RESIDENT_KIB) / MAX(1, job->nodes->len));
    return unseen;
}

static void weigh_cpus(struct job_facts *facts, bool is_covered)
{
    const struct totals *totals = &facts->job->totals;
    double *of = facts->of, run_ms = of[FACT_RUN_MS],
           accounted_ms = facts->allocation ? allocation_cpu_ms(facts->allocation) : NAN;
    double suspended_ms =
        facts->allocation ? (double)MAX(0, allocation_number(facts->allocation, METRIC_SUSPENDED_MS)) : 0;
    /* Samples go on while a job is suspended. Sonar's miss its first and last minutes, for which the rest
     * stand. */
    double awake = facts->job->sources ? totals->covered_ms / fmax(1, totals->covered_ms - suspended_ms) : 1;
    double sampled = facts->job->sources & 1U << SOURCE_SONAR || isnan(accounted_ms)
                         ? totals_average(totals, LEVEL_CPU_PCT) / 100 * awake
                         : totals_amount(totals, AMOUNT_CPU_MS) / run_ms;
    /* Each can miss some, and neither counts too much. */
    of[FACT_CPU_MS] = fmax(totals_amount(totals, AMOUNT_CPU_MS), accounted_ms);
    of[FACT_BUSY_CORES] = run_ms > 0 ? fmax(is_covered ? sampled : NAN, accounted_ms / run_ms) : NAN;
    of[FACT_CPU_EFFICIENCY] = of[FACT_BUSY_CORES] / of[FACT_CPUS] * 100;
    of[FACT_TIME_EFFICIENCY] = run_ms / of[FACT_LIMIT_MS] * 100;
    double unused = of[FACT_CPUS] - of[FACT_BUSY_CORES];
    of[FACT_WASTED_CPU_HOURS] = (unused < 0 ? 0 : unused) * run_ms / HOUR_MS;
    of[FACT_RUNNABLE] = is_covered ? totals_average(totals, LEVEL_RUNNABLE) * awake : NAN;
}

static void weigh_memory(struct job_facts *facts, bool is_covered)
{
    const struct job *job = facts->job;
    const struct allocation *allocation = facts->allocation;
    const struct trends *trends = &job->trends;
    double *of = facts->of, accounted_kib = allocation ? allocation->node_need_kib : NAN;
    /* Sonar's samples are far enough apart to miss a peak that Slurm saw, and a run may be part of its job.
     */
    if (!is_covered)
        of[FACT_NEED_KIB] =
            isnan(accounted_kib) ? NAN : fmax(job->sources ? of[FACT_NEED_KIB] : 0, accounted_kib);
    else if (!(job->sources & 1U << SOURCE_AGENT) && allocation)
        of[FACT_NEED_KIB] =
            fmax(of[FACT_NEED_KIB],
                 allocation->steps_resident_kib > 0 ? (double)allocation->steps_resident_kib : NAN);
    of[FACT_FEWEST_NODES] =
        ceil(fmax(of[FACT_CPUS] / of[FACT_NODE_CPUS],
                  of[FACT_NEED_KIB] * of[FACT_NODES] * MEMORY_MARGIN / of[FACT_NODE_KIB]));
    of[FACT_KIB_PER_NODE] = of[FACT_KIB] / of[FACT_NODES];
    of[FACT_MEMORY_EFFICIENCY] = of[FACT_NEED_KIB] / of[FACT_KIB_PER_NODE] * 100;
    double unused_kib = of[FACT_KIB] - of[FACT_NEED_KIB] * of[FACT_NODES],
           kib_per_ms = trends_rise_kib_per_ms(trends);
    of[FACT_WASTED_GIB_HOURS] = (unused_kib < 0 ? 0 : unused_kib) / KIB_PER_GIB * of[FACT_RUN_MS] / HOUR_MS;
    if (job->sources == 0)
        return;
    of[FACT_RISE_MS] = (double)trends_rise_ms(trends);
    of[FACT_RISE_KIB_PER_HOUR] = kib_per_ms * HOUR_MS;
    if (kib_per_ms > 0)
        of[FACT_FULL_AFTER_MS] = (double)(trends->top.time_ms - job->totals.start_ms) +
                                 (of[FACT_KIB] - trends->top.kib) / kib_per_ms;
}

void facts_of_use(struct job_facts *facts)
{
    const struct settings *settings = facts->site->settings;
    const struct totals *totals = &facts->job->totals;
    double *of = facts->of, run_ms = of[FACT_RUN_MS], unseen_nodes = weigh_nodes(facts);
    const struct allocation *allocation = facts->allocation;
    bool is_part =
        of[FACT_MISSES_RANKS] > 0 ||
        (allocation && facts->job->sources == 1U << SOURCE_RUN &&
         allocation_cpu_ms(allocation) > totals_amount(totals, AMOUNT_CPU_MS) * 1.25 + 2 * SECOND_MS);
    if (allocation && allocation->has_step_out_of_memory)
        of[FACT_OOM_KILLS] = fmax(1, of[FACT_OOM_KILLS]);
    /* Slurm counts the seconds in which it sets a job up and takes it down. */
    of[FACT_COVERED_PCT] =
        totals->samples > 0 ? fmin(100, (totals->covered_ms + 2 * SECOND_MS) / fmax(1, run_ms) * 100) : 0;
    bool is_covered = of[FACT_COVERED_PCT] >= ENOUGH_COVERED_PCT && unseen_nodes <= 0 && !is_part;
    if (is_part || (totals->samples > 0 && of[FACT_COVERED_PCT] < ENOUGH_COVERED_PCT))
        of[FACT_IDLE_NODES] = of[FACT_NODE_BALANCE] = NAN;
    of[FACT_HAS_EVIDENCE] =
        run_ms >= (double)settings->enough_ms ||
        ((int64_t)totals->samples >= settings->least_samples && run_ms >= (double)settings->least_ms);
    weigh_cpus(facts, is_covered);
    weigh_memory(facts, is_covered);
    of[FACT_IO_BYTES_S] =
        (totals_per_second(totals, AMOUNT_READ_BYTES) + totals_per_second(totals, AMOUNT_WRITTEN_BYTES)) /
        MAX(1, facts->job->nodes->len);
    of[FACT_IO_TIME_PCT] =
        isnan(of[FACT_IO_BYTES_S]) ? NAN : (double)facts->job->trends.io_ms / totals->covered_ms * 100;
}
