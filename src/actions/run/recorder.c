#include "actions/run/recorder.h"

#include "actions/run/rank.h"
#include "actions/run/step.h"
#include "base/times.h"
#include "collect/job_rule.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A signal to the whole process group, or to all of a batch job, comes to the front and to us about at
     * once. */
    SAME_SIGNAL_MS = 200,
    SAME_SIGNAL_WAIT_MS = 20,
    /* The report waits a little for work that trails the command, such as a filter on its output. */
    TRAILING_WORK_MS = 2 * SECOND_MS,
    TRAILING_CHECK_MS = 50,
    STORE_PATIENCE_MS = 5 * SECOND_MS,
};

struct recorder {
    const struct recording_plan *plan;
    int link; /* negative once the front has gone */
    int signals;
    pid_t front;
    pid_t command;
    bool command_has_ended;
    bool command_has_succeeded;
    bool has_children;
    int64_t signal_seen_ms[NSIG];
    struct side_band *band;      /* until the recording takes it */
    struct recording *recording; /* NULL if it could not begin, or others sample */
};

static void warn_front(void *context, const char *message)
{
    link_send(((const struct recorder *)context)->link, MESSAGE_WARNING, 0, message);
}

static void read_signals(struct recorder *recorder)
{
    for (struct signalfd_siginfo info; read(recorder->signals, &info, sizeof info) == sizeof info;)
        recorder->signal_seen_ms[info.ssi_signo % NSIG] = time_monotonic();
}

/* The command must get a signal once: from its sender if that reached it, and otherwise from us. */
static void relay_signal(struct recorder *recorder, int number)
{
    int64_t *seen_ms = &recorder->signal_seen_ms[number % NSIG];
    if (time_monotonic() - *seen_ms > SAME_SIGNAL_MS) {
        poll(&(struct pollfd){.fd = recorder->signals, .events = POLLIN}, 1, SAME_SIGNAL_WAIT_MS);
        read_signals(recorder);
    }
    bool was_for_group = time_monotonic() - *seen_ms <= SAME_SIGNAL_MS;
    *seen_ms = 0;
    if (recorder->command_has_ended)
        return;
    /* Without us the command would have led the group, so one that it makes for itself stands for ours. */
    pid_t group = getpgid(recorder->command);
    if (!was_for_group)
        kill(recorder->command, number);
    else if (group != getpgrp())
        kill(group == recorder->command ? -group : recorder->command, number);
}

static void wake_front(const struct recorder *recorder)
{
    if (getppid() == recorder->front)
        kill(recorder->front, SIGCONT);
}

static void tell_front(struct recorder *recorder, const siginfo_t *event)
{
    if (event->si_code == CLD_STOPPED) {
        link_send(recorder->link, MESSAGE_STOPPED, event->si_status, NULL);
        return;
    }
    if (event->si_code == CLD_CONTINUED) {
        link_send(recorder->link, MESSAGE_CONTINUED, 0, NULL);
    } else {
        int status =
            event->si_code == CLD_EXITED ? W_EXITCODE(event->si_status, 0) : W_EXITCODE(0, event->si_status);
        link_send(recorder->link, MESSAGE_EXITED, status, NULL);
        recorder->command_has_ended = true;
        recorder->command_has_succeeded = status == 0;
    }
    wake_front(recorder);
}

/* Our own helpers are no part of the job. */
static bool job_has_processes(void)
{
    g_autofree char *path = g_strdup_printf("/proc/self/task/%d/children", (int)getpid());
    g_autofree char *list = NULL;
    int64_t child = 0;
    if (!g_file_get_contents(path, &list, NULL, NULL))
        return false;
    for (struct cursor text = cursor_of(list); cursor_natural(&text, &child); cursor_skip_blanks(&text))
        if (!child_is_ours((pid_t)child))
            return true;
    return false;
}

static void reap(const struct recorder *recorder, pid_t child)
{
    if (recorder->recording)
        process_table_reap(recording_processes(recorder->recording), child);
    else if (recorder->plan->rank)
        rank_reap(recorder->plan->rank, child);
    else
        waitpid(child, NULL, 0);
}

static void handle_children(struct recorder *recorder)
{
    for (;;) {
        siginfo_t event = {0};
        recorder->has_children =
            waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) == 0;
        if (recorder->has_children && event.si_pid == 0 && recorder->command_has_ended &&
            children_are_started())
            recorder->has_children = job_has_processes();
        if (!recorder->has_children || event.si_pid == 0)
            return;
        if (child_is_ours(event.si_pid) && child_reap(event.si_pid))
            continue;
        /* The front hears first: if we die now, it adopts the zombie. */
        if (event.si_pid == recorder->command && !recorder->command_has_ended && event.si_code != CLD_TRAPPED)
            tell_front(recorder, &event);
        if (event.si_code == CLD_EXITED || event.si_code == CLD_KILLED || event.si_code == CLD_DUMPED)
            reap(recorder, event.si_pid);
        else
            waitid(P_PID, (id_t)event.si_pid, &event,
                   (event.si_code == CLD_CONTINUED ? WCONTINUED : WSTOPPED) | WNOHANG);
    }
}

