#include "base/job_ids.h"

static bool parse_digits(struct cursor text, const char *digits, uint64_t *number)
{
    *number = 0;
    for (const char *at = text.at; at < text.end; at++) {
        const char *digit = *at ? strchr(digits, *at) : NULL;
        if (!digit || __builtin_mul_overflow(*number, strlen(digits), number) ||
            __builtin_add_overflow(*number, digit - digits, number))
            return false;
    }
    return !cursor_done(text);
}

bool job_id_parse_sluid(struct cursor text, int64_t *id)
{
    enum {
        DIGITS = 13,
        BITS_BELOW_CLUSTER = 52
    };
    uint64_t number = 0;
    if (!cursor_char(&text, 's') || cursor_left(text) != DIGITS ||
        !parse_digits(text, "0123456789ABCDEFGHJKMNPQRSTVWXYZ", &number))
        return false;
    *id = (int64_t)(number & ((UINT64_C(1) << BITS_BELOW_CLUSTER) - 1));
    return true;
}

bool job_id_parse_f58(struct cursor text, int64_t *id)
{
    uint64_t number = 0;
    if (!(cursor_char(&text, 'f') || cursor_literal(&text, "\xc6\x92")) ||
        !parse_digits(text, "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", &number) ||
        number > INT64_MAX)
        return false;
    *id = (int64_t)number;
    return true;
}

bool job_id_parse(struct cursor text, int64_t *id)
{
    return parse_natural(text, id) || job_id_parse_sluid(text, id) || job_id_parse_f58(text, id);
}
