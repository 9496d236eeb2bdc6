#include "server/worker.h"

#include "actions/verbs.h"
#include "base/files.h"
#include "base/locks.h"
#include "base/text.h"
#include "base/times.h"
#include "net/frames.h"
#include "render/printer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    WATCH_PERIOD_MS = 20,
    /* The time on the clock may be this many times the CPU time, for a slow reader or a busy machine. */
    CLOCK_FACTOR = 10,
    LONGEST_FOLLOW_MS = DAY_MS,
};

static struct cursor order;
static pthread_mutex_t output = PTHREAD_MUTEX_INITIALIZER;

/* Goes through the order's items with one tag. NULL after the last. */
static const char *next_item(struct cursor *rest, enum order_tag tag)
{
    while (!cursor_done(*rest)) {
        struct cursor item = cursor_until(rest, '\0');
        if (cursor_char(&item, (char)tag))
            return item.at;
    }
    return NULL;
}

static const char *item(enum order_tag tag)
{
    return next_item(&(struct cursor){order.at, order.end}, tag);
}

static GPtrArray *items(enum order_tag tag)
{
    GPtrArray *texts = g_ptr_array_new();
    for (struct cursor rest = order; !cursor_done(rest) || texts->len == 0 || texts->pdata[texts->len - 1];)
        g_ptr_array_add(texts, (gpointer)next_item(&rest, tag));
    return texts;
}

static void write_frame(enum answer_tag tag, struct cursor body)
{
    g_autoptr(GString) frame = g_string_new(NULL);
    frames_append(frame, tag, body);
    if (!write_all(STDOUT_FILENO, frame->str, frame->len))
        _exit(1);
}

static void send_frame(enum answer_tag tag, struct cursor body)
{
    HOLD(&output);
    write_frame(tag, body);
}

static ssize_t send_output(void *unused, const char *data, size_t length)
{
    (void)unused;
    send_frame(ANSWER_OUTPUT, cursor_over(data, length));
    return (ssize_t)length;
}

static void send_warning(void *unused, const char *message)
{
    (void)unused;
    send_frame(ANSWER_WARNING, cursor_of(message));
}

static int64_t resident_bytes(void)
{
    g_autofree char *text = NULL;
    struct cursor fields = cursor_of(g_file_get_contents("/proc/self/statm", &text, NULL, NULL) ? text : "");
    int64_t pages = 0;
    cursor_until(&fields, ' ');
    cursor_natural(&fields, &pages);
    return pages * sysconf(_SC_PAGESIZE);
}

static gpointer watch(gpointer follows)
{
    int64_t most_ms = g_ascii_strtoll(item(ORDER_MOST_MS), NULL, 10),
            most_bytes = g_ascii_strtoll(item(ORDER_MOST_BYTES), NULL, 10);
    for (int64_t began_ms = time_monotonic(), told_ms = began_ms;;
         g_usleep((follows ? 10 : 1) * WATCH_PERIOD_MS * 1000)) {
        struct timespec used = {0};
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
        int64_t age_ms = time_monotonic() - began_ms,
                cpu_ms = used.tv_sec * SECOND_MS + used.tv_nsec / 1000000;
        /* Following keeps itself to a tenth of a core. */
        const char *excess = resident_bytes() > most_bytes                   ? "memory"
                             : cpu_ms > most_ms + (follows ? age_ms / 5 : 0) ? "CPU time"
                             : age_ms > (follows ? LONGEST_FOLLOW_MS : CLOCK_FACTOR * MAX(most_ms, SECOND_MS))
                                 ? "time"
                                 : NULL;
        g_autofree char *end = excess ? g_strdup_printf("%dthe query takes more %s than the server allows; "
                                                        "narrow it with --from, --to, --cluster or --host",
                                                        ERROR_PAST_LIMIT, excess)
                                      : NULL;
        /* The lock is held for long only while the reader takes nothing, and then it is told nothing. */
        bool has_turn = false;
        for (int tries = 0; !(has_turn = pthread_mutex_trylock(&output) == 0) && end && tries < 100; tries++)
            g_usleep(10000);
        if (has_turn && (end || time_monotonic() - told_ms >= SECOND_MS)) {
            alarm(end ? 1 : CLOCK_FACTOR * 6);
            write_frame(end ? ANSWER_END : ANSWER_GOES_ON, cursor_of(end ? end : ""));
            alarm(0);
            told_ms = time_monotonic();
        }
        if (end)
            _exit(0);
        if (has_turn)
            pthread_mutex_unlock(&output);
    }
    return NULL;
}

