#include "expr/tree.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/times.h"

/* "K", "KB" and "KiB" are all 1024 bytes. A small "m" is minutes. */
static bool read_size_unit(struct cursor text, double *bytes)
{
    static const char letters[] = "KMGTP";
    const char *letter = cursor_done(text) ? NULL : strchr(letters, *text.at++);
    if (!letter || !*letter || !(cursor_done(text) || cursor_equals(text, "B") || cursor_equals(text, "iB")))
        return false;
    *bytes = pow(1024, (double)(letter - letters + 1));
    return true;
}

bool literal_read_number(struct cursor text, struct term *term, GError **error)
{
    g_autofree char *word = g_strndup(text.at, cursor_left(text));
    struct cursor unsigned_text = cursor_of(word);
    double sign = cursor_char(&unsigned_text, '-') ? -1 : 1, bytes = 0;
    char *end = NULL;
    double number = g_ascii_strtod(unsigned_text.at, &end);
    struct cursor suffix = cursor_of(end);
    int64_t duration_ms = 0;
    term->kind = (struct value_kind){.type = TYPE_NUMBER, .rounding = ROUND_NOT};
    bool is_number = cursor_at_digit(unsigned_text);
    if (is_number && cursor_equals(suffix, "%")) {
        term->kind.unit = UNIT_PERCENT;
    } else if (is_number && read_size_unit(suffix, &bytes)) {
        term->kind.unit = UNIT_BYTES;
        number *= bytes;
    } else if (!cursor_done(suffix) && duration_parse(unsigned_text, &duration_ms)) {
        term->kind.unit = UNIT_SECONDS;
        number = (double)duration_ms / SECOND_MS;
    } else if (!is_number || !cursor_done(suffix)) {
        return fail_usage(
            error, "'%s' is not a number, a duration like 2h30m, a size like 4G or a percentage", word);
    }
    term->constant = value_of_number(sign * number);
    return true;
}

static bool convert_gpus(const char *text, int64_t *set)
{
    *set = strcmp(text, "unknown") == 0 ? -1 : 0;
    if (*set || strcmp(text, "none") == 0)
        return true;
    struct cursor in = cursor_of(text);
    do {
        int64_t index = 0;
        if (!cursor_natural(&in, &index) || index >= 63)
            return false;
        *set |= INT64_C(1) << index;
    } while (cursor_char(&in, ','));
    return cursor_done(in);
}

bool literal_convert(const char *text, enum value_type type, int64_t now_ms, struct term *term,
                     GError **error)
{
    struct value *value = &term->constant;
    g_autofree char *lower = g_ascii_strdown(text, -1);
    term->kind.type = type;
    value->state = VALUE_KNOWN;
    switch (type) {
    case TYPE_BOOLEAN:
        value->integer = words_contain("yes true 1", lower);
        return value->integer || words_contain("no false 0", lower) ||
               fail_usage(error, "'%s' is not yes or no", text);
    case TYPE_TIME:
        return time_parse_typed(text, WINDOW_START, now_ms, &value->integer) ||
               fail_usage(error, "'%s' is not a time like \"2024-03-10 01:00:00\"", text);
    case TYPE_GPUS:
        return convert_gpus(text, &value->integer) ||
               fail_usage(error, "'%s' is not none, unknown or card numbers like \"0,2\"", text);
    case TYPE_HOSTS:
        value->names = g_ptr_array_new_with_free_func(g_free);
        return hostlist_expand(text, (GPtrArray *)value->names, error);
    default:
        value->text = g_strdup(text);
        return true;
    }
}
