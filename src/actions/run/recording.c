#include "actions/run/recording.h"

#include "actions/run/slurm_request.h"
#include "analysis/job_search.h"
#include "collect/sampler.h"
#include "inbox/spool.h"
#include "model/block_codec.h"
#include "render/job_report.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    KEPT_BLOCK_ROWS = 1 << 15,
    /* Sampling takes at most one part in this many of a core, unless an interval is given. */
    CPU_BUDGET = 50,
};

/* Each interval is a multiple of those before it, so that the samples of different runs line up. */
static const struct {
    int64_t until_age_ms;
    int64_t interval_ms;
} back_off[] = {
    {3 * SECOND_MS, 100},      {15 * SECOND_MS, 500},
    {MINUTE_MS, SECOND_MS},    {10 * MINUTE_MS, 5 * SECOND_MS},
    {HOUR_MS, 10 * SECOND_MS}, {INT64_MAX, DEFAULT_INTERVAL_MS},
};

struct kept_runs {
    int64_t last_ms;
    GBytes *bytes;
};

static void kept_runs_free(gpointer data)
{
    g_bytes_unref(((struct kept_runs *)data)->bytes);
    g_free(data);
}

struct recording {
    struct sysroot *root;
    struct users *users;
    const struct settings *settings;
    struct policy policy;
    struct sampler *sampler;
    struct spool *spool;
    char *callers;
    char *command_text;
    struct launch_words command;
    const struct warner *warner;
    bool has_warned;
    bool is_of_ranks; /* whose report is made from the store */
    bool owes_request;
    struct slurm_request request;
    int64_t given_interval_ms;
    int64_t started_ms; /* these two on the monotonic clock */
    int64_t due_ms;
    int64_t sample_cost_us; /* the lesser of the last two, since the first sets up much */
    int64_t last_cost_us;
    GPtrArray *kept;         /* encoded blocks */
    GQueue late_runs;        /* of struct kept_runs, which tell how it ended */
    struct builder *keeping; /* samples that are not among them yet */
};

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    spool_free(recording->spool);
    sampler_free(recording->sampler);
    policy_clear(&recording->policy);
    users_free(recording->users);
    sysroot_close(recording->root);
    g_free(recording->callers);
    g_free(recording->command_text);
    g_ptr_array_unref(recording->kept);
    while (recording->late_runs.length > 0)
        kept_runs_free(g_queue_pop_head(&recording->late_runs));
    builder_free(recording->keeping);
    g_free(recording);
}

static void schedule(struct recording *recording)
{
    int64_t now_ms = time_monotonic();
    size_t step = 0;
    while (step + 1 < G_N_ELEMENTS(back_off) &&
           (now_ms - recording->started_ms >= back_off[step].until_age_ms ||
            back_off[step].interval_ms * 1000 < CPU_BUDGET * recording->sample_cost_us))
        step++;
    int64_t interval_ms =
        recording->given_interval_ms ? recording->given_interval_ms : back_off[step].interval_ms;
    int64_t wall_ms = time_now();
    recording->due_ms = now_ms + next_sample_time(wall_ms, interval_ms) - wall_ms + 1;
}

bool job_label_of_self(struct job_label *job)
{
    g_autofree char *cgroups = NULL;
    if (g_file_get_contents("/proc/self/cgroup", &cgroups, NULL, NULL))
        *job = placement_of(cursor_of(cgroups)).job;
    return job->scheduler || job_label_from_environment(job);
}

static bool find_scope(struct sysroot *root, pid_t command, struct process_scope *scope, GError **error)
{
    struct process_reading self;
    /* In a PID namespace without its own /proc, our pid names some other process there. */
    g_autofree char *seen_as = g_file_read_link("/proc/self", NULL);
    int64_t pid = 0;
    if (!seen_as || !parse_natural(cursor_of(seen_as), &pid) || pid != getpid() ||
        process_read(root, pid, NULL, &self) != PROCESS_READ)
        return fail(error, "/proc does not show this process");
    scope->run = (struct run_label){command, scope->is_of_ranks ? 0 : self.birth_ms};
    if (!job_label_of_self(&scope->job))
        scope->job = (struct job_label){.id = command, .birth_ms = self.birth_ms};
    return true;
}

