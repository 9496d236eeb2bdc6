/* The table's memory across a restart. One set of functions both writes and reads it, so the two cannot
 * differ. */
#include "collect/table/private.h"

#include "model/wire.h"

enum {
    /* Raise it with any change below, and go on reading the released ones. A later one starts afresh. */
    SAVED_VERSION = 2,
    LONGEST_TEXT = 4096,
};

struct transfer {
    GString *out; /* NULL while reading */
    struct wire in;
};

/* Takes UNKNOWN and what is not negative. */
static inline void number(struct transfer *transfer, int64_t *value)
{
    if (transfer->out) {
        GString *out = transfer->out;
        size_t length = out->len;
        if (out->allocated_len <= length + VARINT_MAX_BYTES)
            g_string_set_size(out, length + VARINT_MAX_BYTES);
        out->len =
            (size_t)(varint_write((uint8_t *)out->str + length, *value < 0 ? 0 : (uint64_t)*value + 1) -
                     (uint8_t *)out->str);
        return;
    }
    size_t stored = wire_bounded(&transfer->in, UINT64_C(1) << 56);
    *value = stored ? (int64_t)stored - 1 : UNKNOWN;
}

static void natural(struct transfer *transfer, int64_t *value)
{
    number(transfer, value);
    *value = MAX(0, *value);
}

static int64_t small(struct transfer *transfer, int64_t value, int64_t highest)
{
    natural(transfer, &value);
    return MIN(value, highest);
}

static void flag(struct transfer *transfer, bool *value)
{
    *value = small(transfer, *value, 1);
}

/* NULL and "" are the same. */
static void text(struct transfer *transfer, char **value)
{
    size_t length = (size_t)small(transfer, *value ? (int64_t)strlen(*value) : 0, LONGEST_TEXT);
    if (transfer->out) {
        g_string_append_len(transfer->out, *value, (gssize)length);
        return;
    }
    transfer->in.failed |= length > (size_t)(transfer->in.end - transfer->in.at);
    length = transfer->in.failed ? 0 : length;
    *value = length ? g_strndup((const char *)transfer->in.at, length) : NULL;
    transfer->in.at += length;
}

static void short_text(struct transfer *transfer, char *buffer, size_t size)
{
    char *value = transfer->out ? buffer : NULL;
    text(transfer, &value);
    if (!transfer->out) {
        g_strlcpy(buffer, value ? value : "", size);
        g_free(value);
    }
}

static void transfer_owner(struct transfer *transfer, struct owner *owner)
{
    struct job_label *job = &owner->job;
    job->scheduler =
        scheduler_numbered((unsigned)small(transfer, scheduler_number(job->scheduler), UINT8_MAX));
    /* Flux's ids take all the bits. */
    int64_t high = small(transfer, job->id >> 32, INT32_MAX);
    job->id = high << 32 | small(transfer, job->id & UINT32_MAX, UINT32_MAX);
    natural(transfer, &job->birth_ms);
    natural(transfer, &job->task_plus_one);
    short_text(transfer, job->name, sizeof job->name);
    natural(transfer, &owner->run.root);
    natural(transfer, &owner->run.birth_ms);
    natural(transfer, &owner->uid);
}

static void transfer_process(struct transfer *transfer, struct process *process)
{
    struct process_history *history = &process->history;
    natural(transfer, &process->now.birth_ms);
    natural(transfer, &process->now.parent_pid);
    natural(transfer, &process->now.cpu_us);
    number(transfer, &process->now.gid);
    short_text(transfer, process->now.command, sizeof process->now.command);
    flag(transfer, &process->now.forked_without_exec);
    transfer_owner(transfer, &history->owner);
    history->role = (enum role)small(transfer, history->role, ROLE_RECORDER);
    natural(transfer, &history->first_parent_pid);
    natural(transfer, &history->born_us);
    number(transfer, &history->started_at_ms);
    natural(transfer, &history->recorded_us);
    natural(transfer, &history->announced_day);
    for (struct ledger *ledger = history->ledgers; ledger < history->ledgers + INHERITED_COUNT; ledger++) {
        natural(transfer, &ledger->previous);
        natural(transfer, &ledger->owed);
        natural(transfer, &ledger->seen);
        natural(transfer, &ledger->recorded);
    }
    flag(transfer, &history->heads_job);
    flag(transfer, &history->is_sampled);
    flag(transfer, &history->is_summed);
    flag(transfer, &history->is_remnant);
    flag(transfer, &history->is_sensitive);
    struct process_software *software = &process->software;
    int64_t counted_cpu_us = small(transfer, software->cpu_us - software->image.used[USE_CPU_US], INT64_MAX);
    natural(transfer, &software->image.from_us);
    flag(transfer, &software->is_met);
    if (!transfer->out) {
        software->cpu_us = counted_cpu_us;
        software->cpu_at_us = software->image.from_us;
    }
}

