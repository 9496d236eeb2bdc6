#include "import/delimited.h"

#include "base/text.h"

struct cursor cursor_trimmed(struct cursor text)
{
    cursor_skip_blanks(&text);
    while (!cursor_done(text) && (text.end[-1] == ' ' || text.end[-1] == '\t'))
        text.end--;
    return text;
}

/* sacct quotes nothing, but a spreadsheet that has saved the file again does. */
static bool may_have_quotes(const char *delimiter)
{
    return words_contain(", ; \t", delimiter);
}

GArray *delimited_split(struct cursor text, const char *delimiter, size_t most)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct cursor));
    for (bool goes_on = true; goes_on && pieces->len <= most;) {
        struct cursor piece = text, rest = text;
        bool is_quoted = may_have_quotes(delimiter) && cursor_char(&rest, '"');
        for (bool is_open = is_quoted; is_open;)
            is_open = (is_quoted = cursor_find(&rest, "\"")) && cursor_char(&rest, '"');
        const char *quote_end = rest.at;
        text = is_quoted ? rest : text;
        goes_on = cursor_find(&text, delimiter);
        piece.end = goes_on ? text.at - strlen(delimiter) : text.end;
        if (is_quoted && piece.end == quote_end)
            piece = (struct cursor){piece.at + 1, piece.end - 1};
        g_array_append_val(pieces, piece);
    }
    return pieces;
}
