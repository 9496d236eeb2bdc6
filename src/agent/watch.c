#include "agent/watch.h"

#include "agent/setup.h"
#include "base/files.h"
#include "base/text.h"
#include "collect/node.h"
#include "collect/site_metrics.h"
#include "inbox/spool.h"
#include "model/block_codec.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>

enum {
    STORE_PATIENCE_MS = 20 * SECOND_MS,
    ONLY_GPU_PATIENCE_MS = 10 * SECOND_MS,
    LAST_GPU_PATIENCE_MS = SECOND_MS,
    LAST_METRICS_PATIENCE_MS = 10 * SECOND_MS,
};

struct watch {
    const struct options *options;
    const struct warner *warner;
    struct sysroot *root;
    struct users *users;
    struct setup *setup;
    struct sampler *sampler;
    struct spool *spool;
    struct site_metrics *metrics;
    char *state_path;
    int signals;
    int64_t due_ms; /* on the monotonic clock */
    int64_t oversized_blocks;
    int64_t told_unwritten;
    bool has_told_of_failure, has_told_of_cap;
    bool metrics_are_failing;
    bool is_stopping;
};

static void write_block(struct watch *watch, struct block *block)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = block ? block_encode(block, &error) : NULL;
    if (bytes)
        spool_add(watch->spool, bytes);
    else if (error && watch->oversized_blocks++ == 0)
        warn_user(watch->warner, "%s", error->message);
}

/* A full disk does not stop the agent. It says when writing fails, and when it works again. */
static void tell_of_losses(struct watch *watch)
{
    g_autofree char *failure = spool_take_failure(watch->spool);
    struct spool_status status = spool_status(watch->spool);
    int64_t lost = status.unwritten_blocks - watch->told_unwritten;
    if (failure)
        warn_user(watch->warner, "%s", failure);
    watch->has_told_of_failure |= failure != NULL;
    if (!status.is_failing && watch->has_told_of_failure) {
        warn_user(watch->warner, "writing again, after losing %" PRId64 " block%s", lost,
                  text_plural((guint64)lost));
        watch->told_unwritten = status.unwritten_blocks;
        watch->has_told_of_failure = false;
    }
    if (status.displaced_blocks > 0 && !watch->has_told_of_cap)
        warn_user(watch->warner, "the inbox is full, so its oldest records are dropped; run 'jobsight "
                                 "compact' more often, or raise inbox-size in [agent]");
    watch->has_told_of_cap |= status.displaced_blocks > 0;
    process_table_save_space(sampler_processes(watch->sampler), status.is_half_full);
}

static void take_site_metrics(struct watch *watch)
{
    if (!site_metrics_is_out(watch->metrics))
        return;
    int64_t time_ms = 0;
    g_autoptr(Builder) builder = sampler_add_to_latest(watch->sampler, &time_ms);
    g_autoptr(GError) error = NULL;
    if (!site_metrics_take(watch->metrics, time_ms, builder, &error) && !watch->metrics_are_failing)
        warn_user(watch->warner, "%s", error->message);
    watch->metrics_are_failing = error != NULL;
    g_autoptr(Block) block = builder_finish(builder);
    write_block(watch, block);
}

static void schedule(struct watch *watch)
{
    int64_t now_ms = time_now();
    watch->due_ms = time_monotonic() + next_sample_time(now_ms, watch->setup->interval_ms) - now_ms + 1;
}

static void take_sample(struct watch *watch, int64_t interval_ms)
{
    struct spool_status status = spool_status(watch->spool);
    bool is_once = interval_ms == UNKNOWN;
    const struct sample_request request = {
        interval_ms, status.unwritten_blocks + status.displaced_blocks + watch->oversized_blocks,
        is_once              ? ONLY_GPU_PATIENCE_MS
        : watch->is_stopping ? LAST_GPU_PATIENCE_MS
                             : 0,
        is_once || watch->is_stopping};
    g_autoptr(GPtrArray) blocks = sampler_sample(watch->sampler, &request);
    /* The state goes first: a crash in between then loses a sample's sums, and does not count them twice. */
    g_autoptr(GBytes) state = process_table_save(sampler_processes(watch->sampler));
    spool_replace_file(watch->spool, watch->state_path, state);
    for (guint i = 0; i < blocks->len; i++)
        write_block(watch, blocks->pdata[i]);
}

static void take_regular_sample(struct watch *watch, int64_t interval_ms)
{
    const struct setup *setup = watch->setup;
    take_site_metrics(watch);
    take_sample(watch, interval_ms);
    if (*setup->settings.metrics_command)
        site_metrics_start(watch->metrics, setup->settings.metrics_command, setup->metrics_uid,
                           setup->metrics_gid);
    schedule(watch);
}

static void listen_for_events(struct watch *watch)
{
    struct event_sources sources = {0};
    if (watch->setup->settings.events && watch->root->live)
        sources = event_sources_open(watch->setup, options_text(watch->options, "cgroup"), NULL, NULL);
    process_table_listen(sampler_processes(watch->sampler), sources.band, sources.exits);
}

static void listen_for_notes(struct watch *watch)
{
    struct process_table *processes = sampler_processes(watch->sampler);
    process_table_take_notes(processes, NULL);
    if (watch->root->live)
        process_table_take_notes(processes, notes_open(watch->setup));
}

