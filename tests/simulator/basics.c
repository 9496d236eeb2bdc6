/* Errors, times and random numbers. */
#include "simulate.h"

_Noreturn void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("simulate: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(1);
}

i64 min(i64 a, i64 b)
{
    return a < b ? a : b;
}
i64 max(i64 a, i64 b)
{
    return a > b ? a : b;
}
i64 clamp(i64 x, i64 low, i64 high)
{
    return max(low, min(x, high));
}

/* Makes room for one more item. Capacity is the next power of two. */
void *grow(void *items, int count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    items = realloc(items, item_size * (size_t)max(1, 2LL * count));
    if (!items)
        die("out of memory");
    return items;
}

Text format_time(i64 when, const char *format)
{
    Text text;
    struct tm parts;
    time_t seconds = (time_t)when;
    strftime(text.s, sizeof text.s, format, gmtime_r(&seconds, &parts));
    return text;
}

Text timestamp(i64 when)
{
    return format_time(when, "%Y-%m-%dT%H:%M:%SZ");
}

u64 random_state;

/* The SplitMix64 finalizer. */
u64 scramble(u64 x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

/* Uniform, both ends included. */
i64 between(i64 low, i64 high)
{
    random_state += 0x9e3779b97f4a7c15ULL;
    return low + (i64)(scramble(random_state) % (u64)(high - low + 1));
}

bool chance(int percent)
{
    return between(0, 99) < percent;
}

/* Bell-shaped around zero, never beyond the limit. */
i64 noise(i64 limit)
{
    i64 sum = 0;
    for (int i = 0; i < 3; i++)
        sum += between(-limit, limit);
    return sum / 3;
}

/* A Pareto-like tail: the scale keeps doubling with the given probability. */
i64 heavy_tail(i64 scale, int doubling_percent, i64 limit)
{
    while (scale < limit && chance(doubling_percent))
        scale *= 2;
    return min(between(scale, 2 * scale), limit);
}

/* Rank r of 0..n-1 is drawn with weight 1/(r+1). */
int zipf(int n)
{
    enum {
        UNIT = 1000000
    };
    i64 total = 0;
    for (int rank = 0; rank < n; rank++)
        total += UNIT / (rank + 1);
    i64 point = between(0, total - 1);
    int rank = 0;
    while ((point -= UNIT / (rank + 1)) >= 0)
        rank++;
    return rank;
}
