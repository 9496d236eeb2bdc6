#include "analysis/allocations.h"

#include "analysis/records.h"
#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"

#include <math.h>

/* Of a step only its memory is needed, and it is smaller than a job: the two begin alike. */
#define STEP_BYTES offsetof(struct allocation, texts)

struct allocation_search {
    struct analysis *analysis;
    GHashTable *jobs;
    GHashTable *steps;
};

static guint allocation_hash(gconstpointer key)
{
    return (guint)hash_step((uintptr_t)((const struct allocation *)key)->step,
                            (uint64_t)((const struct allocation *)key)->id);
}

static gboolean allocation_equal(gconstpointer a, gconstpointer b)
{
    const struct allocation *left = a, *right = b;
    return left->id == right->id && left->step == right->step && left->cluster == right->cluster;
}

static const char *name_of(struct analysis *analysis, const struct record_ref *record, enum metric metric)
{
    const char *text = ref_text(record, metric);
    return text ? analysis_name(analysis, text) : NULL;
}

static bool add_record(void *context, const struct record_ref *record)
{
    const struct allocation_search *search = context;
    struct allocation found = {
        .cluster = record->node->cluster,
        .id = ref_number(record, METRIC_JOB),
        .user = name_of(search->analysis, record, METRIC_USER),
        .time_ms = ref_number(record, METRIC_REPORTED_AT_MS),
        .version = ref_number(record, METRIC_VERSION),
        .steps_resident_kib = ref_number(record, METRIC_MAX_RESIDENT_KIB),
    };
    found.step = found.user ? NULL : name_of(search->analysis, record, METRIC_JOB_STEP);
    GHashTable *table = found.user ? search->jobs : search->steps;
    const struct allocation *earlier = g_hash_table_lookup(table, &found);
    if (earlier && earlier->version >= found.version)
        return true;
    found.sonar_version = name_of(search->analysis, record, METRIC_SONAR_VERSION);
    for (int i = 0; found.user && i < ALLOCATION_TEXTS; i++)
        found.texts[i] =
            name_of(search->analysis, record, (enum metric)(METRIC_JOB_STATE + i * METRIC_SHAPES));
    for (int i = 0; found.user && i < ALLOCATION_NUMBERS; i++)
        found.numbers[i] = ref_number(record, (enum metric)(METRIC_ARRAY_JOB + i * METRIC_SHAPES));
    size_t bytes = found.user ? sizeof found : STEP_BYTES;
    g_hash_table_add(table, memcpy(g_malloc(bytes), &found, bytes));
    return true;
}

static gint compare_allocations(gconstpointer a, gconstpointer b)
{
    const struct allocation *left = *(struct allocation *const *)a, *right = *(struct allocation *const *)b;
    return left->id != right->id ? ORDER(left->id, right->id) : strcmp(left->cluster, right->cluster);
}

GPtrArray *allocations_find(struct analysis *analysis, const struct record_filter *filter,
                            struct window window)
{
    g_autoptr(GHashTable) jobs = g_hash_table_new_full(allocation_hash, allocation_equal, g_free, NULL);
    g_autoptr(GHashTable) steps = g_hash_table_new_full(allocation_hash, allocation_equal, g_free, NULL);
    for (guint i = 0; i < analysis->nodes->len; i++) {
        const struct node *cluster = analysis->nodes->pdata[i];
        if (!*cluster->name && filter_takes_node(filter, cluster))
            records_walk(analysis, cluster, TOPIC_ALLOCATIONS, KIND_ALLOCATION, window, add_record,
                         &(struct allocation_search){analysis, jobs, steps});
    }
    GHashTableIter all;
    g_hash_table_iter_init(&all, steps);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        const struct allocation *step = key;
        struct allocation *job =
            g_hash_table_lookup(jobs, &(struct allocation){.cluster = step->cluster, .id = step->id});
        if (job)
            job->steps_resident_kib = MAX(job->steps_resident_kib, step->steps_resident_kib);
    }
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_iter_init(&all, jobs);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        if (filter_takes_user(filter, NULL, ((const struct allocation *)key)->user)) {
            g_hash_table_iter_steal(&all);
            g_ptr_array_add(found, key);
        }
    }
    g_ptr_array_sort(found, compare_allocations);
    return found;
}

