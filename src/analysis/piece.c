#include "analysis/piece.h"

#include "base/order.h"
#include "base/text.h"

/* Looks each of a block's texts up among the analysis's names only once. */
struct name_cache {
    struct analysis *analysis;
    const struct block *block;
    const char **names;
};

static const char *name_at(struct name_cache *cache, const int64_t *column, size_t index)
{
    int64_t number = column_value(column, index);
    size_t slot = number == UNKNOWN ? cache->block->text_count : (size_t)number;
    if (!cache->names[slot])
        cache->names[slot] =
            analysis_name(cache->analysis, number == UNKNOWN ? "" : cache->block->texts[number]);
    return cache->names[slot];
}

static bool version_has_cpu_counter(const char *version)
{
    struct cursor text = cursor_of(version ? version : "");
    int64_t major = 0, minor = 0;
    return cursor_natural(&text, &major) && cursor_char(&text, '.') && cursor_natural(&text, &minor) &&
           cursor_char(&text, '.') && cursor_at_digit(text) && (major > 0 || minor > 6);
}

static void read_sonar_keys(struct piece *piece, struct block *block, struct table *table)
{
    const int64_t *epochs = block_column(block, table, METRIC_SONAR_EPOCH);

    const int64_t *versions = block_column(block, table, METRIC_SONAR_VERSION);
    for (size_t s = 0; s < piece->series_count; s++) {
        struct series *series = &piece->series[s];
        series->stream.command = series->command;
        series->stream.epoch = column_value(epochs, s);
        series->stream.job = series->job;
        series->stream.parent_pid = series->stream.pid == 0 ? series->parent_pid : 0;
        series->is_batch = series->stream.epoch == 0;
        series->started_at_ms = UNKNOWN;
        series->has_cpu_counter = version_has_cpu_counter(column_text(block, versions, s));
    }
}

static void read_own_keys(struct piece *piece, struct name_cache *names, struct block *block,
                          struct table *table)
{
    const int64_t *boots = block_column(block, table, METRIC_BOOT_ID);
    const int64_t *births = block_column(block, table, METRIC_BIRTH_MS);
    const int64_t *starts = block_column(block, table, METRIC_STARTED_AT_MS);
    const int64_t *schedulers = block_column(block, table, METRIC_SCHEDULER);
    const int64_t *job_births = block_column(block, table, METRIC_JOB_BIRTH_MS);
    const int64_t *job_tasks = block_column(block, table, METRIC_JOB_TASK);
    const int64_t *recorders = block_column(block, table, METRIC_RECORDED_BY);
    const int64_t *run_roots = block_column(block, table, METRIC_RUN_ROOT);
    const int64_t *run_births = block_column(block, table, METRIC_RUN_BIRTH_MS);
    const int64_t *run_callers = block_column(block, table, METRIC_RUN_CALLERS);
    for (size_t s = 0; s < piece->series_count; s++) {
        struct series *series = &piece->series[s];
        series->stream.boot_id = name_at(names, boots, s);
        series->stream.birth_ms = natural_at(births, s);
        series->stream.recorded_by = natural_at(recorders, s);
        series->is_batch = column_value(schedulers, s) != UNKNOWN;
        series->job_birth_ms = natural_at(job_births, s);
        series->job_task = job_task_key(column_value(job_tasks, s));
        series->is_sum = series->stream.pid == 0;
        series->started_at_ms = column_value(starts, s) < 0 ? UNKNOWN : starts[s];
        series->run_root = natural_at(run_roots, s);
        series->run_birth_ms = natural_at(run_births, s);
        series->run_callers = column_text(block, run_callers, s);
        series->has_cpu_counter = true;
    }
}

static void read_keys(struct piece *piece, struct analysis *analysis, struct block *block,
                      struct table *table)
{
    g_autofree const char **cached = g_new0(const char *, block->text_count + 1);
    struct name_cache names = {analysis, block, cached};
    const int64_t *users = block_column(block, table, METRIC_USER);
    const int64_t *commands = block_column(block, table, METRIC_COMMAND);
    const int64_t *jobs = block_column(block, table, METRIC_JOB);
    const int64_t *pids = block_column(block, table, METRIC_PID);
    const int64_t *parents = block_column(block, table, METRIC_PARENT_PID);
    piece->series_count = table->series_count;
    piece->series = g_new0(struct series, table->series_count);
    for (size_t s = 0; s < table->series_count; s++) {
        piece->series[s] = (struct series){
            .first_row = (size_t)table->starts[s],
            .end_row = (size_t)table->starts[s + 1],
            .stream.pid = natural_at(pids, s),
            .user = name_at(&names, users, s),
            .command = name_at(&names, commands, s),
            .job = natural_at(jobs, s),
            .parent_pid = natural_at(parents, s),
        };
    }
    if (piece->source == SOURCE_SONAR)
        read_sonar_keys(piece, block, table);
    else
        read_own_keys(piece, &names, block, table);
}

