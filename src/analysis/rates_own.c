/* The rows of the agent and of `jobsight run`. Each stands for the time since the row before. */
#include "analysis/rates.h"

/* What the counters that take in ended children gained, less what is recorded under those children. */
static uint16_t inherited_gains(const struct rating *rating, struct stream *stream,
                                const struct series *series, size_t row, double gains[COUNTER_COUNT])
{
    const struct piece *piece = rating->piece;
    bool first_sight = column_value(piece->first_sight, row) != UNKNOWN;
    uint16_t known = 0;
    for (int i = 0; i < COUNTER_COUNT; i++) {
        int64_t counter = column_value(piece->inherited[i], row), seen = natural_at(piece->seen[i], row);
        if (counter < 0)
            continue;
        known |= (uint16_t)KNOWN_AMOUNT(i);
        if (stream->inherited[i] == UNKNOWN) {
            gains[i] = (double)(counter - seen);
        } else if (!first_sight && seen >= stream->seen[i]) {
            gains[i] = (double)(counter - stream->inherited[i]) - (double)(seen - stream->seen[i]);
        } else if (counter > stream->inherited[i]) {
            /* A new recording knows nothing of the children that the one before it saw. */
            struct window stretch = {stream->time_ms, piece_time(piece, row)};
            double ended[COUNTER_COUNT] = {0};
            if (streams_sum_ended(rating->streams, series, stretch, ended))
                gains[i] = (double)(counter - stream->inherited[i]) - ended[i];
        }
        gains[i] = MAX(0, gains[i]);
        stream->inherited[i] = counter;
        stream->seen[i] = seen;
    }
    return known;
}

/* From when a process's first row counts. What it used before that is left out in proportion. */
static int64_t first_row_counts_from(const struct rating *rating, const struct series *series, size_t row,
                                     int64_t started_ms)
{
    const struct piece *piece = rating->piece;
    if (rating->counts_from_start || series->stream.recorded_by)
        return started_ms;
    int64_t tick = piece->ticks[row];
    int64_t sample_before_ms = tick > 0 ? piece->times[tick - 1] : rating->time_before_ms;
    return MAX(started_ms, sample_before_ms == UNKNOWN ? piece->times[tick] - 1 : sample_before_ms);
}

static uint8_t flags_of(const struct piece *piece, struct stream *stream, size_t row, bool whole_life)
{
    int64_t high_water_kib = natural_at(piece->high_water_kib, row);
    bool is_zombie = column_value(piece->state, row) == 'Z' && !(piece->uses[row].flags & ROW_HAS_ENDED) &&
                     column_value(piece->threads, row) <= 1;
    uint8_t flags =
        (stream->has_row ? 0 : ROW_BEGINS_STREAM) | (is_zombie && stream->was_zombie ? ROW_IS_ZOMBIE : 0);
    if (high_water_kib > stream->high_water_kib && (stream->has_row || whole_life))
        flags |= ROW_HAS_HIGH_WATER;
    stream->high_water_kib = MAX(stream->high_water_kib, high_water_kib);
    stream->was_zombie = is_zombie;
    return flags;
}

static bool is_time(int64_t time_ms)
{
    return time_ms >= -TIME_MAX_MS && time_ms <= TIME_MAX_MS;
}

/* How far the wall clock was stepped between a stream's last row and this one. */
static int64_t clock_step_ms(const struct piece *piece, const struct stream *stream, size_t row)
{
    int64_t booted_at_ms = column_value(piece->booted_at_ms, row);
    bool is_known = stream->has_row && is_time(booted_at_ms) && is_time(stream->booted_at_ms);
    return is_known ? booted_at_ms - stream->booted_at_ms : 0;
}

/* A process's start was dated when it was first seen, and the clock may have been stepped since. */
static int64_t start_by_clock_of(const struct piece *piece, const struct series *series, size_t row)
{
    int64_t booted_at_ms = column_value(piece->booted_at_ms, row);
    if (!is_time(booted_at_ms) || series->started_at_ms > TIME_MAX_MS)
        return series->started_at_ms;
    int64_t born_at_ms = booted_at_ms + MIN(series->stream.birth_ms, TIME_MAX_MS);
    return ABS(born_at_ms - series->started_at_ms) > SECOND_MS / 2 && born_at_ms >= 0 ? born_at_ms
                                                                                      : series->started_at_ms;
}

/* Sets which part of its stretch a row counts for: from a time on, and until its process ended. */
static void spread(const struct rating *rating, const struct series *series, size_t row,
                   struct window stretch, int64_t from_ms)
{
    const struct piece *piece = rating->piece;
    struct row_use *use = &piece->uses[row];
    int64_t ended_ms = column_value(piece->ended_at_ms, row);
    if (ended_ms != UNKNOWN || column_value(piece->wait_status, row) != UNKNOWN)
        use->flags |= ROW_HAS_ENDED;
    ended_ms = ended_ms == UNKNOWN ? stretch.to_ms : CLAMP(ended_ms, stretch.from_ms + 1, stretch.to_ms);
    if (ended_ms >= rating->window.from_ms &&
        !(rating->precedence && precedence_hides(rating->precedence, piece->source, series, stretch)))
        use->flags |= ROW_COUNTS;
    from_ms = MIN(MAX(from_ms, rating->window.from_ms), ended_ms - 1);
    use->span_ms = stretch.to_ms - from_ms;
    use->over_ms = (int32_t)MIN(stretch.to_ms - ended_ms, INT32_MAX);
    use->flags |= from_ms == stretch.from_ms ? ROW_IS_WHOLE : 0;
}

