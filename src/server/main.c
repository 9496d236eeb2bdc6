/* jobsight-server: takes uploads, keeps the store, and answers queries. */
#include "base/files.h"
#include "base/options.h"
#include "base/store_name.h"
#include "server/http.h"
#include "server/init.h"
#include "server/intake.h"
#include "server/kafka.h"
#include "server/rounds.h"
#include "server/upkeep.h"
#include "server/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

static const struct option_spec server_options[] = {
    {"store", NULL, OPTION_TEXT, "DIR", "The store, or clickhouse://... ($JOBSIGHT_STORE)"},
    {"listen", NULL, OPTION_LIST, "ADDRESS:PORT", "Or unix:PATH; may be repeated (127.0.0.1:8087)"},
    {"version", NULL, OPTION_FLAG, NULL, "Print the version"},
    {"help", "h", OPTION_FLAG, NULL, "Print this help"},
    {0},
};
static const struct option_spec *const tables[] = {server_options, init_options, NULL};

static void await_end(struct upkeep *upkeep, const sigset_t *signals)
{
    for (int number = 0; sigwait(signals, &number) == 0 && number == SIGHUP;) {
        g_autoptr(GError) error = NULL;
        bool is_reloaded = settings_reload(&error);
        upkeep_wake(upkeep);
        warn_user(&server_log, "%s%s", is_reloaded ? "the settings are reloaded" : error->message,
                  is_reloaded ? "" : "; the old settings hold");
    }
}

static bool listen_everywhere(struct server *server, const struct options *options, GPtrArray *listeners,
                              GError **error)
{
    g_autoptr(HeldSettings) settings = current_settings();
    const GPtrArray *given = options_list(options, "listen");
    for (guint i = 0; given ? i < given->len : settings->listen[i] != NULL; i++) {
        struct listener *listener =
            listener_start(server, given ? given->pdata[i] : settings->listen[i], error);
        if (!listener)
            return false;
        g_ptr_array_add(listeners, listener);
    }
    return true;
}

/* With that, "systemctl start" returns only once clients can connect. */
static void tell_systemd_of_start(void)
{
    const char *name = g_getenv("NOTIFY_SOCKET"), message[] = "READY=1";
    if (!name)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = MIN(g_strlcpy(address.sun_path, name, sizeof address.sun_path), sizeof address.sun_path);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    g_auto(FileDescriptor) fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    (void)sendto(fd, message, strlen(message), 0, (const struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

static bool serve(const struct options *options, const char *store, GError **error)
{
    g_autoptr(Database) database = database_open_to_write(store, error);
    g_autofree char *directory = store_directory(store),
                    *lock_path = g_build_filename(directory, SERVER_LOCK_FILE, NULL);
    if (!database || !directory_make_private(directory, error))
        return false;
    g_auto(FileDescriptor) lock =
        database_is_shared(database) ? -1 : open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0)
        return fail(error, "another server has the store %s", store);
    struct server server = {.store = store, .replicas = database_replicas(database)};
    if (!database_serve(database, error) || !(server.intake = intake_new(&server, error)))
        return false;
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGHUP, SIGINT, SIGTERM, 0}; *number; number++)
        sigaddset(&signals, *number);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    struct upkeep *upkeep = upkeep_start(&server, g_steal_pointer(&database));
    struct rounds *rounds = rounds_start(&server);
    struct kafka *kafka = NULL;
    GPtrArray *listeners = g_ptr_array_new_with_free_func(listener_stop);
    bool has_started =
        kafka_start(&server, &kafka, error) && listen_everywhere(&server, options, listeners, error);
    if (has_started) {
        tell_systemd_of_start();
        await_end(upkeep, &signals);
    }
    /* An upload that is cut off here was not acknowledged, and comes again. */
    server.is_stopping = true;
    g_ptr_array_unref(listeners);
    kafka_stop(kafka);
    rounds_stop(rounds);
    lookup_close();
    upkeep_stop(upkeep);
    intake_free(server.intake);
    return has_started;
}

static bool run(char **words, GError **error)
{
    static const struct program_help help = {"jobsight-server", "[OPTION...]",
                                             "Take uploads, keep the store, and answer queries."};
    g_autoptr(Options) options = options_new(tables);
    g_autoptr(GString) answer = g_string_new(NULL);
    if (!options_parse_program(options, words, &help, answer, error))
        return false;
    if (answer->len > 0)
        return fputs(answer->str, stdout) >= 0 || fail_errno(error, "cannot write");
    if (options_flag(options, "init"))
        return server_init(options, answer, error) &&
               (fputs(answer->str, stdout) >= 0 || fail_errno(error, "cannot write"));
    for (const struct option_spec *option = init_options; option->name; option++)
        if (options_has(options, option->name))
            return fail_usage(error, "--%s goes with --init; a running server has it from the settings",
                              option->name);
    if (!settings_reload(error))
        return false;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    g_autoptr(HeldSettings) settings = current_settings();
    return serve(options, options_has(options, "store") ? options_text(options, "store") : settings->store,
                 error);
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(argv[0], WORKER_NAME) == 0)
        return worker_main();
    if (argc == 2 && strcmp(argv[0], ROUND_NAME) == 0)
        return round_main(argv[1]);
    g_autoptr(GError) error = NULL;
    if (run(argv + (argc > 0), &error))
        return 0;
    warn_user(&server_log, "%s", error ? error->message : "cannot write");
    return error_exit_status(error);
}