static void fetch_values(struct piece *piece, struct block *block, struct table *table)
{
    const struct {
        const int64_t **column;
        enum metric metric;
    } wanted[] = {
        {&piece->cpu_ms, METRIC_CPU_MS},
        {&piece->life_pct, METRIC_CPU_LIFE_PCT_MICRO},
        {&piece->first_sight, METRIC_FIRST_SIGHT},
        {&piece->wait_status, METRIC_WAIT_STATUS},
        {&piece->state, METRIC_STATE},
        {&piece->version, METRIC_VERSION},
        {&piece->rolled_up, METRIC_ROLLED_UP},
        {&piece->booted_at_ms, METRIC_BOOTED_AT_MS},
        {&piece->ended_at_ms, METRIC_ENDED_AT_MS},
        {&piece->elapsed_ms, METRIC_ELAPSED_MS},
        {&piece->joined, METRIC_JOINED},
        {&piece->inherited[AMOUNT_CPU_MS], METRIC_CHILD_CPU_MS},
        {&piece->inherited[AMOUNT_READ_BYTES], METRIC_READ_BYTES},
        {&piece->inherited[AMOUNT_WRITTEN_BYTES], METRIC_WRITTEN_BYTES},
        {&piece->seen[AMOUNT_CPU_MS], METRIC_CHILD_CPU_SEEN_MS},
        {&piece->seen[AMOUNT_READ_BYTES], METRIC_READ_SEEN_BYTES},
        {&piece->seen[AMOUNT_WRITTEN_BYTES], METRIC_WRITTEN_SEEN_BYTES},
        {&piece->virtual_kib, METRIC_VIRTUAL_KIB},
        {&piece->resident_kib, METRIC_RESIDENT_KIB},
        {&piece->shared_kib, METRIC_SHARED_KIB},
        {&piece->proportional_kib, METRIC_PROPORTIONAL_KIB},
        {&piece->high_water_kib, METRIC_PEAK_RESIDENT_KIB},
        {&piece->threads, METRIC_THREADS},
        {&piece->runnable, METRIC_RUNNABLE_TASKS},
        {&piece->gpu_set, METRIC_GPU_SET},
        {&piece->gpu_pct, METRIC_GPU_PCT_MICRO},
        {&piece->gpu_kib, METRIC_GPU_KIB},
        {&piece->gpu_sm_pct, METRIC_GPU_SM_PCT_MICRO},
        {&piece->gpu_failing, METRIC_GPU_FAILING},
        {&piece->uses_verbs, METRIC_USES_VERBS},
        {&piece->charged[AMOUNT_SENT_BYTES], METRIC_SENT_BYTES},
        {&piece->charged[AMOUNT_RECEIVED_BYTES], METRIC_RECEIVED_BYTES},
        {&piece->charged[AMOUNT_CPU_MJ], METRIC_CPU_ENERGY_MJ},
        {&piece->charged[AMOUNT_GPU_MJ], METRIC_GPU_ENERGY_MJ},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        *wanted[i].column = block_column(block, table, wanted[i].metric);
}

static void apply_configuration(struct piece *piece, const struct configured_nodes *configured)
{
    for (size_t s = 0; configured->has_cross_node_jobs && s < piece->series_count; s++)
        piece->series[s].is_batch |= piece->series[s].stream.epoch == UNKNOWN;
    if (configured->trusts_gpu_memory_pct && configured->gpu_memory_gib > 0) {
        piece->gpu_memory_pct = block_column(piece->block, piece->table, METRIC_GPU_MEMORY_PCT_MICRO);
        piece->card_kib = (double)configured->gpu_memory_gib * KIB_PER_GIB / (double)configured->cards;
    }
}

bool piece_open(struct piece *piece, struct analysis *analysis, const struct node *node, struct block *block)
{
    *piece = (struct piece){.block = block,
                            .source = block->head.origin.source,
                            .times = block->times,
                            .time_count = block->time_count};
    struct table *table = block_table(block, KIND_PROCESS_SAMPLE);
    if (table) {
        piece->table = table;
        piece->ticks = table->ticks;
        piece->uses = g_new0(struct row_use, table->row_count);
        read_keys(piece, analysis, block, table);
        fetch_values(piece, block, table);
        if (node->configured)
            apply_configuration(piece, node->configured);
    }
    return !analysis_block_is_damaged(analysis, block);
}

void piece_clear(struct piece *piece)
{
    g_clear_pointer(&piece->series, g_free);
    g_clear_pointer(&piece->uses, g_free);
}

guint stream_key_hash(gconstpointer key)
{
    const struct stream_key *stream = key;
    uint64_t hash = hash_step((uintptr_t)stream->command, (uint64_t)stream->pid);
    return (guint)hash_step(hash, (uint64_t)(stream->birth_ms ^ stream->job ^ stream->parent_pid));
}

gboolean stream_key_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(struct stream_key)) == 0;
}
