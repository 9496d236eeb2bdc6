#include "model/summary_codec.h"

#include <math.h>

void put_signed(GByteArray *out, int64_t value)
{
    /* UNKNOWN is common, and would take the most bytes. */
    wire_put_varint(out, ((uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0)) + 1);
}

int64_t read_signed(struct wire *in)
{
    uint64_t code = wire_varint(in) - 1;
    return (int64_t)(code >> 1 ^ (0 - (code & 1)));
}

void put_text(GByteArray *out, const char *text)
{
    g_byte_array_append(out, (const uint8_t *)text, (guint)strlen(text) + 1);
}

const char *read_text(struct wire *in)
{
    const uint8_t *start = in->at,
                  *end = in->at < in->end ? memchr(start, '\0', (size_t)(in->end - start)) : NULL;
    in->failed |= !end;
    in->at = end ? end + 1 : in->end;
    return end ? (const char *)start : "";
}

/* Most are whole numbers, which go as varints. The rest keep all their bits. */
void put_double(GByteArray *out, double value)
{
    bool is_whole = value >= 0 && value < 9e15 && value == floor(value);
    wire_put_varint(out, is_whole ? (uint64_t)value + 1 : 0);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits = GUINT64_TO_LE(bits);
    if (!is_whole)
        g_byte_array_append(out, (const uint8_t *)&bits, sizeof bits);
}

double read_double(struct wire *in)
{
    uint64_t code = wire_varint(in);
    if (code > 0)
        return (double)(code - 1);
    if ((in->failed |= in->end - in->at < (ptrdiff_t)sizeof code))
        return 0;
    memcpy(&code, in->at, sizeof code);
    in->at += sizeof code;
    code = GUINT64_FROM_LE(code);
    double value = 0;
    memcpy(&value, &code, sizeof value);
    return value;
}

/* The kernel's mark gives a peak of memory even to a job that no sample saw. */
static bool has_peak(const struct totals *totals, enum level level)
{
    return totals->known & KNOWN_LEVEL(level) || level == LEVEL_RESIDENT_KIB;
}

void totals_put(GByteArray *out, const struct totals *totals, int64_t base_ms)
{
    wire_put_varint(out, totals->samples);
    put_signed(out, totals->start_ms - base_ms);
    put_signed(out, totals->end_ms - base_ms);
    put_signed(out, totals->gpu_set);
    wire_put_varint(out,
                    (uint64_t)totals->known << 2 | (uint64_t)totals->uses_verbs << 1 | totals->gpu_failing);
    put_double(out, totals->covered_ms);
    for (enum level i = 0; i < LEVEL_COUNT; i++) {
        if (totals->known & KNOWN_LEVEL(i)) {
            put_double(out, totals->weight[i]);
            put_double(out, totals->sum[i]);
        }
        if (has_peak(totals, i))
            put_double(out, fmax(0, totals_peak(totals, i)));
    }
    for (int i = 0; i < AMOUNT_COUNT; i++)
        if (totals->known & KNOWN_AMOUNT(i))
            put_double(out, totals->amount[i]);
}

static int64_t read_time(struct wire *in, int64_t base_ms)
{
    int64_t distance_ms = read_signed(in);
    return base_ms + CLAMP(distance_ms, -TIME_MAX_MS, TIME_MAX_MS);
}

void totals_read(struct wire *in, struct totals *totals, int64_t base_ms)
{
    *totals = (struct totals){.samples = wire_varint(in)};
    totals->start_ms = read_time(in, base_ms);
    totals->end_ms = read_time(in, base_ms);
    totals->gpu_set = read_signed(in);
    uint64_t flags = wire_varint(in);
    totals->known = (uint32_t)(flags >> 2);
    totals->uses_verbs = flags & 2;
    totals->gpu_failing = flags & 1;
    totals->covered_ms = read_double(in);
    for (enum level i = 0; i < LEVEL_COUNT; i++) {
        if (totals->known & KNOWN_LEVEL(i)) {
            totals->weight[i] = read_double(in);
            totals->sum[i] = read_double(in);
        }
        totals->peak[i] = has_peak(totals, i) ? read_double(in) : 0;
    }
    for (int i = 0; i < AMOUNT_COUNT; i++)
        totals->amount[i] = totals->known & KNOWN_AMOUNT(i) ? read_double(in) : 0;
}