/* Waits for one event, or for the next sample, or for this long. */
static void step(struct recorder *recorder, int64_t longest_ms)
{
    struct pollfd ready[2 + EVENT_FDS] = {{.fd = recorder->signals, .events = POLLIN},
                                          {.fd = recorder->link, .events = POLLIN}};
    int64_t wait_ms =
        recorder->recording ? recording_prepare_poll(recorder->recording, ready + 2) : longest_ms;
    poll(ready, recorder->recording ? G_N_ELEMENTS(ready) : 2, (int)MIN(longest_ms, wait_ms));
    read_signals(recorder);
    if (ready[1].revents) {
        struct message message;
        if (link_receive(recorder->link, &message)) {
            relay_signal(recorder, message.number);
        } else {
            close(recorder->link);
            recorder->link = -1;
        }
    }
    handle_children(recorder);
    if (recorder->recording && recorder->has_children)
        recording_go_on(recorder->recording);
}

/* Returns 0, or the errno of fork or exec. */
static int start_command(struct recorder *recorder, const struct launch *launch, int64_t *started_at_ms)
{
    const struct recording_plan *plan = recorder->plan;
    const struct settings *settings = plan->request->settings;
    int gate[2];
    if (!link_open(gate) || (recorder->command = fork()) < 0)
        return errno;
    int errnum = 0;
    if (recorder->command == 0) {
        close(gate[0]);
        (void)!read(gate[1], &errnum, sizeof errnum);
        errnum = launch_exec(launch);
        (void)!write(gate[1], &errnum, sizeof errnum);
        _exit(1);
    }
    close(gate[1]);
    link_send(recorder->link, MESSAGE_STARTED, recorder->command, NULL);
    /* The agent must find us under this name from the command's first moment. */
    g_autofree char *name = plan->rank ? g_strdup_printf(RANKS_NAME_PREFIX "%d", (int)plan->rank->root)
                                       : g_strdup_printf(RECORDER_NAME_PREFIX "%d", (int)recorder->command);
    prctl(PR_SET_NAME, name);
    descriptors_keep_only(
        (int[]){recorder->link, recorder->signals, gate[0], plan->rank ? plan->rank->sampler : plan->notes},
        4);
    if (plan->rank)
        rank_begin(plan->rank);
    if (settings->events && plan->part == RUN_ALONE)
        recorder->band = side_band_open(
            (struct side_band_target){.ancestor = recorder->command, .wants_tcp = settings->tcp}, NULL);
    /* A signal that came before the fork did not reach the command. */
    read_signals(recorder);
    memset(recorder->signal_seen_ms, 0, sizeof recorder->signal_seen_ms);
    *started_at_ms = time_now();
    (void)!write(gate[0], &errnum, sizeof errnum);
    if (read(gate[0], &errnum, sizeof errnum) == sizeof errnum)
        waitpid(recorder->command, NULL, 0);
    close(gate[0]);
    return errnum;
}

static void wait_for_trailing_work(struct recorder *recorder)
{
    int64_t until_ms = time_monotonic() + TRAILING_WORK_MS;
    recording_sample(recorder->recording, false);
    while (recorder->has_children && time_monotonic() < until_ms) {
        step(recorder, TRAILING_CHECK_MS);
        if (recorder->has_children && !process_table_is_busy(recording_processes(recorder->recording))) {
            recording_sample(recorder->recording, false);
            if (!process_table_is_busy(recording_processes(recorder->recording)))
                return;
        }
    }
}

static void report_and_stay(struct recorder *recorder)
{
    if (recorder->has_children)
        wait_for_trailing_work(recorder);
    handle_children(recorder);
    recording_sample(recorder->recording, true);
    bool is_saved = recording_drain(recorder->recording, STORE_PATIENCE_MS);
    g_autofree char *report = recording_report(recorder->recording);
    link_send(recorder->link, MESSAGE_REPORT, 0, report);
    if (recorder->has_children || !is_saved) {
        link_send(recorder->link, MESSAGE_STAYING, 0, NULL);
        while (recorder->has_children)
            step(recorder, HOUR_MS);
        recording_sample(recorder->recording, true);
        is_saved = recording_drain(recorder->recording, HOUR_MS);
    }
    if (is_saved)
        g_clear_pointer(&recorder->recording, recording_free);
}

void recorder_run(int link, const struct launch *launch, const struct recording_plan *plan)
{
    struct recorder recorder = {
        .plan = plan, .link = link, .signals = signals_open(), .front = getppid(), .has_children = true};
    const struct warner warner = {warn_front, &recorder};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int64_t started_at_ms = 0;
    int errnum = recorder.signals < 0 ? errno : start_command(&recorder, launch, &started_at_ms);
    /* Until it hears that the command has started, the front can still run it unrecorded. */
    if (recorder.command <= 0)
        return;
    if (errnum) {
        g_autofree char *message = NULL;
        link_send(link, MESSAGE_EXITED, launch_failure(launch, errnum, &message), NULL);
        warn_front(&recorder, message);
        side_band_close(recorder.band);
        return;
    }

    g_autoptr(GError) error = NULL;
    if (plan->part == RUN_ALONE)
        recorder.recording = recording_new(plan, recorder.command, started_at_ms,
                                           g_steal_pointer(&recorder.band), &warner, &error);
    if (error)
        warn_user(&warner, "the command runs unrecorded: %s", error->message);
    while (!recorder.command_has_ended)
        step(&recorder, HOUR_MS);
    if (recorder.recording)
        report_and_stay(&recorder);
    if (plan->part == RUN_OF_LAUNCHER || (plan->rank && rank_leave(plan->rank, &warner))) {
        g_autofree char *report = step_report(plan, recorder.command_has_succeeded, &warner);
        link_send(link, MESSAGE_REPORT, 0, report);
    }
}
