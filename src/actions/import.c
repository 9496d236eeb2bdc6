/* jobsight import: Sonar's, LDMS's and XALT's logs into the store. */
#include "actions/actions.h"

#include "actions/upkeep.h"
#include "base/files.h"
#include "base/order.h"
#include "base/text.h"
#include "import/log_batch.h"
#include "model/block_codec.h"
#include "render/progress.h"
#include "store/compact.h"
#include "store/imported_files.h"

#include <fcntl.h>
#include <stdlib.h>

static const struct option_spec import_options[] = {
    {"cluster", NULL, OPTION_TEXT, "NAME", "The logs' cluster, whatever they or their path say"},
    {"host", NULL, OPTION_TEXT, "NAME", "The node of LDMS messages that name none"},
    {"again", NULL, OPTION_FLAG, NULL, "Read all of each file, and not only what is new"},
    {0},
};

struct import {
    const struct request *request;
    struct database *database;
    struct warner warner;
    struct progress progress;
    size_t files_unchanged;
    struct window samples;
};

/* Of a file's start and of what comes just before an offset, which a file that was rewritten would hardly
 * share. */
static int64_t fingerprint_of(const char *path, int64_t offset)
{
    enum {
        PROBE_BYTES = 1024
    };
    uint64_t words[2][PROBE_BYTES / sizeof(uint64_t)] = {{0}}, hash = 0;
    size_t length = (size_t)MIN(offset, PROBE_BYTES);
    g_auto(FileDescriptor) fd = length > 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0 || pread(fd, words[0], length, 0) != (ssize_t)length ||
        pread(fd, words[1], length, offset - (off_t)length) != (ssize_t)length)
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(words[0]); i++)
        hash = hash_step(hash_step(hash, words[0][i]), words[1][i]);
    return (int64_t)(hash | 1);
}

/* The same file under another cluster's name gives other records. */
static const char *cluster_key(const struct request *request)
{
    const char *forced = options_text(request->options, "cluster");
    return forced ? forced : request->settings->cluster;
}

/* Takes out the files that have not changed, and sets where to go on in those that have grown. */
static bool keep_what_is_new(struct import *import, GArray *logs, GError **error)
{
    guint kept = 0;
    for (guint i = 0; i < logs->len; i++) {
        struct log_path *log = &g_array_index(logs, struct log_path, i);
        g_autofree char *absolute = realpath(log->path, NULL);
        struct imported_file before = {.bytes = -1};
        if (absolute &&
            !imported_file_get(import->database, absolute, cluster_key(import->request), &before, error))
            return false;
        if (before.bytes == (int64_t)log->bytes && before.modified_ns == log->modified_ns)
            continue;
        if (before.offset > 0 && before.bytes < (int64_t)log->bytes &&
            fingerprint_of(log->path, before.offset) == before.fingerprint)
            log->resume = (struct line_mark){(size_t)before.offset, (size_t)before.lines};
        struct log_path displaced = g_array_index(logs, struct log_path, kept);
        g_array_index(logs, struct log_path, kept++) = *log;
        *log = kept - 1 == i ? *log : displaced;
    }
    import->files_unchanged = logs->len - kept;
    g_array_set_size(logs, kept);
    return true;
}

static bool store_file(void *context, const struct log_path *log, const GPtrArray *blocks,
                       const struct line_mark *end, GError **error)
{
    struct import *import = context;
    for (guint i = 0; i < blocks->len; i++) {
        g_autoptr(Block) block = block_decode(blocks->pdata[i], error);
        if (!block || !database_put(import->database, block, GRAIN_ARRIVAL, NULL, error))
            return false;
        if (block->head.origin.topic == TOPIC_SAMPLES)
            window_widen(&import->samples, (struct window){block->head.first_ms, block->head.last_ms});
    }
    g_autofree char *absolute =
        end && g_file_test(log->path, G_FILE_TEST_IS_REGULAR) ? realpath(log->path, NULL) : NULL;
    if (absolute) {
        struct imported_file file = {(int64_t)log->bytes, log->modified_ns, (int64_t)end->offset,
                                     (int64_t)end->lines_before,
                                     fingerprint_of(log->path, (int64_t)end->offset)};
        if (!imported_file_put(import->database, absolute, cluster_key(import->request), &file, error))
            return false;
    }
    return database_commit_if_due(import->database, error);
}

static void show_progress(void *context, size_t bytes)
{
    progress_show(&((struct import *)context)->progress, bytes);
}

static void warn_below_bar(void *context, const char *message)
{
    struct import *import = context;
    progress_erase(&import->progress);
    warn_user(import->request->warner, "%s", message);
}

static void say_xalt_counts(const struct request *request, const struct log_counts *counts)
{
    if (counts->xalt_records > 0)
        request_say(request, "Imported %zu record%s of XALT's, which 'jobsight software' counts.",
                    counts->xalt_records, text_plural(counts->xalt_records));
    if (counts->module_maps > 0)
        request_say(request, "Imported %zu reverse map%s of modules.", counts->module_maps,
                    text_plural(counts->module_maps));
    if (counts->weightless_runs > 0)
        warn_user(request->warner,
                  "runs that count only once, since XALT rounded their probability to 0: %zu",
                  counts->weightless_runs);
    if (counts->timeless_packages > 0)
        warn_user(request->warner,
                  "pkg records that are left out, since neither their file's name nor a run in that file "
                  "tells their day: %zu",
                  counts->timeless_packages);
}