/* Once, however often a query that follows looks. */
static bool log_look(GError **error)
{
    static bool is_logged;
    const char *line = item(ORDER_LOG_LINE);
    g_auto(FileDescriptor) fd =
        is_logged ? -1 : open(item(ORDER_LOG), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    is_logged = is_logged || (fd >= 0 && write_all(fd, line, strlen(line)));
    return is_logged || fail_as(error, ERROR_OF_STORE,
                                "a look at others' data must be logged, and the log cannot be written: %s",
                                g_strerror(errno));
}

static bool set_options(struct options *options, GError **error)
{
    struct cursor rest = order;
    for (const char *given; (given = next_item(&rest, ORDER_OPTION));) {
        g_autofree char *name = g_strndup(given, strcspn(given, "="));
        if (!options_set(options, name,
                         strchr(given, '=') && strchr(given, '=')[1] ? strchr(given, '=') + 1 : NULL, error))
            return false;
    }
    rest = order;
    for (const char *operand; (operand = next_item(&rest, ORDER_OPERAND));)
        options_add_operand(options, operand);
    return true;
}

static bool answer(struct printer *printer, bool *has_more, GError **error)
{
    const struct verb *verb = verb_find(item(ORDER_VERB), error);
    g_autoptr(Options) options = verb ? options_new(verb->options) : NULL;
    if (!options || !set_options(options, error))
        return false;
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch, GINT_TO_POINTER(options_flag(options, "follow"))) != 0)
        return fail_as(error, ERROR_OF_STORE, "the server is short of threads");
    pthread_detach(watcher);
    g_auto(Settings) settings = {0};
    /* Who may see what does not come from here. */
    g_autoptr(GError) mistake = NULL;
    if (!settings_load(&settings, &mistake) && verb == &verb_settings)
        return fail(error, "%s; the server keeps the settings that it last could read", mistake->message);
    g_free(settings.store);
    settings.store = g_strdup(item(ORDER_STORE));
    g_autoptr(GPtrArray) clusters = items(ORDER_CLUSTER), projects = items(ORDER_PROJECT),
                         homes = items(ORDER_HOME);
    struct request request = {verb,
                              options,
                              item(ORDER_AS_SONALYZE) ? &dialect_sonalyze : &dialect_jobsight,
                              &settings,
                              {item(ORDER_USER), VIEWER_PUBLIC,
                               clusters->pdata[0] ? (char **)clusters->pdata : NULL, (char **)projects->pdata,
                               homes->pdata[0] ? (char **)homes->pdata : NULL, log_look,
                               item(ORDER_NAMED_CLUSTER), g_ascii_strtoll(item(ORDER_TOKEN), NULL, 10),
                               item(ORDER_SESSION) != NULL},
                              time_now(),
                              printer_sink(printer),
                              .warner = &(struct warner){send_warning, NULL}};
    request.has_more = has_more;
    return viewer_role_parse(item(ORDER_ROLE), &request.viewer.role, error) && verb_run(&request, error);
}

int worker_main(void)
{
    prctl(PR_SET_NAME, WORKER_NAME);
    (void)setpriority(PRIO_PROCESS, 0, 5);
    /* It stays mapped, since the watcher reads it to the end. */
    static GMappedFile *file;
    file = g_mapped_file_new_from_fd(STDIN_FILENO, FALSE, NULL);
    if (!file || g_mapped_file_get_length(file) == 0)
        return 2;
    order = cursor_over(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    g_setenv("CHARSET", item(ORDER_CHARSET), TRUE);
    FILE *out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = send_output});
    (void)setvbuf(out, NULL, _IONBF, 0);
    g_autoptr(Printer) printer = printer_new(out, item(ORDER_TERMINAL) != NULL);
    g_autoptr(GError) error = NULL;
    bool has_more = false, is_answered = answer(printer, &has_more, &error);
    (void)fclose(out);
    g_autofree char *end =
        is_answered ? g_strdup("0")
                    : g_strdup_printf("%d%s", error->domain == JOBSIGHT_ERROR ? error->code : ERROR_FAILED,
                                      error->message);
    pthread_mutex_lock(&output);
    if (has_more)
        write_frame(ANSWER_HAS_MORE, cursor_of(""));
    write_frame(ANSWER_END, cursor_of(end));
    return 0;
}
