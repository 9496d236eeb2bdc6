#include "collect/sampler.h"

#include "collect/devices/energy.h"
#include "collect/node.h"

#include <unistd.h>

/* Enough to compress well, and few enough to take little memory. */
#define RUNS_PER_BLOCK 2048
/* A crash loses those that wait. */
#define LONGEST_WAIT_OF_RUNS_MS (3 * SECOND_MS)

struct sampler {
    struct sysroot *root;
    const struct settings *settings;
    struct process_table *processes;
    struct gpus *gpus;
    struct flows *flows;
    struct energy *energy;
    char *boot_id;
    guint described_cards;    /* a hash of them */
    int64_t flows_sampled_ms; /* these two on the monotonic clock */
    int64_t looked_for_gpus_ms;
    struct origin origin;
    char *writer;
    struct builder *samples;
    struct builder *inventory;
    struct builder *runs, *software;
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
    sampler->software = builder_for(sampler, TOPIC_SOFTWARE);
    sampler->processes = process_table_new(root, scope, policy, users,
                                           (struct table_outputs){sampler->runs, sampler->software});
    sampler->settings = policy->settings;
    sampler->gpus = gpus_new(root, policy->settings);
    sampler->flows = flows_new(root, !scope->run.root);
    sampler->energy = energy_new(root);
    sampler->boot_id = sysroot_read_line(root, "proc/sys/kernel/random/boot_id");
    sampler->looked_for_gpus_ms = time_monotonic();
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
    builder_free(sampler->software);
    gpus_free(sampler->gpus);
    flows_free(sampler->flows);
    energy_free(sampler->energy);
    g_free(sampler->boot_id);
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

void sampler_set_policy(struct sampler *sampler, const struct policy *policy)
{
    const struct settings *old = sampler->settings, *new = sampler->settings = policy->settings;
    process_table_set_policy(sampler->processes, policy);
    if (new->gpus == old->gpus &&new->gpu_timeout_ms == old->gpu_timeout_ms &&
        strcmp(new->nvml_library, old->nvml_library) == 0)
        return;
    gpus_free(sampler->gpus);
    sampler->gpus = gpus_new(sampler->root, new);
}

int64_t sampler_prepare_poll(struct sampler *sampler, int64_t until_sample_ms, struct pollfd fds[EVENT_FDS])
{
    const int64_t waits_ms[] = {gpus_go_on(sampler->gpus, until_sample_ms), energy_go_on(sampler->energy),
                                process_table_follow_traffic(sampler->processes),
                                process_table_follow_software(sampler->processes),
                                process_table_prepare_poll(sampler->processes, fds)};
    for (size_t i = 0; i < G_N_ELEMENTS(waits_ms); i++)
        until_sample_ms = MIN(until_sample_ms, waits_ms[i]);
    return MAX(0, until_sample_ms);
}

static void add_finished(GPtrArray *blocks, struct builder *builder)
{
    struct block *block = builder_finish(builder);
    if (block)
        g_ptr_array_add(blocks, block);
}

GPtrArray *sampler_drain(struct sampler *sampler)
{
    process_table_drain(sampler->processes);
    GPtrArray *blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_free);
    size_t count = builder_row_count(sampler->runs) + builder_row_count(sampler->software);
    if (count > 0 && count < RUNS_PER_BLOCK &&
        time_monotonic() - sampler->no_runs_ms < LONGEST_WAIT_OF_RUNS_MS)
        return blocks;
    sampler->no_runs_ms = time_monotonic();
    add_finished(blocks, sampler->software);
    add_finished(blocks, sampler->runs);
    return blocks;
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
    gpus_describe_failures(sampler->gpus, &record);
    builder_add(sampler->samples, &record);
}

/* The node and its cards are described together, so on a node with cards that waits for their first report.
 */
static void describe_node(struct sampler *sampler, const struct gpu_view *view, bool is_last)
{
    int64_t now_ms = sampler->sampled_ms;
    guint cards = view->cards->len;
    for (guint i = 0; i < view->cards->len; i++)
        cards = cards * 31 + g_str_hash(g_array_index(view->cards, struct placed_card, i).card.uuid);
    if ((sampler->described_day_ms == time_floor(now_ms, DAY_MS) && cards == sampler->described_cards) ||
        (!view->is_settled && !is_last))
        return;
    node_describe(sampler->root, now_ms, sampler->inventory);
    gpus_describe(view, now_ms, sampler->inventory);
    flows_describe(sampler->flows, now_ms, sampler->inventory);
    sampler->described_day_ms = time_floor(now_ms, DAY_MS);
    sampler->described_cards = cards;
}

/* A run's first samples come too often for the node's counters, and a short command has no use for scratch
 * space. */
static void sample_flows(struct sampler *sampler, const struct flow_moment *moment, bool is_last)
{
    bool is_run = sampler->origin.source == SOURCE_RUN;
    if (is_run && !is_last && sampler->flows_sampled_ms &&
        time_monotonic() - sampler->flows_sampled_ms < SECOND_MS)
        return;
    sampler->flows_sampled_ms = time_monotonic();
    if (is_run && moment->now_ms - sampler->started_at_ms >= SECOND_MS)
        node_sample(sampler->root, moment->now_ms, UNKNOWN, sampler->samples);
    flows_sample(sampler->flows,
                 is_run && moment->now_ms - sampler->started_at_ms < SECOND_MS ? (char *[]){NULL}
                                                                               : sampler->settings->scratch,
                 moment, sampler->samples);
}

GPtrArray *sampler_sample(struct sampler *sampler, const struct sample_request *request)
{
    if (time_monotonic() - sampler->looked_for_gpus_ms >= MINUTE_MS) {
        gpus_look_again(sampler->gpus);
        sampler->looked_for_gpus_ms = time_monotonic();
    }
    if (request->gpu_patience_ms > 0)
        gpus_ask_and_wait(sampler->gpus, request->gpu_patience_ms);
    /* Two samples with one time would be merged, and one of them lost. */
    int64_t now_ms = time_now();
    while (now_ms == sampler->sampled_ms) {
        g_usleep(200);
        now_ms = time_now();
    }
    sampler->sampled_ms = now_ms;

    int64_t uptime_us = sysroot_uptime_us(sampler->root);
    const struct flow_moment moment = {now_ms, uptime_us == UNKNOWN ? UNKNOWN : uptime_us / 1000,
                                       sampler->boot_id};
    const struct node_devices devices = {sampler->gpus, gpus_take(sampler->gpus),
                                         energy_sample(sampler->energy, &moment, sampler->samples)};
    process_table_sample(sampler->processes, now_ms, &devices, request->is_last, sampler->samples);
    add_watch(sampler, request->dropped_blocks);
    if (sampler->origin.source == SOURCE_AGENT)
        node_sample(sampler->root, now_ms, request->interval_ms, sampler->samples);
    sample_flows(sampler, &moment, request->is_last);
    describe_node(sampler, devices.cards, request->is_last);
    GPtrArray *blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_free);
    add_finished(blocks, sampler->inventory);
    add_finished(blocks, sampler->software);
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
