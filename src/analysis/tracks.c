#include "analysis/tracks.h"

#include "base/order.h"
#include "base/text.h"

/* Old versions of Sonar stamp the lines of one sample a second or two apart. */
#define SONAR_SAMPLE_SPREAD_MS (10 * SECOND_MS)

struct job_key job_key_of(const struct series *series, const struct node *node, enum job_grouping grouping)
{
    bool is_sonar = series->stream.command != NULL;
    struct job_key key = {.cluster = node->cluster};
    if (grouping == GROUP_BY_NODE && is_sonar)
        return key;
    key.id = series->job;
    key.task = grouping == GROUP_BY_ID ? 0 : series->job_task;
    if (series->job == 0) {
        key.pid = series->stream.pid;
        key.command = series->command;
    } else if (grouping == GROUP_BY_ID || (grouping == GROUP_BY_RULE && series->is_batch)) {
        return key;
    }
    key.node = node;
    if (!series->is_batch) {
        key.boot_id = series->stream.boot_id;
        key.epoch = series->stream.epoch;
        key.birth_ms = series->job_birth_ms;
    }
    return key;
}

guint job_key_hash(gconstpointer key)
{
    const struct job_key *job = key;
    return (guint)hash_step(hash_step((uintptr_t)job->node, (uint64_t)job->id), (uint64_t)job->pid);
}

gboolean job_key_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(struct job_key)) == 0;
}

static gboolean track_equal(gconstpointer a, gconstpointer b)
{
    const struct track *left = a, *right = b;
    return left->source == right->source && left->recorded_by == right->recorded_by &&
           job_key_equal(&left->job, &right->job);
}

static void track_free(gpointer data)
{
    struct track *track = data;
    g_array_unref(track->points);
    g_ptr_array_unref(track->users);
    g_ptr_array_unref(track->commands);
    job_extras_free(track->extras);
    g_free(track);
}

void tracks_init(struct tracks *tracks, const struct node *node, enum job_grouping grouping)
{
    *tracks = (struct tracks){
        .node = node,
        .grouping = grouping,
        .all = g_ptr_array_new_with_free_func(track_free),
        .by_key = g_hash_table_new(job_key_hash, track_equal),
    };
}

void tracks_clear(struct tracks *tracks)
{
    g_clear_pointer(&tracks->by_key, g_hash_table_unref);
    g_clear_pointer(&tracks->all, g_ptr_array_unref);
}

static struct track *find_track(struct tracks *tracks, const struct track *wanted)
{
    struct track *track = g_hash_table_lookup(tracks->by_key, wanted);
    if (track)
        return track;
    track = g_new(struct track, 1);
    *track = *wanted;
    track->points = g_array_new(FALSE, FALSE, sizeof(struct point));
    track->users = g_ptr_array_new();
    track->commands = g_ptr_array_new();
    track->wait_status = UNKNOWN;
    track->use = node_use_unknown();
    g_hash_table_add(tracks->by_key, track);
    g_ptr_array_add(tracks->all, track);
    return track;
}

/* One track's processes at one sample. */
struct slot {
    struct point point;
    bool is_used;
    bool has_shares; /* of memory: some process's own part of what it shares is known */
    double shared_kib;
    double largest_kib;
    int64_t alive_until_ms;
    int64_t continued_span_ms; /* the longest of processes that were there before, */
    int64_t new_span_ms;       /* and of those that were not */
};

struct summing {
    struct tracks *tracks;
    const struct piece *piece;
    int64_t *sample_of_tick; /* the first tick of the same sample */
    int64_t *interval_ms;    /* by tick, for Sonar */
    struct slot *slots;      /* by tick */
    int64_t low_tick, high_tick;
    uint32_t *rows; /* scratch for one series, as is the next */
    struct slot **slots_of_rows;
};

