#include "server/upkeep.h"

#include "analysis/activity_summaries.h"
#include "analysis/summarise.h"
#include "base/locks.h"
#include "base/order.h"
#include "server/intake.h"
#include "store/ageing.h"
#include "store/compact.h"

#include <malloc.h>

enum {
    /* Every query reads the whole inbox, and every move writes a slice's index again. */
    MOVE_PERIOD_MS = 2 * SECOND_MS,
    ROUND_PERIOD_MS = MINUTE_MS,
    /* Sonar sends up to five minutes late, and an hour that is merged too soon is merged twice. */
    LATENESS_MS = 6 * MINUTE_MS,
    STEP_MS = 200,
    /* Each commit of deletions writes most of the index of digests again. */
    DELETIONS_PER_STEP = 40000,
    SWEEP_PERIOD_MS = 6 * HOUR_MS,
    CATCH_UP_PERIOD_MS = 10 * MINUTE_MS,
    /* A round that has taken this long no longer keeps to its share of a core. */
    OVERDUE_MS = 40 * MINUTE_MS,
};

struct upkeep {
    struct server *server;
    struct compaction compaction;
    pthread_t thread;
    pthread_mutex_t lock; /* for the next two */
    pthread_cond_t is_woken;
    bool wants_round;
    int64_t moved_ms, round_began_ms, aged_ms, swept_ms, caught_up_ms, step_began_ms, step_cpu_us;
};

static int64_t own_cpu_us(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * MICRO + used.tv_nsec / 1000;
}

static bool move_inbox(struct upkeep *upkeep, GError **error)
{
    struct compact_counts *counts = &upkeep->compaction.counts;
    upkeep->moved_ms = time_monotonic();
    intake_seal(upkeep->server->intake);
    bool is_moved = compact_inbox(&upkeep->compaction, error);
    upkeep->server->counters[COUNT_MOVED_BLOCKS] += (int64_t)counts->blocks_moved;
    upkeep->server->counters[COUNT_MERGED_BLOCKS] += (int64_t)counts->blocks_merged;
    *counts = (struct compact_counts){0};
    return is_moved;
}

/* Goes on moving the inbox meanwhile. It ends early when it is woken. */
static bool rest(struct upkeep *upkeep, int64_t wait_ms, GError **error)
{
    for (int64_t until_ms = time_monotonic() + wait_ms;;) {
        if (upkeep->server->is_stopping)
            return false;
        if (time_monotonic() - upkeep->moved_ms >= MOVE_PERIOD_MS && !move_inbox(upkeep, error))
            return false;
        HOLD(&upkeep->lock);
        if (time_monotonic() >= until_ms || (upkeep->wants_round && !upkeep->round_began_ms))
            return true;
        if (!upkeep->server->is_stopping)
            condition_wait_for(&upkeep->is_woken, &upkeep->lock,
                               MAX(1, MIN(until_ms, upkeep->moved_ms + MOVE_PERIOD_MS) - time_monotonic()));
    }
}

/* Call it between any two pieces of work. False without an error if the server stops. */
static bool pace(struct upkeep *upkeep, GError **error)
{
    if (time_monotonic() - upkeep->step_began_ms < STEP_MS && !upkeep->server->is_stopping)
        return true;
    g_autoptr(HeldSettings) settings = current_settings();
    bool is_committed = database_commit(upkeep->compaction.database, error);
    int64_t share_pct =
        time_monotonic() - upkeep->round_began_ms > OVERDUE_MS ? 100 : CLAMP(settings->upkeep_pct, 1, 100);
    /* Even at full speed, a command that waits to write gets a chance. */
    bool goes_on =
        is_committed &&
        rest(upkeep,
             MAX(STEP_MS / 20, (own_cpu_us() - upkeep->step_cpu_us) / 1000 * (100 - share_pct) / share_pct),
             error);
    upkeep->step_began_ms = time_monotonic();
    upkeep->step_cpu_us = own_cpu_us();
    return goes_on;
}

/* What was merged is deleted afterwards and in the order of arrival, or each page would be written many
 * times. */
static bool merge(struct upkeep *upkeep, int64_t closed_ms, GError **error)
{
    struct database *database = upkeep->compaction.database;
    g_autoptr(GArray) days = database_list_unmerged(database, closed_ms, error),
                      spent = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(HeldSettings) settings = current_settings();
    for (guint i = 0; days && i < days->len; i++) {
        const struct block_head *day = &g_array_index(days, struct block_head, i);
        if (server_compacts(settings, day->origin.node) &&
            !(compact_day(&upkeep->compaction, day, closed_ms, spent, error) && pace(upkeep, error)))
            return false;
    }
    g_array_sort(spent, order_int64);
    for (guint i = 0; i < spent->len; i++)
        if (!database_delete_retired(database, g_array_index(spent, int64_t, i), error) ||
            ((i + 1) % DELETIONS_PER_STEP == 0 && !pace(upkeep, error)))
            return false;
    return days && database_commit(database, error);
}

/* Today's would be out of date at the next sample. */
static bool summarise(struct upkeep *upkeep, int64_t closed_ms, GError **error)
{
    g_autoptr(SummaryRound) round =
        summary_round_begin(upkeep->compaction.database, time_floor(closed_ms, DAY_MS), error);
    for (bool is_over = !round; !is_over;)
        if (!summary_round_step(round, &server_log, &is_over, error) || !pace(upkeep, error))
            return false;
    return round != NULL;
}

