#include "analysis/precedence.h"

#include "base/order.h"

/* A run's last sample comes a little before its caller has waited for it. */
#define RUN_EXIT_DELAY_MS (15 * SECOND_MS)

/* The agent knows the birth of a short run only from its fork, which is reported a moment later. */
#define BIRTH_TOLERANCE_MS 500

enum cover_kind {
    COVER_RUN,        /* by its own recorder; keyed by root and birth */
    COVER_NESTED_RUN, /* by the recorder of a run around it */
    COVER_PID,        /* by any run */
    COVER_BATCH_JOB,  /* by any run */
};

struct cover {
    enum cover_kind kind;
    int64_t id;
    int64_t birth_ms;
    struct window stretch;
    int64_t last_alive_ms;
};

struct bequest {
    int64_t started_ms, time_ms;
    int64_t heirs[MAX_RUN_CALLERS]; /* pids, the nearest first, then zeros */
    bool was_taken_by[MAX_RUN_CALLERS];
    double amount[COUNTER_COUNT];
};

struct precedence {
    GHashTable *covers;
    GPtrArray *bequests;
    GHashTable *by_heir; /* arrays of them, by pid */
    GHashTable *agent_users;
    GArray *agent_stretches; /* of struct window, ascending */
};

static guint cover_hash(gconstpointer key)
{
    const struct cover *cover = key;
    return (guint)hash_step(cover->kind, (uint64_t)cover->id << 2);
}

static gboolean cover_equal(gconstpointer a, gconstpointer b)
{
    const struct cover *left = a, *right = b;
    return left->kind == right->kind && left->id == right->id &&
           ABS(left->birth_ms - right->birth_ms) <= BIRTH_TOLERANCE_MS;
}

struct precedence *precedence_new(void)
{
    struct precedence *precedence = g_new0(struct precedence, 1);
    precedence->covers = g_hash_table_new_full(cover_hash, cover_equal, g_free, NULL);
    precedence->bequests = g_ptr_array_new_with_free_func(g_free);
    precedence->by_heir = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    precedence->agent_users = g_hash_table_new(NULL, NULL);
    precedence->agent_stretches = g_array_new(FALSE, FALSE, sizeof(struct window));
    return precedence;
}

void precedence_free(struct precedence *precedence)
{
    if (!precedence)
        return;
    g_hash_table_unref(precedence->covers);
    g_ptr_array_unref(precedence->bequests);
    g_hash_table_unref(precedence->by_heir);
    g_hash_table_unref(precedence->agent_users);
    g_array_unref(precedence->agent_stretches);
    g_free(precedence);
}

static struct cover *find_cover(const struct precedence *precedence, enum cover_kind kind, int64_t id,
                                int64_t birth_ms)
{
    return g_hash_table_lookup(precedence->covers,
                               &(struct cover){.kind = kind, .id = id, .birth_ms = birth_ms});
}

static struct cover *extend_cover(struct precedence *precedence, enum cover_kind kind, int64_t id,
                                  int64_t birth_ms, struct window stretch)
{
    struct cover *cover = find_cover(precedence, kind, id, birth_ms);
    if (!cover) {
        cover = g_new(struct cover, 1);
        *cover = (struct cover){kind, id, birth_ms, stretch, 0};
        g_hash_table_add(precedence->covers, cover);
    }
    window_widen(&cover->stretch, stretch);
    return cover;
}

static void list_by_heirs(struct precedence *precedence, struct bequest *bequest)
{
    for (int i = 0; i < MAX_RUN_CALLERS && bequest->heirs[i]; i++) {
        gpointer pid = GINT_TO_POINTER(bequest->heirs[i]);
        if (!g_hash_table_contains(precedence->by_heir, pid))
            g_hash_table_insert(precedence->by_heir, pid, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(precedence->by_heir, pid), bequest);
    }
}

static void add_bequest(struct precedence *precedence, const struct piece *piece, const struct series *series)
{
    size_t last = series->end_row - 1;
    struct bequest *bequest = g_new0(struct bequest, 1);
    bequest->time_ms = piece_time(piece, last);
    bequest->started_ms = CLAMP(series->started_at_ms, 0, bequest->time_ms);
    for (int i = 0; i < COUNTER_COUNT; i++)
        bequest->amount[i] = (double)natural_at(piece->inherited[i], last);
    bequest->amount[AMOUNT_CPU_MS] += (double)natural_at(piece->cpu_ms, last);
    struct cursor callers = cursor_of(series->run_callers ? series->run_callers : "");
    for (int i = 0; i < MAX_RUN_CALLERS && cursor_natural(&callers, &bequest->heirs[i]); i++)
        cursor_skip_blanks(&callers);
    g_ptr_array_add(precedence->bequests, bequest);
    list_by_heirs(precedence, bequest);
}

void precedence_learn_run(struct precedence *precedence, const struct piece *piece)
{
    for (const struct series *series = piece->series; series < piece->series + piece->series_count;
         series++) {
        if (series->is_sum)
            continue;
        size_t last = series->end_row - 1;
        struct window stretch = {piece_time(piece, series->first_row), piece_time(piece, last)};
        if (series->started_at_ms != UNKNOWN)
            stretch.from_ms = MIN(stretch.from_ms, series->started_at_ms);
        enum cover_kind kind = series->run_root == series->stream.recorded_by ? COVER_RUN : COVER_NESTED_RUN;
        struct cover *cover = extend_cover(precedence, kind, series->run_root, series->run_birth_ms, stretch);
        if (column_value(piece->wait_status, last) == UNKNOWN)
            cover->last_alive_ms = MAX(cover->last_alive_ms, stretch.to_ms);
        else
            add_bequest(precedence, piece, series);
        extend_cover(precedence, COVER_PID, series->stream.pid, 0, stretch);
        if (series->is_batch)
            extend_cover(precedence, COVER_BATCH_JOB, series->job, 0, stretch);
    }
}

