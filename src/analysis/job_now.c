#include "analysis/job_now.h"

#include "analysis/job_details.h"
#include "analysis/job_search.h"
#include "base/order.h"

#define MOST_CPUS 8192

struct search {
    const struct job *job;
    struct job_now *now;
    GHashTable *places;   /* of its nodes in now->nodes, each plus one */
    GArray *sample_times; /* of the processes */
    /* While one node's own records are read: */
    struct node_now *node;
    GArray *cores;
    const GArray *cards;
};

struct core {
    int64_t time_ms, cpu_ms;
};

static double level_of(const struct point *point, enum level level)
{
    return point->known & KNOWN_LEVEL(level) ? point->level[level] : NAN;
}

static void add_reading(void *context, const struct reading *reading)
{
    struct search *search = context;
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(search->places, reading->node));
    if (place == 0 || !job_key_equal(reading->job, &search->job->key) || reading->series->is_sum ||
        reading->use->flags & ROW_HAS_ENDED)
        return;
    const struct point *point = &reading->point;
    struct node_now *node = &g_array_index(search->now->nodes, struct node_now, place - 1);
    int64_t state = reading->piece->state ? reading->piece->state[reading->row] : UNKNOWN,
            time_ms = piece_time(reading->piece, reading->row);
    if (time_ms < node->time_ms)
        return;
    node->time_ms = time_ms;
    g_array_append_val(search->sample_times, time_ms);
    g_array_append_vals(
        search->now->processes,
        &(struct process_now){reading->node, reading->series->stream.pid, reading->series->command,
                              (char)(state > ' ' && state <= 'z' ? state : '?'),
                              level_of(point, LEVEL_CPU_PCT), level_of(point, LEVEL_RESIDENT_KIB),
                              level_of(point, LEVEL_THREADS), level_of(point, LEVEL_GPU_PCT)},
        1);
}

static void keep_latest_processes(struct search *search)
{
    GArray *processes = search->now->processes;
    guint kept = 0;
    for (guint i = 0; i < processes->len; i++) {
        const struct process_now *process = &g_array_index(processes, struct process_now, i);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(search->places, process->node));
        if (g_array_index(search->sample_times, int64_t, i) ==
            g_array_index(search->now->nodes, struct node_now, place - 1).time_ms)
            g_array_index(processes, struct process_now, kept++) = *process;
    }
    g_array_set_size(processes, kept);
}

static bool take_load(void *context, const struct record_ref *record)
{
    static const enum metric metrics[] = {METRIC_LOAD1_MICRO, METRIC_LOAD5_MICRO, METRIC_LOAD15_MICRO};
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        ((struct search *)context)->node->load[i] = ref_figure(record, metrics[i]) / MICRO;
    return true;
}

static bool take_core(void *context, const struct record_ref *record)
{
    /* The kernel counts in steps of 10 ms. */
    const int64_t least_span_ms = 90;
    struct search *search = context;
    int64_t index = ref_number(record, METRIC_INDEX), cpu_ms = ref_number(record, METRIC_CPU_MS);
    if (index < 0 || index >= MOST_CPUS || cpu_ms < 0)
        return true;
    for (GArray *pcts = search->node->core_pcts; pcts->len <= index;)
        g_array_append_vals(pcts, &(double){NAN}, 1);
    g_array_set_size(search->cores, search->node->core_pcts->len);
    struct core *core = &g_array_index(search->cores, struct core, index);
    if (record->time_ms - core->time_ms < least_span_ms)
        return true;
    if (core->time_ms > 0 && cpu_ms >= core->cpu_ms)
        g_array_index(search->node->core_pcts, double, index) =
            fmin(100, (double)(cpu_ms - core->cpu_ms) * 100 / (double)(record->time_ms - core->time_ms));
    *core = (struct core){record->time_ms, cpu_ms};
    return true;
}