static void say_counts(const struct import *import, const struct log_batch *batch)
{
    const struct log_counts *counts = &batch->counts;
    if (counts->task_messages > 0)
        request_say(import->request, "Imported %zu task message%s of LDMS's, which 'jobsight runs' lists.",
                    counts->task_messages, text_plural(counts->task_messages));
    say_xalt_counts(import->request, counts);
    if (counts->task_messages + counts->xalt_records + counts->module_maps == 0 ||
        counts->process_samples + counts->node_descriptions > 0)
        request_say(
            import->request, "Imported %zu process sample%s and %zu node description%s from %zu file%s.",
            counts->process_samples, text_plural(counts->process_samples), counts->node_descriptions,
            text_plural(counts->node_descriptions), batch->files_read, text_plural(batch->files_read));
    if (counts->scheduler_records + batch->configurations > 0)
        request_say(import->request, "Also %zu record%s of Slurm's and %zu configuration file%s.",
                    counts->scheduler_records, text_plural(counts->scheduler_records), batch->configurations,
                    text_plural(batch->configurations));
    if (import->files_unchanged > 0)
        request_say(import->request, "Nothing is new in %zu file%s.", import->files_unchanged,
                    text_plural(import->files_unchanged));
    if (counts->others > 0)
        request_say(import->request, "Passed over %zu record%s of other kinds.", counts->others,
                    text_plural(counts->others));
    if (import->samples.from_ms > import->samples.to_ms)
        return;
    g_autoptr(GString) window = g_string_new(NULL);
    time_append(window, "--from %Y-%m-%d", import->samples.from_ms);
    time_append(window, " --to %Y-%m-%d", import->samples.to_ms);
    const char *store = options_text(import->request->options, "store");
    g_autofree char *quoted = store ? g_shell_quote(store) : NULL;
    request_say(import->request, "See them with: jobsight jobs%s%s -u - %s", store ? " --store " : "",
                store ? quoted : "", window->str);
}

static bool run_import(const struct request *request, GError **error)
{
    const GPtrArray *paths = options_operands(request->options);
    const char *cluster = options_text(request->options, "cluster");
    if (paths->len == 0)
        return fail_usage(error, "name the files or directories of the logs");
    if (cluster && !harvest_accepts_name(cursor_of(cluster)))
        return fail_usage(error, "--cluster is longer than %d bytes", BLOCK_MAX_NAME);
    g_autoptr(GArray) logs = log_paths_new();
    for (guint i = 0; i < paths->len; i++)
        if (!log_paths_add(logs, paths->pdata[i], ALL_TIME, error))
            return false;
    g_autoptr(Database) database = database_open_to_write(request_store(request), error);
    if (!database)
        return false;

    struct import import = {.request = request, .database = database, .samples = NO_TIME};
    import.warner = (struct warner){warn_below_bar, &import};
    /* Messages that were passed over for want of a node must be read again. */
    if (!options_flag(request->options, "again") && !options_has(request->options, "host") &&
        !keep_what_is_new(&import, logs, error))
        return false;
    size_t total_bytes = 0;
    for (guint i = 0; i < logs->len; i++)
        total_bytes += g_array_index(logs, struct log_path, i).bytes;
    progress_begin(&import.progress, total_bytes);
    show_progress(&import, 0);
    struct log_batch batch = {.forced_cluster = cluster,
                              .default_cluster = request->settings->cluster,
                              .default_node = options_text(request->options, "host"),
                              .settings = request->settings,
                              .warner = &import.warner,
                              .context = &import,
                              .take = store_file,
                              .progress = import.progress.is_enabled ? show_progress : NULL};
    struct compaction compaction = {
        .store = request_store(request), .database = database, .warner = &import.warner};
    struct request below_bar = *request;
    below_bar.warner = &import.warner;
    bool stored = log_batch_read(&batch, logs, error) && database_commit(database, error) &&
                  compact_blocks(&compaction, request->now_ms, error) &&
                  upkeep_refresh(&below_bar, database, error);
    progress_erase(&import.progress);
    if (!stored)
        return false;
    if (batch.files_read + batch.files_failed + import.files_unchanged == 0)
        return fail(error, "found none of Sonar's, LDMS's or XALT's logs there");
    say_counts(&import, &batch);
    if (database_count_too_old(database) > 0)
        warn_user(request->warner, "what is older than the store's retention was left out");
    return batch.files_failed == 0 || fail(error, "%zu file%s could not be imported whole",
                                           batch.files_failed, text_plural(batch.files_failed));
}

const struct verb verb_import = {
    .name = "import",
    .operands = "PATH...",
    .summary = "Read Sonar's, LDMS's and XALT's logs into the store",
    .options = (const struct option_spec *const[]){import_options, owner_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_import,
};
