#include "query/fields.h"

#include "base/suggestion.h"

struct value get_member_text(void *row, int offset)
{
    return value_of_text(G_STRUCT_MEMBER(const char *, row, offset));
}

struct value get_member_name(void *row, int offset)
{
    const char *name = G_STRUCT_MEMBER(const char *, row, offset);
    return value_of_text(name && *name ? name : NULL);
}

struct value get_member_integer(void *row, int offset)
{
    return value_of_integer(G_STRUCT_MEMBER(int64_t, row, offset));
}

struct value get_member_number(void *row, int offset)
{
    return value_of_number(G_STRUCT_MEMBER(double, row, offset));
}

const char *field_alias_words(const struct field_set *set, const char *name)
{
    for (const struct field_alias *alias = set->aliases; alias->name; alias++)
        if (strcmp(alias->name, name) == 0)
            return alias->words;
    return NULL;
}

const struct field_spec *field_set_next(const struct field_set *set, const struct field_spec *field,
                                        size_t *table)
{
    field = field ? field + 1 : set->fields;
    return field->names ? field : set->more ? set->more[(*table)++] : NULL;
}

/* sonalyze's names have hyphens and those of JSON underscores, and nobody should have to recall which. */
static bool has_name(const struct field_spec *field, const char *name)
{
    for (const char *known = field->names; known; known = strchr(known, ' ')) {
        size_t i = 0;
        known += *known == ' ';
        while (name[i] && known[i] && known[i] != ' ' &&
               (known[i] == name[i] || (strchr("-_", known[i]) && strchr("-_", name[i]))))
            i++;
        if (!name[i] && (!known[i] || known[i] == ' '))
            return true;
    }
    return false;
}

const struct field_spec *field_find(const struct field_set *set, const char *name, GError **error)
{
    size_t table = 0;
    for (const struct field_spec *field = NULL; (field = field_set_next(set, field, &table));)
        if (has_name(field, name))
            return field;
    if (!error)
        return NULL;
    const char *several = field_alias_words(set, name);
    if (several) {
        (void)fail_usage(error, "'%s' stands for %s; name one field", name, several);
        return NULL;
    }

    struct suggestion suggestion = {.typed = name};
    table = 0;
    for (const struct field_spec *field = NULL; (field = field_set_next(set, field, &table));) {
        g_auto(GStrv) names = g_strsplit(field->names, " ", -1);
        for (char **known = names; *known; known++)
            suggestion_offer(&suggestion, g_intern_string(*known));
    }
    for (const struct field_alias *alias = set->aliases; alias->name; alias++)
        suggestion_offer(&suggestion, alias->name);
    g_autofree char *hint = suggestion_text(&suggestion, "");
    (void)fail_usage(error, "there is no field '%s'%s", name, *hint ? hint : "; --fmt help lists them");
    return NULL;
}

void field_set_append_help(GString *out, const struct field_set *set)
{
    g_string_append(out, "Fields:\n");
    size_t table = 0;
    for (const struct field_spec *field = NULL; (field = field_set_next(set, field, &table));)
        g_string_append_printf(out, "  %s\n      %s\n", field->names, field->help);
    g_string_append(out, "\nAliases:\n");
    for (const struct field_alias *alias = set->aliases; alias->name; alias++)
        g_string_append_printf(out, "  %s = %s\n", alias->name, alias->words);
    g_string_append(out, "\nControls:\n"
                         "  fixed csv csvnamed json awk native header noheader nodefaults tag:TEXT\n"
                         "\nA field may end in /sec, /iso or /m30.\n");
}
