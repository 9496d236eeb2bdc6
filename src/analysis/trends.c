#include "analysis/trends.h"

#define IDLE_GPU_PCT 1
#define MUCH_BYTES_PER_MS ((1 << 20) / 1000.0)

static void follow_memory(struct trends *trends, struct memory_mark now, int64_t span_ms)
{
    bool has_stalled = now.time_ms - trends->top.time_ms > MAX(3 * span_ms, trends_rise_ms(trends) / 4);
    if (!trends->rise_from_ms || now.kib < trends->top.kib * 0.95 ||
        (now.kib <= trends->top.kib && has_stalled)) {
        trends->rise_from_ms = now.time_ms;
        trends->top = trends->older = trends->newer = now;
    } else if (now.kib > trends->top.kib) {
        trends->top = now;
    }
    if (3 * (trends->top.time_ms - trends->newer.time_ms) > trends_rise_ms(trends)) {
        trends->older = trends->newer;
        trends->newer = trends->top;
    }
}

void trends_add(struct trends *trends, const struct point *point)
{
    if (point->known & KNOWN_LEVEL(LEVEL_RESIDENT_KIB) && point->processes > 0)
        follow_memory(trends, (struct memory_mark){point->time_ms, floor(point->level[LEVEL_RESIDENT_KIB])},
                      point->span_ms);
    /* A stretch in which the cards could not be read is not one in which they were idle. */
    if (point->level[LEVEL_GPU_PCT] >= IDLE_GPU_PCT ||
        (trends->gpu_busy_ms && !(point->known & KNOWN_LEVEL(LEVEL_GPU_PCT))))
        trends->gpu_busy_ms = point->time_ms;
    else if (trends->gpu_busy_ms)
        trends->gpu_idle_ms = MAX(trends->gpu_idle_ms, point->time_ms - trends->gpu_busy_ms);
    if (point->amount[AMOUNT_READ_BYTES] + point->amount[AMOUNT_WRITTEN_BYTES] >=
        MUCH_BYTES_PER_MS * (double)point->span_ms)
        trends->io_ms += point->span_ms;
}

double trends_rise_kib_per_ms(const struct trends *trends)
{
    int64_t span_ms = trends->top.time_ms - trends->older.time_ms;
    return span_ms > 0 ? (trends->top.kib - trends->older.kib) / (double)span_ms : 0;
}
