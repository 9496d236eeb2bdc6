#include "collect/job_rule.h"

#include "base/text.h"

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
    if (!cursor_literal(&name, RECORDER_NAME_PREFIX) || !parse_natural(name, &root))
        return (struct run_label){0};
    return (struct run_label){root, recorder->birth_ms};
}

enum role role_of(struct sysroot *root, const struct process_reading *reading)
{
    if (run_of_recorder(reading).root)
        return ROLE_RECORDER;
    if (is_launcher(reading->command))
        return ROLE_LAUNCHER;
    /* A subshell or a forked worker has its parent's arguments, and none of its role. */
    bool is_shell = words_contain(shells, reading->command);
    struct cursor arguments;
    if (reading->forked_without_exec || !(is_shell || g_str_has_prefix(reading->command, "python")) ||
        !process_read_arguments(root, reading->pid, &arguments))
        return ROLE_PLAIN;
    if (is_shell)
        return role_of_shell(arguments, reading);
    return runs_notebook_kernel(arguments) ? ROLE_KERNEL : ROLE_PLAIN;
}

struct job_label job_by_launcher(const struct process *process, const struct process *groupmate)
{
    const struct process_reading *now = &process->now;
    const struct process *parent = process->parent;
    struct job_label own = {.id = now->pid, .birth_ms = now->birth_ms};
    if (process->run.root)
        return (struct job_label){.id = process->run.root, .birth_ms = process->run.birth_ms};
    if (process->role != ROLE_PLAIN && process->role != ROLE_LAUNCHER)
        return own;

    bool from_shell = parent && parent->role == ROLE_SHELL;
    if (parent && (parent->role == ROLE_PLAIN || parent->role == ROLE_KERNEL))
        return parent->job;
    /* What a shell runs for its prompt stays in the shell's process group. */
    if (from_shell && now->group == parent->now.group)
        return parent->job;

    /* The rest of a pipeline, or an orphan that was adopted before it was first seen. */
    bool adopted = now->parent_pid == 1 || (parent && strcmp(parent->now.command, "systemd") == 0);
    if (groupmate && now->group != now->pid && !groupmate->job.scheduler &&
        (from_shell || adopted || (!parent && groupmate->job.id == now->group)))
        return groupmate->job;
    if (from_shell)
        own.id = now->group;
    return own;
}
