#include "rules/rule.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "base/times.h"

#define THRESHOLD_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

const char *const rule_key_names[RULE_KEYS] = {"summary",
                                               "scope",
                                               "like",
                                               "alert",
                                               "for",
                                               "period",
                                               "says",
                                               "enabled",
                                               "severity",
                                               "needs-evidence",
                                               "array",
                                               "hides",
                                               "sbatch-hides",
                                               "exempt-users",
                                               "exempt-accounts",
                                               "exempt-partitions",
                                               "exempt-qos",
                                               "wasted-unit",
                                               "when",
                                               "unless",
                                               "warn-when",
                                               "sbatch-unless",
                                               "wasted",
                                               "evidence",
                                               "advice",
                                               "sbatch",
                                               "sbatch-keeps"};

static const char *const choices[RULE_KEYS] = {[KEY_SCOPE] = "job user-host node user project cluster",
                                               [KEY_ALERT] = "yes no only true false",
                                               [KEY_ENABLED] = "yes no true false",
                                               [KEY_SEVERITY] = "note warning verdict",
                                               [KEY_NEEDS_EVIDENCE] = "yes no true false",
                                               [KEY_ARRAY] = "most all any"};

/* RULE_KEYS if it is none. */
static enum rule_key key_named(const char *name)
{
    enum rule_key key = 0;
    while (key < RULE_KEYS && strcmp(rule_key_names[key], name) != 0)
        key++;
    return key;
}

static void take_entry(struct rule *rule, const struct rule_entry *entry)
{
    if (key_named(entry->key) < RULE_KEYS)
        rule->entries[key_named(entry->key)] = *entry->value ? entry : NULL;
    if (*entry->key != '$')
        return;
    for (guint i = 0; i < rule->thresholds->len; i++)
        if (((const struct rule_entry *)rule->thresholds->pdata[i])->key == entry->key)
            g_ptr_array_remove_index(rule->thresholds, i);
    g_ptr_array_add(rule->thresholds, (gpointer)entry);
}

static void take_sections(struct rule *rule, const GPtrArray *sections, const char *name,
                          struct rule_setting setting)
{
    for (int rank = 0; rank < 16; rank++) {
        for (guint s = 0; s < sections->len; s++) {
            const struct rule_section *section = sections->pdata[s];
            bool is_own = rank % 2;
            if (rank / 2 != (section->first_day ? 4 : 0) + (section->partition ? 2 : 0) +
                                (section->cluster != NULL) ||
                (is_own ? section->name != name : strcmp(section->name, "*") != 0) ||
                (section->cluster && g_strcmp0(section->cluster, setting.cluster) != 0) ||
                (section->partition && g_strcmp0(section->partition, setting.partition) != 0) ||
                !rule_section_holds_at(section, setting.time_ms))
                continue;
            rule->first = rule->first || section->name != rule->name ? rule->first : section;
            for (guint i = 0; i < section->entries->len; i++)
                take_entry(rule, &g_array_index(section->entries, struct rule_entry, i));
        }
    }
}

static enum rule_scope scope_named(const char *name)
{
    g_auto(GStrv) names = g_strsplit(choices[KEY_SCOPE], " ", -1);
    enum rule_scope scope = RULE_SCOPES - 1;
    while (scope > SCOPE_JOB && g_ascii_strcasecmp(names[scope], name) != 0)
        scope--;
    return scope;
}

struct rule *rule_new(const GPtrArray *sections, const char *name, struct rule_setting setting,
                      const struct expr_scope scopes[RULE_SCOPES])
{
    struct rule *rule = g_new(struct rule, 1);
    *rule = (struct rule){.name = name, .thresholds = g_ptr_array_new()};
    take_sections(rule, sections, name, setting);
    /* Equal texts have one address. */
    if (rule->entries[KEY_LIKE]) {
        take_sections(rule, sections, rule->entries[KEY_LIKE]->value, setting);
        take_sections(rule, sections, name, setting);
    }
    rule->judges = rule->entries[KEY_SCOPE] && g_ascii_tolower(*rule->entries[KEY_SCOPE]->value) != 'j'
                       ? scope_named(rule->entries[KEY_SCOPE]->value)
                       : SCOPE_JOB;
    rule->scope = &scopes[rule->judges];
    char alert = g_ascii_tolower(*rule_text(rule, KEY_ALERT, rule->judges == SCOPE_JOB ? "no" : "yes"));
    rule->is_finding = rule->judges == SCOPE_JOB && alert != 'o';
    rule->raises_alerts = !strchr("nf", alert);
    duration_parse(cursor_of(rule_text(rule, KEY_FOR, "0")), &rule->for_ms);
    duration_parse(cursor_of(rule_text(rule, KEY_PERIOD, "7d")), &rule->period_ms);
    return rule;
}

