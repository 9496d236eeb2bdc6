#include "collect/sampler.h"

#include "collect/node.h"

#include <unistd.h>

/* Enough to compress well, and few enough to take little memory. */
#define RUNS_PER_BLOCK 2048
/* A crash loses those that wait. */
#define LONGEST_WAIT_OF_RUNS_MS (3 * SECOND_MS)

struct sampler {
    struct sysroot *root;
    struct process_table *processes;
    struct origin origin;
    char *writer;
    struct builder *samples;
    struct builder *inventory;
    struct builder *runs;
    int64_t run_root; /* UNKNOWN for the agent */
    int64_t started_at_ms;
    int64_t described_day_ms;
    int64_t sampled_ms;
    int64_t no_runs_ms; /* when none were waiting, on the monotonic clock */
};

static struct builder *builder_for(const struct sampler *sampler, enum topic topic)
{
    struct origin origin = sampler->origin;
    origin.topic = topic;
    return builder_new(&origin, sampler->writer);
}

struct sampler *sampler_new(struct sysroot *root, const struct process_scope *scope,
                            const struct policy *policy, struct users *users)
{
    struct sampler *sampler = g_new0(struct sampler, 1);
    g_autofree char *node = node_name(root);
    sampler->root = root;
    sampler->origin = (struct origin){.source = scope->run.root ? SOURCE_RUN : SOURCE_AGENT,
                                      .cluster = g_intern_string(policy->settings->cluster),
                                      .node = g_intern_string(node)};
    sampler->writer = g_strdup_printf("%d-%08x", (int)getpid(), g_random_int());
    sampler->samples = builder_for(sampler, TOPIC_SAMPLES);
    sampler->inventory = builder_for(sampler, TOPIC_INVENTORY);
    sampler->runs = builder_for(sampler, TOPIC_RUNS);
    sampler->processes = process_table_new(root, scope, policy, users, sampler->runs);
    sampler->run_root = scope->run.root ? scope->run.root : UNKNOWN;
    sampler->started_at_ms = time_now();
    sampler->described_day_ms = UNKNOWN;
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    process_table_free(sampler->processes);
    builder_free(sampler->samples);
    builder_free(sampler->inventory);
    builder_free(sampler->runs);
    g_free(sampler->writer);
    g_free(sampler);
}

struct process_table *sampler_processes(struct sampler *sampler)
{
    return sampler->processes;
}

struct builder *sampler_add_to_latest(const struct sampler *sampler, int64_t *time_ms)
{
    *time_ms = sampler->sampled_ms;
    return builder_for(sampler, TOPIC_SAMPLES);
}

struct block *sampler_drain(struct sampler *sampler)
{
    process_table_drain(sampler->processes);
    size_t count = builder_row_count(sampler->runs);
    if (count > 0 && count < RUNS_PER_BLOCK &&
        time_monotonic() - sampler->no_runs_ms < LONGEST_WAIT_OF_RUNS_MS)
        return NULL;
    sampler->no_runs_ms = time_monotonic();
    return builder_finish(sampler->runs);
}

/* Its counts are totals, so that a dropped block does not take them along. */
static void add_watch(struct sampler *sampler, int64_t dropped_blocks)
{
    struct record record;
    record_begin(&record, KIND_WATCH, sampler->sampled_ms);
    record_set(&record, METRIC_STARTED_AT_MS, sampler->started_at_ms);
    record_set(&record, METRIC_RECORDED_BY, sampler->run_root);
    record_set(&record, METRIC_DROPPED_BLOCKS, dropped_blocks);
    process_table_describe_gaps(sampler->processes, &record);
    builder_add(sampler->samples, &record);
}

static void add_finished(GPtrArray *blocks, struct builder *builder)
{
    struct block *block = builder_finish(builder);
    if (block)
        g_ptr_array_add(blocks, block);
}

GPtrArray *sampler_sample(struct sampler *sampler, int64_t interval_ms, int64_t dropped_blocks)
{
    /* Two samples with one time would be merged, and one of them lost. */
    int64_t now_ms = time_now();
    while (now_ms == sampler->sampled_ms) {
        g_usleep(200);
        now_ms = time_now();
    }
    sampler->sampled_ms = now_ms;

    process_table_sample(sampler->processes, now_ms, sampler->samples);
    add_watch(sampler, dropped_blocks);
    if (sampler->origin.source == SOURCE_AGENT)
        node_sample(sampler->root, now_ms, interval_ms, sampler->samples);
    if (sampler->described_day_ms != time_floor(now_ms, DAY_MS)) {
        node_describe(sampler->root, now_ms, sampler->inventory);
        sampler->described_day_ms = time_floor(now_ms, DAY_MS);
    }
    GPtrArray *blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_free);
    add_finished(blocks, sampler->inventory);
    add_finished(blocks, sampler->runs);
    add_finished(blocks, sampler->samples);
    return blocks;
}

bool interval_check(int64_t interval_ms, GError **error)
{
    return (interval_ms >= MIN_INTERVAL_MS && interval_ms <= MAX_INTERVAL_MS) ||
           fail_usage(error, "the interval must be between 10ms and 1h");
}

int64_t next_sample_time(int64_t now_ms, int64_t interval_ms)
{
    /* Rates over a sliver of an interval would be mostly noise. */
    return time_floor(now_ms + MIN(interval_ms / 2, SECOND_MS), interval_ms) + interval_ms;
}