/* Ticks that are close together are one sample, unless some process has a row at both. */
static void join_spread_samples(struct summing *summing)
{
    const struct piece *piece = summing->piece;
    g_autofree int64_t *repeats = g_new0(int64_t, piece->time_count); /* one past the latest earlier tick */
    for (const struct series *series = piece->series; series < piece->series + piece->series_count; series++)
        for (size_t row = series->first_row + 1; row < series->end_row; row++)
            repeats[piece->ticks[row]] = MAX(repeats[piece->ticks[row]], piece->ticks[row - 1] + 1);
    for (size_t tick = 1; tick < piece->time_count; tick++) {
        int64_t sample = summing->sample_of_tick[tick - 1];
        if (piece->times[tick] - piece->times[sample] < SONAR_SAMPLE_SPREAD_MS && repeats[tick] <= sample)
            summing->sample_of_tick[tick] = sample;
    }
}

/* Sonar does not say how often it samples. Take the shorter of the gaps on either side. */
static void find_sonar_samples(struct summing *summing, int64_t time_before_ms)
{
    const struct piece *piece = summing->piece;
    for (size_t tick = 1; tick < piece->time_count; tick++) {
        if (piece->times[tick] - piece->times[tick - 1] < SONAR_SAMPLE_SPREAD_MS) {
            join_spread_samples(summing);
            break;
        }
    }
    int64_t before = -1;
    for (int64_t tick = 0; tick < (int64_t)piece->time_count; tick++) {
        if (summing->sample_of_tick[tick] != tick)
            continue;
        int64_t before_ms = before < 0 ? time_before_ms : piece->times[before];
        int64_t gap_ms = before_ms == UNKNOWN ? SONAR_INTERVAL_MS : MAX(1, piece->times[tick] - before_ms);
        summing->interval_ms[tick] = gap_ms;
        if (before >= 0)
            summing->interval_ms[before] = MIN(summing->interval_ms[before], gap_ms);
        before = tick;
    }
}

/* The rows of a series that count, and the slot of each. */
struct counted_rows {
    const uint32_t *rows;
    struct slot *const *slots;
    size_t count;
};

static void add_level(struct counted_rows counted, const int64_t *column, enum level level, double scale)
{
    for (size_t i = 0; column && i < counted.count; i++) {
        int64_t value = column[counted.rows[i]];
        if (value >= 0) {
            counted.slots[i]->point.level[level] += (double)value * scale;
            counted.slots[i]->point.known |= KNOWN_LEVEL(level);
        }
    }
}

static void add_own_memory(const struct piece *piece, size_t row, struct slot *slot)
{
    double private_kib = (double)natural_at(piece->resident_kib, row);
    double shared_kib = (double)natural_at(piece->shared_kib, row);
    slot->shared_kib = MAX(slot->shared_kib, shared_kib);
    int64_t others = CLAMP(column_value(piece->rolled_up, row), 0, INT32_MAX);
    slot->largest_kib = MAX(slot->largest_kib, private_kib / (double)(others + 1) + shared_kib);
    if (column_value(piece->proportional_kib, row) >= 0) {
        slot->point.level[LEVEL_RESIDENT_KIB] += (double)piece->proportional_kib[row] - private_kib;
        slot->has_shares = true;
    }
    const struct row_use *use = &piece->uses[row];
    if (use->flags & ROW_HAS_HIGH_WATER)
        slot->point.high_water_kib =
            MAX(slot->point.high_water_kib, (double)column_value(piece->high_water_kib, row));
    int64_t *span_ms = use->flags & ROW_BEGINS_STREAM ? &slot->new_span_ms : &slot->continued_span_ms;
    *span_ms = MAX(*span_ms, use->span_ms);
    bool is_empty_sum =
        column_value(piece->joined, row) != UNKNOWN && column_value(piece->rolled_up, row) == UNKNOWN;
    slot->point.processes -= use->flags & ROW_HAS_ENDED || is_empty_sum;
    slot->alive_until_ms = MAX(slot->alive_until_ms, piece_time(piece, row) - use->over_ms);
}

