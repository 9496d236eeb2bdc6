/* Numbers and dates as spreadsheets of many countries write them. */
#include "import/sheet_private.h"

#include "base/periods.h"

#include <math.h>

#define DIGITS "0123456789"

/* Without what can only group thousands: blanks, narrow ones and apostrophes. The caller frees it. */
static char *without_grouping(const char *text)
{
    GString *plain = g_string_new(NULL);
    for (struct cursor rest = cursor_of(text); !cursor_done(rest);)
        if (!cursor_char(&rest, ' ') && !cursor_char(&rest, '\'') && !cursor_literal(&rest, "\u202f") &&
            !cursor_literal(&rest, "\u2019"))
            g_string_append_c(plain, *rest.at++);
    return g_string_free(plain, FALSE);
}

/* The decimal mark that a number implies, or 0 if it leaves that open, as "1,500" does. */
static char implied_mark(const char *plain)
{
    const char *first = strpbrk(plain, ".,"), *last = first;
    for (const char *at = first; at; at = strpbrk(at + 1, ".,"))
        last = at;
    if (!first || plain[strspn(plain, DIGITS ".,eE+")])
        return 0;
    if (first != last && *first == *last)
        return *first == '.' ? ',' : '.';
    bool may_group = first == last && strspn(last + 1, DIGITS) == 3 && !last[4] && *plain != '0' &&
                     first > plain && first - plain <= 3;
    return (char)(may_group ? 0 : *last);
}

struct date {
    int64_t parts[3];
    bool begins_with_year;
    int named_month; /* its place from 1, if it is a name */
    char separator;
};

/* Three parts, and then perhaps a time of day. */
static bool split_date(const char *text, struct date *date)
{
    struct cursor rest = cursor_of(text);
    *date =
        (struct date){.begins_with_year = strspn(text, DIGITS) >= 4, .separator = text[strspn(text, DIGITS)]};
    if (strspn(text, DIGITS) == 8 && parse_natural(rest, &date->parts[2])) {
        *date = (struct date){
            {date->parts[2] / 10000, date->parts[2] / 100 % 100, date->parts[2] % 100}, true, 0, 0};
        return true;
    }
    for (int i = 0; i < 3; i++) {
        rest.at += i ? strspn(rest.at, " ./-,") : 0;
        if (cursor_natural(&rest, &date->parts[i])) {
            (void)(cursor_literal(&rest, "st") || cursor_literal(&rest, "nd") ||
                   cursor_literal(&rest, "rd") || cursor_literal(&rest, "th"));
            continue;
        }
        size_t length = strcspn(rest.at, " ./-," DIGITS);
        if (i == 2 || date->named_month || !(date->parts[i] = month_named(cursor_over(rest.at, length))))
            return false;
        date->named_month = i + 1;
        rest.at += length;
    }
    return cursor_done(rest) || (strchr(" T", *rest.at) && strchr(rest.at, ':'));
}

/* As day_place in struct sheet. No country writes the month first with dots. */
static int implied_day_place(const struct date *date)
{
    if (date->named_month)
        return 3 - date->named_month;
    return date->parts[0] > 12 ? 1 : date->parts[1] > 12 ? 2 : date->separator == '.';
}

static void learn_from_all_cells(struct sheet *sheet)
{
    unsigned marks = 0, orders = 0;
    for (guint row = 0; row < sheet->rows->len; row++) {
        for (int column = 0; column < sheet->column_count; column++) {
            struct date date;
            const char *text = sheet_text(sheet, row, column);
            bool is_date =
                split_date(text, &date) &&
                date_start(2000, 1,
                           date.begins_with_year ? date.parts[2] : MAX(date.parts[0], date.parts[1])) >= 0 &&
                !strchr(text, ' ');
            g_autofree char *plain = without_grouping(text);
            orders |= is_date && !date.begins_with_year && !date.named_month
                          ? (unsigned)implied_day_place(&date)
                          : 0;
            marks |= is_date || !implied_mark(plain) ? 0 : implied_mark(plain) == '.' ? 1 : 2;
        }
    }
    sheet->decimal_mark = "\0.,"[marks];
    sheet->day_place = (int)(orders % 3);
    sheet->has_learnt = true;
}

bool sheet_number(struct sheet *sheet, guint row, int column, double *number, GError **error)
{
    g_autofree char *plain = without_grouping(sheet_text(sheet, row, column));
    if (!*plain || strcmp(plain, "-") == 0)
        return true;
    bool is_open = !implied_mark(plain) && strpbrk(plain, ".,") && !plain[strspn(plain, DIGITS ".,")];
    if (is_open && !sheet->has_learnt)
        learn_from_all_cells(sheet);
    int mark = is_open ? sheet->decimal_mark : implied_mark(plain);
    if (is_open && !mark)
        return sheet_fail(sheet, row, column,
                          "could have thousands or decimals; write it without a separator of thousands, or "
                          "with two decimals",
                          error);
    g_autoptr(GString) digits = g_string_new(NULL);
    for (const char *at = plain; *at; at++)
        if (*at == mark || !mark || !strchr(".,", *at) || strspn(at + 1, DIGITS) != 3)
            g_string_append_c(digits, (char)(*at == mark ? '.' : *at == '.' ? ',' : *at));
    char *end = NULL;
    *number = g_ascii_strtod(digits->str, &end);
    return (!*end && g_ascii_isdigit(*plain) && !strpbrk(plain, "xX") && *number < 1e15) ||
           sheet_fail(sheet, row, column, "is no number such as 1500 or 2.5", error);
}

bool sheet_date(struct sheet *sheet, guint row, int column, int64_t *time_ms, GError **error)
{
    const char *text = sheet_text(sheet, row, column);
    struct date date;
    if (!*text)
        return true;
    if (!split_date(text, &date))
        return sheet_fail(sheet, row, column, "is no date such as 2025-03-31", error);
    if (!date.begins_with_year && !date.named_month && date.separator == '-' && date.parts[2] < 100)
        return sheet_fail(sheet, row, column, "could have the year first or last; write it as 2025-03-31",
                          error);
    int place = date.begins_with_year || date.parts[0] == date.parts[1] ? 1 : implied_day_place(&date);
    if (!place && !sheet->has_learnt)
        learn_from_all_cells(sheet);
    place = place ? place : sheet->day_place;
    if (!place)
        return sheet_fail(sheet, row, column, "could have the day or the month first; write it as 2025-03-31",
                          error);
    *time_ms = date.begins_with_year ? date_start(date.parts[0], date.parts[1], date.parts[2])
                                     : date_start(date.parts[2] + (date.parts[2] < 100 ? 2000 : 0),
                                                  date.parts[2 - place], date.parts[place - 1]);
    return *time_ms >= 0 || sheet_fail(sheet, row, column, "is no day of the calendar", error);
}