/* A command may end before it can be read. */
static void describe_command(struct recording *recording, char *const *command)
{
    g_autofree char *directory = g_get_current_dir();
    GString *text = g_string_new_len(directory, (gssize)strlen(directory) + 1);
    size_t arguments = text->len;
    for (; *command; command++)
        g_string_append_len(text, *command, (gssize)strlen(*command) + 1);
    size_t variables = text->len;
    for (char **entry = environ; entry && *entry; entry++)
        g_string_append_len(text, *entry, (gssize)strlen(*entry) + 1);
    recording->command = (struct launch_words){{text->str + arguments, text->str + variables},
                                               {text->str + variables, text->str + text->len},
                                               text->str};
    recording->command_text = g_string_free(text, FALSE);
}

struct recording *recording_new(const struct recording_plan *plan, pid_t command, int64_t started_at_ms,
                                struct side_band *band, const struct warner *warner, GError **error)
{
    struct recording *recording = g_new0(struct recording, 1);
    recording->warner = warner;
    recording->settings = plan->request->settings;
    recording->given_interval_ms = plan->interval_ms;
    recording->started_ms = time_monotonic();
    recording->kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    recording->root = sysroot_open(NULL, error);
    recording->callers =
        recording->root ? process_list_ancestors(recording->root, plan->front, MAX_RUN_CALLERS) : NULL;
    struct process_scope scope = {.started_at_ms = started_at_ms,
                                  .is_of_ranks = plan->part == RUN_OF_RANK,
                                  .callers = recording->callers,
                                  .sockets = plan->sockets,
                                  .command = &recording->command};
    describe_command(recording, plan->command);
    recording->users = users_new(recording->root, false);
    if (!recording->root || !find_scope(recording->root, command, &scope, error) ||
        !policy_init(&recording->policy, plan->request->settings, NULL, recording->users, false, NULL,
                     error) ||
        !(recording->spool = spool_new(inbox_writer_new(request_store(plan->request), NULL), error))) {
        side_band_close(band);
        recording_free(recording);
        return NULL;
    }
    recording->is_of_ranks = scope.is_of_ranks;

    recording->owes_request = scope.job.scheduler == &scheduler_slurm;
    recording->request = slurm_request_from_environment();
    /* A recorder may start no command of its own, nor keep signals waiting. */
    if (recording->owes_request && scope.is_of_ranks)
        slurm_request_complete(&recording->request, scope.job.id);
    recording->sampler = sampler_new(recording->root, &scope, &recording->policy, recording->users);
    process_table_listen(sampler_processes(recording->sampler), band, NULL);
    if (plan->notes >= 0)
        process_table_take_notes(
            sampler_processes(recording->sampler),
            notes_new(g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)), &plan->notes, 1)));
    /* While the command still has what it was started with. */
    process_table_drain(sampler_processes(recording->sampler));
    schedule(recording);
    return recording;
}

int64_t recording_prepare_poll(const struct recording *recording, struct pollfd fds[EVENT_FDS])
{
    return sampler_prepare_poll(recording->sampler, recording->due_ms - time_monotonic(), fds);
}

static void pass_on_failure(struct recording *recording)
{
    g_autofree char *failure = spool_take_failure(recording->spool);
    if (failure && !recording->has_warned)
        warn_user(recording->warner, "the recording is not saved whole: %s", failure);
    recording->has_warned |= failure != NULL;
}

static void finish_keeping(struct recording *recording)
{
    g_autoptr(Block) block = recording->keeping ? builder_finish(recording->keeping) : NULL;
    GBytes *bytes = block ? block_encode(block, NULL) : NULL;
    if (bytes)
        g_ptr_array_add(recording->kept, bytes);
}

static void keep_runs(GQueue *late, int64_t last_ms, GBytes *bytes)
{
    struct kept_runs *runs = g_new(struct kept_runs, 1);
    *runs = (struct kept_runs){last_ms, g_bytes_ref(bytes)};
    g_queue_push_tail(late, runs);
    while (((const struct kept_runs *)g_queue_peek_head(late))->last_ms < last_ms - LAST_MINUTES_MS)
        kept_runs_free(g_queue_pop_head(late));
}

/* Merged, days of samples take a few bytes each. */
static void keep(struct recording *recording, const struct block *block, GBytes *bytes)
{
    if (block->head.origin.topic == TOPIC_INVENTORY || block->head.origin.topic == TOPIC_SOFTWARE)
        g_ptr_array_add(recording->kept, g_bytes_ref(bytes));
    if (block->head.origin.topic == TOPIC_RUNS)
        keep_runs(&recording->late_runs, block->head.last_ms, bytes);
    if (block->head.origin.topic != TOPIC_SAMPLES)
        return;
    if (!recording->keeping)
        recording->keeping = builder_new(&block->head.origin, "");
    builder_add_block(recording->keeping, block, ALL_TIME);
    if (builder_row_count(recording->keeping) >= KEPT_BLOCK_ROWS)
        finish_keeping(recording);
}