static bool is_sound_as_time(enum rule_key key, const char *value)
{
    int64_t time_ms = 0;
    return (key != KEY_FOR && key != KEY_PERIOD) || !*value ||
           (key == KEY_PERIOD && strcmp(value, "grant") == 0) ||
           (duration_parse(cursor_of(value), &time_ms) && time_ms <= 400 * DAY_MS &&
            (key == KEY_FOR || (time_ms > 0 && time_ms % DAY_MS == 0)));
}

void rule_free(gpointer data)
{
    struct rule *rule = data;
    for (enum rule_key key = KEY_FIRST_CONDITION; key < RULE_KEYS; key++) {
        if (key < KEY_FIRST_TEMPLATE)
            expr_free(rule->compiled[key]);
        else
            template_free(rule->compiled[key]);
    }
    g_ptr_array_unref(rule->thresholds);
    g_free(rule);
}

static void complain_of(struct rule_critic *critic, const char *rule, const struct rule_entry *entry,
                        const char *value, size_t place, const char *what)
{
    g_autofree char *text = g_strconcat(entry->key, " = ", value, NULL);
    rule_complain(critic,
                  (struct rule_place){entry->file, entry->line, rule, text,
                                      place == SIZE_MAX ? 0 : strlen(entry->key) + strlen(" = ") + place},
                  "%s", what);
}

bool rule_section_check(const struct rule_section *section, struct rule_critic *critic)
{
    size_t before = critic->mistakes;
    for (guint i = 0; i < section->entries->len; i++) {
        const struct rule_entry *entry = &g_array_index(section->entries, struct rule_entry, i);
        enum rule_key key = key_named(entry->key);
        struct suggestion suggestion = {.typed = entry->key};
        for (enum rule_key known = 0; key == RULE_KEYS && known < RULE_KEYS; known++)
            suggestion_offer(&suggestion, rule_key_names[known]);
        g_autofree char *hint = suggestion_text(&suggestion, ""), *value = g_ascii_strdown(entry->value, -1),
                        *what = NULL;
        if (key == RULE_KEYS && *entry->key != '$')
            what = g_strdup_printf("there is no key '%s'%s", entry->key,
                                   *hint ? hint : "; a threshold's name begins with $");
        else if (key < RULE_KEYS && choices[key] && !words_contain(choices[key], value))
            what = g_strdup_printf("%s is one of: %s", entry->key, choices[key]);
        else if (!is_sound_as_time(key, value))
            what = g_strdup(key == KEY_FOR ? "this is a duration such as 30m or 12h"
                                           : "this is 'grant', or up to 400 whole days, such as 7d");
        if (what)
            complain_of(critic, section->name, entry, entry->value, key == RULE_KEYS ? SIZE_MAX : 0, what);
    }
    return critic->mistakes == before;
}

/* NULL if it names one that the rule does not have, which is then at the place. */
static char *with_thresholds(const struct rule *rule, const char *text, size_t *place)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (const char *at = text; *at;) {
        size_t length = *at == '$' && g_ascii_islower(at[1]) ? 1 + strspn(at + 1, THRESHOLD_LETTERS) : 0;
        const char *value = NULL;
        for (guint i = 0; length && i < rule->thresholds->len; i++) {
            const struct rule_entry *threshold = rule->thresholds->pdata[i];
            value = cursor_equals(cursor_over(at, length), threshold->key) ? threshold->value : value;
        }
        *place = (size_t)(at - text);
        if (length && !value)
            return NULL;
        g_string_append_len(out, value ? value : at, value ? -1 : 1);
        at += MAX(1, length);
    }
    return g_string_free(g_steal_pointer(&out), FALSE);
}

/* The last that a built-in entry uses and that a site has set, which is then what is wrong. */
static const struct rule_entry *threshold_set_elsewhere(const struct rule *rule,
                                                        const struct rule_entry *entry)
{
    for (guint i = rule->thresholds->len; strcmp(entry->file, BUILT_IN) == 0 && i-- > 0;) {
        const struct rule_entry *threshold = rule->thresholds->pdata[i];
        if (threshold->file != entry->file && strstr(entry->value, threshold->key))
            return threshold;
    }
    return NULL;
}

