/* jobsight rules: lists, explains and checks the rules. */
#include "rules/rules.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "query/alerts/scopes.h"
#include "query/answer.h"

static const struct option_spec rules_options[] = {
    {"check", NULL, OPTION_FLAG, NULL, "Only check them, or the files that are named"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "As they apply in this cluster"},
    {"partition", NULL, OPTION_TEXT, "NAME", "And in this partition"},
    {0},
};

enum {
    NAME = RULE_KEYS,
    FILE_NAME
};

static struct value get_text(void *data, int key)
{
    const struct rule *rule = data;
    return value_of_text(key == NAME        ? rule->name
                         : key == FILE_NAME ? rule->first->file
                                            : rule_text(rule, (enum rule_key)key,
                                                        key == KEY_SEVERITY ? "note"
                                                        : key == KEY_SCOPE  ? "job"
                                                                            : ""));
}

static struct value get_enabled(void *rule, int unused)
{
    (void)unused;
    return value_of_integer(rule_flag(rule, KEY_ENABLED));
}

static struct value get_alerts(void *rule, int unused)
{
    (void)unused;
    return value_of_integer(((const struct rule *)rule)->raises_alerts);
}

static const struct field_spec fields[] = {
    {"rule", KIND_TEXT, get_text, NAME, 0, "Its name"},
    {"scope", KIND_TEXT, get_text, KEY_SCOPE, 0, "What it judges"},
    {"severity", KIND_TEXT, get_text, KEY_SEVERITY, 0, "note, warning or verdict"},
    {"enabled", KIND_BOOLEAN, get_enabled, 0, 0, "It is in use"},
    {"alert", KIND_BOOLEAN, get_alerts, 0, 0, "It raises alerts"},
    {"summary", KIND_TEXT, get_text, KEY_SUMMARY, 0, "What it finds"},
    {"when", KIND_TEXT, get_text, KEY_WHEN, 0, "Its condition"},
    {"file", KIND_TEXT, get_text, FILE_NAME, 0, "Where it is first named"},
    {0},
};

static const struct field_alias aliases[] = {{"default", "rule,scope,severity,alert,enabled,summary"}, {0}};

static void explain_entry(const struct request *request, const struct rule_entry *entry,
                          const struct rule *rule)
{
    if (entry && entry->file != rule->first->file)
        request_say(request, "# %s:%zu", entry->file, entry->line);
    if (!entry)
        return;
    g_autofree char *line = g_strconcat(entry->key, " = ", entry->value, NULL);
    g_autoptr(GString) wrapped = g_string_new(NULL);
    text_append_wrapped(wrapped, line, 0, 4);
    request->sink->text(request->sink->context, wrapped->str);
}

/* In the form of a rule file, so that a site can copy and change it. */
static bool explain(const struct request *request, const GPtrArray *set, const char *name, GError **error)
{
    struct suggestion suggestion = {.typed = name};
    for (guint i = 0; i < set->len; i++) {
        const struct rule *rule = set->pdata[i];
        suggestion_offer(&suggestion, rule->name);
        if (strcmp(rule->name, name) != 0)
            continue;
        request_say(request, "[rule %s]", name);
        for (enum rule_key key = 0; key < RULE_KEYS; key++) {
            for (guint t = 0; key == KEY_WHEN && t < rule->thresholds->len; t++)
                if (rule_uses(rule, ((const struct rule_entry *)rule->thresholds->pdata[t])->key))
                    explain_entry(request, rule->thresholds->pdata[t], rule);
            explain_entry(request, rule->entries[key], rule);
        }
        return true;
    }
    g_autofree char *hint = suggestion_text(&suggestion, "");
    return fail_usage(error, "there is no rule '%s'%s", name, *hint ? hint : "; 'jobsight rules' lists them");
}

static bool check(const struct request *request, const struct expr_scope *scopes, GError **error)
{
    const GPtrArray *named = options_operands(request->options);
    if (named->len > 0 && !viewer_may(&request->viewer, PRIVACY_OWNER, "--check FILE", error))
        return false;
    g_autofree char **paths = g_new0(char *, named->len + 1);
    for (guint i = 0; i < named->len; i++)
        paths[i] = named->pdata[i];
    struct rule_critic critic = {request->warner, 0};
    g_autoptr(Rules) rules =
        rules_load(named->len > 0 ? paths : request->settings->rules, named->len > 0, scopes, &critic);
    rules_check_all(rules, &critic);
    if (critic.mistakes > 0)
        return fail(error, "found %zu mistake%s", critic.mistakes, text_plural(critic.mistakes));
    request_say(request, "All %u rules are sound.", rules_in(rules, (struct rule_setting){0})->len);
    return true;
}

static bool run_rules(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    const GPtrArray *names = options_operands(options);
    struct expr_scope scopes[RULE_SCOPES];
    rule_scopes(scopes, request->now_ms);
    g_auto(Answer) answer = {0};
    if (options_flag(options, "check"))
        return check(request, scopes, error);
    if (!answer_prepare(&answer, request, error))
        return false;
    g_autoptr(Rules) rules =
        rules_load(request->settings->rules, false, scopes, &(struct rule_critic){request->warner, 0});
    const GPtrArray *set = rules_in(
        rules, (struct rule_setting){options_has(options, "cluster") ? options_text(options, "cluster")
                                                                     : request->settings->cluster,
                                     options_text(options, "partition"), request->now_ms});
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < set->len; i++)
        if (((const struct rule *)set->pdata[i])->first)
            g_ptr_array_add(shown, set->pdata[i]);
    bool explains = names->len > 0 && !options_has(options, "fmt") && !options_flag(options, "json");
    for (guint i = 0; explains && i < names->len; i++)
        if (!explain(request, shown, names->pdata[i], error))
            return false;
    for (guint i = shown->len; i-- > 0;)
        if ((names->len > 0 && !names_list_has(names, ((const struct rule *)shown->pdata[i])->name)) ||
            !answer_takes(&answer, shown->pdata[i]))
            g_ptr_array_remove_index(shown, i);
    answer_sort(&answer, shown);
    if (!explains)
        answer_table(&answer, shown);
    return true;
}

const struct verb verb_rules = {
    .name = "rules",
    .operands = "[RULE...]",
    .summary = "List, explain or check the rules behind findings and alerts",
    .options = (const struct option_spec *const[]){rules_options, answer_options, common_options, NULL},
    .fields =
        &(const struct field_set){.fields = fields,
                                  .aliases = aliases,
                                  .json_default = "rule,scope,severity,alert,enabled,summary,when,file"},
    .privacy = PRIVACY_STAFF,
    .run = run_rules,
};
