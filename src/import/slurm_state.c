#include "import/slurm_state.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/times.h"

enum count {
    NODES,
    CPUS,
    ALLOCATED_CPUS,
    FREE_CPUS,
    GPUS,
    ALLOCATED_GPUS,
    FREE_GPUS,
    PENDING,
    RUNNING,
    COUNTS
};

static const enum metric count_metrics[COUNTS] = {
    METRIC_NODES,          METRIC_CORES,     METRIC_ALLOCATED_CPUS, METRIC_FREE_CPUS,   METRIC_GPUS,
    METRIC_ALLOCATED_GPUS, METRIC_FREE_GPUS, METRIC_PENDING_JOBS,   METRIC_RUNNING_JOBS};

/* Texts are in the reading's chunk. */
struct slurm_node {
    const char *name, *state, *gpu_type;
    int64_t memory_kib;
    int64_t counts[COUNTS];
    GPtrArray *partitions;
};

struct group {
    GPtrArray *names;
    int64_t counts[COUNTS];
    const struct slurm_node *example;
};

struct reading {
    GStringChunk *texts;
    GHashTable *nodes;
    GTree *states, *partitions, *types; /* of struct group */
    struct group all;
};

static const char *kept(struct reading *reading, struct cursor text)
{
    g_autofree char *copy = g_strndup(text.at, cursor_left(text));
    return g_string_chunk_insert_const(reading->texts, g_strstrip(copy));
}

static int64_t natural_of(struct cursor text)
{
    int64_t number = 0;
    cursor_natural(&text, &number);
    return MIN(number, INT32_MAX);
}

/* Of a list such as "gpu:a100:4(S:0,1),shard:8". Sets the first type. GresUsed spells no type as "(null)". */
static int64_t count_gpus(struct cursor list, struct cursor *type)
{
    int64_t count = 0;
    while (!cursor_done(list)) {
        const char *start = list.at;
        cursor_literal(&list, "gpu:(null)");
        struct cursor item = {start, list.at};
        while (item.end < list.end && *item.end != ',' && *item.end != '(')
            item.end++;
        list.at = item.end;
        if (cursor_char(&list, '('))
            cursor_until(&list, ')');
        cursor_char(&list, ',');
        if (!cursor_literal(&item, "gpu:"))
            continue;
        const char *colon = memrchr(item.at, ':', cursor_left(item));
        if (colon && count == 0)
            *type = (struct cursor){item.at, colon};
        count += natural_of((struct cursor){colon ? colon + 1 : item.at, item.end});
    }
    return count;
}

/* A node that is only powered off starts for a job. One in a state that we do not know is not counted on. */
static bool takes_work(const char *state)
{
    g_autofree char *base = g_ascii_strdown(state, (gssize)strcspn(state, "*~#!%$@^-+"));
    return words_contain("idle mixed allocated completing", base) && !strpbrk(state, "*!%$@^");
}

static void node_free(gpointer data)
{
    g_ptr_array_unref(((struct slurm_node *)data)->partitions);
    g_free(data);
}

static bool read_node(struct reading *reading, struct cursor line, GError **error)
{
    struct cursor whole = line, type = cursor_of("");
    const char *name = kept(reading, cursor_until(&line, '|')),
               *partition = kept(reading, cursor_until(&line, '|'));
    struct slurm_node fresh = {name, kept(reading, cursor_until(&line, '|')), .counts[NODES] = 1};
    struct cursor cpus = cursor_until(&line, '|');
    if (!*name || !cursor_at_digit(cpus))
        return fail(error, "sinfo printed '%.*s'", (int)MIN(cursor_left(whole), 80), whole.at);
    fresh.counts[ALLOCATED_CPUS] = natural_of(cursor_until(&cpus, '/'));
    fresh.counts[FREE_CPUS] = natural_of(cursor_until(&cpus, '/')) * takes_work(fresh.state);
    cursor_until(&cpus, '/');
    fresh.counts[CPUS] = natural_of(cpus);
    fresh.memory_kib = natural_of(cursor_until(&line, '|')) * 1024;
    fresh.counts[GPUS] = count_gpus(cursor_until(&line, '|'), &type);
    fresh.gpu_type = kept(reading, type);
    fresh.counts[ALLOCATED_GPUS] = count_gpus(cursor_until(&line, '|'), &type);
    fresh.counts[FREE_GPUS] =
        fresh.counts[FREE_CPUS] > 0 ? MAX(0, fresh.counts[GPUS] - fresh.counts[ALLOCATED_GPUS]) : 0;
    struct slurm_node *node = g_hash_table_lookup(reading->nodes, name);
    if (!node) {
        fresh.partitions = g_ptr_array_new();
        g_hash_table_insert(reading->nodes, (gpointer)name,
                            node = memcpy(g_new(struct slurm_node, 1), &fresh, sizeof fresh));
    }
    if (*partition)
        names_add(node->partitions, partition);
    return true;
}

static void group_free(gpointer data)
{
    g_ptr_array_unref(((struct group *)data)->names);
    g_free(data);
}

static struct group *group_of(GTree *groups, const char *key)
{
    struct group *group = g_tree_lookup(groups, key);
    if (!group) {
        group = g_new0(struct group, 1);
        group->names = g_ptr_array_new();
        g_tree_insert(groups, (gpointer)key, group);
    }
    return group;
}

