#include "collect/job_rule.h"

#include "base/text.h"
#include "model/metric.h"

/* For commands that ended before their process group could be read. Nobody types this fast. */
#define PIPELINE_GAP_US 20000

static const char shells[] = "bash sh dash zsh fish ksh mksh csh tcsh ash nu";

/* Launchers that run as the user. One that runs as root needs no entry: its child has no watched parent. */
static const char *const launchers[] = {
    "sshd",    "sshd-session", "mosh-server", "tmux*", "screen",    "SCREEN",
    "systemd", "cron",         "crond",       "atd",   "jupyter-*", "jupyterhub*",
};

static bool is_launcher(const char *command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++)
        if (command[0] == launchers[i][0] && text_matches(cursor_of(launchers[i]), cursor_of(command)))
            return true;
    return false;
}

/* A shell is interactive if it is told so, or is on a terminal with no command and no script to run. */
static enum role role_of_shell(struct cursor arguments, const struct process_reading *reading)
{
    bool told = false;
    cursor_until(&arguments, '\0');
    while (!cursor_done(arguments)) {
        struct cursor word = cursor_until(&arguments, '\0');
        bool takes_value = cursor_equals(word, "--rcfile") || cursor_equals(word, "--init-file");
        if (!cursor_literal(&word, "--") && !cursor_done(word)) {
            if ((*word.at != '-' && *word.at != '+') || memchr(word.at, 'c', cursor_left(word)))
                return ROLE_PLAIN;
            told = told || memchr(word.at, 'i', cursor_left(word));
            takes_value = g_ascii_tolower(word.end[-1]) == 'o';
        }
        if (takes_value)
            cursor_until(&arguments, '\0');
    }
    if (reading->has_terminal && reading->group == reading->pid)
        return ROLE_SHELL;
    return told ? ROLE_PLAIN_SHELL : ROLE_PLAIN;
}

static bool runs_notebook_kernel(struct cursor arguments)
{
    for (bool after_m = false; !cursor_done(arguments);) {
        struct cursor word = cursor_until(&arguments, '\0');
        if (after_m)
            return cursor_literal(&word, "ipykernel");
        after_m = cursor_equals(word, "-m");
    }
    return false;
}

struct run_label run_of_recorder(const struct process_reading *recorder)
{
    struct cursor name = cursor_of(recorder->command);
    int64_t root = 0;
    bool is_of_ranks = cursor_literal(&name, RANKS_NAME_PREFIX);
    if (!(is_of_ranks || cursor_literal(&name, RECORDER_NAME_PREFIX)) || !parse_natural(name, &root))
        return (struct run_label){0};
    return (struct run_label){root, is_of_ranks ? 0 : recorder->birth_ms};
}

enum role role_of(struct details *details, const struct process *process, bool *is_too_early)
{
    const struct process_reading *reading = &process->now;
    if (run_of_recorder(reading).root)
        return ROLE_RECORDER;
    if (is_launcher(reading->command))
        return ROLE_LAUNCHER;
    /* A subshell or a forked worker has its parent's arguments, and none of its role. */
    bool is_shell = words_contain(shells, reading->command);
    struct cursor arguments;
    if (reading->forked_without_exec || !(is_shell || g_str_has_prefix(reading->command, "python")) ||
        reading->state == 'Z' || !details_read(details, reading->pid, "cmdline", &arguments))
        return ROLE_PLAIN;
    if (cursor_done(arguments)) {
        *is_too_early = true;
        return ROLE_PLAIN;
    }
    if (is_shell)
        return role_of_shell(arguments, reading);
    return runs_notebook_kernel(arguments) ? ROLE_KERNEL : ROLE_PLAIN;
}

/* A shell starts the commands of a pipeline at once, and puts them into the process group of the first. */
static struct job_label job_under_shell(const struct process *process, struct process *shell)
{
    const struct process_reading *now = &process->now;
    /* What a shell runs for its prompt stays in the shell's process group. */
    if (now->group == UNKNOWN ? now->forked_without_exec : now->group == shell->now.group)
        return shell->history.owner.job;
    if (!shell->last_pipeline)
        shell->last_pipeline = g_new0(struct pipeline, 1);
    struct pipeline *last = shell->last_pipeline;
    int64_t born_us = process->history.born_us;
    bool joins =
        now->group == UNKNOWN ? born_us - last->born_us < PIPELINE_GAP_US : now->group == last->job.id;
    if (!joins)
        last->job = (struct job_label){.id = now->group == UNKNOWN ? now->pid : now->group,
                                       .birth_ms = now->birth_ms};
    last->born_us = joins ? last->born_us : born_us;
    return last->job;
}

struct job_label job_by_launcher(const struct process *process, const struct process *groupmate)
{
    const struct process_reading *now = &process->now;
    const struct run_label *run = &process->history.owner.run;
    struct process *parent = process->parent;
    struct job_label own = {.id = now->pid, .birth_ms = now->birth_ms};
    if (run->root)
        return (struct job_label){.id = run->root, .birth_ms = run->birth_ms};
    if (process->history.role != ROLE_PLAIN && process->history.role != ROLE_LAUNCHER)
        return own;
    enum role above = parent ? parent->history.role : ROLE_LAUNCHER;
    if (above == ROLE_PLAIN || above == ROLE_KERNEL)
        return job_label_has_cgroup(&parent->history.owner.job) ? own : parent->history.owner.job;

    /* The rest of a pipeline, or an orphan that was adopted before it was first seen. */
    bool adopted = !process->saw_fork &&
                   (now->parent_pid == 1 || (parent && strcmp(parent->now.command, "systemd") == 0));
    bool from_shell = above == ROLE_SHELL && now->group != parent->now.group;
    if (groupmate && !job_label_has_cgroup(&groupmate->history.owner.job) &&
        (from_shell || adopted || (!parent && groupmate->history.owner.job.id == now->group)))
        return groupmate->history.owner.job;
    return above == ROLE_SHELL ? job_under_shell(process, parent) : own;
}
