#include "import/csv_fields.h"

/* Leaves at after the closing quote. */
static bool unquote(char **at, const char *end, struct cursor *field)
{
    char *from = *at + 1, *to = from;
    field->at = to;
    for (; from < end; *to++ = *from++) {
        if (*from == '"' && (++from == end || *from != '"')) {
            field->end = to;
            *at = from;
            return true;
        }
    }
    return false;
}

/* Most lines have no quote. Their fields are too short to be worth a search each, so look at 8 bytes at once.
 */
static bool split_plain(const char *at, const char *end, struct csv_fields *split)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX, low_bits = ones * 0x7f;
    struct cursor *field = split->fields;
    field->at = at;
    for (; at < end; at += MIN(end - at, 8)) {
        uint64_t word = 0;
        if (G_LIKELY(end - at >= 8))
            memcpy(&word, at, 8);
        else
            memcpy(&word, at, (size_t)(end - at));
        word = GUINT64_FROM_LE(word) ^ ones * ',';
        for (uint64_t commas = ~(((word & low_bits) + low_bits) | word | low_bits); commas;
             commas &= commas - 1) {
            if (field + 1 == split->fields + CSV_MAX_FIELDS)
                return false;
            field->end = at + __builtin_ctzll(commas) / 8;
            field[1].at = field->end + 1;
            field++;
        }
    }
    field->end = end;
    split->count = (size_t)(field - split->fields) + 1;
    split->last_is_quoted = false;
    return true;
}

bool csv_split(struct line *line, struct csv_fields *split, GError **error)
{
    char *at = line->text, *end = at + line->length;
    const char *next_quote = memchr(at, '"', line->length);
    if (!next_quote && split_plain(at, end, split))
        return true;
    for (split->count = 0; split->count < CSV_MAX_FIELDS; at++) {
        struct cursor *field = &split->fields[split->count++];
        split->last_is_quoted = at == next_quote;
        if (split->last_is_quoted) {
            if (!unquote(&at, end, field))
                return fail(error, "a quote is not closed");
            next_quote = memchr(at, '"', (size_t)(end - at));
        } else {
            char *comma = memchr(at, ',', (size_t)(end - at));
            *field = (struct cursor){at, comma ? comma : end};
            at = comma ? comma : end;
        }
        if ((next_quote && next_quote < at) || (at < end && *at != ','))
            return fail(error, "a quote is out of place");
        if (at == end)
            return true;
    }
    return fail(error, "more than %d fields", CSV_MAX_FIELDS);
}
