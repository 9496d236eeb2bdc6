#include "base/text.h"

#include "base/cursor.h"

void text_append_printable(GString *out, const char *text)
{
    while (*text) {
        gunichar letter = g_utf8_get_char_validated(text, -1);
        bool printable = g_unichar_validate(letter) && g_unichar_isprint(letter);
        const char *next = printable ? g_utf8_next_char(text) : text + 1;
        if (printable)
            g_string_append_len(out, text, next - text);
        else
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text);
        text = next;
    }
}

char *text_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    text_append_printable(out, text);
    return g_string_free(out, FALSE);
}

static size_t letter_width(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    gunichar letter = g_utf8_get_char(text);
    return g_unichar_iszerowidth(letter) ? 0 : g_unichar_iswide(letter) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += letter_width(text);
    return width;
}

void text_append_fitted(GString *out, const char *text, size_t width)
{
    bool cut = text_width(text) > width;
    size_t used = cut ? 1 : 0;
    for (; *text && used + letter_width(text) <= width; text = g_utf8_next_char(text)) {
        g_string_append_len(out, text, g_utf8_next_char(text) - text);
        used += letter_width(text);
    }
    if (cut)
        g_string_append_c(out, '~');
    for (; used < width; used++)
        g_string_append_c(out, ' ');
}

void text_append_size(GString *out, double bytes)
{
    static const char units[] = "BKMGTPE";
    size_t unit = 0;
    for (; bytes >= 999.5 && units[unit + 1]; unit++)
        bytes /= 1024;
    int decimals = unit == 0 || bytes >= 99.95 ? 0 : bytes >= 9.995 ? 1 : 2;
    g_string_append_printf(out, "%.*f%c", decimals, bytes, units[unit]);
}

char *text_as_typed(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text_skip_bom(text), "\xc2\xa0", -1);
    return g_strjoinv(" ", parts);
}

const char *text_skip_bom(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

const char *text_plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

bool words_contain(const char *words, const char *word)
{
    for (struct cursor in = cursor_of(words ? words : ""); !cursor_done(in);)
        if (cursor_equals(cursor_until(&in, ' '), word))
            return true;
    return false;
}

bool text_matches(struct cursor pattern, struct cursor text)
{
    /* Where to try again, with the last star taking one more byte. */
    const char *after_star = NULL, *taken_until = NULL;
    while (!cursor_done(text)) {
        if (cursor_char(&pattern, '*')) {
            after_star = pattern.at;
            taken_until = text.at;
        } else if (cursor_char(&pattern, *text.at)) {
            text.at++;
        } else if (after_star) {
            pattern.at = after_star;
            text.at = ++taken_until;
        } else {
            return false;
        }
    }
    while (cursor_char(&pattern, '*'))
        continue;
    return cursor_done(pattern);
}

void names_add(GPtrArray *names, const char *interned)
{
    guint low = 0, high = names->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (names->pdata[middle] == interned)
            return;
        if (strcmp(names->pdata[middle], interned) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    g_ptr_array_insert(names, (gint)low, (gpointer)interned);
}

char *names_join(const GPtrArray *names)
{
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        g_string_append(out, names->pdata[i]);
    }
    return g_string_free(out, FALSE);
}

int names_compare(gconstpointer left, gconstpointer right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void text_append_wrapped(GString *out, const char *text, size_t column, size_t indent)
{
    const size_t width = 80;
    g_autofree char *printable = text_printable(text);
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);
    for (char **word = words; *word; word++) {
        bool wraps = word > words && column + 1 + text_width(*word) > width;
        g_string_append_printf(out, "%s%*s%s", wraps ? "\n" : "", wraps ? (int)indent : word > words, "",
                               *word);
        column = (wraps ? indent : column + (word > words)) + text_width(*word);
    }
    g_string_append_c(out, '\n');
}

struct cursor path_undeleted(const char *path)
{
    return cursor_over(path,
                       strlen(path) - (g_str_has_suffix(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0));
}

bool path_matches(const char *path, char *const *patterns)
{
    struct cursor whole = path_undeleted(path);
    const char *slash = memrchr(whole.at, '/', cursor_left(whole));
    for (struct cursor name = {slash ? slash + 1 : whole.at, whole.end}; *patterns; patterns++)
        if (g_str_has_suffix(*patterns, "/")
                ? g_str_has_prefix(path, *patterns)
                : text_matches(cursor_of(*patterns), strchr(*patterns, '/') ? whole : name))
            return true;
    return false;
}

const char *pattern_after_fixed_path(const char *pattern)
{
    const char *star = strchr(pattern, '*'), *end = pattern + strlen(pattern);
    const char *rest = *pattern != '/' ? NULL
                       : star          ? memrchr(pattern, '/', (size_t)(star - pattern))
                                       : end - (end[-1] == '/');
    return rest == pattern ? NULL : rest;
}
