/* How much room each type of node has had lately, and how long its jobs waited. */
#include "analysis/allocation_book.h"
#include "analysis/load.h"
#include "analysis/node_types.h"
#include "base/order.h"

enum {
    CPUS,
    GPUS,
    RESOURCES
};

struct demand {
    double free[RESOURCES], all[RESOURCES];
    bool is_of_slurm;
    GArray *waits_ms;
};

struct demand_survey {
    struct node_types *types;
    GHashTable *demands; /* by type */
};

static void demand_free(gpointer demand)
{
    g_array_unref(((struct demand *)demand)->waits_ms);
    g_free(demand);
}

/* NULL for hosts of no known type. */
static struct demand *demand_of(const struct demand_survey *survey, const char *cluster, const char *patterns)
{
    return g_hash_table_lookup(survey->demands, node_types_of_hosts(survey->types, cluster, patterns));
}

static bool add_slurm_reading(void *survey, const struct record_ref *record)
{
    struct demand *demand = demand_of(survey, record->node->cluster, ref_text(record, METRIC_NODE_LIST));
    if (demand) {
        demand->is_of_slurm = true;
        demand->free[CPUS] += fmax(0, ref_figure(record, METRIC_FREE_CPUS));
        demand->all[CPUS] += fmax(0, ref_figure(record, METRIC_CORES));
        demand->free[GPUS] += fmax(0, ref_figure(record, METRIC_FREE_GPUS));
        demand->all[GPUS] += fmax(0, ref_figure(record, METRIC_GPUS));
    }
    return true;
}

/* Where no scheduler says what is taken, what was not used counts as free. */
static void add_load(const struct demand_survey *survey, struct analysis *analysis)
{
    const struct scan_plan plan = {.filter = &(struct record_filter){0},
                                   .grouping = GROUP_BY_NODE,
                                   .corrects_shells = true,
                                   .has_heartbeats = true};
    g_autoptr(GPtrArray) all = load_find(analysis, &plan, DAY_MS);
    for (guint s = 0; s < all->len; s++) {
        const struct load_series *series = all->pdata[s];
        const struct node *node = g_array_index(series->nodes, struct load_node, 0).node;
        const struct node_type *type = node_types_of_hosts(survey->types, node->cluster, node->short_name);
        struct demand *demand = g_hash_table_lookup(survey->demands, type);
        for (guint r = 0; demand && !demand->is_of_slurm && r < series->rows->len; r++) {
            const struct totals *totals = &g_array_index(series->rows, struct load_row, r).totals;
            const double size[] = {type->capacity.cores, type->capacity.cards},
                         used[] = {totals_average(totals, LEVEL_CPU_PCT) / 100,
                                   totals_average(totals, LEVEL_GPU_PCT) / 100};
            for (int i = 0; i < RESOURCES; i++) {
                demand->free[i] += fmax(0, size[i] - fmax(0, used[i])) * totals->covered_ms;
                demand->all[i] += size[i] * totals->covered_ms;
            }
        }
    }
}

static void add_waits(const struct demand_survey *survey, struct analysis *analysis)
{
    g_autoptr(AllocationBook) book = book_new(analysis, &(struct record_filter){0}, true);
    book_read(book, analysis->window);
    g_autoptr(GPtrArray) runs = book_list(book);
    for (guint i = 0; i < runs->len; i++) {
        const struct allocation *run = runs->pdata[i];
        int64_t submitted_ms = allocation_number(run, METRIC_SUBMITTED_AT_MS),
                began_ms = allocation_number(run, METRIC_BEGAN_AT_MS);
        struct demand *demand = demand_of(survey, run->cluster, allocation_text(run, METRIC_NODE_LIST));
        if (demand && submitted_ms >= 0 && began_ms >= MAX(submitted_ms, analysis->window.from_ms))
            g_array_append_vals(demand->waits_ms, &(int64_t){began_ms - submitted_ms}, 1);
    }
}

void node_types_add_demand(struct node_types *types, struct analysis *analysis)
{
    g_autoptr(GHashTable) demands = g_hash_table_new_full(NULL, NULL, NULL, demand_free);
    struct demand_survey survey = {types, demands};
    for (guint i = 0; i < types->all->len; i++) {
        struct demand *demand = g_new0(struct demand, 1);
        demand->waits_ms = g_array_new(FALSE, FALSE, sizeof(int64_t));
        g_hash_table_insert(demands, types->all->pdata[i], demand);
    }
    struct window asked = analysis->window;
    analysis_set_window(analysis, (struct window){MAX(0, time_floor(types->newest_ms - RECENT_MS, DAY_MS)),
                                                  time_floor(types->newest_ms, DAY_MS) + DAY_MS - 1});
    for (guint i = 0; i < analysis->nodes->len; i++)
        if (node_is_cluster(analysis->nodes->pdata[i]))
            records_walk(analysis, analysis->nodes->pdata[i], TOPIC_CLUSTER_STATE, KIND_NODE_TYPE,
                         analysis->window, add_slurm_reading, &survey);
    add_load(&survey, analysis);
    add_waits(&survey, analysis);
    analysis_set_window(analysis, asked);
    for (guint i = 0; i < types->all->len; i++) {
        struct node_type *type = types->all->pdata[i];
        struct demand *demand = g_hash_table_lookup(demands, type);
        g_array_sort(demand->waits_ms, order_int64);
        type->spare_cpu_pct = demand->free[CPUS] / demand->all[CPUS] * 100;
        type->spare_gpu_pct = demand->free[GPUS] / demand->all[GPUS] * 100;
        guint middle = demand->waits_ms->len / 2;
        type->wait_ms =
            demand->waits_ms->len > 0 ? (double)g_array_index(demand->waits_ms, int64_t, middle) : NAN;
    }
}
