/* jobsight import: Sonar's logs into the store. */
#include "actions/actions.h"

#include "base/text.h"
#include "import/log_file.h"
#include "import/log_tree.h"
#include "render/progress.h"
#include "store/compact.h"

static const struct option_spec import_options[] = {
    {"cluster", NULL, OPTION_TEXT, "NAME", "The logs' cluster, whatever they or their path say"},
    {0},
};

struct import {
    const struct request *request;
    struct database *database;
    struct warner warner;
    struct progress progress;
    size_t bytes_done; /* in the files before this one */
    size_t files_read;
    size_t files_failed;
    struct window samples;
};

static bool store_block(void *context, struct block *taken, GError **error)
{
    struct import *import = context;
    g_autoptr(Block) block = taken;
    if (block->head.origin.topic == TOPIC_SAMPLES)
        window_widen(&import->samples, (struct window){block->head.first_ms, block->head.last_ms});
    int64_t id = 0;
    return database_put(import->database, block, GRAIN_ARRIVAL, &id, error) &&
           database_commit_if_due(import->database, error);
}

static void show_progress(void *context, size_t bytes_of_file)
{
    struct import *import = context;
    progress_show(&import->progress, import->bytes_done + bytes_of_file);
}

static void warn_below_bar(void *context, const char *message)
{
    struct import *import = context;
    progress_erase(&import->progress);
    warn_user(import->request->warner, "%s", message);
}

static bool read_logs(struct import *import, struct log_reader *reader, const GArray *logs, GError **error)
{
    const char *forced = options_text(import->request->options, "cluster");
    for (guint i = 0; i < logs->len; i++) {
        const struct log_path *log = &g_array_index(logs, struct log_path, i);
        const char *otherwise = log->cluster ? log->cluster : import->request->settings->cluster;
        harvest_set_cluster(reader->log.harvest, forced ? forced : otherwise, forced != NULL);
        show_progress(import, 0);
        g_autoptr(GError) failure = NULL;
        enum log_outcome outcome = log_file_read(reader, log->path, &failure);
        if (outcome == LOG_NOT_STORED)
            return fail(error, "%s", failure->message);
        if (failure)
            warn_below_bar(import, failure->message);
        import->files_read += outcome == LOG_READ;
        import->files_failed += outcome == LOG_UNREADABLE || (outcome == LOG_FOREIGN && log->named);
        import->bytes_done += log->bytes;
    }
    show_progress(import, 0);
    return database_commit(import->database, error);
}

static void say_counts(const struct import *import, const struct log_reader *reader)
{
    const struct log_counts *counts = &reader->log.counts;
    request_say(import->request, "Imported %zu process sample%s and %zu node description%s from %zu file%s.",
                counts->process_samples, text_plural(counts->process_samples), counts->node_descriptions,
                text_plural(counts->node_descriptions), import->files_read, text_plural(import->files_read));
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
        return fail_usage(error, "name the files or directories of Sonar's logs");
    if (cluster && !harvest_accepts_name(cursor_of(cluster)))
        return fail_usage(error, "--cluster is longer than %d bytes", BLOCK_MAX_NAME);
    g_autoptr(GArray) logs = log_paths_new();
    for (guint i = 0; i < paths->len; i++)
        if (!log_paths_add(logs, paths->pdata[i], error))
            return false;
    g_autoptr(Database) database = database_open_to_write(request_store(request), error);
    if (!database)
        return false;

    struct import import = {.request = request, .database = database, .samples = NO_TIME};
    import.warner = (struct warner){warn_below_bar, &import};
    size_t total_bytes = 0;
    for (guint i = 0; i < logs->len; i++)
        total_bytes += g_array_index(logs, struct log_path, i).bytes;
    progress_begin(&import.progress, total_bytes);
    g_autoptr(Harvest) harvest = harvest_new(SOURCE_SONAR, store_block, &import);
    struct log_reader reader = {.log.harvest = harvest,
                                .warner = &import.warner,
                                .progress = show_progress,
                                .progress_context = &import};
    struct compaction compaction = {
        .store = request_store(request), .database = database, .warner = &import.warner};
    bool stored =
        read_logs(&import, &reader, logs, error) && compact_blocks(&compaction, request->now_ms, error);
    progress_erase(&import.progress);
    if (!stored)
        return false;

    log_reader_finish(&reader);
    if (import.files_read == 0 && import.files_failed == 0)
        return fail(error, "found none of Sonar's logs there");
    say_counts(&import, &reader);
    return import.files_failed == 0 || fail(error, "%zu file%s could not be imported whole",
                                            import.files_failed, text_plural(import.files_failed));
}

const struct verb verb_import = {
    .name = "import",
    .operands = "PATH...",
    .summary = "Read Sonar's logs into the store",
    .options = (const struct option_spec *const[]){import_options, common_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_import,
};