static void add_charges(const struct piece *piece, struct counted_rows counted)
{
    add_level(counted, piece->gpu_sm_pct, LEVEL_GPU_SM_PCT, 1.0 / MICRO);
    for (int amount = COUNTER_COUNT; amount < AMOUNT_COUNT; amount++) {
        for (size_t i = 0; piece->charged[amount] && i < counted.count; i++) {
            int64_t value = piece->charged[amount][counted.rows[i]];
            if (value >= 0) {
                counted.slots[i]->point.amount[amount] += (double)value;
                counted.slots[i]->point.known |= KNOWN_AMOUNT(amount);
            }
        }
    }
    for (size_t i = 0; piece->uses_verbs && i < counted.count; i++) {
        if (piece->uses_verbs[counted.rows[i]] >= 0) {
            counted.slots[i]->point.uses_verbs |= piece->uses_verbs[counted.rows[i]] > 0;
            counted.slots[i]->point.known |= KNOWN_VERBS;
        }
    }
}

/* Column by column, since most pieces lack several. */
static void add_rows(const struct piece *piece, struct counted_rows counted)
{
    for (size_t i = 0; i < counted.count; i++) {
        const struct row_use *use = &piece->uses[counted.rows[i]];
        struct slot *slot = counted.slots[i];
        int64_t time_ms = piece_time(piece, counted.rows[i]);
        slot->point.time_ms = slot->is_used ? MIN(slot->point.time_ms, time_ms) : time_ms;
        slot->is_used = true;
        slot->point.level[LEVEL_CPU_PCT] += use->cpu_pct;
        for (int amount = 0; amount < COUNTER_COUNT; amount++)
            slot->point.amount[amount] += use->amount[amount];
        slot->point.known |= use->known;
        slot->point.processes++;
    }
    add_level(counted, piece->virtual_kib, LEVEL_VIRTUAL_KIB, 1);
    add_level(counted, piece->resident_kib, LEVEL_RESIDENT_KIB, 1);
    add_level(counted, piece->gpu_pct, LEVEL_GPU_PCT, 1.0 / MICRO);
    add_level(counted, piece->gpu_memory_pct ? piece->gpu_memory_pct : piece->gpu_kib, LEVEL_GPU_KIB,
              piece->gpu_memory_pct ? piece->card_kib / 100 / MICRO : 1);
    add_level(counted, piece->threads, LEVEL_THREADS, 1);
    for (size_t i = 0; piece->gpu_set && i < counted.count; i++) {
        if (piece->gpu_set[counted.rows[i]] != UNKNOWN) {
            counted.slots[i]->point.gpu_set |= piece->gpu_set[counted.rows[i]];
            counted.slots[i]->point.known |= KNOWN_GPU_SET;
        }
    }
    for (size_t i = 0; piece->gpu_failing && i < counted.count; i++)
        counted.slots[i]->point.gpu_failing |= piece->gpu_failing[counted.rows[i]] > 0;
    for (size_t i = 0; piece->rolled_up && i < counted.count; i++)
        counted.slots[i]->point.processes +=
            (uint32_t)CLAMP(piece->rolled_up[counted.rows[i]], 0, UINT16_MAX);
    if (piece->source == SOURCE_SONAR)
        return;
    add_level(counted, piece->runnable, LEVEL_RUNNABLE, 1);
    add_charges(piece, counted);
    for (size_t i = 0; i < counted.count; i++)
        add_own_memory(piece, counted.rows[i], counted.slots[i]);
}