void precedence_learn_agent(struct precedence *precedence, const struct piece *piece, int64_t interval_ms)
{
    for (size_t s = 0; s < piece->series_count; s++)
        g_hash_table_add(precedence->agent_users, (gpointer)piece->series[s].user);
    GArray *stretches = precedence->agent_stretches;
    for (size_t tick = 0; tick < piece->time_count; tick++) {
        struct window *last =
            stretches->len ? &g_array_index(stretches, struct window, stretches->len - 1) : NULL;
        struct window moment = {piece->times[tick], piece->times[tick]};
        if (last && moment.to_ms - last->to_ms <= 2 * interval_ms)
            last->to_ms = MAX(last->to_ms, moment.to_ms);
        else
            g_array_append_val(stretches, moment);
    }
}

static bool cover_overlaps(const struct cover *cover, struct window stretch)
{
    if (!cover)
        return false;
    /* A run whose last processes were all waited for has told its whole story. */
    bool is_complete = cover->kind == COVER_RUN && cover->stretch.to_ms > cover->last_alive_ms;
    return is_complete || (stretch.to_ms >= cover->stretch.from_ms && stretch.from_ms < cover->stretch.to_ms);
}

static bool agent_overlaps(const GArray *stretches, struct window stretch)
{
    guint low = 0, high = stretches->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (g_array_index(stretches, struct window, middle).to_ms <= stretch.from_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low < stretches->len && g_array_index(stretches, struct window, low).from_ms <= stretch.to_ms;
}

bool precedence_hides(const struct precedence *precedence, enum source source, const struct series *series,
                      struct window stretch)
{
    if (source == SOURCE_SONAR)
        return cover_overlaps(find_cover(precedence, COVER_PID, series->stream.pid, 0), stretch) ||
               (series->is_batch &&
                cover_overlaps(find_cover(precedence, COVER_BATCH_JOB, series->job, 0), stretch)) ||
               ((g_hash_table_contains(precedence->agent_users, series->user) ||
                 strcmp(series->command, SONAR_HEARTBEAT_COMMAND) == 0) &&
                agent_overlaps(precedence->agent_stretches, stretch));
    if (series->run_root == series->stream.recorded_by)
        return false;
    return cover_overlaps(find_cover(precedence, COVER_RUN, series->run_root, series->run_birth_ms),
                          stretch) ||
           (source == SOURCE_AGENT &&
            cover_overlaps(find_cover(precedence, COVER_NESTED_RUN, series->run_root, series->run_birth_ms),
                           stretch));
}

/*
 * Each heir takes it once, when no nearer one lives. They are not rated in the order in which it passes
 * through them, and one that has it from a nearer one has seen it all.
 */
static bool take_as_heir(struct bequest *bequest, const struct streams *streams, int64_t pid, int64_t time_ms)
{
    int place = 0;
    for (; place + 1 < MAX_RUN_CALLERS && bequest->heirs[place] != pid; place++)
        if (streams_pid_lives(streams, bequest->heirs[place], time_ms))
            return false;
    bool was_taken = bequest->was_taken_by[place];
    bequest->was_taken_by[place] = true;
    return !was_taken;
}

void precedence_deduct_runs(struct precedence *precedence, const struct streams *streams,
                            const struct series *series, struct window stretch,
                            const double seen[COUNTER_COUNT], double gains[COUNTER_COUNT])
{
    const GPtrArray *bequests = g_hash_table_lookup(precedence->by_heir, GINT_TO_POINTER(series->stream.pid));
    for (guint b = 0; bequests && gains[AMOUNT_CPU_MS] > 0 && b < bequests->len; b++) {
        struct bequest *bequest = bequests->pdata[b];
        if (bequest->time_ms > stretch.to_ms || bequest->time_ms < stretch.from_ms - RUN_EXIT_DELAY_MS ||
            !take_as_heir(bequest, streams, series->stream.pid, stretch.to_ms))
            continue;
        /* It all arrives at once, but what this source saw of the run is no gain. If it also saw other
         * children, only the run's time tells how much that was. */
        double unseen_share = CLAMP((double)(bequest->time_ms - stretch.from_ms + 1) /
                                        (double)(bequest->time_ms - bequest->started_ms + 1),
                                    0, 1);
        for (int i = 0; i < COUNTER_COUNT; i++)
            gains[i] -= MIN(gains[i], MAX(bequest->amount[i] - seen[i], bequest->amount[i] * unseen_share));
    }
}

static gboolean cover_is_older(gpointer key, gpointer value, gpointer before_ms)
{
    (void)value;
    return ((const struct cover *)key)->stretch.to_ms < *(const int64_t *)before_ms;
}

void precedence_prune(struct precedence *precedence, int64_t before_ms)
{
    g_hash_table_foreach_remove(precedence->covers, cover_is_older, &before_ms);
    g_hash_table_remove_all(precedence->by_heir);
    for (guint i = precedence->bequests->len; i-- > 0;) {
        if (((const struct bequest *)precedence->bequests->pdata[i])->time_ms < before_ms)
            g_ptr_array_remove_index_fast(precedence->bequests, i);
        else
            list_by_heirs(precedence, precedence->bequests->pdata[i]);
    }
    if (precedence->agent_stretches->len > 1)
        g_array_remove_range(precedence->agent_stretches, 0, precedence->agent_stretches->len - 1);
}
