/* The typed values that answers are made of, and their plain text. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum value_type {
    TYPE_TEXT,
    TYPE_INTEGER,
    TYPE_NUMBER,
    TYPE_BOOLEAN,
    TYPE_TIME,     /* integer: milliseconds */
    TYPE_DURATION, /* integer: milliseconds */
    TYPE_GPUS,     /* integer: a bit for each card, or -1 for cards that are not known by number */
    TYPE_HOSTS,
};

enum unit {
    UNIT_NONE,
    UNIT_PERCENT,
    UNIT_RATIO,
    UNIT_BYTES,
    UNIT_KIB,
    UNIT_GIB,
    UNIT_SECONDS,
};

/* How a number becomes text. Filters, sorting and --json use it as it is. */
enum rounding {
    ROUND_UP,
    ROUND_DOWN,
    ROUND_NEAREST,
    ROUND_HUNDREDTHS,
    ROUND_NOT, /* the shortest decimal that reads back as the same binary32 */
};

struct value_kind {
    enum value_type type;
    enum unit unit;
    enum rounding rounding;
};

enum value_state {
    VALUE_UNKNOWN,
    VALUE_KNOWN,
    VALUE_BLANK, /* left out for the sake of a table's looks */
};

/* It borrows its text or names. */
struct value {
    enum value_state state;
    int64_t integer; /* also orders texts that begin with a number */
    double number;
    const char *text;
    const GPtrArray *names;
};

static inline struct value value_of_integer(int64_t integer)
{
    return (struct value){.state = integer == INT64_MIN ? VALUE_UNKNOWN : VALUE_KNOWN, .integer = integer};
}

static inline struct value value_of_number(double number)
{
    return (struct value){.state = isnan(number) ? VALUE_UNKNOWN : VALUE_KNOWN, .number = number};
}

static inline struct value value_of_text(const char *text)
{
    return (struct value){.state = text ? VALUE_KNOWN : VALUE_UNKNOWN, .text = text};
}

static inline struct value value_of_names(const GPtrArray *names)
{
    return (struct value){.state = VALUE_KNOWN, .names = names};
}

/* Unknown values come first. */
int value_compare(enum value_type type, const struct value *left, const struct value *right);

double value_round(double number, enum rounding rounding);
/* How many of its dimension's base unit (byte, second or whole) one of a unit is. */
double unit_scale(enum unit unit);

/* A known value as sonalyze's CSV has it. Texts are appended as they are. */
void value_append(GString *out, struct value_kind kind, const struct value *value);