static void *compile(struct rule *rule, enum rule_key key, struct rule_critic *critic)
{
    const struct rule_entry *entry = rule->entries[key];
    if (!entry || rule->compiled[key] || (rule->is_broken && !critic->warner))
        return rule->compiled[key];
    size_t place = 0;
    g_autoptr(GError) error = NULL;
    g_autofree char *text = with_thresholds(rule, entry->value, &place);
    if (text && key >= KEY_FIRST_TEMPLATE)
        rule->compiled[key] = template_compile(text, rule->scope, &place, &error);
    else if (text)
        rule->compiled[key] = expr_compile_at(
            text, rule->scope, key == KEY_WASTED ? EXPR_NUMBER : EXPR_CONDITION, &place, &error);
    const struct rule_entry *changed = error ? threshold_set_elsewhere(rule, entry) : NULL;
    if (changed)
        complain_of(critic, rule->name, changed, changed->value, 0, error->message);
    else if (!rule->compiled[key])
        complain_of(critic, rule->name, entry, text ? text : entry->value, place,
                    error ? error->message : "this threshold is not set");
    rule->is_broken |= !rule->compiled[key];
    return rule->compiled[key];
}

bool rule_uses(const struct rule *rule, const char *threshold)
{
    for (enum rule_key key = KEY_FIRST_CONDITION; key < RULE_KEYS; key++)
        for (const char *at = rule->entries[key] ? rule->entries[key]->value : "";
             (at = strstr(at, threshold)); at++)
            if (strspn(at + 1, THRESHOLD_LETTERS) + 1 == strlen(threshold))
                return true;
    return false;
}

void rule_check(struct rule *rule, struct rule_critic *critic)
{
    const struct rule_section *first = rule->first;
    g_autofree char *heading = g_strdup_printf("[rule %s]", rule->name);
    if (first && (!rule->entries[KEY_WHEN] || !rule->entries[KEY_EVIDENCE])) {
        g_autofree char *what =
            rule->entries[KEY_LIKE]
                ? g_strdup_printf("it is like '%s', but no such rule has its own 'when' and 'evidence'",
                                  rule->entries[KEY_LIKE]->value)
                : g_strdup("no such rule is built in, and a new one needs 'when' and 'evidence'");
        rule_complain(critic,
                      (struct rule_place){first->file, first->line, rule->name, heading, strlen("[rule ")},
                      "%s", what);
        rule->is_broken = true;
        return;
    }
    for (enum rule_key key = KEY_FIRST_CONDITION; key < RULE_KEYS; key++)
        compile(rule, key, critic);
}

void rule_check_thresholds(const struct rule *rule, const struct rule_section *section,
                           struct rule_critic *critic)
{
    for (guint i = 0; !rule->is_broken && i < section->entries->len; i++) {
        const struct rule_entry *entry = &g_array_index(section->entries, struct rule_entry, i);
        if (*entry->key == '$' && !rule_uses(rule, entry->key))
            complain_of(critic, rule->name, entry, entry->value, SIZE_MAX,
                        "the rule uses no such threshold; 'jobsight rules NAME' shows those that it has");
    }
}

const char *rule_text(const struct rule *rule, enum rule_key key, const char *otherwise)
{
    return rule->entries[key] ? rule->entries[key]->value : otherwise;
}

bool rule_flag(const struct rule *rule, enum rule_key key)
{
    return !strchr("nf", g_ascii_tolower(*rule_text(rule, key, "yes")));
}

bool rule_lists(const struct rule *rule, enum rule_key key, const char *name)
{
    for (const char *at = rule_text(rule, key, ""); name && *(at += strspn(at, ", \t"));
         at += strcspn(at, ", \t"))
        if (text_matches(cursor_over(at, strcspn(at, ", \t")), cursor_of(name)))
            return true;
    return false;
}

enum truth rule_test(struct rule *rule, enum rule_key key, void *row)
{
    const struct expr *condition = compile(rule, key, &(struct rule_critic){0});
    return condition ? expr_test(condition, row) : TRUTH_UNKNOWN;
}

double rule_number(struct rule *rule, enum rule_key key, void *row)
{
    const struct expr *number = compile(rule, key, &(struct rule_critic){0});
    return number ? expr_number(number, row) : NAN;
}

char *rule_fill(struct rule *rule, enum rule_key key, void *row)
{
    const struct template *template = compile(rule, key, &(struct rule_critic){0});
    return template ? template_fill(template, row, key >= KEY_SBATCH ? FOR_SLURM : FOR_PEOPLE) : NULL;
}

double rule_request(struct rule *rule, void *row)
{
    const struct template *template = compile(rule, KEY_SBATCH, &(struct rule_critic){0});
    return template ? template_first_number(template, row) : NAN;
}
