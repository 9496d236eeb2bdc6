/* jobsight slurm: the scheduler's accounting, queue and node states into the store's inbox. */
#include "actions/actions.h"

#include "actions/slurm_call.h"
#include "base/files.h"
#include "base/store_name.h"
#include "base/text.h"
#include "import/log_file.h"
#include "import/slurm_state.h"
#include "inbox/inbox_writer.h"
#include "model/block_codec.h"

#include <inttypes.h>
#include <signal.h>

enum {
    DEFAULT_POLL_MS = 2 * MINUTE_MS,
    /* Slurm's database hears of a job a little after the fact. */
    OVERLAP_MS = 2 * MINUTE_MS,
    /* A site may cap how much one call covers. */
    LONGEST_CALL_MS = DAY_MS / 2,
    /* A busy database can take minutes. */
    PATIENCE_S = 600,
};

/* Every release from 20.11 has these. */
#define SACCT_FIELDS                                                                                         \
    "JobID,JobIDRaw,User,Account,Partition,QOS,Reservation,Priority,Layout,State,ExitCode,Submit,Start,End," \
    "ElapsedRaw,Suspended,TimelimitRaw,AllocTRES,ReqTRES,AllocCPUS,ReqCPUS,ReqMem,NNodes,ReqNodes,NodeList," \
    "NTasks,TotalCPU,UserCPU,SystemCPU,AveCPU,MinCPU,MaxRSS,AveRSS,MaxVMSize,AveVMSize,AveDiskRead,"         \
    "AveDiskWrite,TRESUsageInTot"

static const struct option_spec slurm_options[] = {
    {"follow", NULL, OPTION_FLAG, NULL, "Go on until it is stopped"},
    {"interval", NULL, OPTION_DURATION, "T", "Time between rounds (2m)"},
    {"from", "f", OPTION_TEXT, "WHEN", "Go back to then (where it left off, or 1d)"},
    {"user", "u", OPTION_TEXT, "NAME", "Only this user's jobs"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "The cluster's name in the store"},
    {"command", NULL, OPTION_FLAG, NULL, "Only print a call of sacct whose output imports"},
    {0},
};

struct collector {
    const struct request *request;
    struct inbox_writer *writer;
    struct harvest *harvest;
    char *state_path;
    char *fields; /* NULL until sacct has said which it has */
    /* After an outage Slurm's database catches up bit by bit, so a round goes back to the last but one. */
    int64_t from_ms, last_round_ms;
    size_t records;
};

static bool write_block(void *context, struct block *taken, GError **error)
{
    g_autoptr(Block) block = taken;
    g_autoptr(GBytes) bytes = block_encode(block, error);
    return bytes && inbox_writer_append(((struct collector *)context)->writer, bytes, error);
}

static bool load_progress(struct collector *collector, GError **error)
{
    const struct request *request = collector->request;
    const char *from = options_text(request->options, "from");
    g_autoptr(GBytes) saved = file_read_own(collector->state_path);
    struct cursor text = saved && g_bytes_get_size(saved)
                             ? cursor_over(g_bytes_get_data(saved, NULL), g_bytes_get_size(saved))
                             : cursor_of("");
    if (!cursor_natural(&text, &collector->from_ms) || !cursor_char(&text, ' ') ||
        !cursor_natural(&text, &collector->last_round_ms) || collector->last_round_ms > request->now_ms)
        collector->from_ms = collector->last_round_ms = request->now_ms - DAY_MS;
    int64_t asked_ms = collector->from_ms;
    if (from && !time_parse_typed(from, WINDOW_START, request->now_ms, &asked_ms))
        return fail_usage(error, "--from needs a date, a time, or an age like 2w; not '%s'", from);
    /* Starting later than it left off would leave a gap. */
    collector->from_ms = from && !saved ? asked_ms : MIN(collector->from_ms, asked_ms);
    collector->last_round_ms = saved ? collector->last_round_ms : collector->from_ms;
    return true;
}

/* Only what is durable counts as done. */
static bool save_progress(struct collector *collector, GError **error)
{
    char *text = g_strdup_printf("%" PRId64 " %" PRId64 "\n", collector->from_ms, collector->last_round_ms);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    return inbox_writer_seal(collector->writer, error) &&
           (file_replace_private(collector->state_path, bytes) ||
            fail_errno(error, "cannot write %s", collector->state_path));
}

static bool choose_fields(struct collector *collector, GError **error)
{
    g_autofree char *known =
        collector->fields
            ? NULL
            : slurm_call_text((const char *[]){"sacct", "--helpformat", NULL}, PATIENCE_S, error);
    if (known)
        collector->fields = g_strconcat("--format=" SACCT_FIELDS,
                                        strstr(known, "OriginalSLUID") ? ",OriginalSLUID"
                                        : strstr(known, "SLUID")       ? ",SLUID"
                                                                       : "",
                                        ",JobName", NULL);
    return collector->fields != NULL;
}

