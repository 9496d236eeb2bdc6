#include "base/parallel.h"
#include "base/locks.h"

#include <glib.h>
#include <sched.h>

enum {
    /* More would not be fed by the one consumer, and each has its own memory. */
    MAX_THREADS = 16,
    AHEAD_PER_THREAD = 8,
    WAITING_MS = 100,
};

struct team {
    const struct parallel_work *work;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t has_room, has_result;
    size_t count;
    size_t next;
    size_t allowed; /* items before this may be begun */
    bool *is_done;
};

static gpointer work_on_items(gpointer data)
{
    struct team *team = data;
    pthread_mutex_lock(&team->lock);
    while (team->next < team->count) {
        if (team->next >= team->allowed) {
            pthread_cond_wait(&team->has_room, &team->lock);
            continue;
        }
        size_t index = team->next++;
        pthread_mutex_unlock(&team->lock);
        team->work->work(team->work->context, index);
        pthread_mutex_lock(&team->lock);
        team->is_done[index] = true;
        pthread_cond_signal(&team->has_result);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

/* Rather than sleep, the caller works on an item too, unless it has a progress bar to draw. */
static void await_item(struct team *team, size_t index, size_t ahead, bool has_help)
{
    const struct parallel_work *work = team->work;
    pthread_mutex_lock(&team->lock);
    team->allowed = index + ahead;
    pthread_cond_signal(&team->has_room);
    while (!team->is_done[index]) {
        if ((!work->waiting || !has_help) && team->next < MIN(team->count, team->allowed)) {
            size_t own = team->next++;
            pthread_mutex_unlock(&team->lock);
            work->work(work->context, own);
            pthread_mutex_lock(&team->lock);
            team->is_done[own] = true;
        } else if (!condition_wait_for(&team->has_result, &team->lock, WAITING_MS) && work->waiting) {
            work->waiting(work->context, index);
        }
    }
    pthread_mutex_unlock(&team->lock);
}

static bool takes_half;

void parallel_leave_half_the_cores(void)
{
    takes_half = true;
}

static size_t usable_cores(void)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                       : g_get_num_processors();
    return takes_half ? MAX(1, cores / 2) : cores;
}

bool parallel_run(const struct parallel_work *work, size_t count)
{
    size_t cores = work->is_serial ? 1 : usable_cores(), workers = MIN(MIN(cores, count), MAX_THREADS);
    size_t ahead = work->is_serial ? 1 : workers * AHEAD_PER_THREAD, started = 0;
    g_autofree bool *is_done = g_new0(bool, count + 1);
    struct team team = {.work = work, .count = count, .allowed = ahead, .is_done = is_done};
    pthread_mutex_init(&team.lock, NULL);
    pthread_cond_init(&team.has_room, NULL);
    condition_init(&team.has_result);
    pthread_t threads[MAX_THREADS];
    while (started + !work->waiting < workers &&
           pthread_create(&threads[started], NULL, work_on_items, &team) == 0)
        started++;

    bool consumed = true;
    for (size_t index = 0; consumed && index < count; index++) {
        await_item(&team, index, ahead, started > 0);
        consumed = work->consume(work->context, index);
    }
    pthread_mutex_lock(&team.lock);
    team.count = 0;
    pthread_cond_broadcast(&team.has_room);
    pthread_mutex_unlock(&team.lock);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    pthread_mutex_destroy(&team.lock);
    pthread_cond_destroy(&team.has_room);
    pthread_cond_destroy(&team.has_result);
    return consumed;
}