static void join(struct group *group, const struct slurm_node *node)
{
    g_ptr_array_add(group->names, (gpointer)node->name);
    group->example = node;
    for (int i = 0; i < COUNTS; i++)
        group->counts[i] += node->counts[i];
}

static void place_node(gpointer name, gpointer data, gpointer context)
{
    (void)name;
    struct reading *reading = context;
    const struct slurm_node *node = data;
    g_autofree char *partitions = names_join(node->partitions);
    g_autofree char *type =
        g_strdup_printf("%d %d %d %s %s", (int)node->counts[CPUS], (int)(node->memory_kib / 1024),
                        (int)node->counts[GPUS], node->gpu_type, partitions);
    join(&reading->all, node);
    join(group_of(reading->states, node->state), node);
    join(group_of(reading->types, kept(reading, cursor_of(type))), node);
    for (guint i = 0; i < node->partitions->len; i++)
        join(group_of(reading->partitions, node->partitions->pdata[i]), node);
}

/* A job that waits for any of several partitions is in each one's queue. */
static void count_job(struct reading *reading, struct cursor line)
{
    struct cursor state = cursor_until(&line, '|');
    enum count count = cursor_equals(state, "PENDING") ? PENDING : RUNNING;
    reading->all.counts[count] += !cursor_done(state);
    while (!cursor_done(line))
        group_of(reading->partitions, kept(reading, cursor_until(&line, ',')))->counts[count]++;
}

struct writing {
    struct builder *builder;
    int64_t time_ms;
    enum record_kind kind;
    int64_t index;
};

static void add_counts(const struct group *group, enum count end, struct record *record)
{
    for (enum count count = 0; count < end; count++)
        record_set(record, count_metrics[count], group->counts[count]);
}

static gboolean write_group(gpointer key, gpointer data, gpointer context)
{
    struct writing *writing = context;
    const struct group *group = data;
    g_autofree char *names = hostlist_compress(group->names, false);
    g_autofree char *partitions =
        writing->kind == KIND_NODE_TYPE ? names_join(group->example->partitions) : NULL;
    g_autoptr(GString) time = g_string_new(NULL);
    time_append_iso(time, writing->time_ms);
    struct record record;
    record_begin(&record, writing->kind, writing->time_ms);
    if (writing->kind == KIND_QUEUE) {
        record_set_text(&record, METRIC_DEVICE, key);
        add_counts(group, COUNTS, &record);
    } else {
        record_set(&record, METRIC_INDEX, writing->index++);
        record_set_text(&record, METRIC_NODE_LIST, names);
    }
    if (writing->kind == KIND_NODE_TYPE) {
        add_counts(group, PENDING, &record);
        record_set(&record, METRIC_MEMORY_KIB, group->example->memory_kib);
        record_set_text(&record, METRIC_MODEL, *group->example->gpu_type ? group->example->gpu_type : NULL);
        record_set_text(&record, METRIC_PARTITION, partitions);
    } else if (writing->kind != KIND_QUEUE) {
        record_set_text(&record, METRIC_TIME_AS_WRITTEN, time->str);
        record_set_text(&record, writing->kind == KIND_PARTITION ? METRIC_PARTITION : METRIC_NODE_STATES,
                        key);
    }
    builder_add(writing->builder, &record);
    return FALSE;
}

static gint compare_keys(gconstpointer left, gconstpointer right, gpointer unused)
{
    (void)unused;
    return strcmp(left, right);
}

bool slurm_state_read(struct cursor nodes, struct cursor jobs, int64_t time_ms, struct harvest *harvest,
                      GError **error)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(NULL, NULL, NULL, node_free);
    g_autoptr(GTree) states = g_tree_new_full(compare_keys, NULL, NULL, group_free);
    g_autoptr(GTree) partitions = g_tree_new_full(compare_keys, NULL, NULL, group_free);
    g_autoptr(GTree) types = g_tree_new_full(compare_keys, NULL, NULL, group_free);
    g_autoptr(GPtrArray) all_names = g_ptr_array_new();
    struct reading reading = {texts, by_name, states, partitions, types, {.names = all_names}};
    while (!cursor_done(nodes)) {
        struct cursor line = cursor_until(&nodes, '\n');
        if (!cursor_done(line) && !read_node(&reading, line, error))
            return false;
    }
    g_hash_table_foreach(by_name, place_node, &reading);
    while (!cursor_done(jobs))
        count_job(&reading, cursor_until(&jobs, '\n'));
    struct builder *builder = harvest_builder(harvest, NULL, cursor_of(""), TOPIC_CLUSTER_STATE, time_ms);
    g_tree_foreach(states, write_group, &(struct writing){builder, time_ms, KIND_NODE_STATE, 0});
    g_tree_foreach(partitions, write_group, &(struct writing){builder, time_ms, KIND_PARTITION, 0});
    g_tree_foreach(types, write_group, &(struct writing){builder, time_ms, KIND_NODE_TYPE, 0});
    g_tree_foreach(partitions, write_group, &(struct writing){builder, time_ms, KIND_QUEUE, 0});
    write_group(NULL, &reading.all, &(struct writing){builder, time_ms, KIND_QUEUE, 0});
    return true;
}
