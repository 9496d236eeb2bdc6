#include "base/setting_values.h"

#include "base/hostlist.h"
#include "base/settings.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "base/times.h"

bool set_text(void *field, const char *value, GError **error)
{
    (void)error;
    g_free(*(char **)field);
    *(char **)field = g_strdup(value);
    return true;
}

bool set_flag(void *field, const char *value, GError **error)
{
    g_autofree char *word = g_ascii_strdown(value, -1);
    *(bool *)field = words_contain("yes true on 1", word);
    return *(bool *)field || words_contain("no false off 0", word) ||
           fail(error, "'%s' is not yes or no", value);
}

bool set_natural(void *field, const char *value, GError **error)
{
    return parse_natural(cursor_of(value), field) || fail(error, "'%s' is not a whole number", value);
}

bool set_duration(void *field, const char *value, GError **error)
{
    return duration_parse(cursor_of(value), field) ||
           fail(error, "'%s' is not a duration like 500ms or 30s", value);
}

/* "6m" is minutes, and would cost a site its history. */
bool set_age(void *field, const char *value, GError **error)
{
    int64_t *age_ms = field;
    *age_ms = 0;
    return !*value || words_contain("never no 0", value) ||
           (duration_parse(cursor_of(value), age_ms) && *age_ms >= 2 * DAY_MS) ||
           (*age_ms = 0,
            fail(error, "'%s' is not 'never', or an age of at least 2d, such as 90d or 5y", value));
}

bool set_size(void *field, const char *value, GError **error)
{
    static const char letters[] = "kmg";
    g_autofree char *lower = g_ascii_strdown(value, -1);
    struct cursor text = cursor_of(lower);
    int64_t micro = 0;
    bool has_number = cursor_micro(&text, &micro);
    cursor_skip_blanks(&text);
    const char *letter = cursor_done(text) ? NULL : strchr(letters, *text.at++);
    if (!has_number || !letter || !(cursor_done(text) || words_contain("b ib", text.at)))
        return fail(error, "'%s' is not a size like 64M", value);
    *(int64_t *)field = (int64_t)MIN((double)micro / MICRO * (1 << 10 * (letter - letters + 1)), 1e18);
    return true;
}

static bool split_into(char ***field, const char *value, const char *separators)
{
    g_strfreev(*field);
    char **items = *field = g_strsplit_set(value, separators, -1);
    size_t kept = 0;
    for (size_t i = 0; items[i]; i++) {
        if (*g_strstrip(items[i]))
            items[kept++] = items[i];
        else
            g_free(items[i]);
    }
    items[kept] = NULL;
    return true;
}

bool set_names(void *list, const char *value, GError **error)
{
    (void)error;
    return split_into(list, value, ",;: \t");
}

/* For items that have colons. */
bool set_words(void *list, const char *value, GError **error)
{
    (void)error;
    return split_into(list, value, ",; \t");
}

/* Patterns such as "c[1,3-5]", which have commas of their own. */
bool set_hosts(void *list, const char *value, GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) words = NULL;
    split_into(&words, value, "; \t");
    for (char **word = words; *word; word++) {
        if (g_str_has_suffix(*word, ","))
            (*word)[strlen(*word) - 1] = '\0';
        if (**word && !hostlist_expand(*word, hosts, error))
            return false;
    }
    g_ptr_array_add(hosts, NULL);
    g_strfreev(*(char ***)list);
    *(char ***)list = g_strdupv((char **)hosts->pdata);
    return true;
}

bool set_percent(void *field, const char *value, GError **error)
{
    struct cursor text = cursor_of(value);
    int64_t *pct = field;
    bool has_number = cursor_natural(&text, pct);
    cursor_skip_blanks(&text);
    return (has_number && cursor_equals(text, "%") && *pct > 0 && *pct <= 100) ||
           fail(error, "'%s' is not a share like 25%%", value);
}

bool set_metrics(void *field, const char *value, GError **error)
{
    static const char *const names[] = {"faults", "switches",  "runnable",   "cpus",   "swap",
                                        "pss",    "oom-score", "open-files", "syscall"};
    g_auto(GStrv) words = NULL;
    set_names(&words, value, NULL);
    *(unsigned *)field = 0;
    for (char **word = words; *word; word++) {
        struct suggestion suggestion = {.typed = *word};
        unsigned bits = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            suggestion_offer(&suggestion, names[i]);
            bits |= g_ascii_strcasecmp(*word, names[i]) == 0 || g_ascii_strcasecmp(*word, "all") == 0
                        ? 1U << i
                        : 0;
        }
        g_autofree char *hint = suggestion_text(&suggestion, "");
        if (!bits && g_ascii_strcasecmp(*word, "none") != 0)
            return fail(error, "there is no metric '%s'%s", *word, hint);
        *(unsigned *)field |= bits;
    }
    return true;
}

/* Pairs of a duration and a chance, such as "0s 1%, 30m 0.5". */
bool set_sampling(void *field, const char *value, GError **error)
{
    struct sampling_rule *rule = field;
    g_auto(GStrv) words = NULL;
    split_into(&words, value, ",;:=[] \t");
    *rule = (struct sampling_rule){0};
    for (char **word = words; *word; word += 2, rule->count++) {
        struct cursor chance = cursor_of(word[1] ? word[1] : "");
        int64_t from_ms = 0, micro = 0;
        bool is_pair = duration_parse(cursor_of(*word), &from_ms) && cursor_micro(&chance, &micro);
        micro /= cursor_char(&chance, '%') ? 100 : 1;
        if (!is_pair || !cursor_done(chance) || micro > MICRO)
            return fail(error, "'%s' is not pairs of a duration and a chance, like 0s 1%%, 30m 100%%", value);
        if (rule->count == G_N_ELEMENTS(rule->steps) ||
            (rule->count > 0 && from_ms <= rule->steps[rule->count - 1].from_ms))
            return fail(error, "the durations must rise, and be at most %zu", G_N_ELEMENTS(rule->steps));
        rule->steps[rule->count].from_ms = from_ms;
        rule->steps[rule->count].chance_micro = micro;
    }
    return true;
}
