/* jobsight run: the process that the user started, which stands in for the command. */
#include "actions/actions.h"
#include "actions/run/hook.h"
#include "actions/run/launcher.h"
#include "actions/run/rank.h"
#include "actions/run/recorder.h"
#include "actions/run/step.h"
#include "base/files.h"
#include "collect/devices/tcp.h"
#include "collect/sampler.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* After the command has ended, the recorder has this long to make the report. */
#define REPORT_PATIENCE_MS (30 * SECOND_MS)

static const struct option_spec run_options[] = {
    {"interval", NULL, OPTION_DURATION, "T", "Time between samples (0.1s at first, 30s in the end)"},
    {"hook", NULL, OPTION_FLAG, NULL, "Preload the hook, which tells of Python's imports"},
    /* What a launcher is given to start. */
    {"rank-of", NULL, OPTION_TEXT, "STEP", NULL},
    {0},
};

struct front {
    const struct request *request;
    int link; /* negative once the recorder has gone */
    int signals;
    pid_t recorder;
    pid_t command; /* 0 until it has started */
    bool command_has_ended;
    bool is_done;
};

/* So that the shell sees its job stop, as the command did. */
static void stop_like_command(const struct front *front, int number)
{
    if (poll(&(struct pollfd){.fd = front->link, .events = POLLIN}, 1, 0) > 0)
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void lose_recorder(struct front *front)
{
    close(front->link);
    front->link = -1;
    int status = 0;
    waitpid(front->recorder, &status, 0);
    if (front->command && (status != 0 || !front->command_has_ended))
        warn_user(front->request->warner, "the recorder was killed, so the recording ends here");
    front->is_done = front->command_has_ended || !front->command;
}

static void read_message(struct front *front)
{
    struct message message;
    if (!link_receive(front->link, &message)) {
        lose_recorder(front);
    } else if (message.kind == MESSAGE_STARTED) {
        front->command = message.number;
        descriptors_keep_only((int[]){STDERR_FILENO, front->link, front->signals}, 3);
    } else if (message.kind == MESSAGE_STOPPED) {
        stop_like_command(front, message.number);
    } else if (message.kind == MESSAGE_EXITED) {
        *front->request->wait_status = message.number;
        front->command_has_ended = true;
    } else if (message.kind == MESSAGE_WARNING) {
        warn_user(front->request->warner, "%s", message.text);
    } else if (message.kind == MESSAGE_REPORT) {
        (void)fputs(message.text, stderr);
    } else if (message.kind == MESSAGE_STAYING) {
        front->is_done = true;
    }
}

static void pass_on_signals(const struct front *front)
{
    for (struct signalfd_siginfo info; read(front->signals, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        bool is_own = (pid_t)info.ssi_pid == front->recorder || (pid_t)info.ssi_pid == getpid();
        if (number == SIGCHLD || is_own || front->command_has_ended)
            continue;
        if (front->link >= 0)
            link_send(front->link, MESSAGE_SIGNAL, number, NULL);
        /* The terminal's signals go to the whole process group. */
        else if (front->command && info.ssi_code != SI_KERNEL)
            kill(front->command, number);
    }
}

/* With the recorder gone, the command and its orphans are our children. */
static void wait_in_recorders_place(struct front *front)
{
    int status = 0;
    for (pid_t child; !front->is_done && (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) != 0;) {
        if (child == front->command && WIFSTOPPED(status)) {
            stop_like_command(front, WSTOPSIG(status));
        } else if (child == front->command || child < 0) {
            *front->request->wait_status = child < 0 ? W_EXITCODE(1, 0) : status;
            front->is_done = true;
        }
    }
}

static void stand_in(struct front *front)
{
    while (!front->is_done) {
        struct pollfd ready[] = {{.fd = front->link, .events = POLLIN},
                                 {.fd = front->signals, .events = POLLIN}};
        if (poll(ready, G_N_ELEMENTS(ready), front->command_has_ended ? REPORT_PATIENCE_MS : -1) == 0) {
            warn_user(front->request->warner, "the report takes too long; try 'jobsight job' later");
            return;
        }
        if (ready[0].revents)
            read_message(front);
        /* Before the command has started, signals stay pending, in case it comes to run in our place. */
        if (front->command)
            pass_on_signals(front);
        if (front->link < 0)
            wait_in_recorders_place(front);
    }
}

/* False if the command was not started. */
static bool run_recorded(const struct request *request, const struct launch *launch,
                         const struct recording_plan *plan)
{
    int ends[2];
    struct front front = {.request = request, .signals = signals_open()};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (front.signals < 0 || !link_open(ends) || (front.recorder = fork()) < 0)
        return false;
    close(ends[front.recorder == 0 ? 0 : 1]);
    if (front.recorder == 0) {
        close(front.signals);
        recorder_run(ends[1], launch, plan);
        exit(0);
    }
    front.link = ends[0];
    /* The sampler must see the rank go when its recorder does. */
    if (plan->rank)
        rank_hang_up(plan->rank);
    stand_in(&front);
    return front.command != 0;
}

/* Returns the command to start, as a list that ends in NULL. */
static GPtrArray *choose_part(struct recording_plan *plan, char **step)
{
    const struct request *request = plan->request;
    const GPtrArray *operands = options_operands(request->options);
    *step = options_has(request->options, "rank-of")
                ? step_name_check(options_text(request->options, "rank-of"))
                : step_of_own_task(&plan->step_ranks);
    plan->part = *step ? RUN_OF_RANK : RUN_ALONE;
    if (!*step && launcher_spreads(operands->pdata[0])) {
        *step = g_uuid_string_random();
        GPtrArray *wrapped = launcher_wrap(request, *step);
        plan->part = wrapped ? RUN_OF_LAUNCHER : RUN_ALONE;
        if (wrapped)
            return wrapped;
    }
    GPtrArray *command = g_ptr_array_new();
    for (guint i = 0; i <= operands->len; i++)
        g_ptr_array_add(command, i < operands->len ? operands->pdata[i] : NULL);
    return command;
}

static bool run_command(const struct request *request, GError **error)
{
    const GPtrArray *operands = options_operands(request->options);
    if (operands->len == 0)
        return fail_usage(error, "name the command to run, as in: jobsight run -- make -j8");
    g_autoptr(GArray) sockets = tcp_list_own();
    struct recording_plan plan = {
        .sockets = sockets,
        .request = request,
        .interval_ms = options_number(request->options, "interval", 0),
        .front = getpid(),
        .notes = -1,
        .has_hook = hook_prepare(request),
    };
    if (options_has(request->options, "interval") && !interval_check(plan.interval_ms, error))
        return false;

    g_autofree char *step = NULL;
    g_autoptr(GPtrArray) command = choose_part(&plan, &step);
    plan.step = step;
    plan.command = (char **)command->pdata;
    struct launch launch;
    launch_prepare(&launch, (char **)command->pdata);
    g_autoptr(Rank) rank = plan.part == RUN_OF_RANK ? rank_join(&plan) : NULL;
    plan.rank = rank;
    plan.part = plan.part == RUN_OF_RANK && !rank ? RUN_ALONE : plan.part;
    G_GNUC_UNUSED g_auto(FileDescriptor) notes = plan.notes =
        plan.has_hook && plan.part == RUN_ALONE ? hook_listen(plan.front) : -1;
    if (plan.has_hook && plan.part != RUN_OF_LAUNCHER)
        hook_point_at(rank ? rank->root : plan.front);
    if (run_recorded(request, &launch, &plan))
        return true;

    warn_user(request->warner, "cannot start the recorder, so the command runs unrecorded");
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    g_autofree char *message = NULL;
    *request->wait_status = launch_failure(&launch, launch_exec(&launch), &message);
    warn_user(request->warner, "%s", message);
    return true;
}

const struct verb verb_run_command = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "Run a command, record it, and report on it",
    .options = (const struct option_spec *const[]){run_options, owner_options, NULL},
    .privacy = PRIVACY_OWNER,
    .takes_command = true,
    .run = run_command,
};
