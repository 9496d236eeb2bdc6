#include "fuzz.h"

#include "actions/actions.h"
#include "base/files.h"
#include "render/printer.h"

#include <fcntl.h>

const struct fuzz_query fuzz_all_queries[] = {
    {&verb_jobs, "-u - -fmt all,State,ReqGPUS"},
    {&verb_jobs, "-u - -unsampled -sort -wasted-cpu-hours"},
    {&verb_job, "-json 100"},
    {&verb_job, "-commands 100"},
    {&verb_fit, "100"},
    {&verb_load, "-none"},
    {&verb_load, "-daily -group -compact -fmt json,default"},
    {&verb_profile, "-j 100 -bucket 2"},
    {&verb_uptime, "-summary"},
    {&verb_parse, "-merge-by-job -fmt All"},
    {&verb_top, ""},
    {&verb_gpu, "-fmt all"},
    {&verb_node, "-fmt all"},
    {&verb_sacct, "-json"},
    {&verb_snode, ""},
    {&verb_software, "-by application -per size -fmt all"},
    {&verb_software, "-users-of a*"},
    {&verb_builds, "-fmt all"},
    {&verb_runs, "-u - -fmt all,software"},
    {&verb_usage, "-u - -by node -per year"},
    {&verb_alerts, "-replay"},
    {&verb_overview, "-width 20"},
    {&verb_curves, "-by command 100"},
    {0},
};

/* GLib's own leaves its old table behind whenever it grows, which would be reported as a leak. */
const gchar *g_intern_string(const gchar *string)
{
    static GMutex lock;
    static GStringChunk *all;
    g_mutex_lock(&lock);
    all = all ? all : g_string_chunk_new(4096);
    const char *kept = string ? g_string_chunk_insert_const(all, string) : NULL;
    g_mutex_unlock(&lock);
    return kept;
}

void fuzz_write(const char *path, const void *data, size_t size)
{
    static bool has_moved;
    if (!has_moved) {
        g_autofree char *own = g_dir_make_tmp("jobsight-fuzz-XXXXXX", NULL);
        g_assert_true(own && chdir(own) == 0);
        has_moved = true;
    }
    g_autofree char *directory = g_path_get_dirname(path);
    g_mkdir_with_parents(directory, 0700);
    g_auto(FileDescriptor) fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_assert_true(fd >= 0 && write_all(fd, data, size));
}

static const struct settings *fuzz_settings(void)
{
    static const char text[] = "[store]\npath = store\n[site]\nbenchmarks = times.csv\nslow-storage = "
                               "nfs\n[findings]\nrules = site.rules\n";
    static struct settings settings;
    if (!settings.store) {
        fuzz_write("settings", text, sizeof text - 1);
        g_setenv("JOBSIGHT_SETTINGS", "settings", TRUE);
        g_assert_true(settings_load(&settings, NULL));
    }
    return &settings;
}

static void ask(const struct fuzz_query *query, const char *more_words, const struct dialect *dialect)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    g_autofree char *line = g_strstrip(
        g_strconcat("-from 1971-01-01 ", query->words, *query->words ? " " : "", more_words, NULL));
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    g_autoptr(Options) options = options_new(query->verb->options);
    g_autoptr(Printer) printer = printer_new(nowhere, false);
    /* job takes no logs. */
    if (query->verb->operands_are_no_logs && *more_words)
        return;
    g_assert_true(options_parse(options, words, true, NULL));
    verb_run(&(struct request){.verb = query->verb,
                               .options = options,
                               .dialect = dialect,
                               .settings = fuzz_settings(),
                               .viewer = {"alice", .role = VIEWER_OWNER},
                               .now_ms = 1750000000000,
                               .sink = printer_sink(printer)},
             NULL);
}

void fuzz_ask(const struct fuzz_query *queries, const char *more_words)
{
    for (const struct fuzz_query *query = queries; query->verb; query++) {
        ask(query, more_words, &dialect_jobsight);
        ask(query, more_words, &dialect_sonalyze);
    }
}
