#include "collect/details.h"

#include "base/files.h"
#include "base/times.h"
#include "collect/descriptors.h"
#include "collect/helper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    /* What hangs one read tends to hang the next. */
    PAUSE_AFTER_HANG_MS = 5 * SECOND_MS,
    MOST_TEXT_BYTES = 32 << 10,
};

enum task {
    READ_FILE,
    LIST_FILES,
    MEASURE
};

struct details {
    struct sysroot *root;
    struct helper *helper;
    GHashTable *stuck; /* the pids on which a read has hung */
    int64_t paused_until_ms;
    int64_t unanswered;
};

static void add_path(void *answer, int fd, const char *target)
{
    (void)fd;
    /* Sockets and pipes have no path. */
    if (*target == '/')
        g_byte_array_append(answer, (const uint8_t *)target, (guint)strlen(target) + 1);
}

static bool measure(const struct sysroot *root, const char *path, GByteArray *answer)
{
    g_auto(FileDescriptor) fd = openat(root->fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statvfs system;
    if (fd < 0 || fstatvfs(fd, &system) != 0 || system.f_blocks == 0)
        return false;
    struct space space = {(int64_t)((system.f_blocks - system.f_bfree) * system.f_frsize / 1024),
                          (int64_t)(system.f_blocks * system.f_frsize / 1024)};
    return g_byte_array_append(answer, (const uint8_t *)&space, sizeof space);
}

static bool answer_question(void *context, const struct question *question, GByteArray *answer)
{
    struct sysroot *root = context;
    /* A helper has none of our descriptors, and serves only this machine. */
    g_autofree char *path = g_strconcat(root->live ? "/" : "./", question->data, NULL);
    struct cursor text;
    if (question->task == LIST_FILES)
        return descriptors_walk_path(root->fd, path, add_path, answer) >= 0;
    if (question->task == MEASURE)
        return measure(root, path, answer);
    return sysroot_read(root, root->fd, path, &text) &&
           g_byte_array_append(answer, (const uint8_t *)text.at, (guint)MIN(cursor_left(text), 1 << 20));
}

struct details *details_new(struct sysroot *root, bool has_helper)
{
    struct details *details = g_new0(struct details, 1);
    details->root = root;
    details->helper = helper_new(answer_question, root, has_helper);

    details->stuck = g_hash_table_new(NULL, NULL);
    return details;
}

void details_start(struct details *details)
{
    helper_start(details->helper);
}

void details_free(struct details *details)
{
    if (!details)
        return;
    helper_free(details->helper);
    g_hash_table_unref(details->stuck);
    g_free(details);
}

static gboolean has_moved_on(gpointer pid, gpointer clock_ns, gpointer unused)
{
    (void)unused;
    return (size_t)process_cpu_clock_ns(GPOINTER_TO_INT(pid)) != GPOINTER_TO_SIZE(clock_ns);
}

/* Of a process's file or, with pid 0, of a path below the root. */
static bool ask(struct details *details, enum task task, int64_t pid, const char *name, struct cursor *text)
{
    g_autofree char *path = pid ? g_strdup_printf("proc/%" PRId64 "/%s", pid, name) : g_strdup(name);
    struct question question = question_about((int)task, 0, path);
    g_hash_table_foreach_remove(details->stuck, has_moved_on, NULL);
    if (time_monotonic() >= details->paused_until_ms &&
        !g_hash_table_contains(details->stuck, GINT_TO_POINTER(pid))) {
        enum helper_outcome outcome = helper_ask(details->helper, &question, text);
        if (outcome != HELPER_IS_SILENT)
            return outcome == HELPER_ANSWERED;
        helper_give_up(details->helper);
        details->paused_until_ms = time_monotonic() + PAUSE_AFTER_HANG_MS;
        g_hash_table_insert(details->stuck, GINT_TO_POINTER(pid),
                            GSIZE_TO_POINTER(process_cpu_clock_ns(pid)));
    }
    details->unanswered++;
    return false;
}

bool details_read(struct details *details, int64_t pid, const char *name, struct cursor *text)
{
    return ask(details, READ_FILE, pid, name, text);
}

bool details_list_files(struct details *details, int64_t pid, struct cursor *paths)
{
    return ask(details, LIST_FILES, pid, "fd", paths);
}

bool details_read_path(struct details *details, const char *path, struct cursor *text)
{
    return ask(details, READ_FILE, 0, path, text);
}

bool details_read_space(struct details *details, const char *path, struct space *space)
{
    struct cursor answer;
    return ask(details, MEASURE, 0, path, &answer) && cursor_left(answer) == sizeof *space &&
           memcpy(space, answer.at, sizeof *space);
}

int64_t details_unanswered(const struct details *details)
{
    return details->unanswered;
}

/* As a shell would take it. False once the text is full. */
static bool append_word(GString *out, struct cursor word)
{
    bool fits = out->len + cursor_left(word) < MOST_TEXT_BYTES;
    g_autofree char *text = fits ? g_strndup(word.at, cursor_left(word)) : g_strdup("...");
    g_autofree char *quoted = !*text || strpbrk(text, " \t\n'\"\\$`;&|<>()") ? g_shell_quote(text) : NULL;
    g_string_append_printf(out, "%s%s", out->len ? " " : "", quoted ? quoted : text);
    return fits;
}

/* A relative path is taken from the process's present directory. */
static bool names_sensitive_program(const struct details *details, const struct policy *policy, int64_t pid,
                                    struct cursor word)
{
    if (!*policy->sensitive_programs || cursor_done(word))
        return false;
    g_autofree char *link = g_strdup_printf("%" PRId64 "/cwd", pid);
    g_autofree char *given = g_strndup(word.at, MIN(cursor_left(word), PATH_MAX));
    char directory[PATH_MAX + 1] = "";
    (void)!readlinkat(details->root->proc_fd, link, directory, PATH_MAX);
    g_autofree char *path = path_tidy(*given == '/' ? "" : directory, given);
    return path_matches(path, policy->sensitive_programs);
}

/* A process can also blank its arguments for good. */
#define MOST_SCRIPT_WAITS 20

bool details_show_sensitive_script(struct details *details, const struct policy *policy,
                                   struct process *process)
{
    static char *const interpreters[] = {"sh",   "bash",    "dash",   "zsh",   "ksh*",    "csh",
                                         "tcsh", "python*", "perl*",  "ruby*", "Rscript", "julia",
                                         "node", "lua*",    "tclsh*", NULL};
    struct cursor words;
    uint8_t waits = process->script_waits;
    process->script_waits = 0;
    if (!*policy->sensitive_programs || process->has_read_script || process->end.is_gone ||
        (process->program && !path_matches(process->program, (char **)interpreters)) ||
        !details_read(details, process->now.pid, "cmdline", &words))
        return false;
    /* In the middle of an exec it has its new name, and no arguments yet. */
    bool is_early = cursor_done(words) && process->now.state != 'Z';
    process->script_waits = is_early ? (process->is_in_exec ? 1 : waits + 1) : 0;
    process->has_read_script = !is_early || process->script_waits > MOST_SCRIPT_WAITS;
    struct cursor word = cursor_until(&words, '\0');
    do
        word = cursor_until(&words, '\0');
    while (!cursor_done(word) && *word.at == '-' && !cursor_equals(word, "-c"));
    return !cursor_equals(word, "-c") && names_sensitive_program(details, policy, process->now.pid, word);
}

/* Also as one word of a shell's command line. */
static bool mentions_sensitive_program(const struct details *details, const struct policy *policy,
                                       int64_t pid, struct cursor argument)
{
    while (*policy->sensitive_programs && !cursor_done(argument)) {
        struct cursor word = {argument.at, argument.at};
        while (word.end < argument.end && !strchr(" \t\n;&|()<>'\"`", *word.end))
            word.end++;
        argument.at = MIN(word.end + 1, argument.end);
        if (names_sensitive_program(details, policy, pid, word))
            return true;
    }
    return false;
}

static char *filter_arguments(const struct details *details, const struct policy *policy, int64_t pid,
                              struct cursor words)
{
    const struct detail_settings *settings = &policy->settings->arguments,
                                 only_drop = {true, (char *[]){NULL}, settings->drop};
    GString *out = g_string_new(NULL);
    for (bool is_value_of_dropped = false, goes_on = true; goes_on && !cursor_done(words);) {
        struct cursor word = cursor_until(&words, '\0'), value = word, name = cursor_until(&value, '=');
        bool is_dropped_option = !cursor_done(name) && *name.at == '-' && !detail_is_kept(&only_drop, name);
        /* What follows a wrapper's sensitive program is that program's. */
        bool is_sensitive = mentions_sensitive_program(details, policy, pid, word);
        bool is_kept =
            detail_is_kept(settings, word) && !is_dropped_option && !is_value_of_dropped && !is_sensitive;
        goes_on = append_word(out, is_kept ? word : cursor_of("***")) && !is_sensitive;
        is_value_of_dropped = is_dropped_option && name.end == word.end;
    }
    return g_string_free(out, FALSE);
}

static char *filter_environment(const struct detail_settings *settings, struct cursor entries)
{
    GString *out = g_string_new(NULL);
    for (bool fits = true; fits && !cursor_done(entries);) {
        struct cursor entry = cursor_until(&entries, '\0'), rest = entry;
        if (!cursor_done(entry) && detail_is_kept(settings, cursor_until(&rest, '=')))
            fits = append_word(out, entry);
    }
    return g_string_free(out, FALSE);
}

void details_read_launch(struct details *details, const struct policy *policy, struct process *process)
{
    const struct settings *settings = policy->settings;
    struct cursor text;
    if (settings->arguments.record && !process->arguments &&
        details_read(details, process->now.pid, "cmdline", &text) && !cursor_done(text))
        process->arguments = filter_arguments(details, policy, process->now.pid, text);
    if (settings->environment.record && !process->environment &&
        details_read(details, process->now.pid, "environ", &text) && !cursor_done(text))
        process->environment = filter_environment(&settings->environment, text);
}
