/* jobsight-ld: stands in for the linker. It runs the real one as it was called, and then stamps and records
 * the result. */
#include "base/settings.h"
#include "base/times.h"
#include "inbox/inbox_writer.h"
#include "ld/driver.h"
#include "ld/functions.h"
#include "ld/stamping.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "note/note.h"
#include "software/list.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_NAME "jobsight-ld"
#define NOT_FOUND 127

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* The first of our name on the PATH after any that is ourselves, so that a chain of wrappers does not loop.
 */
static char *find_linker(const char *called_as)
{
    const char *given = g_getenv("JOBSIGHT_LD"),
               *name = strcmp(file_name(called_as), OWN_NAME) == 0 ? "ld" : file_name(called_as);
    name = given && *given ? given : name;
    struct stat self = {0}, status;
    (void)stat("/proc/self/exe", &self);
    g_auto(GStrv) directories = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "/usr/bin:/bin", ":", -1);
    if (strchr(name, '/'))
        return stat(name, &status) == 0 && !is_same_file(&self, &status) ? g_strdup(name) : NULL;
    g_autofree char *first = NULL, *after_us = NULL;
    bool has_met_us = false;
    for (char **directory = directories; *directory && !after_us; directory++) {
        g_autofree char *path = g_build_filename(**directory ? *directory : ".", name, NULL);
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
            continue;
        if (is_same_file(&self, &status))
            has_met_us = true;
        else if (has_met_us || !first)
            *(has_met_us ? &after_us : &first) = g_steal_pointer(&path);
    }
    return after_us ? g_steal_pointer(&after_us) : g_steal_pointer(&first);
}

static G_GNUC_NORETURN void become_linker(char **argv)
{
    execv(argv[0], argv);
    (void)fprintf(stderr, OWN_NAME ": %s: %s\n", argv[0], g_strerror(errno));
    _exit(NOT_FOUND);
}

static void store(const struct settings *settings, const struct build *build)
{
    const struct origin origin = {SOURCE_RUN, TOPIC_SOFTWARE, settings->cluster, g_get_host_name(), NULL};
    g_autoptr(Builder) builder = builder_new(&origin, OWN_NAME);
    struct record record;
    build_describe(build, &record);
    builder_add(builder, &record);
    g_autoptr(Block) block = builder_finish(builder);
    g_autoptr(GBytes) bytes = block_encode(block, NULL);
    /* Sealing would wait for the disk. Whoever compacts the store does that. */
    g_autoptr(InboxWriter) inbox = inbox_writer_new(settings->store, NULL);
    if (bytes)
        inbox_writer_append(inbox, bytes, NULL);
}

static void record(const struct settings *settings, struct build *build)
{
    g_autofree char *text = build_to_text(build), *buffer = g_malloc(NOTE_MAX_BYTES);
    struct note note = note_begin(buffer, NOTE_MAX_BYTES);
    /* Functions come last, and the stamp has them too. */
    note_add(&note, NOTE_BUILD, text, MIN(strlen(text), NOTE_MAX_BYTES - sizeof(struct note_head) - 2));
    if (note_send(&note))
        return;
    build->user = user_name_of_self();
    store(settings, build);
}

/* While the linker runs. */
static void describe_link(const struct link_line *line, struct build *build)
{
    g_autoptr(GPtrArray) modules = list_new(), libraries = list_new();
    list_add_split(modules, g_getenv("LOADEDMODULES"), ':');
    for (guint i = 0; i < line->libraries->len; i++)
        list_add(libraries, cursor_of(line->libraries->pdata[i]));
    build->parts[BUILD_HOST] = g_strdup(g_get_host_name());
    build->parts[BUILD_DIRECTORY] = g_get_current_dir();
    build->parts[BUILD_PATH] = g_strdup(line->output);
    build->parts[BUILD_COMPILER] = driver_name();
    build->parts[BUILD_MODULES] = list_join(modules);
    build->parts[BUILD_LIBRARIES] = list_join(libraries);
}

static int pass_on(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(WTERMSIG(status), SIG_DFL);
    (void)raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

static int link_and_record(char **argv, struct link_line *line)
{
    struct stat before = {0}, after;
    (void)stat(line->output, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t linker = fork();
    if (linker <= 0) {
        (void)signal(SIGCHLD, on_child);
        prctl(PR_SET_PDEATHSIG, linker == 0 ? SIGTERM : 0);
        become_linker(argv);
    }
    (void)signal(SIGXFSZ, SIG_IGN);
    g_auto(Settings) settings = {0};
    g_auto(Build) build = {0};
    (void)settings_load(&settings, NULL);
    link_line_find_libraries(line);
    describe_link(line, &build);
    build.parts[BUILD_FUNCTIONS] = functions_used(line, settings.function_libraries);
    int status = 0;
    while (waitpid(linker, &status, 0) < 0)
        if (errno != EINTR)
            return 1;
    /* Options such as --version end the linker before it has linked. */
    if (status != 0 || stat(line->output, &after) != 0 ||
        (is_same_file(&before, &after) && memcmp(&before.st_ctim, &after.st_ctim, sizeof after.st_ctim) == 0))
        return pass_on(status);
    build.time_ms = time_now();
    if (settings.software && stamp_output(&build))
        record(&settings, &build);
    return 0;
}

int main(int argc, char **argv)
{
    g_autofree char *linker = argc > 0 ? find_linker(argv[0]) : NULL;
    if (!linker) {
        (void)fputs(OWN_NAME ": the real linker is not on the PATH; name it in JOBSIGHT_LD\n", stderr);
        return NOT_FOUND;
    }
    argv[0] = linker;
    g_auto(LinkLine) line = link_line_parse(argv + 1);
    if (!line.is_recorded)
        become_linker(argv);
    return link_and_record(argv, &line);
}
