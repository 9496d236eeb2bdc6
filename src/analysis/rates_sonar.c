/* sonalyze's arithmetic, on Sonar's rows. Nothing before the window is looked at. */
#include "analysis/rates.h"
#include "model/commands.h"

#include "import/cut_counter.h"

static void add_io_gains(const struct piece *piece, struct stream *stream, size_t row, struct row_use *use)
{
    for (int i = AMOUNT_READ_BYTES; i <= AMOUNT_WRITTEN_BYTES; i++) {
        int64_t counter = column_value(piece->inherited[i], row);
        if (counter < 0)
            continue;
        use->known |= (uint16_t)KNOWN_AMOUNT(i);
        if (stream->has_row && stream->inherited[i] != UNKNOWN && counter > stream->inherited[i])
            use->amount[i] = (double)(counter - stream->inherited[i]);
        stream->inherited[i] = counter;
    }
}

/* A line that was cut inside its counter must not spoil a rate. False if this row may be such a line. */
static bool pass_over_cuts(const struct piece *piece, struct stream *stream, size_t row)
{
    int64_t time_ms = piece_time(piece, row), cpu_ms = natural_at(piece->cpu_ms, row);
    int64_t life_pct = natural_at(piece->life_pct, row);
    if (stream->has_row && stream->is_doubtful && cpu_ms >= stream->sure_cpu_ms &&
        cpu_ms / 10 >= stream->cpu_ms &&
        (stream->sure_time_ms == UNKNOWN ||
         (double)(cpu_ms - stream->cpu_ms) > likely_most_cpu_ms(life_pct, time_ms - stream->time_ms))) {
        stream->has_row = stream->sure_time_ms != UNKNOWN;
        stream->time_ms = stream->sure_time_ms;
        stream->cpu_ms = stream->sure_cpu_ms;
        stream->is_doubtful = false;
    }
    bool has_no_end = column_value(piece->version, row) == -1;
    if (has_no_end && stream->has_row &&
        cpu_time_may_be_cut(cpu_ms, stream->cpu_ms, life_pct, time_ms - stream->time_ms))
        return false;
    stream->is_doubtful = stream->has_row ? cpu_ms < stream->cpu_ms : has_no_end;
    stream->sure_time_ms = stream->has_row ? stream->time_ms : UNKNOWN;
    stream->sure_cpu_ms = stream->has_row ? stream->cpu_ms : 0;
    return true;
}

static void rate_rows(void *context, struct stream *stream, const struct series *series, size_t first_row,
                      size_t end_row)
{
    const struct rating *rating = context;
    const struct piece *piece = rating->piece;
    int is_session = -1;
    for (size_t row = first_row; row < end_row; row++) {
        int64_t time_ms = piece_time(piece, row);
        if (time_ms < rating->window.from_ms || time_ms < rating->part.from_ms ||
            time_ms > rating->part.to_ms || (stream->has_row && time_ms <= stream->time_ms))
            continue;
        stream->has_row = stream->has_row && time_ms - stream->time_ms <= STREAM_MEMORY_MS;
        if (series->has_cpu_counter && !pass_over_cuts(piece, stream, row))
            continue;
        struct row_use *use = &piece->uses[row];
        struct window stretch = {stream->has_row ? stream->time_ms : time_ms - 1, time_ms};
        double elapsed_ms = stream->has_row ? (double)(time_ms - stream->time_ms) : 0;
        int64_t cpu_ms = natural_at(piece->cpu_ms, row);
        double gain_ms = (double)(cpu_ms - stream->cpu_ms);
        if (!stream->has_row || !series->has_cpu_counter) {
            use->cpu_pct = (double)natural_at(piece->life_pct, row) / MICRO;
            gain_ms = use->cpu_pct / 100 * elapsed_ms;
        } else if (gain_ms > 0) {
            /* Sonar's counter takes in a child's whole time when it ends, which a shell's is mostly made of.
             */
            is_session =
                is_session < 0 ? rating->corrects_shells && is_session_command(series->command) : is_session;
            if (is_session && streams_any_ended(rating->streams, series->user, stretch))
                gain_ms = 0;
            use->cpu_pct = gain_ms / elapsed_ms * 100;
        }
        use->span_ms = (int64_t)elapsed_ms;
        use->amount[AMOUNT_CPU_MS] = gain_ms;
        use->known = KNOWN_LEVEL(LEVEL_CPU_PCT) | KNOWN_AMOUNT(AMOUNT_CPU_MS);
        add_io_gains(piece, stream, row, use);
        bool hidden =
            rating->precedence && precedence_hides(rating->precedence, SOURCE_SONAR, series, stretch);
        use->flags = (gain_ms >= 0 && !hidden ? ROW_COUNTS : 0) | (stream->has_row ? 0 : ROW_BEGINS_STREAM);
        stream->has_row = true;
        stream->time_ms = time_ms;
        stream->cpu_ms = cpu_ms;
    }
}

void rates_of_sonar(struct rating *rating)
{
    streams_walk(rating->streams, rating->piece, rate_rows, rating);
}