static bool take_card(void *context, const struct record_ref *record)
{
    struct search *search = context;
    for (guint i = 0; i < search->cards->len; i++) {
        const struct job_card *card = &g_array_index(search->cards, struct job_card, i);
        if (card->node == record->node &&
            (card->uuid ? g_strcmp0(card->uuid, ref_text(record, METRIC_DEVICE)) == 0
                        : card->index == ref_number(record, METRIC_INDEX)))
            g_array_index(search->now->cards, struct card_now, i) =
                (struct card_now){card->node,
                                  card->index,
                                  ref_figure(record, METRIC_GPU_PCT_MICRO) / MICRO,
                                  ref_figure(record, METRIC_GPU_SM_PCT_MICRO) / MICRO,
                                  ref_figure(record, METRIC_GPU_KIB),
                                  card->total_kib,
                                  ref_figure(record, METRIC_POWER_MW) / 1000,
                                  ref_figure(record, METRIC_TEMPERATURE_C),
                                  ref_figure(record, METRIC_PCIE_SENT_KIB_S) * 1024,
                                  ref_figure(record, METRIC_PCIE_RECEIVED_KIB_S) * 1024};
    }
    return true;
}

static gint compare_processes(gconstpointer a, gconstpointer b)
{
    const struct process_now *left = a, *right = b;
    int order = ORDER(fmax(0, right->cpu_pct), fmax(0, left->cpu_pct));
    return order ? order : ORDER(left->pid, right->pid);
}

struct job_now *job_now_find(struct analysis *analysis, const struct scan_plan *plan, const struct job *job)
{
    struct job_now *now = g_new(struct job_now, 1);
    *now = (struct job_now){g_array_new(FALSE, FALSE, sizeof(struct process_now)),
                            g_array_new(FALSE, FALSE, sizeof(struct node_now)),
                            g_array_new(FALSE, FALSE, sizeof(struct card_now))};
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) sample_times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) cores = g_array_new(FALSE, TRUE, sizeof(struct core));
    g_autoptr(GArray) cards = job_cards(job);
    struct search search = {job, now, places, sample_times, NULL, cores, cards};
    for (guint i = 0; job->sources && i < job->nodes->len; i++) {
        struct node *node = g_array_index(job->nodes, struct job_node, i).node;
        g_array_append_vals(
            now->nodes,
            &(struct node_now){node, 0, {NAN, NAN, NAN}, g_array_new(FALSE, FALSE, sizeof(double))}, 1);
        g_hash_table_insert(places, node, GUINT_TO_POINTER(i + 1));
    }
    for (guint i = 0; i < cards->len; i++)
        g_array_append_vals(now->cards,
                            &(struct card_now){g_array_index(cards, struct job_card, i).node,
                                               g_array_index(cards, struct job_card, i).index, NAN, NAN, NAN,
                                               NAN, NAN, NAN, NAN, NAN},
                            1);
    int64_t interval_ms = (job->totals.end_ms - job->totals.start_ms) / (int64_t)MAX(1, job->totals.samples);
    struct window window = {MAX(0, job->totals.end_ms - MAX(2 * MINUTE_MS, 3 * interval_ms)),
                            job->totals.end_ms + 1};
    struct scan_plan lately = *plan;
    lately.window = &window;
    if (job->sources)
        g_ptr_array_unref(jobs_find(analysis, &lately, &(struct job_observer){&search, add_reading, NULL}));
    keep_latest_processes(&search);
    g_array_sort(now->processes, compare_processes);
    for (guint i = 0; i < now->nodes->len; i++) {
        search.node = &g_array_index(now->nodes, struct node_now, i);
        g_array_set_size(cores, 0);
        records_walk(analysis, search.node->node, TOPIC_SAMPLES, KIND_NODE_SAMPLE, window, take_load,
                     &search);
        records_walk(analysis, search.node->node, TOPIC_SAMPLES, KIND_CORE_SAMPLE, window, take_core,
                     &search);
        if (cards->len > 0)
            records_walk(analysis, search.node->node, TOPIC_SAMPLES, KIND_CARD_SAMPLE, window, take_card,
                         &search);
    }
    return now;
}

void job_now_free(struct job_now *now)
{
    for (guint i = 0; i < now->nodes->len; i++)
        g_array_unref(g_array_index(now->nodes, struct node_now, i).core_pcts);
    g_array_unref(now->processes);
    g_array_unref(now->nodes);
    g_array_unref(now->cards);
    g_free(now);
}
