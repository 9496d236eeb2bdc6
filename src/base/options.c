#include "base/options.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "base/times.h"

struct given {
    GPtrArray *texts;
    int64_t number;
};

struct options {
    option_tables tables;
    GHashTable *given; /* by the option's main name */
    GPtrArray *operands;
};

static void given_free(gpointer data)
{
    struct given *given = data;
    g_ptr_array_unref(given->texts);
    g_free(given);
}

struct options *options_new(option_tables tables)
{
    struct options *options = g_new0(struct options, 1);
    options->tables = tables;
    options->given = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, given_free);
    options->operands = g_ptr_array_new_with_free_func(g_free);
    return options;
}

void options_free(struct options *options)
{
    if (!options)
        return;
    g_hash_table_unref(options->given);
    g_ptr_array_unref(options->operands);
    g_free(options);
}

static const struct option_spec *find_spec(option_tables tables, const char *name, GError **error)
{
    struct suggestion suggestion = {.typed = name};
    for (option_tables table = tables; *table; table++)
        for (const struct option_spec *spec = *table; spec->name; spec++)
            if (strcmp(spec->name, name) == 0 || words_contain(spec->aliases, name))
                return spec;
    for (option_tables table = tables; *table; table++)
        for (const struct option_spec *spec = *table; spec->name; spec++)
            suggestion_offer(&suggestion, spec->name);
    g_autofree char *hint = suggestion_text(&suggestion, "--");
    (void)fail_usage(error, "unknown option '%s%s'%s", strlen(name) > 1 ? "--" : "-", name,
                     *hint ? hint : "; --help lists them");
    return NULL;
}

/* Returns what was expected instead, or NULL if the value is good. */
static const char *parse_value(enum option_type type, const char *value, int64_t *number)
{
    switch (type) {
    case OPTION_FLAG:
        *number = !value || words_contain("1 t T true True TRUE", value);
        return *number || words_contain("0 f F false False FALSE", value) ? NULL : "true or false";
    case OPTION_NATURAL:
        return parse_natural(cursor_of(value), number) ? NULL : "a whole number";
    case OPTION_NUMBER:
        return parse_micro(cursor_of(value), number) ? NULL : "a number";
    case OPTION_DURATION:
        return duration_parse(cursor_of(value), number) ? NULL : "a duration such as 500ms, 30s or 2h30m";
    default:
        return NULL;
    }
}

static void add_items(GPtrArray *texts, const char *value)
{
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            g_ptr_array_add(texts, g_strdup(*item));
}

static bool set_spec(struct options *options, const struct option_spec *spec, const char *value,
                     GError **error)
{
    if (spec->type != OPTION_FLAG && (!value || !*value))
        return fail_usage(error, "--%s needs a value", spec->name);
    int64_t number = 0;
    const char *expected = parse_value(spec->type, value, &number);
    if (expected)
        return fail_value(error, spec->name, expected, value);

    struct given *given = g_hash_table_lookup(options->given, spec->name);
    if (!given) {
        given = g_new0(struct given, 1);
        given->texts = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(options->given, (gpointer)spec->name, given);
    }
    given->number = number;
    if (spec->type == OPTION_LIST)
        add_items(given->texts, value);
    else
        g_ptr_array_add(given->texts, g_strdup(value));
    return given->texts->len > 0 || fail_usage(error, "--%s needs a value", spec->name);
}

bool options_set(struct options *options, const char *name, const char *value, GError **error)
{
    const struct option_spec *spec = find_spec(options->tables, name, error);
    return spec && set_spec(options, spec, value, error);
}

