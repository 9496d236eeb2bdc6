/* jobsight-agent: samples a node into a store's inbox. It may be privileged, so it does nothing else. */
#include "base/options.h"
#include "base/settings.h"
#include "base/text.h"
#include "collect/sampler.h"
#include "collect/users.h"
#include "inbox/inbox_writer.h"
#include "model/block_codec.h"

#include <signal.h>
#include <stdio.h>

static const struct option_spec agent_options[] = {
    {"store", NULL, OPTION_TEXT, "DIR", "The store whose inbox is written"},
    {"interval", NULL, OPTION_DURATION, "T", "Time between samples (30s)"},
    {"user", "u", OPTION_LIST, "NAME|UID", "Watch only these users (all from uid 1000 up)"},
    {"once", NULL, OPTION_FLAG, NULL, "Take one sample and stop"},
    {"sysroot", NULL, OPTION_TEXT, "DIR", "Read proc, sys and etc/passwd below this directory"},
    {"version", NULL, OPTION_FLAG, NULL, "Print the version"},
    {"help", "h", OPTION_FLAG, NULL, "Print this help"},
    {0},
};

static const struct option_spec *const tables[] = {agent_options, NULL};

static void complain(const char *message)
{
    g_autofree char *printable = text_printable(message);
    (void)fprintf(stderr, "jobsight-agent: %s\n", printable);
}

static bool write_sample(struct sampler *sampler, struct inbox_writer *inbox, int64_t interval_ms,
                         GError **error)
{
    g_autoptr(GPtrArray) blocks = sampler_sample(sampler, interval_ms);
    for (guint i = 0; i < blocks->len; i++) {
        g_autoptr(GBytes) bytes = block_encode(blocks->pdata[i], error);
        if (!bytes || !inbox_writer_append(inbox, bytes, error))
            return false;
    }
    return true;
}

/* False if a signal came first. */
static bool sleep_until_sample(int64_t interval_ms, const sigset_t *stop_signals)
{
    int64_t due_ms = next_sample_time(time_now(), interval_ms);
    /* More than two intervals to go means that the clock was set back. */
    for (int64_t left_ms; (left_ms = due_ms - time_now()) > 0 && left_ms < 2 * interval_ms;) {
        struct timespec timeout = {left_ms / SECOND_MS, left_ms % SECOND_MS * 1000000};
        if (sigtimedwait(stop_signals, NULL, &timeout) > 0)
            return false;
    }
    return true;
}

/* A full disk does not stop the agent. It says when writing fails, and when it works again. */
static void watch(struct sampler *sampler, struct inbox_writer *inbox, int64_t interval_ms,
                  const sigset_t *stop_signals)
{
    guint64 lost = 0;
    for (bool stopping = false;; stopping = !sleep_until_sample(interval_ms, stop_signals)) {
        g_autoptr(GError) error = NULL;
        if (!write_sample(sampler, inbox, interval_ms, &error)) {
            if (lost++ == 0)
                complain(error->message);
        } else if (lost > 0) {
            g_autofree char *message = g_strdup_printf(
                "writing again, after losing %" G_GUINT64_FORMAT " sample%s", lost, text_plural(lost));
            complain(message);
            lost = 0;
        }
        if (stopping)
            return;
    }
}

static bool sample_node(const struct options *options, const struct settings *settings, struct sysroot *root,
                        GError **error)
{
    int64_t interval_ms = options_number(options, "interval", DEFAULT_INTERVAL_MS);
    if (!interval_check(interval_ms, error))
        return false;
    g_autoptr(GArray) uids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const GPtrArray *users = options_list(options, "user");
    for (guint i = 0; users && i < users->len; i++) {
        int64_t uid = 0;
        if (!user_id(root, users->pdata[i], &uid, error))
            return false;
        g_array_append_val(uids, uid);
    }

    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    /* Passing a limit on file size is then an ordinary failure to write. */
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);

    const char *store = options_text(options, "store");
    g_autoptr(InboxWriter) inbox = inbox_writer_new(store ? store : settings->store);
    g_autoptr(Sampler) sampler = sampler_new(root, &(struct process_scope){.uids = uids}, settings->cluster);
    if (!inbox_writer_prepare(inbox, error))
        return false;
    if (!options_flag(options, "once"))
        watch(sampler, inbox, interval_ms, &stop_signals);
    else if (!write_sample(sampler, inbox, UNKNOWN, error))
        return false;
    return inbox_writer_seal(inbox, error);
}

static bool run_agent(char **words, GError **error)
{
    g_autoptr(Options) options = options_new(tables);
    if (!options_parse(options, words, true, error))
        return false;
    if (options_operands(options)->len > 0)
        return fail_usage(error, "unexpected '%s'; --help lists the options",
                          (const char *)options_operands(options)->pdata[0]);
    if (options_flag(options, "version"))
        return puts("jobsight-agent " JOBSIGHT_VERSION) >= 0 || fail_errno(error, "cannot write");
    if (options_flag(options, "help")) {
        g_autoptr(GString) help =
            g_string_new("Usage: jobsight-agent --store DIR [OPTION...]\n\n"
                         "Sample this node and its users' processes until SIGTERM.\n\n");
        options_append_help(help, tables);
        return fputs(help->str, stdout) >= 0 || fail_errno(error, "cannot write");
    }

    g_auto(Settings) settings = {0};
    if (!settings_load(&settings, error))
        return false;
    struct sysroot *root = sysroot_open(options_text(options, "sysroot"), error);
    bool done = root && sample_node(options, &settings, root, error);
    sysroot_close(root);
    return done;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (run_agent(argv + (argc > 0), &error))
        return 0;
    complain(error->message);
    return error_exit_status(error);
}
