/* The calendar's periods, in UTC. Weeks begin on Monday. */
#pragma once

#include "base/times.h"

enum period {
    PERIOD_WHOLE, /* all time is one */
    PERIOD_DAY,
    PERIOD_WEEK,
    PERIOD_MONTH,
    PERIOD_QUARTER,
    PERIOD_YEAR,
};

/* "day" to "year". */
bool period_named(const char *name, enum period *period);
const char *period_name(enum period period);

struct window period_around(enum period period, int64_t time_ms);
/* "2025-03-01", "2025-W09", "2025-03", "2025-Q1" or "2025". It is interned. */
const char *period_label(enum period period, int64_t time_ms);
/* A year, a quarter or a month, as people write them: "2025", "2025-Q1", "q1 2025", "2025-03", "March 2025".
 */
bool period_parse(const char *text, enum period *period, struct window *window);
#define PERIOD_FORMS "a year, a quarter or a month, such as 2025-Q1 or 2025-03"

/* UNKNOWN, as INT64_MIN, if there is no such day from 1970 on. */
int64_t date_start(int64_t year, int64_t month, int64_t day);
/* From 1 for an English name of at least three letters, or 0. */
int month_named(struct cursor name);
