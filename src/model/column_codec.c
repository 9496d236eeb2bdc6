#include "model/column_codec.h"

#include "model/wire.h"

#include <string.h>

/* Arithmetic is unsigned throughout, so that it wraps and every 64-bit value survives. */

enum prediction {
    PREDICT_SAME = 0, /* the last value: suits levels, such as memory */
    PREDICT_RATE = 1, /* the last value plus its gain: suits counters, such as CPU time */
};

/* A series' first value is predicted from the first value of the series before it. */
struct predictor {
    uint64_t rate_mask; /* all ones for PREDICT_RATE */
    uint64_t series_first;
    uint64_t last;
    uint64_t gain;
    bool at_first;
};

static inline void predictor_begin_series(struct predictor *predictor)
{
    predictor->last = predictor->series_first;
    predictor->gain = 0;
    predictor->at_first = true;
}

static inline uint64_t predictor_guess(const struct predictor *predictor)
{
    return predictor->last + (predictor->gain & predictor->rate_mask);
}

static inline void predictor_learn(struct predictor *predictor, uint64_t value)
{
    if (G_UNLIKELY(predictor->at_first))
        predictor->series_first = value;
    else
        predictor->gain = value - predictor->last;
    predictor->last = value;
    predictor->at_first = false;
}

static inline uint64_t zigzag(uint64_t value)
{
    return (value << 1) ^ (0 - (value >> 63));
}

static inline uint64_t unzigzag(uint64_t value)
{
    return (value >> 1) ^ (0 - (value & 1));
}

/* Memory comes in pages and Sonar's CPU time in seconds. Zero means that every known value is zero. */
static uint64_t common_divisor(const int64_t *values, size_t count)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < count && divisor != 1; i++) {
        if (values[i] == UNKNOWN || (i > 0 && values[i] == values[i - 1]))
            continue;
        uint64_t larger = (uint64_t)ABS(values[i]), smaller = divisor;
        while (smaller != 0) {
            uint64_t rest = larger % smaller;
            larger = smaller;
            smaller = rest;
        }
        divisor = larger;
    }
    return divisor;
}

/* The lengths of the runs of known and unknown values in turn. A last known run is left out. */
static void put_gaps(GByteArray *out, const int64_t *values, size_t count)
{
    size_t gap_count = 0;
    for (size_t i = 0; i < count; i++)
        gap_count += values[i] == UNKNOWN && (i == 0 || values[i - 1] != UNKNOWN);
    wire_put_varint(out, gap_count);
    size_t at = 0;
    for (size_t run = 0; run < 2 * gap_count; run++) {
        size_t start = at;
        while (at < count && (values[at] == UNKNOWN) == (run % 2 == 1))
            at++;
        wire_put_varint(out, at - start);
    }
}

/* The errors of both predictions, of which the caller keeps the smaller. */
struct errors {
    uint64_t *values[2];
    uint64_t bits[2];
    size_t count;
};

static void find_errors(struct errors *errors, const int64_t *values, size_t count, const int64_t *starts,
                        uint64_t divisor)
{
    struct predictor predictor = {.rate_mask = UINT64_MAX};
    for (size_t i = 0; i < count;) {
        predictor_begin_series(&predictor);
        for (size_t end = starts ? (size_t) * ++starts : count; i < end; i++) {
            if (values[i] == UNKNOWN)
                continue;
            uint64_t value = (uint64_t)(divisor == 1 ? values[i] : values[i] / (int64_t)divisor);
            uint64_t same = zigzag(value - predictor.last),
                     rate = zigzag(value - predictor_guess(&predictor));
            errors->values[PREDICT_SAME][errors->count] = same;
            errors->values[PREDICT_RATE][errors->count++] = rate;
            errors->bits[PREDICT_SAME] += g_bit_storage(same);
            errors->bits[PREDICT_RATE] += g_bit_storage(rate);
            predictor_learn(&predictor, value);
        }
    }
}

