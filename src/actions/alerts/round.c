#include "actions/alerts/round.h"

#include "base/files.h"
#include "base/store_name.h"
#include "base/text.h"
#include "query/alerts/state.h"
#include "store/verify.h"

#include <fcntl.h>
#include <sys/file.h>

#define LAST_ROUND_MARK "round"
/* After a pause it goes back to where it was, but no further than this. */
#define LONGEST_CATCH_UP_MS (14 * DAY_MS)

static bool judge(const struct request *request, GArray *alerts, GArray *ended_jobs, int64_t *last_round_ms,
                  GError **error)
{
    const struct settings *settings = request->settings;
    g_auto(Selection) selection = {.request = request, .window = ALL_TIME, .window_is_open = true};
    if (!selection_open(&selection, 0, error))
        return false;
    struct database *database = catalog_database(selection.analysis->catalog);
    if (!marks_time(database, LAST_ROUND_MARK, last_round_ms, error))
        return false;
    int64_t last_ms = *last_round_ms, now_ms = request->now_ms;
    struct window window = {MAX(0, (last_ms ? CLAMP(last_ms, now_ms - LONGEST_CATCH_UP_MS, now_ms) : now_ms) -
                                       settings->look_back_ms),
                            now_ms};
    int64_t earliest_ms = MAX(0, now_ms - LONGEST_CATCH_UP_MS - settings->look_back_ms);
    if (!alerts_read(
            database,
            MAX(0, survey_reach((struct window){earliest_ms, now_ms}).from_ms - settings->quiet_ms - WEEK_MS),
            alerts, error))
        return false;
    /* Late data must be judged before it counts as quiet. */
    window.from_ms = CLAMP(alerts_first_quiet(alerts, selection.analysis, settings->quiet_ms, now_ms),
                           earliest_ms, window.from_ms);
    selection.window = survey_reach(window);
    g_autoptr(GArray) sightings = survey_window(&selection, window, ended_jobs);
    /* An answer that lacks a part of the store must raise and resolve nothing. */
    if (*request->failure)
        return fail(error, "%s", (*request->failure)->message);
    alerts_absorb(alerts, sightings, settings->quiet_ms);
    alerts_resolve_quiet(alerts, selection.analysis, settings->quiet_ms, now_ms);
    return true;
}

static bool keep(const struct request *request, struct database *database, GArray *alerts, size_t *raised,
                 GError **error)
{
    for (guint i = 0; i < alerts->len; i++) {
        struct alert *alert = &g_array_index(alerts, struct alert, i);
        bool is_new = !alert->id;
        if ((alert->is_changed && !alerts_save(database, alert, error)) ||
            (is_new && alert->id && !announce_to_user(request, database, alert, error)))
            return false;
        *raised += is_new && alert->id;
    }
    return announce_alerts(request, database, alerts, error) &&
           marks_set(database, LAST_ROUND_MARK, request->now_ms, error) && database_commit(database, error);
}

bool alerts_run_round(const struct request *request, GError **error)
{
    const char *store = request_store(request);
    if (!store_exists(store, error))
        return false;
    g_autofree char *directory = store_directory(store),
                    *path = g_build_filename(directory, "alerts.lock", NULL);
    if (!directory_make_private(directory, error))
        return false;
    g_auto(FileDescriptor) lock = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0)
        file_give_to_directory_owner(lock, directory);
    if (lock < 0 || flock(lock, LOCK_EX) != 0)
        return fail_errno(error, "cannot lock %s", path);
    g_autoptr(GArray) alerts = g_array_new(FALSE, FALSE, sizeof(struct alert)),
                      ended_jobs = g_array_new(FALSE, FALSE, sizeof(struct ended_job));
    int64_t last_ms = 0, latest_ms = 0;
    g_autoptr(Database) database =
        judge(request, alerts, ended_jobs, &last_ms, error) ? database_open_to_write(store, error) : NULL;
    if (!database || !database_await_turn(database, ROUND_TURN, request->warner, error) ||
        !marks_time(database, LAST_ROUND_MARK, &latest_ms, error))
        return false;
    if (latest_ms != last_ms) {
        warn_user(request->warner,
                  "another server has judged the alerts meanwhile; name one with rules-server in [server]");
        return true;
    }
    size_t raised = 0, sent = 0;
    /* Alerts do not wait for a report to be made. */
    if (!keep(request, database, alerts, &raised, error) ||
        !announce_job_ends(request, database, ended_jobs, error) ||
        !outbox_send(request, database, &sent, error) || !announce_reports(request, database, error) ||
        !outbox_send(request, database, &sent, error))
        return false;
    request_say(request, "Raised %zu alert%s, and delivered %zu message%s.", raised, text_plural(raised),
                sent, text_plural(sent));
    return true;
}
