#include "model/packed_job.h"

#include "model/metric.h"

const char *packed_next_name(struct wire *names)
{
    return wire_varint(names) ? read_text(names) : NULL;
}

struct packed_node packed_next_node(struct wire *nodes, int64_t end_ms)
{
    struct packed_node node = {.name = read_text(nodes)};
    node.gpu_set = read_signed(nodes);
    int64_t after_end_ms = read_signed(nodes);
    node.last_row_ms = after_end_ms == UNKNOWN ? 0 : end_ms + CLAMP(after_end_ms, -TIME_MAX_MS, TIME_MAX_MS);
    return node;
}

static struct wire take_names(struct wire *in)
{
    struct wire names = *in;
    size_t count = 0;
    while (packed_next_name(in))
        count++;
    in->failed |= count == 0;
    return names;
}

bool packed_job_read(struct packed_job *job, struct wire data, bool lists_users, int64_t end_ms)
{
    size_t length = (size_t)(data.end - data.at);
    job->flags = wire_varint(&data);
    job->commands = take_names(&data);
    job->users = lists_users ? take_names(&data) : (struct wire){0};
    job->cluster = read_text(&data);
    job->node_count = wire_bounded(&data, length);
    job->nodes = data;
    for (size_t i = 0; i < job->node_count && !data.failed; i++)
        packed_next_node(&data, end_ms);
    job->boot_id = job->flags & PACKED_KEY_HAS_BOOT ? read_text(&data) : NULL;
    job->runs_due = NO_TIME;
    int64_t *const numbers[] = {&job->epoch,       &job->birth_ms,         &job->pid,
                                &job->wait_status, &job->runs_due.from_ms, &job->runs_due.to_ms};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) - (job->flags & PACKED_HAS_RUNS_DUE ? 0 : 2); i++)
        *numbers[i] = read_signed(&data);
    job->task = job->flags & PACKED_HAS_TASK ? read_signed(&data) : 0;
    totals_read(&data, &job->totals, end_ms);
    job->rest = data;
    return !data.failed && job->node_count > 0;
}
