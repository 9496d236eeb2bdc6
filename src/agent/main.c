/* jobsight-agent: samples a node into a store's inbox. It may be privileged, so it does nothing else. */
#include "agent/check.h"
#include "agent/watch.h"
#include "base/text.h"
#include "collect/census/reader.h"
#include "collect/cgroup.h"

#include <stdio.h>
#include <sys/resource.h>

static const struct option_spec agent_options[] = {
    {"store", NULL, OPTION_TEXT, "DIR", "The store whose inbox is written"},
    {"interval", NULL, OPTION_DURATION, "T", "Time between samples (30s)"},
    {"user", "u", OPTION_LIST, "NAME|UID", "Watch only these users (all from uid 1000 up)"},
    {"cgroup", NULL, OPTION_TEXT, "DIR", "Watch only this cgroup and those below it"},
    {"check", NULL, OPTION_FLAG, NULL, "Say what it can see here, and what would add more"},
    {"once", NULL, OPTION_FLAG, NULL, "Take one sample and stop"},
    {"sysroot", NULL, OPTION_TEXT, "DIR", "Read proc, sys and etc/passwd below this directory"},
    {"version", NULL, OPTION_FLAG, NULL, "Print the version"},
    {"help", "h", OPTION_FLAG, NULL, "Print this help"},
    {0},
};

static const struct option_spec *const tables[] = {agent_options, NULL};

static void complain(void *unused, const char *message)
{
    (void)unused;
    g_autofree char *printable = text_printable(message);
    (void)fprintf(stderr, "jobsight-agent: %s\n", printable);
}

/* It takes a descriptor for each CPU, and keeps some for each busy process. */
static void allow_more_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static bool work_on(const struct options *options, struct sysroot *root, GError **error)
{
    const struct warner warner = {complain, NULL};
    const char *cgroup = options_text(options, "cgroup");
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (cgroup && !cgroup_list_processes(root, cgroup, pids))
        return fail_usage(error, "%s is not the directory of a cgroup", cgroup);
    if (!options_flag(options, "check"))
        return watch_node(options, root, &warner, error);
    g_autoptr(GString) findings = g_string_new(NULL);
    return check_node(options, root, &warner, findings, error) &&
           (fputs(findings->str, stdout) >= 0 || fail_errno(error, "cannot write"));
}

static bool run_agent(char **words, GError **error)
{
    static const struct program_help help = {"jobsight-agent", "--store DIR [OPTION...]",
                                             "Sample this node and its users' processes until SIGTERM."};
    g_autoptr(Options) options = options_new(tables);
    g_autoptr(GString) answer = g_string_new(NULL);
    if (!options_parse_program(options, words, &help, answer, error))
        return false;
    if (answer->len > 0)
        return fputs(answer->str, stdout) >= 0 || fail_errno(error, "cannot write");

    allow_more_files();
    struct sysroot *root = sysroot_open(options_text(options, "sysroot"), error);
    bool done = root && work_on(options, root, error);
    sysroot_close(root);
    return done;
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(argv[0], READER_NAME) == 0)
        reader_main(argv + 1);
    g_autoptr(GError) error = NULL;
    if (run_agent(argv + (argc > 0), &error))
        return 0;
    complain(NULL, error->message);
    return error_exit_status(error);
}
