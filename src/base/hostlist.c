#include "base/hostlist.h"

#include "base/cursor.h"
#include "base/order.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    MAX_NAME_LENGTH = 255,
    MAX_DIGITS = 18,
};

static bool expand_pattern(struct cursor pattern, GString *name, GPtrArray *names);

/* Goes on with the rest of the pattern for each number of one "8" or "08-10". */
static bool expand_range(struct cursor range, struct cursor rest, GString *name, GPtrArray *names)
{
    const char *start = range.at;
    int64_t first = 0;
    if (!cursor_natural(&range, &first) || range.at - start > MAX_DIGITS)
        return false;
    int width = (int)(range.at - start);
    int64_t last = first;
    if ((cursor_char(&range, '-') && !cursor_natural(&range, &last)) || !cursor_done(range) || last < first ||
        last - first >= HOSTLIST_MAX_NAMES)
        return false;
    size_t kept = name->len;
    for (int64_t number = first; number <= last; number++) {
        g_string_truncate(name, kept);
        g_string_append_printf(name, "%0*" PRId64, width, number);
        if (!expand_pattern(rest, name, names))
            return false;
    }
    g_string_truncate(name, kept);
    return true;
}

static bool expand_pattern(struct cursor pattern, GString *name, GPtrArray *names)
{
    bool has_list = memchr(pattern.at, '[', cursor_left(pattern)) != NULL;
    struct cursor text = cursor_until(&pattern, '[');
    g_string_append_len(name, text.at, (gssize)cursor_left(text));
    if (name->len > MAX_NAME_LENGTH || strchr(name->str, ']'))
        return false;
    if (!has_list) {
        g_ptr_array_add(names, g_strdup(name->str));
        return names->len <= HOSTLIST_MAX_NAMES;
    }
    if (!memchr(pattern.at, ']', cursor_left(pattern)))
        return false;
    struct cursor list = cursor_until(&pattern, ']');
    do {
        if (!expand_range(cursor_until(&list, ','), pattern, name, names))
            return false;
    } while (!cursor_done(list));
    return true;
}

bool hostlist_expand(const char *patterns, GPtrArray *names, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = patterns; *at;) {
        struct cursor pattern = {at, at};
        for (bool in_list = false; *pattern.end && (in_list || !strchr(",; ", *pattern.end)); pattern.end++)
            in_list = *pattern.end == '[' || (in_list && *pattern.end != ']');
        g_string_truncate(name, 0);
        if (!cursor_done(pattern) && !expand_pattern(pattern, name, names))
            return fail_usage(error,
                              "'%.*s' is not a host pattern like c[1,3]-[08-10] that names at most %d hosts",
                              (int)MIN(cursor_left(pattern), 80), pattern.at, HOSTLIST_MAX_NAMES);
        at = *pattern.end ? pattern.end + 1 : pattern.end;
    }
    return true;
}

bool hostlist_matches(const char *pattern, const char *host)
{
    struct cursor wanted = cursor_of(pattern), name = cursor_of(host);
    bool is_short = !strchr(host, '.');
    do {
        if (!text_matches(cursor_until(&wanted, '.'), cursor_until(&name, '.')))
            return false;
    } while (!cursor_done(wanted) && !cursor_done(name));
    return cursor_done(wanted) || is_short;
}

bool hostlist_selects(const GPtrArray *patterns, const char *host)
{
    for (guint i = 0; patterns && i < patterns->len; i++)
        if (hostlist_matches(patterns->pdata[i], host))
            return true;
    return !patterns;
}

size_t host_short_length(const char *host)
{
    return (g_ascii_isdigit(*host) || strchr(host, ':')) && g_hostname_is_ip_address(host)
               ? strlen(host)
               : strcspn(host, ".");
}

/* A name cut around the last run of digits in its first label. */
struct numbered {
    struct cursor prefix, digits, suffix;
    int64_t number;
};

static struct numbered split_name(const char *name, bool first_label_only)
{
    const char *label_end = name + host_short_length(name);
    const char *end = first_label_only ? label_end : name + strlen(name);
    struct cursor digits = {label_end, label_end};
    while (digits.end > name && !g_ascii_isdigit(digits.end[-1]))
        digits.end--;
    for (digits.at = digits.end; digits.at > name && g_ascii_isdigit(digits.at[-1]);)
        digits.at--;
    struct numbered split = {{name, digits.at}, digits, {digits.end, end}, 0};
    if (cursor_left(digits) > MAX_DIGITS || !parse_natural(digits, &split.number))
        split = (struct numbered){{name, end}, {end, end}, {end, end}, 0};
    return split;
}

static int compare_text(struct cursor left, struct cursor right)
{
    int order = memcmp(left.at, right.at, MIN(cursor_left(left), cursor_left(right)));
    return order ? order : ORDER(cursor_left(left), cursor_left(right));
}

static int compare_group(const struct numbered *left, const struct numbered *right)
{
    int order = compare_text(left->prefix, right->prefix);
    order = order ? order : compare_text(left->suffix, right->suffix);
    return order ? order : ORDER(!cursor_done(left->digits), !cursor_done(right->digits));
}

static int compare_numbered(const void *a, const void *b)
{
    const struct numbered *left = a, *right = b;
    int order = compare_group(left, right);
    order = order ? order : ORDER(cursor_left(left->digits), cursor_left(right->digits));
    return order ? order : ORDER(left->number, right->number);
}

static void append_text(GString *out, struct cursor text)
{
    g_string_append_len(out, text.at, (gssize)cursor_left(text));
}

/* A range spells all its numbers at the width of its first, so "9-10" is one and "9-010" is not. */
static bool extends_range(const struct numbered *first, const struct numbered *last,
                          const struct numbered *next)
{
    return next->number == last->number + 1 &&
           (cursor_left(next->digits) == cursor_left(first->digits) || *next->digits.at != '0');
}

static void append_group(GString *out, const struct numbered *names, size_t count)
{
    append_text(out, names->prefix);
    if (count > 1)
        g_string_append_c(out, '[');
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && extends_range(&names[first], &names[last], &names[last + 1]))
            last++;
        if (first > 0)
            g_string_append_c(out, ',');
        append_text(out, names[first].digits);
        if (last > first) {
            g_string_append_c(out, '-');
            append_text(out, names[last].digits);
        }
    }
    if (count > 1)
        g_string_append_c(out, ']');
    append_text(out, names->suffix);
}

char *hostlist_compress(const GPtrArray *names, bool first_label_only)
{
    g_autofree struct numbered *split = g_new(struct numbered, names->len + 1);
    for (guint i = 0; i < names->len; i++)
        split[i] = split_name(names->pdata[i], first_label_only);
    qsort(split, names->len, sizeof *split, compare_numbered);
    size_t count = 0;
    for (guint i = 0; i < names->len; i++)
        if (count == 0 || compare_numbered(&split[count - 1], &split[i]) != 0)
            split[count++] = split[i];

    GString *out = g_string_new(NULL);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_group(&split[first], &split[end]) == 0)
            end++;
        if (first > 0)
            g_string_append_c(out, ',');
        append_group(out, split + first, end - first);
    }
    return g_string_free(out, FALSE);
}

bool hostlist_any_matches(char *const *patterns, const char *host)
{
    while (*patterns && !hostlist_matches(*patterns, host))
        patterns++;
    return *patterns != NULL;
}