static void transfer_cgroup(struct transfer *transfer, struct job_account *account,
                            struct cgroup_directories *directories)
{
    transfer_owner(transfer, &account->owner);
    natural(transfer, &account->alive_us);
    natural(transfer, &account->explained_us);
    natural(transfer, &account->deficit_us);
    natural(transfer, &account->deficit_since_us);
    natural(transfer, &account->counter_us);
    for (int i = 0; i < HIERARCHY_COUNT; i++)
        text(transfer, &directories->of[i]);
}

static bool transfer_head(struct transfer *transfer, const struct process_table *table)
{
    char *boot_id = transfer->out ? table->boot_id : NULL;
    bool is_ours = small(transfer, SAVED_VERSION, INT32_MAX) == SAVED_VERSION;
    text(transfer, &boot_id);
    is_ours = is_ours && boot_id && g_strcmp0(boot_id, table->boot_id) == 0;
    if (!transfer->out)
        g_free(boot_id);
    return is_ours;
}

GBytes *process_table_save(const struct process_table *table)
{
    struct transfer transfer = {.out = g_string_new(NULL)};
    transfer_head(&transfer, table);
    small(&transfer, g_hash_table_size(table->cgroups), INT32_MAX);
    GHashTableIter all;
    g_hash_table_iter_init(&all, table->cgroups);
    for (gpointer cgroup; g_hash_table_iter_next(&all, &cgroup, NULL);)
        transfer_cgroup(&transfer, &((struct job_cgroup *)cgroup)->account,
                        &((struct job_cgroup *)cgroup)->directories);
    FOR_EACH_PROCESS (process, table) {
        if (process->history.is_sensitive && process->read_us) {
            /* No more than it takes to know it again, and to keep its CPU time from its parent. */
            struct process hidden = {
                .now = {.birth_ms = process->now.birth_ms, .parent_pid = process->now.parent_pid},
                .history = {.born_us = process->history.born_us, .is_sensitive = true}};
            memcpy(hidden.history.ledgers, process->history.ledgers, sizeof hidden.history.ledgers);
            hidden.history.owner.job = process->history.owner.job;
            natural(&transfer, &process->now.pid);
            transfer_process(&transfer, &hidden);
        } else if (process_is_recorded(process) && process->history.is_sampled) {
            natural(&transfer, &process->now.pid);
            transfer_process(&transfer, process);
        }
    }
    return g_string_free_to_bytes(transfer.out);
}

void process_table_restore(struct process_table *table, GBytes *saved)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(saved, &size);
    if (size == 0)
        return;
    struct transfer transfer = {.in = {data, data + size, false}};
    if (!transfer_head(&transfer, table))
        return;
    for (int64_t left = small(&transfer, 0, INT32_MAX); left > 0 && !transfer.in.failed; left--) {
        struct job_account account = {0};
        struct cgroup_directories directories = {0};
        transfer_cgroup(&transfer, &account, &directories);
        if (transfer.in.failed || !job_label_has_cgroup(&account.owner.job))
            cgroup_directories_clear(&directories);
        else
            job_cgroups_add(table->cgroups, &account)->directories = directories;
    }
    while (transfer.in.at < transfer.in.end && !transfer.in.failed) {
        struct process *process = table_add(table, small(&transfer, 0, INT32_MAX), 0);
        transfer_process(&transfer, process);
        process->now.uid = process->history.owner.uid;
        process->now.state = 'S';
        process->read_us = MAX(1, process->history.recorded_us);
        process->is_watched = process->history.is_labelled = !transfer.in.failed;
        process->needs_label = transfer.in.failed;
        process->is_restored = true;
    }
}
