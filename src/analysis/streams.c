#include "analysis/streams.h"

#include "base/order.h"

struct ending {
    const char *user;
    int64_t time_ms;
    const struct stream *stream;
};

struct streams {
    GHashTable *by_key;
    GArray *endings; /* by user and time; made when a walk first needs it */
};

struct streams *streams_new(void)
{
    struct streams *streams = g_new0(struct streams, 1);
    streams->by_key = g_hash_table_new_full(stream_key_hash, stream_key_equal, g_free, NULL);
    return streams;
}

void streams_free(struct streams *streams)
{
    if (!streams)
        return;
    g_hash_table_unref(streams->by_key);
    g_free(streams);
}

static struct stream *stream_of(struct streams *streams, const struct series *series)
{
    struct stream *stream = g_hash_table_lookup(streams->by_key, &series->stream);
    if (stream)
        return stream;
    stream = g_new0(struct stream, 1);
    stream->key = series->stream;
    stream->user = series->user;
    for (int i = 0; i < COUNTER_COUNT; i++)
        stream->inherited[i] = stream->seen[i] = UNKNOWN;
    g_hash_table_add(streams->by_key, stream);
    return stream;
}

static void note_final_row(struct stream *stream, const struct piece *piece, const struct series *series)
{
    size_t row = series->end_row - 1;
    stream->final_ms = piece_time(piece, row);
    stream->final_parent_pid = series->parent_pid;
    stream->final_job = series->job;
    for (int i = 0; i < COUNTER_COUNT; i++)
        stream->final_counters[i] = (double)natural_at(piece->inherited[i], row);
    stream->final_counters[AMOUNT_CPU_MS] += (double)natural_at(piece->cpu_ms, row);
}

/* Some rows of a series, from the tick of the first. */
struct stretch_of_rows {
    struct stream *stream;
    const struct series *series;
    size_t first_row, end_row;
    int64_t tick;
};

static gint compare_stretches(gconstpointer a, gconstpointer b)
{
    const struct stretch_of_rows *left = a, *right = b;
    return ORDER(left->tick, right->tick);
}

void streams_walk(struct streams *streams, const struct piece *piece, stream_rows_handler *handler,
                  void *context)
{
    g_autofree struct stream **of_series = g_new0(struct stream *, piece->series_count + 1);
    g_autoptr(GHashTable) split = g_hash_table_new(NULL, NULL);
    for (size_t s = 0; s < piece->series_count; s++) {
        const struct series *series = &piece->series[s];
        if (!series->user_is_wanted)
            continue;
        struct stream *stream = of_series[s] = stream_of(streams, series);
        if (stream->final_ms >= piece->times[0])
            g_hash_table_add(split, stream);
        if (piece_time(piece, series->end_row - 1) >= stream->final_ms)
            note_final_row(stream, piece, series);
    }

    g_autoptr(GArray) interleaved = g_array_new(FALSE, FALSE, sizeof(struct stretch_of_rows));
    for (size_t s = 0; s < piece->series_count; s++) {
        const struct series *series = &piece->series[s];
        if (of_series[s] && g_hash_table_contains(split, of_series[s])) {
            for (size_t row = series->first_row; row < series->end_row; row++) {
                struct stretch_of_rows one = {of_series[s], series, row, row + 1, piece->ticks[row]};
                g_array_append_val(interleaved, one);
            }
        } else if (of_series[s] && (series->is_wanted || piece->source != SOURCE_SONAR)) {
            /* Our own process may come into a wanted job or command later, and its counters go on. */
            handler(context, of_series[s], series, series->first_row, series->end_row);
        }
    }
    g_array_sort(interleaved, compare_stretches);
    for (guint i = 0; i < interleaved->len; i++) {
        const struct stretch_of_rows *one = &g_array_index(interleaved, struct stretch_of_rows, i);
        handler(context, one->stream, one->series, one->first_row, one->end_row);
    }
    g_clear_pointer(&streams->endings, g_array_unref);
}

static gint compare_endings(gconstpointer a, gconstpointer b)
{
    const struct ending *left = a, *right = b;
    return left->user != right->user ? ORDER((uintptr_t)left->user, (uintptr_t)right->user)
                                     : ORDER(left->time_ms, right->time_ms);
}

/* The endings of a user in a stretch, before its end. */
static const struct ending *find_endings(struct streams *streams, const char *user, struct window stretch,
                                         size_t *count)
{
    if (!streams->endings) {
        streams->endings = g_array_new(FALSE, FALSE, sizeof(struct ending));
        GHashTableIter all;
        g_hash_table_iter_init(&all, streams->by_key);
        for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
            struct ending ending = {((struct stream *)key)->user, ((struct stream *)key)->final_ms, key};
            g_array_append_val(streams->endings, ending);
        }
        g_array_sort(streams->endings, compare_endings);
    }
    const struct ending *endings = (const struct ending *)(void *)streams->endings->data;
    guint low = 0, high = streams->endings->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (compare_endings(&endings[middle], &(struct ending){user, stretch.from_ms, NULL}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < streams->endings->len; ++*count)
        if (endings[low + *count].user != user || endings[low + *count].time_ms >= stretch.to_ms)
            break;
    return *count > 0 ? endings + low : NULL;
}

bool streams_any_ended(struct streams *streams, const char *user, struct window stretch)
{
    size_t count = 0;
    return find_endings(streams, user, stretch, &count) != NULL;
}

bool streams_sum_ended(struct streams *streams, const struct series *parent, struct window stretch,
                       double sums[COUNTER_COUNT])
{
    size_t count = 0;
    const struct ending *endings = find_endings(streams, parent->user, stretch, &count);
    g_autoptr(GHashTable) by_pid = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < count; i++)
        g_hash_table_insert(by_pid, (gpointer)&endings[i].stream->key.pid, (gpointer)endings[i].stream);
    for (size_t i = 0; i < count; i++) {
        const struct stream *ended = endings[i].stream, *above = ended;
        for (size_t steps = 0; above && above->final_parent_pid != parent->stream.pid; steps++)
            above = steps < count ? g_hash_table_lookup(by_pid, &above->final_parent_pid) : NULL;
        if (above && ended->final_job != parent->job)
            return false;
        for (int amount = 0; above && amount < COUNTER_COUNT; amount++)
            sums[amount] += ended->final_counters[amount];
    }
    return true;
}

bool streams_pid_lives(const struct streams *streams, int64_t pid, int64_t time_ms)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, streams->by_key);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);)
        if (((const struct stream *)key)->key.pid == pid && ((const struct stream *)key)->final_ms >= time_ms)
            return true;
    return false;
}

void streams_prune(struct streams *streams, int64_t seen_before_ms, int64_t ended_before_ms)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, streams->by_key);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
        const struct stream *stream = key;
        if (stream->final_ms < seen_before_ms || (stream->has_ended && stream->final_ms < ended_before_ms))
            g_hash_table_iter_remove(&all);
    }
}