static void report_row(const struct summing *summing, const struct track *track, const struct series *series,
                       uint32_t row)
{
    const struct piece *piece = summing->piece;
    struct slot alone = {.point.is_instant = piece->source == SOURCE_SONAR};
    alone.point.span_ms = alone.point.is_instant
                              ? summing->interval_ms[summing->sample_of_tick[piece->ticks[row]]]
                              : piece->uses[row].span_ms;
    add_rows(piece, (struct counted_rows){&row, &(struct slot *){&alone}, 1});
    alone.point.over_ms = piece->uses[row].over_ms;
    alone.point.level[LEVEL_RESIDENT_KIB] = MAX(alone.point.level[LEVEL_RESIDENT_KIB], alone.largest_kib);
    struct reading reading = {summing->tracks->node, &track->job, piece, series, row,
                              &piece->uses[row],     alone.point};
    summing->tracks->on_reading(summing->tracks->context, &reading);
}

static void add_series(struct summing *summing, struct track *track, const struct series *series)
{
    const struct piece *piece = summing->piece;
    uint8_t flags = 0;
    size_t count = 0;
    for (size_t row = series->first_row; row < series->end_row; row++) {
        if (piece->uses[row].flags & ROW_COUNTS) {
            flags |= piece->uses[row].flags;
            summing->rows[count] = (uint32_t)row;
            summing->slots_of_rows[count++] = &summing->slots[summing->sample_of_tick[piece->ticks[row]]];
        }
    }
    if (count == 0)
        return;
    add_rows(piece, (struct counted_rows){summing->rows, summing->slots_of_rows, count});
    for (size_t i = 0; summing->tracks->on_reading && i < count; i++)
        report_row(summing, track, series, summing->rows[i]);

    size_t last = summing->rows[count - 1];
    summing->low_tick = MIN(summing->low_tick, summing->slots_of_rows[0] - summing->slots);
    summing->high_tick = MAX(summing->high_tick, summing->slots_of_rows[count - 1] - summing->slots);
    /* A job is running if it has a row at the node's last sample, which one that tells of an end must not
     * say. */
    track->last_row_ms =
        MAX(track->last_row_ms, piece_time(piece, last) - (piece->uses[last].flags & ROW_HAS_ENDED ? 1 : 0));
    /* Of a pipeline, the last command's counts. */
    bool is_command =
        piece->source == SOURCE_AGENT
            ? !series->is_batch
            : series->stream.pid == (series->is_batch ? series->run_root : series->stream.recorded_by);
    /* Of ranks, one that failed. */
    is_command |= piece->source == SOURCE_RUN && series->run_birth_ms == 0 && track->wait_status <= 0;
    if (is_command && column_value(piece->wait_status, last) != UNKNOWN)
        track->wait_status = piece->wait_status[last];
    names_add(track->users, series->user);
    names_add(track->commands, series->command);
    bool is_defunct = strstr(series->command, "<defunct>") || g_str_has_prefix(series->user, "_zombie_");
    track->has_zombie |= flags & ROW_IS_ZOMBIE || is_defunct;
    for (size_t i = 0; (flags & ROW_IS_ZOMBIE || is_defunct) && i < count; i++)
        summing->slots_of_rows[i]->point.has_zombie |=
            is_defunct || piece->uses[summing->rows[i]].flags & ROW_IS_ZOMBIE;
}

static void finish_own_point(struct slot *slot, const GArray *earlier)
{
    struct point *point = &slot->point;
    point->span_ms = slot->continued_span_ms ? slot->continued_span_ms : slot->new_span_ms;
    if (earlier->len > 0) {
        int64_t gap_ms = point->time_ms - g_array_index(earlier, struct point, earlier->len - 1).time_ms;
        point->span_ms = CLAMP(gap_ms, 1, point->span_ms);
    }
    point->over_ms = point->time_ms - slot->alive_until_ms;
    /* Young processes ran for only part of the span, and one that is newly watched may have run for longer.
     */
    point->level[LEVEL_CPU_PCT] =
        MIN(point->level[LEVEL_CPU_PCT], point->amount[AMOUNT_CPU_MS] / (double)point->span_ms * 100);
    /* Without shares, libraries and shared memory are taken to be the same pages in all of a job's processes.
     */
    double *resident_kib = &point->level[LEVEL_RESIDENT_KIB];
    *resident_kib =
        slot->has_shares ? MAX(*resident_kib, slot->largest_kib) : *resident_kib + slot->shared_kib;
}