static void reload(struct watch *watch)
{
    g_autoptr(GError) error = NULL;
    struct setup *setup = setup_new(watch->options, watch->users, watch->warner, &error);
    if (!setup) {
        warn_user(watch->warner, "%s; the settings stay as they were", error->message);
        return;
    }
    g_autoptr(Setup) old = watch->setup;
    watch->setup = setup;
    sampler_set_policy(watch->sampler, &setup->policy);
    spool_set_cap(watch->spool, setup->settings.inbox_bytes);
    if (setup->settings.events != old->settings.events || setup->settings.tcp != old->settings.tcp)
        listen_for_events(watch);
    if (setup->settings.notes != old->settings.notes || setup->settings.software != old->settings.software)
        listen_for_notes(watch);
    if (setup->interval_ms != old->interval_ms)
        schedule(watch);
    bool needs_restart =
        strcmp(setup->store, old->store) != 0 || strcmp(setup->settings.cluster, old->settings.cluster) != 0;
    warn_user(watch->warner, "the settings are reloaded%s",
              needs_restart ? "; a new store or cluster takes a restart" : "");
}

static void step(struct watch *watch)
{
    struct process_table *processes = sampler_processes(watch->sampler);
    struct pollfd ready[EVENT_FDS + 1] = {[EVENT_FDS] = {.fd = watch->signals, .events = POLLIN}};
    poll(ready, G_N_ELEMENTS(ready),
         (int)sampler_prepare_poll(watch->sampler, watch->due_ms - time_monotonic(), ready));
    for (struct signalfd_siginfo info;
         ready[EVENT_FDS].revents && read(watch->signals, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGHUP)
            reload(watch);
        else if (info.ssi_signo != SIGCHLD)
            watch->is_stopping = true;
        else if (site_metrics_is_done(watch->metrics))
            take_site_metrics(watch);
    }
    g_autoptr(GPtrArray) blocks = sampler_drain(watch->sampler);
    for (guint i = 0; i < blocks->len; i++)
        write_block(watch, blocks->pdata[i]);
    if (!watch->is_stopping && time_monotonic() >= watch->due_ms)
        take_regular_sample(watch, watch->setup->interval_ms);
    else if (watch->is_stopping || process_table_is_crowded(processes))
        take_sample(watch, watch->setup->interval_ms);
    tell_of_losses(watch);
}

static int open_signals(void)
{
    sigset_t taken;
    sigemptyset(&taken);
    for (const int *number = (const int[]){SIGTERM, SIGINT, SIGHUP, SIGCHLD, 0}; *number; number++)
        sigaddset(&taken, *number);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    /* Passing a limit on file size is then an ordinary failure to write. */
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool begin(struct watch *watch, GError **error)
{
    if ((watch->signals = open_signals()) < 0)
        return fail_errno(error, "cannot wait for signals");
    if (!(watch->setup = setup_new(watch->options, watch->users, watch->warner, error)))
        return false;
    g_autofree char *node = node_name(watch->root);
    g_autofree char *mark =
        g_strcanon(g_strconcat("agent-", node, NULL), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');
    g_autoptr(InboxWriter) inbox = inbox_writer_new(watch->setup->store, mark);
    if (!inbox_writer_prepare(inbox, error) || !(watch->spool = spool_new(g_steal_pointer(&inbox), error)))
        return false;
    spool_set_cap(watch->spool, watch->setup->settings.inbox_bytes);
    struct process_scope scope = {.cgroup = options_text(watch->options, "cgroup")};
    watch->sampler = sampler_new(watch->root, &scope, &watch->setup->policy, watch->users);
    watch->state_path = setup_state_path(watch->setup, mark, scope.cgroup);
    g_autoptr(GBytes) state = file_read_own(watch->state_path);
    if (state)
        process_table_restore(sampler_processes(watch->sampler), state);
    return true;
}

static bool run(struct watch *watch, GError **error)
{
    bool is_once = options_flag(watch->options, "once");
    if (!is_once) {
        listen_for_events(watch);
        listen_for_notes(watch);
    }
    take_regular_sample(watch, is_once ? UNKNOWN : watch->setup->interval_ms);
    while (!is_once && !watch->is_stopping)
        step(watch);
    for (int64_t until_ms = time_monotonic() + LAST_METRICS_PATIENCE_MS;
         is_once && !site_metrics_is_done(watch->metrics) && time_monotonic() < until_ms;)
        g_usleep(5000);
    if (is_once)
        take_site_metrics(watch);

    bool is_drained = spool_drain(watch->spool, STORE_PATIENCE_MS);
    g_autofree char *failure = spool_take_failure(watch->spool);
    /* Its thread is stuck, so it cannot be freed. */
    watch->spool = is_drained ? watch->spool : NULL;
    if (failure && is_drained && !is_once)
        warn_user(watch->warner, "%s", failure);
    return (is_drained && !(failure && is_once)) ||
           fail(error, "%s", failure ? failure : "the last samples are not saved");
}

bool watch_node(const struct options *options, struct sysroot *root, const struct warner *warner,
                GError **error)
{
    struct watch watch = {options, warner, root, users_new(root, true), .metrics = site_metrics_new()};
    bool is_done = begin(&watch, error) && run(&watch, error);
    site_metrics_free(watch.metrics);
    spool_free(watch.spool);
    sampler_free(watch.sampler);
    setup_free(watch.setup);
    users_free(watch.users);
    g_free(watch.state_path);
    if (watch.signals >= 0)
        close(watch.signals);
    return is_done;
}
