#include "import/log_batch.h"

#include "base/parallel.h"
#include "base/text.h"
#include "import/site_config.h"
#include "model/block_codec.h"

struct file_result {
    struct log_reading reading;
    enum log_outcome outcome;
    bool is_configuration;
    GPtrArray *blocks;
    GError *failure;
};

struct batch_run {
    struct log_batch *batch;
    const GArray *logs;
    struct file_result *results;
    size_t bytes_done;
    size_t bad_lines;
    GError **error;
};

static bool encode_block(void *blocks, struct block *taken, GError **error)
{
    g_autoptr(Block) block = taken;
    GBytes *bytes = block_encode(block, error);
    if (bytes)
        g_ptr_array_add(blocks, bytes);
    return bytes != NULL;
}

static void read_file(void *context, size_t index)
{
    const struct batch_run *run = context;
    const struct log_batch *batch = run->batch;
    const struct log_path *log = &g_array_index(run->logs, struct log_path, index);
    struct file_result *result = &run->results[index];
    result->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(Harvest) harvest = harvest_new(SOURCE_SONAR, encode_block, result->blocks);
    const char *cluster = batch->forced_cluster ? batch->forced_cluster
                          : log->cluster        ? log->cluster
                                                : batch->default_cluster;
    harvest_set_cluster(harvest, cluster, batch->forced_cluster != NULL);

    result->reading.log = (struct log_context){.harvest = harvest,
                                               .settings = batch->settings,
                                               .default_node = batch->default_node,
                                               .only_processes = batch->only_processes,
                                               .keeps_order = batch->keeps_order,
                                               .is_growing = log->resume.offset > 0,
                                               .path = log->path,
                                               .modified_ms = log->modified_ns / 1000000,
                                               .day_ms = log->day_ms};
    result->reading.mark = log->resume;
    result->reading.complaints = g_ptr_array_new_with_free_func(g_free);
    result->outcome = log_file_read(&result->reading, log->path, &result->failure);
    if (result->outcome != LOG_FOREIGN || !site_config_is_meant(log->path))
        return;
    g_clear_error(&result->failure);
    result->is_configuration =
        site_config_harvest(log->path, harvest, &result->failure) && harvest_flush(harvest, &result->failure);
    result->outcome = result->is_configuration ? LOG_READ : LOG_UNREADABLE;
    result->reading.bad_lines = 0;
    result->reading.mark = (struct line_mark){0};
    g_ptr_array_set_size(result->reading.complaints, 0);
}

static void result_clear(struct file_result *result)
{
    g_clear_pointer(&result->blocks, g_ptr_array_unref);
    g_clear_pointer(&result->reading.complaints, g_ptr_array_unref);
    g_clear_error(&result->failure);
}

static void show_progress(void *context, size_t index)
{
    const struct batch_run *run = context;
    size_t kib_read = (size_t)g_atomic_int_get(&run->results[index].reading.kib_read);
    run->batch->progress(run->batch->context, run->bytes_done + (kib_read << 10));
}

static void add_counts(struct log_counts *sum, const struct log_counts *part)
{
    sum->process_samples += part->process_samples;
    sum->heartbeats += part->heartbeats;
    sum->node_descriptions += part->node_descriptions;
    sum->scheduler_records += part->scheduler_records;
    sum->task_messages += part->task_messages;
    sum->xalt_records += part->xalt_records;
    sum->module_maps += part->module_maps;
    sum->weightless_runs += part->weightless_runs;
    sum->timeless_packages += part->timeless_packages;
    sum->others += part->others;
}

static bool take_file(void *context, size_t index)
{
    struct batch_run *run = context;
    struct log_batch *batch = run->batch;
    const struct log_path *log = &g_array_index(run->logs, struct log_path, index);
    struct file_result *result = &run->results[index];
    const GPtrArray *complaints = result->reading.complaints;
    if (result->outcome != LOG_FOREIGN) {
        for (guint i = 0; i < complaints->len && run->bad_lines + i < NAMED_BAD_LINES; i++)
            warn_user(batch->warner, "%s; skipped", (const char *)complaints->pdata[i]);
        run->bad_lines += result->reading.bad_lines;
    }
    if (result->failure &&
        (result->outcome != LOG_FOREIGN || log->named || run->bad_lines++ < NAMED_BAD_LINES))
        warn_user(batch->warner, "%s", result->failure->message);
    add_counts(&batch->counts, &result->reading.log.counts);
    batch->configurations += result->is_configuration;
    batch->files_read += result->outcome == LOG_READ;
    batch->files_failed +=
        result->outcome == LOG_UNREADABLE || (result->outcome == LOG_FOREIGN && log->named);

    bool taken = batch->take(batch->context, log, result->blocks,
                             result->outcome == LOG_READ ? &result->reading.mark : NULL, run->error);
    result_clear(result);
    run->bytes_done += log->bytes;
    if (batch->progress)
        batch->progress(batch->context, run->bytes_done);
    return taken;
}

bool log_batch_read(struct log_batch *batch, const GArray *logs, GError **error)
{
    g_autofree struct file_result *results = g_new0(struct file_result, logs->len + 1);
    struct batch_run run = {.batch = batch, .logs = logs, .results = results, .error = error};
    struct parallel_work work = {&run, read_file, take_file, batch->progress ? show_progress : NULL, false};
    bool all_taken = parallel_run(&work, logs->len);
    for (guint i = 0; i < logs->len; i++)
        result_clear(&results[i]);
    if (run.bad_lines > NAMED_BAD_LINES)
        warn_user(batch->warner, "%zu more line%s skipped", run.bad_lines - NAMED_BAD_LINES,
                  text_plural(run.bad_lines - NAMED_BAD_LINES));
    return all_taken;
}