static bool collect_jobs(struct collector *collector, struct window window, GError **error)
{
    g_autoptr(GString) start = g_string_new(NULL), end = g_string_new(NULL);
    time_append(start, "--starttime=%Y-%m-%dT%H:%M:%S", window.from_ms);
    time_append(end, "--endtime=%Y-%m-%dT%H:%M:%S", window.to_ms + SECOND_MS);
    /* No job's name can have been chosen to hold it. */
    g_autofree char *delimiter = g_strdup_printf("--delimiter=|%u%u|", g_random_int(), g_random_int());
    const char *user = options_text(collector->request->options, "user");
    g_autofree char *whose = user ? g_strconcat("--user=", user, NULL) : g_strdup("--allusers");
    g_auto(FileDescriptor) fd =
        slurm_call((const char *[]){"sacct", whose, "--local", "--duplicates", "--parsable", "--noconvert",
                                    delimiter, start->str, end->str, collector->fields, NULL},
                   PATIENCE_S, error);
    if (fd < 0)
        return false;
    g_autofree char *path = slurm_output_path(fd);
    g_autoptr(GPtrArray) complaints = g_ptr_array_new_with_free_func(g_free);
    struct log_reading reading = {
        .log = {.harvest = collector->harvest, .day_ms = UNKNOWN, .asked_at_ms = time_now()},
        .complaints = complaints};
    bool is_read = log_file_read(&reading, path, error) == LOG_READ;
    for (guint i = 0; is_read && i < complaints->len; i++)
        warn_user(collector->request->warner, "sacct's line %s; skipped",
                  (const char *)complaints->pdata[i] + strlen(path) + 1);
    collector->records += reading.log.counts.scheduler_records;
    return is_read;
}

static bool collect_accounting(struct collector *collector, int64_t now_ms, GError **error)
{
    if (!choose_fields(collector, error))
        return false;
    for (int64_t from_ms = MAX(0, collector->from_ms - OVERLAP_MS); from_ms < now_ms;
         from_ms += LONGEST_CALL_MS) {
        if (!collect_jobs(collector, (struct window){from_ms, MIN(now_ms, from_ms + LONGEST_CALL_MS)}, error))
            return false;
        if (from_ms + LONGEST_CALL_MS >= now_ms)
            break;
        collector->from_ms = collector->last_round_ms = from_ms + LONGEST_CALL_MS;
        if (!save_progress(collector, error))
            return false;
    }
    collector->from_ms = MAX(collector->last_round_ms, now_ms - LONGEST_CALL_MS);
    collector->last_round_ms = now_ms;
    return save_progress(collector, error);
}

static bool collect_state(struct collector *collector, int64_t now_ms, GError **error)
{
    g_autofree char *nodes = slurm_call_text(
        (const char *[]){"sinfo", "--local", "--noheader", "--all", "--Node", "--Format", SINFO_FIELDS, NULL},
        PATIENCE_S, error);
    g_autofree char *jobs =
        nodes ? slurm_call_text((const char *[]){"squeue", "--local", "--noheader", "--all", "--array",
                                                 "--states=PENDING,RUNNING", "--format", SQUEUE_FIELDS, NULL},
                                PATIENCE_S, error)
              : NULL;
    return jobs &&
           slurm_state_read(cursor_of(nodes), cursor_of(jobs), time_floor(now_ms, SECOND_MS),
                            collector->harvest, error) &&
           harvest_flush(collector->harvest, error);
}

/* The controller and the database fail apart. */
static bool collect_round(struct collector *collector, GError **error)
{
    g_autoptr(GError) state_error = NULL;
    collect_state(collector, time_now(), &state_error);
    bool has_accounting = collect_accounting(collector, time_now(), error);
    return has_accounting && (!state_error || fail(error, "%s", state_error->message));
}

static void follow(struct collector *collector, int64_t interval_ms)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    g_autofree char *last_trouble = NULL;
    do {
        g_autoptr(GError) error = NULL;
        if (!collect_round(collector, &error) && g_strcmp0(error->message, last_trouble) != 0)
            warn_user(collector->request->warner, "%s; trying on", error->message);
        else if (!error && last_trouble)
            warn_user(collector->request->warner, "Slurm answers again");
        g_free(last_trouble);
        last_trouble = error ? g_strdup(error->message) : NULL;
    } while (sigtimedwait(&stops, NULL,
                          &(struct timespec){interval_ms / SECOND_MS, interval_ms % SECOND_MS * 1000000}) <
             0);
}

static bool run_slurm(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    const char *cluster =
        options_has(options, "cluster") ? options_text(options, "cluster") : request->settings->cluster;
    int64_t interval_ms = options_number(options, "interval", DEFAULT_POLL_MS);
    if (options_flag(options, "command")) {
        request_say(request,
                    "SLURM_TIME_FORMAT=%%s sacct --local -a -D -p --noconvert -S now-7days -o " SACCT_FIELDS
                    ",JobName");
        return true;
    }
    if (interval_ms < SECOND_MS || strlen(cluster) > BLOCK_MAX_NAME)
        return fail_usage(error, "the interval must be at least 1s, and the cluster's name at most %d bytes",
                          BLOCK_MAX_NAME);
    if (!store_has_inbox(request_store(request), error))
        return false;
    g_autofree char *watched = g_strconcat(cluster, " ", options_text(options, "user"), NULL);
    g_autofree char *state_path =
        g_strdup_printf("%s/state/slurm-%08x", request_store(request), g_str_hash(watched));
    g_autoptr(InboxWriter) writer = inbox_writer_new(request_store(request), NULL);
    struct collector collector = {.request = request, .writer = writer, .state_path = state_path};
    g_autoptr(Harvest) harvest = collector.harvest = harvest_new(SOURCE_SLURM, write_block, &collector);
    harvest_set_cluster(harvest, cluster, true);
    bool is_done = load_progress(&collector, error) &&
                   (options_flag(options, "follow") || collect_round(&collector, error));
    if (is_done && options_flag(options, "follow"))
        follow(&collector, interval_ms);
    else if (is_done)
        request_say(request,
                    "Collected %zu record%s of jobs and steps, and the state of the nodes and the queue.",
                    collector.records, text_plural(collector.records));
    g_free(collector.fields);
    return inbox_writer_seal(writer, is_done ? error : NULL) && is_done;
}

const struct verb verb_slurm = {
    .name = "slurm",
    .summary = "Collect Slurm's jobs, queue and node states",
    .options = (const struct option_spec *const[]){slurm_options, owner_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_slurm,
};
