/* Reads a node and its processes into blocks, for the agent and for `jobsight run`. */
#pragma once

#include "collect/process_table.h"

#define DEFAULT_INTERVAL_MS (30 * SECOND_MS)
#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS HOUR_MS

struct sampler;

/* Borrows all of them. The source is `run` if the scope is that of a run, and otherwise the agent. */
struct sampler *sampler_new(struct sysroot *root, const struct process_scope *scope,
                            const struct policy *policy, struct users *users);
void sampler_free(struct sampler *sampler);
typedef struct sampler Sampler;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

struct process_table *sampler_processes(struct sampler *sampler);
/* A builder for more records of the latest sample, and that sample's time. The caller frees it. */
struct builder *sampler_add_to_latest(const struct sampler *sampler, int64_t *time_ms);

struct sample_request {
    int64_t interval_ms; /* how long it will be until the next, or UNKNOWN */
    int64_t dropped_blocks;
    int64_t gpu_patience_ms; /* for one that was not foreseen */
    bool is_last;
};

/* Takes a sample, and returns its blocks (struct block). The first sample of a day also describes the node.
 */
GPtrArray *sampler_sample(struct sampler *sampler, const struct sample_request *request);

/* Fills in what to poll, and returns how long that may take before the next call to go on. */
int64_t sampler_prepare_poll(struct sampler *sampler, int64_t until_sample_ms, struct pollfd fds[EVENT_FDS]);
/* Takes in process events. Returns blocks of runs and software, if enough have gathered or waited. */
GPtrArray *sampler_drain(struct sampler *sampler);

void sampler_set_policy(struct sampler *sampler, const struct policy *policy);

bool interval_check(int64_t interval_ms, GError **error);

/* The next multiple of the interval on the wall clock, so that nodes line up, that is not right away. */
int64_t next_sample_time(int64_t now_ms, int64_t interval_ms);
