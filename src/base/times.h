/* Times are milliseconds since 1970 in UTC, and durations are milliseconds. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define WEEK_MS (7 * DAY_MS)

/* The last moment of the year 9999. No stored time is later, or negative. */
#define TIME_MAX_MS INT64_C(253402300799999)

/* Both ends are included. */
struct window {
    int64_t from_ms;
    int64_t to_ms;
};

#define ALL_TIME ((struct window){0, TIME_MAX_MS})

/* Holds nothing, until it is widened. */
#define NO_TIME ((struct window){INT64_MAX, INT64_MIN})

static inline void window_widen(struct window *window, struct window other)
{
    window->from_ms = MIN(window->from_ms, other.from_ms);
    window->to_ms = MAX(window->to_ms, other.to_ms);
}

int64_t time_now(void);
int64_t time_monotonic(void);
/* The clock of processes' births, which is never stepped. */
int64_t time_since_boot_us(void);

static inline int64_t time_floor(int64_t time_ms, int64_t step_ms)
{
    int64_t rest = time_ms % step_ms;
    return time_ms - (rest < 0 ? rest + step_ms : rest);
}

/* RFC 3339. The separator may be a space, and the seconds and the offset may be left out. */
bool time_parse(struct cursor text, int64_t *time_ms);

enum window_end {
    WINDOW_START,
    WINDOW_END,
};

/* What people type for one end of a window: a date, a time, "yesterday", or a duration before now. */
bool time_parse_typed(const char *text, enum window_end end, int64_t now_ms, int64_t *time_ms);

/* Such as "250ms", "0.5s" or "1w2d3h4m". A bare number is seconds. */
bool duration_parse(struct cursor text, int64_t *duration_ms);

/* The format is strftime's, and its result is at most 63 bytes. */
void time_append(GString *out, const char *format, int64_t time_ms);
/* "2024-03-09T20:00:01Z", with milliseconds if there are any. */
void time_append_iso(GString *out, int64_t time_ms);
/* For people: "350ms", "2.4s", "3m05s", "2h10m", "3d04h". */
void duration_append(GString *out, int64_t duration_ms);