static void put_errors(GByteArray *out, const int64_t *values, size_t count, const int64_t *starts,
                       uint64_t divisor)
{
    g_autofree uint64_t *both = g_new(uint64_t, 2 * count);
    struct errors errors = {.values = {both, both + count}};
    find_errors(&errors, values, count, starts, divisor);
    enum prediction best =
        errors.bits[PREDICT_RATE] < errors.bits[PREDICT_SAME] ? PREDICT_RATE : PREDICT_SAME;
    wire_put_varint(out, best);

    guint start = out->len;
    g_byte_array_set_size(out, (guint)(start + errors.bits[best] / 7 + errors.count));
    uint8_t *at = out->data + start;
    for (size_t i = 0; i < errors.count; i++)
        at = varint_write(at, errors.values[best][i]);
    g_byte_array_set_size(out, (guint)(at - out->data));
}

void column_pack(GByteArray *out, const int64_t *values, size_t count, const int64_t *starts)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    put_gaps(plain, values, count);
    uint64_t divisor = common_divisor(values, count);
    wire_put_varint(plain, divisor);
    if (divisor != 0)
        put_errors(plain, values, count, starts, divisor);
    wire_put_section(out, plain->data, plain->len);
}

static void read_gaps(struct wire *in, size_t gaps, int64_t *values, size_t count)
{
    for (size_t at = 0; gaps > 0 && !in->failed; gaps--) {
        at += wire_bounded(in, count - at);
        for (size_t end = at + wire_bounded(in, count - at); at < end; at++)
            values[at] = UNKNOWN;
    }
}

/* What read_errors() does, for the usual column without gaps. Scans spend most of their time here. */
static void read_errors_without_gaps(struct wire *source, int64_t *values, size_t count,
                                     const int64_t *starts, uint64_t divisor)
{
    uint64_t rate_mask = wire_bounded(source, PREDICT_RATE) ? UINT64_MAX : 0, series_first = 0;
    struct wire in = *source; /* a copy stays in registers */
    for (size_t i = 0; i < count;) {
        uint64_t value = series_first += unzigzag(wire_varint(&in)), gain = 0;
        values[i++] = (int64_t)(value * divisor);
        for (size_t end = starts ? (size_t) * ++starts : count; i < end; i++) {
            gain = (gain & rate_mask) + unzigzag(wire_varint(&in));
            value += gain;
            values[i] = (int64_t)(value * divisor);
        }
    }
    *source = in;
}

static void read_errors(struct wire *in, int64_t *values, size_t count, const int64_t *starts,
                        uint64_t divisor)
{
    struct predictor predictor = {.rate_mask = wire_bounded(in, PREDICT_RATE) ? UINT64_MAX : 0};
    for (size_t i = 0; i < count;) {
        predictor_begin_series(&predictor);
        for (size_t end = starts ? (size_t) * ++starts : count; i < end; i++) {
            if (values[i] == UNKNOWN)
                continue;
            uint64_t value = predictor_guess(&predictor) + unzigzag(wire_varint(in));
            predictor_learn(&predictor, value);
            values[i] = (int64_t)(value * divisor);
        }
    }
}

int64_t *column_unpack(struct section section, size_t count, const int64_t *starts)
{
    /* At worst a value has a gap's two lengths beside it. */
    if (section.full_length > (count + 1) * 3 * VARINT_MAX_BYTES)
        return NULL;
    g_autofree uint8_t *plain = section_expand(section);
    if (!plain)
        return NULL;
    struct wire in = {plain, plain + section.full_length, false};
    size_t gaps = wire_bounded(&in, count);
    g_autofree int64_t *values = gaps > 0 ? g_new0(int64_t, count) : g_new(int64_t, count);
    read_gaps(&in, gaps, values, count);
    uint64_t divisor = wire_varint(&in);
    if (divisor != 0)
        (gaps > 0 ? read_errors : read_errors_without_gaps)(&in, values, count, starts, divisor);
    else if (gaps == 0 && count > 0)
        memset(values, 0, count * sizeof *values);
    return in.failed || in.at != in.end ? NULL : g_steal_pointer(&values);
}
