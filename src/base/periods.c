#include "base/periods.h"

#include <time.h>

static const char *const names[] = {"whole", "day", "week", "month", "quarter", "year"};

bool period_named(const char *name, enum period *period)
{
    for (*period = PERIOD_YEAR; *period > PERIOD_WHOLE; --*period)
        if (g_ascii_strcasecmp(names[*period], name) == 0)
            return true;
    return false;
}

const char *period_name(enum period period)
{
    return names[period];
}

static struct tm date_of(int64_t time_ms)
{
    struct tm date = {0};
    gmtime_r(&(time_t){time_ms / SECOND_MS}, &date);
    return date;
}

struct window period_around(enum period period, int64_t time_ms)
{
    /* 1970 began on a Thursday. */
    int64_t from_ms = period == PERIOD_WEEK ? time_floor(time_ms + 3 * DAY_MS, WEEK_MS) - 3 * DAY_MS
                                            : time_floor(time_ms, DAY_MS);
    if (period < PERIOD_MONTH)
        return period == PERIOD_WHOLE
                   ? ALL_TIME
                   : (struct window){from_ms, from_ms + (period == PERIOD_WEEK ? WEEK_MS : DAY_MS) - 1};
    int months = period == PERIOD_MONTH ? 1 : period == PERIOD_QUARTER ? 3 : 12;
    struct tm date = date_of(time_ms),
              first = {.tm_year = date.tm_year, .tm_mon = date.tm_mon / months * months, .tm_mday = 1},
              next = first;
    next.tm_mon += months;
    return (struct window){timegm(&first) * SECOND_MS, timegm(&next) * SECOND_MS - 1};
}

const char *period_label(enum period period, int64_t time_ms)
{
    static const char *const formats[] = {"", "%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q", "%Y"};
    g_autoptr(GString) label = g_string_new(NULL);
    time_append(label, formats[period], time_ms);
    if (period == PERIOD_QUARTER)
        g_string_append_c(label, (char)('1' + date_of(time_ms).tm_mon / 3));
    return g_intern_string(label->str);
}

int64_t date_start(int64_t year, int64_t month, int64_t day)
{
    if (year < 1970 || year > 9999 || month < 1 || month > 12 || day < 1 ||
        day > g_date_get_days_in_month((GDateMonth)month, (GDateYear)year))
        return INT64_MIN;
    return timegm(&(struct tm){.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day}) *
           SECOND_MS;
}

int month_named(struct cursor name)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    for (int i = 0; i < 12 && cursor_left(name) >= 3; i++)
        if (cursor_left(name) <= strlen(months[i]) &&
            g_ascii_strncasecmp(name.at, months[i], cursor_left(name)) == 0)
            return i + 1;
    return 0;
}

bool period_parse(const char *text, enum period *period, struct window *window)
{
    int64_t year = 0, month = 0;
    *period = PERIOD_YEAR;
    for (struct cursor rest = cursor_of(text); rest.at += strspn(rest.at, " -/"), !cursor_done(rest);) {
        struct cursor word = rest;
        bool is_quarter = cursor_char(&rest, 'q') || cursor_char(&rest, 'Q');
        int64_t number = 0;
        if (!cursor_natural(&rest, &number)) {
            word.end = rest.at += strcspn(rest.at, " -/");
            number = month_named(word);
        }
        if (!is_quarter && !year && number >= 1970) {
            year = number;
            continue;
        }
        if (month || number < 1 || number > 12)
            return false;
        month = is_quarter ? number * 3 : number;
        *period = is_quarter ? PERIOD_QUARTER : PERIOD_MONTH;
    }
    int64_t time_ms = date_start(year, MAX(month, 1), 1);
    *window = period_around(*period, MAX(0, time_ms));
    return time_ms >= 0;
}
