#include "analysis/precedence.h"

#include "base/order.h"

/* A run's last sample comes a little before its caller has waited for it. */
#define RUN_EXIT_DELAY_MS (15 * SECOND_MS)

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
    int64_t time_ms;
    double amount[AMOUNT_COUNT];
};

struct precedence {
    GHashTable *covers;
    GHashTable *bequests; /* arrays of struct bequest, by the caller's pid */
    GHashTable *agent_users;
    GArray *agent_stretches; /* of struct window, ascending */
};

static guint cover_hash(gconstpointer key)
{
    const struct cover *cover = key;
    return (guint)hash_step(hash_step(cover->kind, (uint64_t)cover->id << 2), (uint64_t)cover->birth_ms);
}

static gboolean cover_equal(gconstpointer a, gconstpointer b)
{
    const struct cover *left = a, *right = b;
    return left->kind == right->kind && left->id == right->id && left->birth_ms == right->birth_ms;
}

struct precedence *precedence_new(void)
{
    struct precedence *precedence = g_new0(struct precedence, 1);
    precedence->covers = g_hash_table_new_full(cover_hash, cover_equal, g_free, NULL);
    precedence->bequests = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    precedence->agent_users = g_hash_table_new(NULL, NULL);
    precedence->agent_stretches = g_array_new(FALSE, FALSE, sizeof(struct window));
    return precedence;
}

void precedence_free(struct precedence *precedence)
{
    if (!precedence)
        return;
    g_hash_table_unref(precedence->covers);
    g_hash_table_unref(precedence->bequests);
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

static void add_bequest(struct precedence *precedence, const struct piece *piece, const struct series *series)
{
    size_t last = series->end_row - 1;
    struct bequest bequest = {.time_ms = piece_time(piece, last)};
    for (int i = 0; i < AMOUNT_COUNT; i++)
        bequest.amount[i] = (double)MAX(0, column_value(piece->inherited[i], last));
    bequest.amount[AMOUNT_CPU_MS] += (double)MAX(0, column_value(piece->cpu_ms, last));
    gpointer caller = GINT_TO_POINTER(series->run_caller);
    if (!g_hash_table_contains(precedence->bequests, caller))
        g_hash_table_insert(precedence->bequests, caller, g_array_new(FALSE, FALSE, sizeof bequest));
    g_array_append_val(g_hash_table_lookup(precedence->bequests, caller), bequest);
}

void precedence_learn_run(struct precedence *precedence, const struct piece *piece)
{
    for (const struct series *series = piece->series; series < piece->series + piece->series_count;
         series++) {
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

void precedence_deduct_runs(struct precedence *precedence, const struct series *series, struct window stretch,
                            double gains[AMOUNT_COUNT])
{
    GArray *bequests = g_hash_table_lookup(precedence->bequests, GINT_TO_POINTER(series->stream.pid));
    for (guint b = 0; bequests && b < bequests->len; b++) {
        struct bequest *bequest = &g_array_index(bequests, struct bequest, b);
        if (bequest->time_ms > stretch.to_ms || bequest->time_ms < stretch.from_ms - RUN_EXIT_DELAY_MS)
            continue;
        /* It all arrives at once. What is not in this gain was already known to be the run's. */
        bool arrived = gains[AMOUNT_CPU_MS] > 0;
        for (int i = 0; i < AMOUNT_COUNT; i++) {
            double taken = MIN(gains[i], bequest->amount[i]);
            gains[i] -= taken;
            bequest->amount[i] = arrived ? 0 : bequest->amount[i] - taken;
        }
    }
}

static gboolean cover_is_older(gpointer key, gpointer value, gpointer before_ms)
{
    (void)value;
    return ((const struct cover *)key)->stretch.to_ms < *(const int64_t *)before_ms;
}

static gboolean drop_older_bequests(gpointer key, gpointer value, gpointer before_ms)
{
    (void)key;
    GArray *bequests = value;
    guint kept = 0;
    for (guint i = 0; i < bequests->len; i++)
        if (g_array_index(bequests, struct bequest, i).time_ms >= *(const int64_t *)before_ms)
            g_array_index(bequests, struct bequest, kept++) = g_array_index(bequests, struct bequest, i);
    return g_array_set_size(bequests, kept)->len == 0;
}

void precedence_prune(struct precedence *precedence, int64_t before_ms)
{
    g_hash_table_foreach_remove(precedence->covers, cover_is_older, &before_ms);
    g_hash_table_foreach_remove(precedence->bequests, drop_older_bequests, &before_ms);
    if (precedence->agent_stretches->len > 1)
        g_array_remove_range(precedence->agent_stretches, 0, precedence->agent_stretches->len - 1);
}