static int64_t thread_cpu_us(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

static void write_block(struct recording *recording, struct block *block)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = block_encode(block, &error);
    if (!bytes) {
        warn_user(recording->warner, "a sample is lost: %s", error->message);
        return;
    }
    spool_add(recording->spool, bytes);
    if (!recording->is_of_ranks)
        keep(recording, block, bytes);
}

static void write_request(struct recording *recording)
{
    struct record record;
    int64_t time_ms = 0;
    g_autoptr(Builder) builder = sampler_add_to_latest(recording->sampler, &time_ms);
    record_begin(&record, KIND_JOB_SAMPLE, time_ms);
    process_table_describe_run(recording_processes(recording), &record);
    slurm_request_describe(&recording->request, &record);
    builder_add(builder, &record);
    g_autoptr(Block) block = builder_finish(builder);
    if (block)
        write_block(recording, block);
}

void recording_sample(struct recording *recording, bool is_last)
{
    int64_t before_us = thread_cpu_us();
    g_autoptr(GPtrArray) blocks = sampler_sample(
        recording->sampler,
        &(struct sample_request){UNKNOWN, spool_status(recording->spool).unwritten_blocks, 0, is_last});
    for (guint i = 0; i < blocks->len; i++)
        write_block(recording, blocks->pdata[i]);
    if (recording->owes_request)
        write_request(recording);
    recording->owes_request = false;
    pass_on_failure(recording);
    int64_t cost_us = thread_cpu_us() - before_us;
    recording->sample_cost_us = MIN(cost_us, recording->last_cost_us);
    recording->last_cost_us = cost_us;
    schedule(recording);
}

void recording_go_on(struct recording *recording)
{
    g_autoptr(GPtrArray) blocks = sampler_drain(recording->sampler);
    for (guint i = 0; i < blocks->len; i++)
        write_block(recording, blocks->pdata[i]);
    if (time_monotonic() >= recording->due_ms)
        recording_sample(recording, false);
}

struct process_table *recording_processes(struct recording *recording)
{
    return sampler_processes(recording->sampler);
}

bool recording_drain(struct recording *recording, int64_t timeout_ms)
{
    bool drained = spool_drain(recording->spool, timeout_ms);
    pass_on_failure(recording);
    return drained;
}

char *recording_report(struct recording *recording)
{
    finish_keeping(recording);
    struct catalog *catalog = catalog_new((struct catalog_trouble){recording->warner, NULL});
    for (guint i = 0; i < recording->kept->len; i++)
        catalog_add(catalog, recording->kept->pdata[i], "the recording");
    for (const GList *link = recording->late_runs.head; link; link = link->next)
        catalog_add(catalog, ((const struct kept_runs *)link->data)->bytes, "the recording");
    g_autoptr(Analysis) analysis = analysis_new(catalog, ALL_TIME, time_now());
    struct scan_plan plan = {.filter = &(struct record_filter){0}, .counts_from_start = true};
    g_autoptr(GPtrArray) jobs = jobs_find(analysis, &plan, NULL);
    GString *text = g_string_new(NULL);
    if (jobs->len == 0) {
        warn_user(recording->warner,
                  "there is no report, since the settings mark the command or you as sensitive");
        return g_string_free(text, FALSE);
    }

    struct job *job = jobs->pdata[0];
    g_auto(JobContext) context = {
        .site = {analysis, recording->settings, book_new(analysis, plan.filter, true), NULL},
        .warner = recording->warner};
    g_autoptr(JobRow) row = job_row_new(&context, job);
    g_auto(JobView) view = job_view_of(row, &plan, false);
    if (job->is_batch)
        g_string_append_printf(
            text, "\nThis is one run's part of the job; 'jobsight job %" PRId64 "' has all.", job->key.id);
    job_report_append_text(g_string_append_c(text, '\n'), &view);
    if (!job->is_batch && job->is_running)
        g_string_append_printf(text, "Recording goes on until they end; see 'jobsight job %" PRId64 "'.\n",
                               job->key.id);
    return g_string_free(text, FALSE);
}
