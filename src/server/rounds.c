#include "server/rounds.h"

#include "actions/actions.h"
#include "actions/capture.h"
#include "base/locks.h"
#include "base/parallel.h"
#include "base/store_name.h"
#include "query/usage/shared_figures.h"

#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIRST_ROUND_MS = MINUTE_MS,
    /* A large site gets its rounds less often, so that they keep to a twentieth of a core. */
    REST_FACTOR = 20,
    LOOK_PERIOD_MS = 100,
    /* By then a day is merged and summarised. */
    FIGURES_DELAY_MS = 2 * HOUR_MS,
};

struct rounds {
    struct server *server;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t is_woken;
};

int round_main(const char *store)
{
    prctl(PR_SET_NAME, ROUND_NAME);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    /* However nice, a thread on every core would delay each of a query's many wake-ups. */
    (void)setpriority(PRIO_PROCESS, 0, 10);
    parallel_leave_half_the_cores();
    g_setenv("CHARSET", "UTF-8", TRUE);
    g_setenv("JOBSIGHT_STORE", store, TRUE);
    g_auto(Settings) settings = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) none = options_new(verb_alerts.options);
    const struct request request = {.options = none,
                                    .settings = &settings,
                                    .viewer = {"jobsight", .role = VIEWER_OWNER},
                                    .now_ms = time_now(),
                                    .warner = &server_log};
    g_autofree char *said =
        settings_load(&settings, &error)
            ? verb_capture(&request, &verb_alerts, (const char *const[]){"run", NULL}, &error)
            : NULL;
    if (error)
        warn_user(&server_log, "no round of alerts: %s", error->message);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Database) database =
        said && store_is_shared(store) ? database_open_to_write(store, &failure) : NULL;
    if (database)
        figures_publish(&request, database, time_floor(request.now_ms - FIGURES_DELAY_MS, DAY_MS), &failure);
    if (failure)
        warn_user(&server_log, "the figures are not brought up to date: %s", failure->message);
    return said && !failure ? 0 : 1;
}

/* False once the server stops. */
static bool pause_for(struct rounds *rounds, int64_t wait_ms)
{
    HOLD(&rounds->lock);
    if (!rounds->server->is_stopping)
        condition_wait_for(&rounds->is_woken, &rounds->lock, wait_ms);
    return !rounds->server->is_stopping;
}

/* Returns the CPU time that it took. */
static int64_t run_round(struct rounds *rounds)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    int status = posix_spawn(&child, "/proc/self/exe", NULL, &attributes,
                             (char *[]){ROUND_NAME, (char *)rounds->server->store, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    struct rusage used = {0};
    for (int flags = WNOHANG; !status && wait4(child, &status, flags, &used) == 0;)
        if (!pause_for(rounds, LOOK_PERIOD_MS) && kill(child, SIGTERM) == 0)
            flags = 0;
    int64_t cpu_seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
    rounds->server->counters[COUNT_ALERT_CPU_SECONDS] += cpu_seconds;
    rounds->server->counters[GAUGE_ALERT_PEAK_BYTES] = (int64_t)used.ru_maxrss << 10;
    rounds->server->counters[status ? COUNT_FAILED_ALERT_ROUNDS : COUNT_ALERT_ROUNDS]++;
    return cpu_seconds * SECOND_MS;
}

static void *run(void *context)
{
    struct rounds *rounds = context;
    for (int64_t ended_ms = time_monotonic(), cpu_ms = -1;
         pause_for(rounds, cpu_ms < 0 ? LOOK_PERIOD_MS : SECOND_MS / 4);) {
        g_autoptr(HeldSettings) settings = current_settings();
        int64_t wait_ms = cpu_ms < 0 ? MIN(settings->alert_interval_ms, FIRST_ROUND_MS)
                                     : MAX(settings->alert_interval_ms, cpu_ms * REST_FACTOR);
        if (settings->alert_interval_ms > 0 && server_leads(settings) &&
            time_monotonic() - ended_ms >= wait_ms) {
            cpu_ms = run_round(rounds);
            ended_ms = time_monotonic();
        }
    }
    return NULL;
}

struct rounds *rounds_start(struct server *server)
{
    struct rounds *rounds = g_new(struct rounds, 1);
    *rounds = (struct rounds){server, .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&rounds->is_woken);
    if (pthread_create(&rounds->thread, NULL, run, rounds) != 0)
        g_error("cannot start a thread");
    return rounds;
}

void rounds_stop(struct rounds *rounds)
{
    pthread_mutex_lock(&rounds->lock);
    pthread_cond_signal(&rounds->is_woken);
    pthread_mutex_unlock(&rounds->lock);
    pthread_join(rounds->thread, NULL);
    g_free(rounds);
}
