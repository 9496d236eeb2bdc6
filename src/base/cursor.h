/* The checked cursor that all text parsers share. A failed read leaves the cursor where it was. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Fractions are kept as whole millionths. */
#define MICRO 1000000

struct cursor {
    const char *at;
    const char *end;
};

static inline struct cursor cursor_over(const char *text, size_t length)
{
    return (struct cursor){text, text + length};
}

static inline struct cursor cursor_of(const char *text)
{
    return cursor_over(text, strlen(text));
}

static inline size_t cursor_left(struct cursor in)
{
    return (size_t)(in.end - in.at);
}

static inline bool cursor_done(struct cursor in)
{
    return in.at == in.end;
}

static inline bool cursor_equals(struct cursor in, const char *text)
{
    size_t length = strlen(text);
    return cursor_left(in) == length && memcmp(in.at, text, length) == 0;
}

static inline bool cursor_at_digit(struct cursor in)
{
    return in.at < in.end && *in.at >= '0' && *in.at <= '9';
}

static inline bool cursor_char(struct cursor *in, char wanted)
{
    if (in->at == in->end || *in->at != wanted)
        return false;
    in->at++;
    return true;
}

static inline bool cursor_literal(struct cursor *in, const char *text)
{
    size_t length = strlen(text);
    if (cursor_left(*in) < length || memcmp(in->at, text, length) != 0)
        return false;
    in->at += length;
    return true;
}

static inline void cursor_skip_blanks(struct cursor *in)
{
    while (in->at < in->end && (*in->at == ' ' || *in->at == '\t'))
        in->at++;
}

/* The text up to the next separator, which is consumed, or else to the end. */
static inline struct cursor cursor_until(struct cursor *in, char separator)
{
    const char *found = memchr(in->at, separator, cursor_left(*in));
    struct cursor piece = {in->at, found ? found : in->end};
    in->at = found ? found + 1 : in->end;
    return piece;
}

/* Moves past the next occurrence of text. */
static inline bool cursor_find(struct cursor *in, const char *text)
{
    const char *found = memmem(in->at, cursor_left(*in), text, strlen(text));
    if (found)
        in->at = found + strlen(text);
    return found != NULL;
}

/* Decimal digits with no sign, up to INT64_MAX. */
static inline bool cursor_natural(struct cursor *in, int64_t *value)
{
    struct cursor rest = *in;
    int64_t sum = 0;
    for (; cursor_at_digit(rest); rest.at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *rest.at - '0', &sum))
            return false;
    if (rest.at == in->at)
        return false;
    *in = rest;
    *value = sum;
    return true;
}

static inline bool cursor_integer(struct cursor *in, int64_t *value)
{
    struct cursor rest = *in;
    bool negative = cursor_char(&rest, '-');
    if (!cursor_natural(&rest, value))
        return false;
    *value = negative ? -*value : *value;
    *in = rest;
    return true;
}

/* digits[.digits] in millionths; further digits are cut off. */
static inline bool cursor_micro(struct cursor *in, int64_t *value)
{
    struct cursor rest = *in;
    int64_t whole = 0;
    if (!cursor_natural(&rest, &whole) || whole >= INT64_MAX / MICRO)
        return false;
    *value = whole * MICRO;
    if (cursor_char(&rest, '.'))
        for (int64_t place = MICRO / 10; cursor_at_digit(rest); place /= 10)
            *value += place * (*rest.at++ - '0');
    *in = rest;
    return true;
}

/* These two take the whole of the text. */
static inline bool parse_natural(struct cursor text, int64_t *value)
{
    enum {
        DIGITS_THAT_CANNOT_OVERFLOW = 18
    };
    if (cursor_done(text) || cursor_left(text) > DIGITS_THAT_CANNOT_OVERFLOW)
        return cursor_natural(&text, value) && cursor_done(text);
    int64_t sum = 0;
    for (; cursor_at_digit(text); text.at++)
        sum = sum * 10 + (*text.at - '0');
    *value = sum;
    return cursor_done(text);
}

static inline bool parse_micro(struct cursor text, int64_t *value)
{
    return cursor_micro(&text, value) && cursor_done(text);
}
