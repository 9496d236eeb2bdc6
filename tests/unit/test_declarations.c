/* The names that the tables of verbs, rules and metrics declare. With --list it prints them with their types.
 */
#include "actions/verbs.h"
#include "model/metric.h"
#include "query/alerts/scopes.h"

#include <stdio.h>

/* The name must be the only one of its spelling in its place. */
typedef void name_handler(const char *place, const char *type, const char *name);

static void tell_each(name_handler *tell, const char *place, const char *type, const char *names)
{
    g_auto(GStrv) list = g_strsplit(names ? names : "", " ", -1);
    for (char **name = list; *name; name++)
        tell(place, type, *name);
}

static void tell_options(name_handler *tell, const struct verb *verb)
{
    static const char *const types[] = {
        [OPTION_FLAG] = "flag",         [OPTION_TEXT] = "text",       [OPTION_LIST] = "list",
        [OPTION_REPEATED] = "repeated", [OPTION_NATURAL] = "natural", [OPTION_NUMBER] = "number",
        [OPTION_DURATION] = "duration", [OPTION_LOCAL] = "local"};
    g_autofree char *place = g_strconcat(verb->name, " options", NULL);
    for (option_tables table = verb->options; *table; table++) {
        for (const struct option_spec *option = *table; option->name; option++) {
            tell(place, types[option->type], option->name);
            tell_each(tell, place, types[option->type], option->aliases);
        }
    }
}

/* All that decides how --json writes it. */
static char *type_of(const struct field_spec *field)
{
    static const char *const types[] = {
        [TYPE_TEXT] = "text",       [TYPE_INTEGER] = "integer", [TYPE_NUMBER] = "number",
        [TYPE_BOOLEAN] = "boolean", [TYPE_TIME] = "time",       [TYPE_DURATION] = "duration",
        [TYPE_GPUS] = "gpus",       [TYPE_HOSTS] = "hosts"};
    static const char *const units[] = {[UNIT_NONE] = "",
                                        [UNIT_PERCENT] = " in percent",
                                        [UNIT_RATIO] = " as a ratio",
                                        [UNIT_BYTES] = " in bytes",
                                        [UNIT_KIB] = " in KiB",
                                        [UNIT_GIB] = " in GiB",
                                        [UNIT_SECONDS] = " in seconds"};
    return g_strconcat(types[field->kind.type], units[field->kind.unit],
                       field->traits & FIELD_HOST_LIST ? " as a list"
                       : field->traits & FIELD_DATE    ? " as a date"
                       : field->traits & FIELD_CLOCK   ? " of day"
                                                       : "",
                       NULL);
}

static void tell_fields(name_handler *tell, const char *owner, const struct field_set *set)
{
    g_autofree char *place = g_strconcat(owner, " fields", NULL);
    size_t table = 0;
    for (const struct field_spec *field = NULL; (field = field_set_next(set, field, &table));) {
        g_autofree char *type = type_of(field);
        tell_each(tell, place, type, field->names);
    }
    for (const struct field_alias *alias = set->aliases; alias->name; alias++)
        tell(place, "alias", alias->name);
}

static void tell_default_keys(name_handler *tell, const struct verb *verb)
{
    g_autofree char *place = g_strconcat(verb->name, " --json", NULL);
    struct layout layout;
    g_assert_true(layout_parse(&layout, verb->fields, NULL, true, &dialect_jobsight, NULL));
    for (guint i = 0; i < layout.fields->len; i++)
        tell(place, "by default", g_array_index(layout.fields, struct shown_field, i).label);
    layout_clear(&layout);
}

static void tell_verb(name_handler *tell, const struct verb *verb)
{
    tell("verbs", "name", verb->name);
    tell_each(tell, "verbs", "name", verb->aliases);
    tell_options(tell, verb);
    if (verb->fields) {
        tell_fields(tell, verb->name, verb->fields);
        tell_default_keys(tell, verb);
    }
}

/* Rules on jobs have the fields of that verb. */
static void tell_rules(name_handler *tell)
{
    static const char *const owners[RULE_SCOPES] = {[SCOPE_USER_HOST] = "scope user-host",
                                                    [SCOPE_NODE] = "scope node",
                                                    [SCOPE_USER] = "scope user",
                                                    [SCOPE_PROJECT] = "scope project",
                                                    [SCOPE_CLUSTER] = "scope cluster"};
    struct expr_scope scopes[RULE_SCOPES];
    rule_scopes(scopes, 0);
    for (int i = SCOPE_JOB + 1; i < RULE_SCOPES; i++)
        tell_fields(tell, owners[i], scopes[i].context);
    for (int i = 0; i < RULE_KEYS; i++)
        tell("rules", "key", rule_key_names[i]);
}

static void tell_all(name_handler *tell)
{
    for (const struct verb *const *verb = all_verbs; *verb; verb++)
        tell_verb(tell, *verb);
    tell_rules(tell);
#define X(id, name, shape) tell("stored metrics", #shape, #name "=" #id);
    METRICS(X)
#undef X
}

static void print_name(const char *place, const char *type, const char *name)
{
    printf("%s, %s: %s\n", place, type, name);
}

static GHashTable *names_met;

static void note_name(const char *place, const char *type, const char *name)
{
    if (g_hash_table_add(names_met, g_strconcat(place, " ", name, NULL)))
        return;
    g_printerr("%s: '%s' comes again, as %s\n", place, name, type);
    g_test_fail();
}

/* One of two would never be found. */
static void test_no_name_hides_another(void)
{
    g_autoptr(GHashTable) names = names_met = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tell_all(note_name);
    g_assert_true(g_hash_table_contains(names, "jobs options user"));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        tell_all(print_name);
        return 0;
    }
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/declarations/no-name-hides-another", test_no_name_hides_another);
    return g_test_run();
}
