/* jobsight, and sonalyze: everything that a person types. */
#include "actions/actions.h"
#include "actions/verbs.h"
#include "base/files.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/sonalyze_defaults.h"
#include "net/remote.h"
#include "render/printer.h"

#include <fcntl.h>
#include <locale.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_message(void *dialect, const char *message)
{
    g_autofree char *printable = text_printable(message);
    (void)fprintf(stderr, "%s: %s\n", ((const struct dialect *)dialect)->name, printable);
}

/* Whose jobs "my jobs" are. The caller frees it. */
static char *caller_name(const struct dialect *dialect)
{
    const char *name = g_getenv("LOGNAME");
    name = name && *name ? name : g_getenv("USER");
    if (name && *name) {
        const struct passwd *named = dialect->trusts_logname || getuid() == 0 ? NULL : getpwnam(name);
        if (!named || named->pw_uid == getuid())
            return g_strdup(name);
    }
    const struct passwd *own = getpwuid(getuid());
    return own ? g_strdup(own->pw_name) : g_strdup_printf("_user_%u", (unsigned)getuid());
}

static void print_help(const struct request *request, const struct verb *verb, bool was_asked_for)
{
    g_autoptr(GString) help = g_string_new(NULL);
    if (verb)
        help_append_verb(help, request->dialect, verb);
    else
        help_append_overview(help, request->dialect);
    if (was_asked_for && !request->dialect->help_is_on_stderr)
        request->sink->text(request->sink->context, help->str);
    else
        (void)fputs(help->str, stderr);
}

static bool answer(const struct request *request, GError **error)
{
    const char *remote = request->verb->checks_set_up ? NULL : remote_of(request);
    return remote ? remote_run(request, remote, error) : verb_run(request, error);
}

/* The file is written here, wherever the answer comes from, and only if there is a whole one. */
static bool answer_into_file(struct request request, GError **error)
{
    const char *path = options_text(request.options, "output");
    g_autofree char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    g_autoptr(Printer) printer = printer_new(memory, false);
    request.sink = printer_sink(printer);
    bool is_answered = answer(&request, error);
    (void)fclose(memory);
    g_auto(FileDescriptor) fd = is_answered ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    return is_answered &&
           ((fd >= 0 && write_all(fd, text, length)) || fail_errno(error, "cannot write %s", path));
}

static bool run_verb(struct request request, char **words, GError **error)
{
    const struct verb *verb = request.verb;
    g_autoptr(Options) options = options_new(verb->options);
    if (!options_parse(options, words, !verb->takes_command && !request.dialect->flags_end_at_operand, error))
        return false;
    if (options_flag(options, "help")) {
        print_help(&request, verb, true);
        return true;
    }
    if (request.dialect->reads_sonalyze_defaults && verb->fields && !sonalyze_defaults_apply(options, error))
        return false;
    g_auto(Settings) settings = {0};
    g_autoptr(GError) failure = NULL;
    if (!settings_load(&settings, &failure) && !verb->checks_set_up) {
        if (!verb->takes_command)
            return fail(error, "%s", failure->message);
        warn_user(request.warner, "%s", failure->message);
    }
    /* A command must not wait for a name service. */
    g_autofree char *caller = verb->takes_command ? NULL : caller_name(request.dialect);
    request.options = options;
    request.settings = &settings;
    request.viewer = (struct viewer){.user = caller, .role = VIEWER_OWNER};
    return options_has(options, "output") ? answer_into_file(request, error) : answer(&request, error);
}

static bool run_words(struct request request, char **words, GError **error)
{
    if (!words[0]) {
        print_help(&request, NULL, false);
        return fail_usage(error, "name a verb");
    }
    if (words_contain("version --version -version", words[0])) {
        request_say(&request, "jobsight " JOBSIGHT_VERSION "%s",
                    request.dialect == &dialect_sonalyze ? ", as sonalyze version(0.15.0)" : "");
        return true;
    }
    bool wants_help = words_contain("help --help -help -h", words[0]);
    const char *name = words[wants_help];
    if (name && !(request.verb = verb_find(name, error)))
        return false;
    if (request.verb == &verb_report && request.dialect == &dialect_sonalyze)
        return fail_usage(error,
                          "there are no stored reports; run the query that made one, or 'jobsight report'");
    if (request.verb && !wants_help)
        return run_verb(request, words + 1, error);
    print_help(&request, request.verb, true);
    return true;
}

/* Ends as the command did, so that the caller sees the same signal. */
static int pass_on(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core would overwrite the command's */
    (void)signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    return 128 + number;
}

int main(int argc, char **argv)
{
    (void)setlocale(LC_CTYPE, "");
    g_autofree char *program = g_path_get_basename(argc > 0 ? argv[0] : "");
    const struct dialect *dialect = strcmp(program, "sonalyze") == 0 ? &dialect_sonalyze : &dialect_jobsight;
    const struct warner warner = {print_message, (void *)dialect};
    g_autoptr(Printer) printer = printer_new(stdout, file_is_terminal(stdout));
    int wait_status = 0;
    struct request request = {.dialect = dialect,
                              .now_ms = time_now(),
                              .sink = printer_sink(printer),
                              .warner = &warner,
                              .wait_status = &wait_status};

    g_autoptr(GError) error = NULL;
    if (run_words(request, argv + (argc > 0), &error) && printer_finish(printer, &error))
        return pass_on(wait_status);
    warn_user(&warner, "%s", error->message);
    return error_exit_status(error);
}