bool options_parse(struct options *options, char **words, bool mixed, GError **error)
{
    bool in_flags = true;
    for (char **word = words; *word; word++) {
        if (!in_flags || (*word)[0] != '-' || (*word)[1] == '\0') {
            g_ptr_array_add(options->operands, g_strdup(*word));
            in_flags = in_flags && mixed;
            continue;
        }
        if (strcmp(*word, "--") == 0) {
            in_flags = false;
            continue;
        }
        const char *start = *word + ((*word)[1] == '-' ? 2 : 1);
        const char *equals = strchr(start, '=');
        g_autofree char *name = g_strndup(start, strcspn(start, "="));
        const struct option_spec *spec = find_spec(options->tables, name, error);
        if (!spec)
            return false;
        const char *value = equals ? equals + 1 : NULL;
        if (!value && spec->type != OPTION_FLAG && word[1])
            value = *++word;
        if (!set_spec(options, spec, value, error))
            return false;
    }
    return true;
}

bool options_parse_program(struct options *options, char **words, const struct program_help *help,
                           GString *answer, GError **error)
{
    if (!options_parse(options, words, true, error))
        return false;
    if (options->operands->len > 0)
        return fail_usage(error, "unexpected '%s'; --help lists the options",
                          (const char *)options->operands->pdata[0]);
    if (options_flag(options, "help")) {
        g_string_append_printf(answer, "Usage: %s %s\n\n%s\n\n", help->name, help->synopsis, help->summary);
        options_append_help(answer, options->tables);
    } else if (options_flag(options, "version")) {
        g_string_append_printf(answer, "%s " JOBSIGHT_VERSION "\n", help->name);
    }
    return true;
}

void options_add_operand(struct options *options, const char *operand)
{
    g_ptr_array_add(options->operands, g_strdup(operand));
}

const char *options_first_local(const struct options *options)
{
    for (option_tables table = options->tables; *table; table++)
        for (const struct option_spec *spec = *table; spec->name; spec++)
            if (spec->type == OPTION_LOCAL && options_has(options, spec->name))
                return spec->name;
    return NULL;
}

bool options_has(const struct options *options, const char *name)
{
    return g_hash_table_contains(options->given, name);
}

bool options_flag(const struct options *options, const char *name)
{
    return options_number(options, name, 0) != 0;
}

const char *options_text(const struct options *options, const char *name)
{
    const GPtrArray *texts = options_list(options, name);
    return texts ? texts->pdata[texts->len - 1] : NULL;
}

const GPtrArray *options_list(const struct options *options, const char *name)
{
    const struct given *given = g_hash_table_lookup(options->given, name);
    return given ? given->texts : NULL;
}

int64_t options_number(const struct options *options, const char *name, int64_t otherwise)
{
    const struct given *given = g_hash_table_lookup(options->given, name);
    return given ? given->number : otherwise;
}

const GPtrArray *options_operands(const struct options *options)
{
    return options->operands;
}

bool options_allow_one(const struct options *options, const char *flags, GError **error)
{
    g_auto(GStrv) names = g_strsplit(flags, " ", -1);
    const char *chosen = NULL;
    for (char **name = names; *name; name++) {
        if (!options_flag(options, *name))
            continue;
        if (chosen)
            return fail_conflict(error, chosen, *name);
        chosen = *name;
    }
    return true;
}

static void append_spec_help(GString *out, const struct option_spec *spec)
{
    enum {
        HELP_COLUMN = 28
    };
    size_t start = out->len;
    g_string_append_printf(out, "  %s%s", spec->name[1] ? "--" : "-", spec->name);
    for (struct cursor in = cursor_of(spec->aliases ? spec->aliases : ""); !cursor_done(in);) {
        struct cursor alias = cursor_until(&in, ' ');
        g_string_append_printf(out, ", %s%.*s", cursor_left(alias) > 1 ? "--" : "-", (int)cursor_left(alias),
                               alias.at);
    }
    if (spec->value_name)
        g_string_append_printf(out, " %s", spec->value_name);
    int used = (int)(out->len - start);
    bool fits = used + 2 <= HELP_COLUMN;
    g_string_append_printf(out, "%s%*s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? used : 0), "",
                           spec->help);
}

void options_append_help(GString *out, option_tables tables)
{
    for (option_tables table = tables; *table; table++)
        for (const struct option_spec *spec = *table; spec->name; spec++)
            if (spec->help)
                append_spec_help(out, spec);
}
