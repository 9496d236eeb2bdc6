#include "collect/sampler.h"

#include "collect/node.h"

#include <unistd.h>

struct sampler {
    struct sysroot *root;
    struct process_table *processes;
    struct builder *samples;
    struct builder *inventory;
    bool watches_node;
    int64_t described_day_ms;
    int64_t sampled_ms;
};

struct sampler *sampler_new(struct sysroot *root, const struct process_scope *scope, const char *cluster)
{
    struct sampler *sampler = g_new0(struct sampler, 1);
    sampler->root = root;
    sampler->processes = process_table_new(root, scope);
    sampler->watches_node = !scope->run.root;
    sampler->described_day_ms = UNKNOWN;

    g_autofree char *node = node_name(root);
    g_autofree char *writer = g_strdup_printf("%d-%08x", (int)getpid(), g_random_int());
    struct origin origin = {
        .source = sampler->watches_node ? SOURCE_AGENT : SOURCE_RUN,
        .topic = TOPIC_SAMPLES,
        .cluster = cluster,
        .node = node,
    };
    sampler->samples = builder_new(&origin, writer);
    origin.topic = TOPIC_INVENTORY;
    sampler->inventory = builder_new(&origin, writer);
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    process_table_free(sampler->processes);
    builder_free(sampler->samples);
    builder_free(sampler->inventory);
    g_free(sampler);
}

struct process_table *sampler_processes(struct sampler *sampler)
{
    return sampler->processes;
}

static void add_finished(GPtrArray *blocks, struct builder *builder)
{
    struct block *block = builder_finish(builder);
    if (block)
        g_ptr_array_add(blocks, block);
}

GPtrArray *sampler_sample(struct sampler *sampler, int64_t interval_ms)
{
    /* Two samples with one time would be merged, and one of them lost. */
    int64_t now_ms = time_now();
    while (now_ms == sampler->sampled_ms) {
        g_usleep(200);
        now_ms = time_now();
    }
    sampler->sampled_ms = now_ms;

    process_table_sample(sampler->processes, now_ms, sampler->samples);
    if (sampler->watches_node)
        node_sample(sampler->root, now_ms, interval_ms, sampler->samples);
    if (sampler->described_day_ms != time_floor(now_ms, DAY_MS)) {
        node_describe(sampler->root, now_ms, sampler->inventory);
        sampler->described_day_ms = time_floor(now_ms, DAY_MS);
    }
    GPtrArray *blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_free);
    add_finished(blocks, sampler->inventory);
    add_finished(blocks, sampler->samples);
    return blocks;
}

bool interval_check(int64_t interval_ms, GError **error)
{
    return (interval_ms >= MIN_INTERVAL_MS && interval_ms <= MAX_INTERVAL_MS) ||
           fail_usage(error, "--interval must be between 10ms and 1h");
}

int64_t next_sample_time(int64_t now_ms, int64_t interval_ms)
{
    /* Rates over a sliver of an interval would be mostly noise. */
    return time_floor(now_ms + MIN(interval_ms / 2, SECOND_MS), interval_ms) + interval_ms;
}