static void finish_track(struct summing *summing, struct track *track)
{
    for (int64_t tick = summing->low_tick; tick <= summing->high_tick; tick++) {
        struct slot *slot = &summing->slots[tick];
        if (!slot->is_used)
            continue;
        slot->point.lane = summing->tracks->node->index;
        slot->point.is_instant = track->source == SOURCE_SONAR;
        if (slot->point.is_instant)
            slot->point.span_ms = summing->interval_ms[tick];
        else
            finish_own_point(slot, track->points);
        g_array_append_val(track->points, slot->point);
        *slot = (struct slot){0};
    }
}

void tracks_add_piece(struct tracks *tracks, const struct piece *piece, int64_t time_before_ms)
{
    /* Each track's series, so that one set of slots can serve the tracks in turn. */
    g_autoptr(GHashTable) members =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    for (struct series *series = piece->series; series < piece->series + piece->series_count; series++) {
        if (!series->is_wanted)
            continue;
        struct track *track =
            find_track(tracks, &(struct track){.job = job_key_of(series, tracks->node, tracks->grouping),
                                               .recorded_by = series->stream.recorded_by,
                                               .source = piece->source,
                                               .is_batch = series->is_batch});
        if (!g_hash_table_contains(members, track)) {
            g_hash_table_insert(members, track, g_ptr_array_new());
            g_ptr_array_add(present, track);
        }
        g_ptr_array_add(g_hash_table_lookup(members, track), series);
    }
    if (present->len == 0)
        return;

    g_autofree int64_t *by_tick = g_new0(int64_t, 2 * piece->time_count);
    g_autofree struct slot *slots = g_new0(struct slot, piece->time_count);
    g_autofree uint32_t *rows = g_new(uint32_t, piece->time_count);
    g_autofree struct slot **slots_of_rows = g_new(struct slot *, piece->time_count);
    struct summing summing = {tracks, piece, by_tick,      by_tick + piece->time_count, slots, 0,
                              0,      rows,  slots_of_rows};
    for (size_t tick = 0; tick < piece->time_count; tick++)
        summing.sample_of_tick[tick] = (int64_t)tick;
    if (piece->source == SOURCE_SONAR)
        find_sonar_samples(&summing, time_before_ms);
    for (guint t = 0; t < present->len; t++) {
        const GPtrArray *series = g_hash_table_lookup(members, present->pdata[t]);
        summing.low_tick = INT64_MAX;
        summing.high_tick = -1;
        for (guint s = 0; s < series->len; s++)
            add_series(&summing, present->pdata[t], series->pdata[s]);
        finish_track(&summing, present->pdata[t]);
    }
}

void tracks_add_heartbeats(struct tracks *tracks, const struct piece *piece, struct window part,
                           int64_t time_before_ms, int64_t interval_ms)
{
    struct track *track = find_track(tracks, &(struct track){.source = SOURCE_AGENT});
    for (size_t tick = 0; tick < piece->time_count; time_before_ms = piece->times[tick++]) {
        struct point point = {
            .time_ms = piece->times[tick],
            .lane = tracks->node->index,
            .known =
                KNOWN_LEVEL(LEVEL_CPU_PCT) | KNOWN_LEVEL(LEVEL_VIRTUAL_KIB) | KNOWN_LEVEL(LEVEL_RESIDENT_KIB),
        };
        /* After a longer gap, nothing says that the node was idle in it. */
        bool follows = time_before_ms != UNKNOWN && point.time_ms - time_before_ms <= 2 * interval_ms;
        point.span_ms = follows ? MAX(1, point.time_ms - time_before_ms) : 1;
        if (point.time_ms >= part.from_ms && point.time_ms <= part.to_ms)
            g_array_append_val(track->points, point);
    }
}