/* Also just before a day is summarised, so that it has its last minutes. */
static bool catch_up(struct upkeep *upkeep, int64_t closed_ms, GError **error)
{
    if (closed_ms / CATCH_UP_PERIOD_MS == upkeep->caught_up_ms / CATCH_UP_PERIOD_MS)
        return true;
    upkeep->caught_up_ms = closed_ms;
    int64_t now_ms = time_now();
    uint32_t next = 0;
    for (bool is_over = !move_inbox(upkeep, error); !is_over;)
        if (!activity_catch_up(upkeep->compaction.database, &server_log, now_ms, &next, &is_over, error) ||
            !pace(upkeep, error))
            return false;
    return !*error;
}

static bool age(struct upkeep *upkeep, GError **error)
{
    struct database *database = upkeep->compaction.database;
    g_autoptr(HeldSettings) settings = current_settings();
    if ((!settings->thin_after_ms && !settings->delete_after_ms) ||
        (upkeep->aged_ms && time_monotonic() - upkeep->aged_ms < HOUR_MS))
        return true;
    g_autoptr(GArray) past =
        ageing_begin(database, time_now(), settings->thin_after_ms, settings->delete_after_ms, error);
    for (guint i = 0; past && i < past->len; i++)
        if (!ageing_take(database, &g_array_index(past, struct stored_block, i), error) ||
            !pace(upkeep, error))
            return false;
    upkeep->aged_ms = time_monotonic();
    return past && database_commit(database, error);
}

/* With another server or a command at it, this leaves the work to them. */
static bool if_its_turn(struct upkeep *upkeep,
                        bool (*work)(struct upkeep *upkeep, int64_t closed_ms, GError **error),
                        int64_t closed_ms, GError **error)
{
    struct database *database = upkeep->compaction.database;
    g_autoptr(HeldSettings) settings = current_settings();
    bool has_turn = false;
    bool is_done =
        !server_leads(settings) || (database_take_turn(database, SUMMARIES_TURN, &has_turn, error) &&
                                    (!has_turn || work(upkeep, closed_ms, error)));
    database_end_turn(database);
    return is_done;
}

static bool summarise_and_age(struct upkeep *upkeep, int64_t closed_ms, GError **error)
{
    return summarise(upkeep, closed_ms, error) && age(upkeep, error);
}

/* SQLite uses the space of deleted rows again by itself. */
static bool sweep(struct upkeep *upkeep, GError **error)
{
    g_autoptr(HeldSettings) settings = current_settings();
    if (!database_is_shared(upkeep->compaction.database) || !server_leads(settings) ||
        (upkeep->swept_ms && time_monotonic() - upkeep->swept_ms < SWEEP_PERIOD_MS))
        return true;
    upkeep->swept_ms = time_monotonic();
    return database_shrink(upkeep->compaction.database, error);
}

static bool do_round(struct upkeep *upkeep, GError **error)
{
    pthread_mutex_lock(&upkeep->lock);
    upkeep->aged_ms = upkeep->wants_round ? 0 : upkeep->aged_ms;
    upkeep->caught_up_ms = upkeep->wants_round ? 0 : upkeep->caught_up_ms;
    upkeep->wants_round = false;
    pthread_mutex_unlock(&upkeep->lock);
    int64_t closed_ms = time_now() - LATENESS_MS;
    upkeep->round_began_ms = upkeep->step_began_ms = time_monotonic();
    upkeep->step_cpu_us = own_cpu_us();
    upkeep->server->counters[GAUGE_ROUND_BEGAN] = time_now() / SECOND_MS;
    bool is_done = move_inbox(upkeep, error) && if_its_turn(upkeep, catch_up, closed_ms, error) &&
                   merge(upkeep, closed_ms, error) &&
                   if_its_turn(upkeep, summarise_and_age, closed_ms, error) && sweep(upkeep, error) &&
                   move_inbox(upkeep, error);
    /* Or the server would stay as large as its largest merge. */
    malloc_trim(0);
    upkeep->server->counters[GAUGE_ROUND_BEGAN] = upkeep->round_began_ms = 0;
    upkeep->server->counters[GAUGE_UPKEEP_FAILS] &= !is_done;
    upkeep->server->counters[COUNT_ROUNDS] += is_done;
    return is_done;
}

static void *run(void *context)
{
    struct upkeep *upkeep = context;
    while (!upkeep->server->is_stopping) {
        g_autoptr(GError) error = NULL;
        if (do_round(upkeep, &error))
            rest(upkeep, ROUND_PERIOD_MS, &error);
        if (!error)
            continue;
        database_abandon(upkeep->compaction.database);
        upkeep->server->counters[COUNT_FAILED_UPKEEP]++;
        if (!atomic_exchange(&upkeep->server->counters[GAUGE_UPKEEP_FAILS], 1))
            warn_user(&server_log, "%s%s", error->message,
                      database_is_shared(upkeep->compaction.database) ? "" : "; uploads wait in the inbox");
        HOLD(&upkeep->lock);
        if (!upkeep->server->is_stopping)
            condition_wait_for(&upkeep->is_woken, &upkeep->lock, MOVE_PERIOD_MS);
    }
    return NULL;
}

struct upkeep *upkeep_start(struct server *server, struct database *database)
{
    struct upkeep *upkeep = g_new(struct upkeep, 1);
    *upkeep = (struct upkeep){
        server, {server->store, database, &server_log, {0}}, .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&upkeep->is_woken);
    if (pthread_create(&upkeep->thread, NULL, run, upkeep) != 0)
        g_error("cannot start a thread");
    return upkeep;
}

void upkeep_wake(struct upkeep *upkeep)
{
    HOLD(&upkeep->lock);
    upkeep->wants_round = true;
    pthread_cond_signal(&upkeep->is_woken);
}

void upkeep_stop(struct upkeep *upkeep)
{
    upkeep_wake(upkeep);
    pthread_join(upkeep->thread, NULL);
    database_close(upkeep->compaction.database);
    g_free(upkeep);
}
