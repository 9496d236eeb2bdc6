#include "actions/slurm_call.h"

#include "base/files.h"

#include <signal.h>
#include <sys/wait.h>

struct child_plan {
    int output, messages;
    unsigned patience_s;
};

static char **plain_environment(void)
{
    g_auto(GStrv) names = g_listenv();
    char **environment = g_get_environ();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "SACCT_") || g_str_has_prefix(*name, "SINFO_") ||
            g_str_has_prefix(*name, "SQUEUE_"))
            environment = g_environ_unsetenv(environment, *name);
    /* sinfo and squeue would then speak of other clusters than sacct does. */
    environment = g_environ_unsetenv(environment, "SLURM_CLUSTERS");
    environment = g_environ_setenv(environment, "TZ", "UTC", TRUE);
    environment = g_environ_setenv(environment, "SLURM_TIME_FORMAT", "%s", TRUE);
    return g_environ_setenv(environment, "SLURM_BITSTR_LEN", "0", TRUE);
}

static void prepare_child(gpointer data)
{
    const struct child_plan *plan = data;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(plan->output, STDOUT_FILENO);
    dup2(plan->messages, STDERR_FILENO);
    (void)signal(SIGALRM, SIG_DFL);
    alarm(plan->patience_s);
}

int slurm_call(const char *const *words, unsigned patience_s, GError **error)
{
    g_auto(GStrv) environment = plain_environment();
    g_auto(FileDescriptor) output = temporary_file_open(), messages = temporary_file_open();
    int status = 0;
    GPid child = 0;
    if (output < 0 || messages < 0)
        return fail_errno(error, "cannot make a temporary file") - 1;
    /* If our caller ignores this, there would be no status to wait for. */
    (void)signal(SIGCHLD, SIG_DFL);
    if (!g_spawn_async(NULL, (char **)words, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                       prepare_child, &(struct child_plan){output, messages, patience_s}, &child, NULL))
        return fail(error, "cannot run %s; this needs a machine with Slurm's commands on the PATH",
                    words[0]) -
               1;
    if (waitpid(child, &status, 0) == child && status == 0)
        return dup(output);
    char said[400] = "";
    (void)!pread(messages, said, sizeof said - 1, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return fail(error, "%s did not answer in %u seconds", words[0], patience_s) - 1;
    return fail(error, "%s failed: %s", words[0], g_strstrip(g_strdelimit(said, "\n", ' '))) - 1;
}

char *slurm_output_path(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

char *slurm_call_text(const char *const *words, unsigned patience_s, GError **error)
{
    g_auto(FileDescriptor) fd = slurm_call(words, patience_s, error);
    g_autofree char *path = slurm_output_path(fd);
    char *text = NULL;
    return fd >= 0 && g_file_get_contents(path, &text, NULL, error) ? text : NULL;
}
