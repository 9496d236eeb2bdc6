#include "base/times.h"

#include <inttypes.h>
#include <time.h>

int64_t time_now(void)
{
    return g_get_real_time() / 1000;
}

int64_t time_monotonic(void)
{
    return g_get_monotonic_time() / 1000;
}

static bool read_digits(struct cursor *in, size_t count, int64_t highest, int64_t *value)
{
    if (cursor_left(*in) < count || !parse_natural(cursor_over(in->at, count), value) || *value > highest)
        return false;
    in->at += count;
    return true;
}

static bool read_date(struct cursor *in, int64_t *time_ms)
{
    enum {
        JULIAN_DAY_OF_1970 = 719163
    };
    int64_t year = 0, month = 0, day = 0;
    if (!read_digits(in, 4, 9999, &year) || !cursor_char(in, '-') || !read_digits(in, 2, 12, &month) ||
        !cursor_char(in, '-') || !read_digits(in, 2, 31, &day) ||
        !g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year))
        return false;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, (GDateDay)day, (GDateMonth)month, (GDateYear)year);
    *time_ms = ((int64_t)g_date_get_julian(&date) - JULIAN_DAY_OF_1970) * DAY_MS;
    return true;
}

static bool read_clock(struct cursor *in, int64_t *since_midnight_ms)
{
    int64_t hour = 0, minute = 0, second_micro = 0;
    if (!read_digits(in, 2, 23, &hour) || !cursor_char(in, ':') || !read_digits(in, 2, 59, &minute))
        return false;
    if (cursor_char(in, ':')) {
        struct cursor peek = *in;
        int64_t second = 0;
        if (!read_digits(&peek, 2, 60, &second) || cursor_at_digit(peek) || !cursor_micro(in, &second_micro))
            return false;
    }
    *since_midnight_ms = hour * HOUR_MS + minute * MINUTE_MS + second_micro / 1000;
    return true;
}

static bool read_offset(struct cursor *in, int64_t *offset_ms)
{
    *offset_ms = 0;
    if (cursor_done(*in) || cursor_char(in, 'Z') || cursor_char(in, 'z'))
        return true;
    bool west = cursor_char(in, '-');
    int64_t hours = 0, minutes = 0;
    if ((!west && !cursor_char(in, '+')) || !read_digits(in, 2, 23, &hours))
        return false;
    cursor_char(in, ':');
    if (!read_digits(in, 2, 59, &minutes))
        return false;
    *offset_ms = (west ? -1 : 1) * (hours * HOUR_MS + minutes * MINUTE_MS);
    return true;
}

bool time_parse(struct cursor text, int64_t *time_ms)
{
    int64_t date_ms = 0, clock_ms = 0, offset_ms = 0;
    if (!read_date(&text, &date_ms) ||
        !(cursor_char(&text, 'T') || cursor_char(&text, 't') || cursor_char(&text, ' ')) ||
        !read_clock(&text, &clock_ms) || !read_offset(&text, &offset_ms) || !cursor_done(text))
        return false;
    *time_ms = date_ms + clock_ms - offset_ms;
    return *time_ms >= 0 && *time_ms <= TIME_MAX_MS;
}

static bool parse_day(const char *text, int64_t now_ms, int64_t *day_ms)
{
    bool yesterday = g_ascii_strcasecmp(text, "yesterday") == 0;
    if (yesterday || g_ascii_strcasecmp(text, "today") == 0) {
        *day_ms = time_floor(now_ms, DAY_MS) - (yesterday ? DAY_MS : 0);
        return true;
    }
    struct cursor in = cursor_of(text);
    return read_date(&in, day_ms) && cursor_done(in);
}

bool time_parse_typed(const char *text, enum window_end end, int64_t now_ms, int64_t *time_ms)
{
    int64_t value = 0;
    if (g_ascii_strcasecmp(text, "now") == 0)
        *time_ms = now_ms;
    else if (parse_day(text, now_ms, &value))
        *time_ms = MAX(0, end == WINDOW_END ? value + DAY_MS - 1 : value);
    /* A bare number could be a year, a date or seconds. */
    else if (!parse_micro(cursor_of(text), &value) && duration_parse(cursor_of(text), &value))
        *time_ms = MAX(0, now_ms - value);
    else
        return time_parse(cursor_of(text), time_ms);
    return true;
}

static int64_t read_duration_unit(struct cursor *in)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {
        {"ms", 1},      {"min", MINUTE_MS}, {"s", SECOND_MS}, {"m", MINUTE_MS},
        {"h", HOUR_MS}, {"d", DAY_MS},      {"w", WEEK_MS},   {"y", 365 * DAY_MS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (cursor_literal(in, units[i].name))
            return units[i].ms;
    return 0;
}

bool duration_parse(struct cursor text, int64_t *duration_ms)
{
    double total_ms = 0;
    const char *start = text.at;
    do {
        bool first = text.at == start;
        int64_t count_micro = 0;
        if (!cursor_micro(&text, &count_micro))
            return false;
        int64_t unit_ms = first && cursor_done(text) ? SECOND_MS : read_duration_unit(&text);
        if (unit_ms == 0)
            return false;
        total_ms += (double)count_micro * (double)unit_ms / MICRO;
    } while (!cursor_done(text));
    if (total_ms > (double)TIME_MAX_MS)
        return false;
    *duration_ms = (int64_t)total_ms;
    return true;
}

void time_append(GString *out, const char *format, int64_t time_ms)
{
    time_t seconds = (time_t)(time_floor(time_ms, SECOND_MS) / SECOND_MS);
    struct tm parts;
    char text[64];
    if (gmtime_r(&seconds, &parts))
        g_string_append_len(out, text, (gssize)strftime(text, sizeof text, format, &parts));
}

void time_append_iso(GString *out, int64_t time_ms)
{
    time_append(out, "%Y-%m-%dT%H:%M:%S", time_ms);
    if (time_ms % SECOND_MS > 0)
        g_string_append_printf(out, ".%03d", (int)(time_ms % SECOND_MS));
    g_string_append_c(out, 'Z');
}

void duration_append(GString *out, int64_t duration_ms)
{
    int64_t seconds = (duration_ms + SECOND_MS / 2) / SECOND_MS;
    int64_t minutes = (duration_ms + MINUTE_MS / 2) / MINUTE_MS;
    int64_t hours = (duration_ms + HOUR_MS / 2) / HOUR_MS;
    if (duration_ms > 0 && duration_ms < SECOND_MS)
        g_string_append_printf(out, "%" PRId64 "ms", duration_ms);
    else if (duration_ms > 0 && seconds < 10)
        g_string_append_printf(out, "%.1fs", (double)duration_ms / SECOND_MS);
    else if (seconds < 60)
        g_string_append_printf(out, "%" PRId64 "s", seconds);
    else if (seconds < 3600)
        g_string_append_printf(out, "%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
    else if (minutes < 1440)
        g_string_append_printf(out, "%" PRId64 "h%02" PRId64 "m", minutes / 60, minutes % 60);
    else
        g_string_append_printf(out, "%" PRId64 "d%02" PRId64 "h", hours / 24, hours % 24);
}

int64_t time_since_boot_us(void)
{
    struct timespec up = {0};
    clock_gettime(CLOCK_BOOTTIME, &up);
    return up.tv_sec * G_USEC_PER_SEC + up.tv_nsec / 1000;
}