static void take_share(struct row_use *use, struct window stretch)
{
    double share =
        (double)(use->span_ms - use->over_ms) / (double)(stretch.to_ms - use->over_ms - stretch.from_ms);
    for (int i = 0; i < COUNTER_COUNT; i++)
        use->amount[i] *= share;
    use->children_cpu_ms *= share;
    use->cpu_pct = use->amount[AMOUNT_CPU_MS] / (double)use->span_ms * 100;
}

static void rate_row(const struct rating *rating, struct stream *stream, const struct series *series,
                     size_t row)
{
    const struct piece *piece = rating->piece;
    struct row_use *use = &piece->uses[row];
    int64_t time_ms = piece_time(piece, row), cpu_ms = natural_at(piece->cpu_ms, row);
    bool has_start = stream->has_row || series->started_at_ms != UNKNOWN;
    struct window stretch = {stream->has_row ? stream->time_ms + clock_step_ms(piece, stream, row)
                             : has_start     ? MIN(start_by_clock_of(piece, series, row), time_ms - 1)
                                             : time_ms - 1,
                             time_ms};
    /* After the clock is set back, rows are not in the order in which they were read. */
    if (stretch.from_ms >= time_ms)
        return;
    spread(rating, series, row, stretch,
           stream->has_row ? stretch.from_ms : first_row_counts_from(rating, series, row, stretch.from_ms));
    double seen[COUNTER_COUNT];
    for (int i = 0; i < COUNTER_COUNT; i++)
        seen[i] = (double)MAX(0, natural_at(piece->seen[i], row) - MAX(0, stream->seen[i]));
    use->known = inherited_gains(rating, stream, series, row, use->amount) | KNOWN_AMOUNT(AMOUNT_CPU_MS);
    if (use->flags & ROW_COUNTS && rating->precedence)
        precedence_deduct_runs(rating->precedence, rating->streams, series, stretch, seen, use->amount);
    use->children_cpu_ms = use->amount[AMOUNT_CPU_MS];
    use->amount[AMOUNT_CPU_MS] += (double)MAX(0, cpu_ms - stream->cpu_ms);
    take_share(use, stretch);
    use->cpu_pct = has_start ? use->cpu_pct : 0;
    use->known |= has_start ? KNOWN_LEVEL(LEVEL_CPU_PCT) : 0;
    use->flags |= flags_of(piece, stream, row, use->flags & ROW_IS_WHOLE);

    stream->has_row = true;
    stream->has_ended = use->flags & ROW_HAS_ENDED;
    stream->time_ms = time_ms;
    stream->booted_at_ms = column_value(piece->booted_at_ms, row);
    stream->cpu_ms = MAX(stream->cpu_ms, cpu_ms);
}

/* A sum's row needs no other. */
static void rate_sum(const struct rating *rating, const struct series *series, size_t row)
{
    const struct piece *piece = rating->piece;
    struct row_use *use = &piece->uses[row];
    int64_t time_ms = piece_time(piece, row);
    struct window stretch = {time_ms - CLAMP(column_value(piece->elapsed_ms, row), 1, MAX(1, time_ms)),
                             time_ms};
    spread(rating, series, row, stretch, first_row_counts_from(rating, series, row, stretch.from_ms));
    for (int i = 0; i < COUNTER_COUNT; i++) {
        int64_t amount = column_value(i == AMOUNT_CPU_MS ? piece->cpu_ms : piece->inherited[i], row);
        use->amount[i] = (double)MAX(0, amount);
        if (amount >= 0)
            use->known |= (uint16_t)KNOWN_AMOUNT(i);
    }
    take_share(use, stretch);
    use->known |= KNOWN_LEVEL(LEVEL_CPU_PCT);
    use->flags |= ROW_BEGINS_STREAM | (natural_at(piece->joined, row) > 0 || use->flags & ROW_HAS_ENDED ||
                                               rating->counts_from_start
                                           ? ROW_HAS_HIGH_WATER
                                           : 0);
}

static void rate_rows(void *context, struct stream *stream, const struct series *series, size_t first_row,
                      size_t end_row)
{
    const struct rating *rating = context;
    for (size_t row = first_row; row < end_row; row++) {
        int64_t time_ms = piece_time(rating->piece, row);
        if (time_ms < rating->part.from_ms || time_ms > rating->part.to_ms)
            continue;
        if (series->is_sum)
            rate_sum(rating, series, row);
        else if (!stream->has_row || time_ms > stream->time_ms)
            rate_row(rating, stream, series, row);
    }
}

void rates_of_own(struct rating *rating)
{
    streams_walk(rating->streams, rating->piece, rate_rows, rating);
}
