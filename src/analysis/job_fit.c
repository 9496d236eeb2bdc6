#include "analysis/job_fit.h"

#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"

/* A job that kept 4.1 cores busy does as well with four. */
#define CPU_SLACK 0.15
/* The peak of a job that was killed says little of its need. */
#define OUT_OF_MEMORY_FACTOR 2

struct need job_need(struct job_facts *facts)
{
    double nodes = fmax(1, job_fact(facts, FACT_NODES) - fmax(0, job_fact(facts, FACT_IDLE_NODES))),
           busy = job_fact(facts, FACT_BUSY_CORES);
    double gpus = job_fact(facts, FACT_IS_GPU_JOB) > 0
                      ? job_fact(facts, FACT_GPUS) - fmax(0, job_fact(facts, FACT_IDLE_GPUS))
                      : 0;
    /* It did fit in what it had. */
    double card_kib =
               fmin(job_fact(facts, FACT_CARD_NEED_KIB) * MEMORY_MARGIN, job_fact(facts, FACT_CARD_KIB)),
           kib = job_fact(facts, FACT_NEED_KIB) * MEMORY_MARGIN;
    if (job_fact(facts, FACT_OOM_KILLS) > 0 || strcmp(job_outcome(facts), "out-of-memory") == 0)
        kib = fmax(kib, job_fact(facts, FACT_KIB_PER_NODE) * OUT_OF_MEMORY_FACTOR);
    else if (kib > job_fact(facts, FACT_NODE_KIB))
        kib = job_fact(facts, FACT_NODE_KIB);
    return (struct need){isnan(busy) ? NAN : fmax(1, ceil(busy - CPU_SLACK)), kib * nodes, gpus,
                         gpus > 0 ? card_kib : 0, nodes > 1};
}

static bool contains(const char *text, const char *lower_part)
{
    g_autofree char *lower = g_ascii_strdown(text ? text : "", -1);
    return strstr(lower, lower_part);
}

static bool lists(const GPtrArray *names, const char *pattern)
{
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *lower = g_ascii_strdown(names->pdata[i], -1);
        if (text_matches(cursor_of(pattern), cursor_of(lower)))
            return true;
    }
    return false;
}

/* The more particular, the higher. 0 if the name is not of this type. */
static int rank_of_name(const char *name, const struct node_type *type, const char *card_model)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    if (hostlist_expand(name, hosts, NULL) && hosts->len > 0 && lists(type->hosts, hosts->pdata[0]))
        return 4;
    return contains(card_model, name) || contains(type->capacity.description, name) ? 3
           : lists(type->partitions, name)                                          ? 2
                                           : g_ascii_strcasecmp(type->cluster, name) == 0;
}

static double benchmark_seconds(const GArray *benchmarks, const char *program, const struct node_type *type,
                                const char *card_model)
{
    double seconds = NAN;
    int best = 1;
    for (guint i = 0; i < benchmarks->len; i++) {
        const struct benchmark *row = &g_array_index(benchmarks, struct benchmark, i);
        int rank = strcmp(row->program, program) == 0 ? rank_of_name(row->node_type, type, card_model) : 0;
        seconds = rank >= best ? row->seconds : seconds;
        best = MAX(best, rank);
    }
    return seconds;
}

/* The first of the table that the job ran. The kernel keeps 15 bytes of a name. */
static const char *program_of(struct job_facts *facts, const GArray *benchmarks)
{
    for (guint i = 0; benchmarks && i < benchmarks->len; i++) {
        const char *program = g_array_index(benchmarks, struct benchmark, i).program;
        g_autofree char *cut = g_strndup(program, 15);
        if (lists(facts->job->commands, program) || lists(facts->job->commands, cut) ||
            (job_name(facts) && g_ascii_strcasecmp(job_name(facts), program) == 0))
            return program;
    }
    return NULL;
}

static void add_if_it_fits(GArray *fits, const struct need *need, struct fit fit)
{
    const struct capacity *node = &fit.type->capacity;
    fit.nodes = ceil(fmax(fmax(need->cpus / node->cores, need->kib / KIB_PER_GIB / node->memory_gib),
                          need->gpus > 0 ? need->gpus / node->cards : 0));
    /* A program cannot use several slices at once. */
    if (fit.nodes <= (need->spans_nodes ? fit.type->hosts->len : 1) && !(fit.card.kib < need->card_kib) &&
        !(fit.card.is_slice && need->gpus > 1))
        g_array_append_val(fits, fit);
}

static gint compare_cards(gconstpointer left, gconstpointer right)
{
    return ORDER(fmin(((const struct fit *)left)->card.kib, INFINITY),
                 fmin(((const struct fit *)right)->card.kib, INFINITY));
}

GArray *job_fits(struct job_facts *facts, const GArray *benchmarks)
{
    const struct job *job = facts->job;
    const struct node_types *types = job_site_types(facts->site);
    const struct node_type *own =
        job->nodes->len > 0
            ? node_types_of_hosts(types, job->key.cluster,
                                  g_array_index(job->nodes, struct job_node, 0).node->short_name)
            : NULL;
    struct need need = job_need(facts);
    GArray *fits = g_array_new(FALSE, FALSE, sizeof(struct fit));
    for (guint t = 0; t < types->all->len; t++) {
        const struct node_type *type = types->all->pdata[t];
        const struct capacity *node = &type->capacity;
        struct fit fit = {type,
                          {node->card_model,
                           node->gpu_memory_gib > 0 ? node->gpu_memory_gib * KIB_PER_GIB / node->cards : NAN,
                           false},
                          0,
                          type == own,
                          NAN};
        for (guint i = 0; need.gpus > 0 && i < type->cards->len; i++) {
            fit.card = g_array_index(type->cards, struct card_type, i);
            add_if_it_fits(fits, &need, fit);
        }
        if (need.gpus == 0 || type->cards->len == 0)
            add_if_it_fits(fits, &need, fit);
    }
    if (need.gpus > 0)
        g_array_sort(fits, compare_cards);
    const char *program = own && job_ran_to_its_end(facts) ? program_of(facts, benchmarks) : NULL;
    for (guint i = 0; program && i < fits->len; i++) {
        struct fit *fit = &g_array_index(fits, struct fit, i);
        fit->estimate_ms =
            job_fact(facts, FACT_RUN_MS) *
            benchmark_seconds(benchmarks, program, fit->type, fit->card.model) /
            benchmark_seconds(benchmarks, program, own,
                              facts->card_model ? facts->card_model : own->capacity.card_model);
        /* A slice is not as fast as the card whose name it has. */
        fit->estimate_ms =
            fit->card.is_slice && g_strcmp0(fit->card.model, facts->card_model) != 0 ? NAN : fit->estimate_ms;
    }
    return fits;
}