const struct allocation *allocation_of_job(const GPtrArray *allocations, const struct job *job)
{
    /* Sonar before 0.13 does not say whether an id is the scheduler's. */
    if (job->key.boot_id || job->key.epoch > 0)
        return NULL;
    guint low = 0, high = allocations->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (((const struct allocation *)allocations->pdata[middle])->id < job->key.id)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < allocations->len && ((const struct allocation *)allocations->pdata[low])->id == job->key.id;
         low++) {
        const struct allocation *allocation = allocations->pdata[low];
        if (allocation->cluster == job->key.cluster || !*allocation->cluster || !*job->key.cluster)
            return allocation;
    }
    return NULL;
}

struct allocation *allocation_estimate(struct analysis *analysis, const struct job *job)
{
    const struct totals *totals = &job->totals;
    struct allocation *estimate = g_new0(struct allocation, 1);
    *estimate = (struct allocation){.id = job->key.id, .time_ms = totals->end_ms, .sonar_version = "0.0.0"};
    const struct {
        enum metric metric;
        double value;
    } numbers[] = {
        {METRIC_SUBMITTED_AT_MS, (double)totals->start_ms},
        {METRIC_ELAPSED_MS, (double)(totals->end_ms - totals->start_ms)},
        {METRIC_USER_CPU_MS, totals->amount[AMOUNT_CPU_MS]},
        {METRIC_REQUESTED_CPUS, totals_peak(totals, LEVEL_CPU_PCT) / 100},
        {METRIC_REQUESTED_NODES, job->nodes->len},
        {METRIC_REQUESTED_KIB, totals_peak(totals, LEVEL_VIRTUAL_KIB)},
        {METRIC_MAX_RESIDENT_KIB, totals_peak(totals, LEVEL_RESIDENT_KIB)},
        {METRIC_AVERAGE_RESIDENT_KIB, totals_average(totals, LEVEL_RESIDENT_KIB)},
        {METRIC_MAX_VIRTUAL_KIB, totals_peak(totals, LEVEL_VIRTUAL_KIB)},
        {METRIC_AVERAGE_VIRTUAL_KIB, totals_average(totals, LEVEL_VIRTUAL_KIB)},
        {METRIC_AVERAGE_READ_KIB, totals->amount[AMOUNT_READ_BYTES] / 1024},
        {METRIC_AVERAGE_WRITTEN_KIB, totals->amount[AMOUNT_WRITTEN_BYTES] / 1024},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        allocation_number(estimate, numbers[i].metric) = (int64_t)ceil(fmin(fmax(0, numbers[i].value), 1e18));
    g_autoptr(GPtrArray) hosts = job_hosts(job);
    g_autofree char *nodes = hostlist_compress(hosts, false);
    g_autofree char *commands = names_join(job->commands);
    g_autofree char *cards = g_strdup_printf("gres/gpu=%u", job_card_count(job));
    allocation_text(estimate, METRIC_JOB_STATE) = job->is_running ? "RUNNING" : "COMPLETED";
    allocation_text(estimate, METRIC_JOB_NAME) = analysis_name(analysis, commands);
    allocation_text(estimate, METRIC_NODE_LIST) = analysis_name(analysis, nodes);
    allocation_text(estimate, METRIC_ALLOCATED_TRES) =
        job_card_count(job) > 0 ? analysis_name(analysis, cards) : NULL;
    return estimate;
}

const char *allocation_gpus(struct analysis *analysis, const struct allocation *allocation)
{
    const char *tres = allocation_text(allocation, METRIC_ALLOCATED_TRES);
    tres = tres ? tres : allocation_text(allocation, METRIC_REQUESTED_TRES);
    g_autoptr(GString) cards = g_string_new(NULL);
    for (struct cursor items = cursor_of(tres ? tres : ""); !cursor_done(items);) {
        struct cursor item = cursor_until(&items, ',');
        if (!cursor_literal(&item, "gres/gpu") || cursor_done(item) || !strchr(":=", *item.at))
            continue;
        g_string_append(cards, cards->len > 0 ? "," : "");
        g_string_append(cards, cursor_char(&item, ':') ? "" : "*");
        g_string_append_len(cards, item.at, (gssize)cursor_left(item));
    }
    return analysis_name(analysis, cards->str);
}
