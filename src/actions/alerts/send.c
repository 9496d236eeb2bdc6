/* Empties the outbox. */
#include "actions/alerts/round.h"

#include "net/delivery.h"
#include "net/mail.h"

#include <signal.h>

#define LONGEST_PAUSE_MS (2 * HOUR_MS)
#define LIFE_MS WEEK_MS

enum {
    /* A mail server that is down must not cost each message its patience. A quick refusal costs nothing. */
    SLOW_FAILURE_MS = 5 * SECOND_MS,
    FAILURES_PER_WAY = 3,
};

static bool settle(const struct request *request, struct database *database, const struct letter *letter,
                   const GError *failure, GError **error)
{
    bool is_given_up = failure && request->now_ms - letter->created_ms > LIFE_MS;
    if (failure && (letter->tries == 0 || is_given_up))
        warn_user(request->warner, "%s; %s", failure->message,
                  is_given_up ? "after a week the message is dropped"
                              : "the message is kept, and tried again");
    /* The first tries are in the next rounds. */
    int64_t pause_ms = MIN((request->now_ms - letter->created_ms) / 4, LONGEST_PAUSE_MS);
    return (failure && !is_given_up
                ? outbox_postpone(database, letter->id, request->now_ms + MAX(1, pause_ms), error)
                : outbox_delete(database, letter->id, error)) &&
           database_commit(database, error);
}

bool outbox_send(const struct request *request, struct database *database, size_t *sent, GError **error)
{
    g_autoptr(GArray) letters = outbox_due(database, request->now_ms, error);
    g_autoptr(GHashTable) failures = g_hash_table_new(NULL, NULL);
    sigset_t stops, before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    bool is_done = letters != NULL;
    for (guint i = 0; is_done && i < letters->len; i++) {
        const struct letter *letter = &g_array_index(letters, struct letter, i);
        gpointer way = mail_is_address(letter->target) ? NULL : (gpointer)letter->target;
        guint failed = GPOINTER_TO_UINT(g_hash_table_lookup(failures, way));
        if (failed >= FAILURES_PER_WAY)
            continue;
        /* A stop between the two would have it sent again. */
        pthread_sigmask(SIG_BLOCK, &stops, &before);
        g_autoptr(GError) failure = NULL;
        int64_t began_ms = time_monotonic();
        *sent += deliver(request->settings, letter->target, letter->text, &failure);
        is_done = settle(request, database, letter, failure, error);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        g_hash_table_insert(
            failures, way,
            GUINT_TO_POINTER(failure ? failed + (time_monotonic() - began_ms > SLOW_FAILURE_MS) : 0));
    }
    return is_done;
}
