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

bool csv_split(struct line *line, struct csv_fields *split, GError **error)
{
    char *at = line->text, *end = at + line->length;
    const char *next_quote = memchr(at, '"', line->length);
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
