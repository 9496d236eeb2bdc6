#include "rules/software_rules.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "rules/rule.h"
#include "software/list.h"

static const char shipped_text[] = {
#include "software_rules.inc"
    0};

static const char *const label_keys[LABELS] = {"application", "framework", "discipline", "task", "unwanted"};
static const char *const clue_keys[CLUES] = {"programs", "scripts", "libraries",
                                             "packages", "modules", "containers"};

struct software_rules {
    GStringChunk *texts;
    GPtrArray *all;
    GHashTable *matches[CLUES]; /* arrays of rules, by the text */
};

void software_section_check(const struct rule_section *section, struct rule_critic *critic)
{
    if (section->cluster || section->partition)
        rule_complain(critic,
                      (struct rule_place){section->file, section->line, section->name, section->name, 0},
                      "[software NAME] holds in all clusters and partitions");
    for (guint e = 0; e < section->entries->len; e++) {
        const struct rule_entry *entry = &g_array_index(section->entries, struct rule_entry, e);
        struct suggestion suggestion = {.typed = entry->key};
        bool is_known = false;
        for (int i = 0; i < LABELS + CLUES + 2; i++) {
            const char *key = i < LABELS            ? label_keys[i]
                              : i < LABELS + CLUES  ? clue_keys[i - LABELS]
                              : i == LABELS + CLUES ? "only-with"
                                                    : "enabled";
            suggestion_offer(&suggestion, key);
            is_known |= strcmp(key, entry->key) == 0;
        }
        g_autofree char *hint = suggestion_text(&suggestion, ""), *value = g_ascii_strdown(entry->value, -1);
        if (!is_known)
            rule_complain(critic, (struct rule_place){entry->file, entry->line, section->name, entry->key, 0},
                          "there is no key '%s'%s", entry->key, hint);
        else if (strcmp(entry->key, "enabled") == 0 && !words_contain("yes no true false on off", value))
            rule_complain(critic,
                          (struct rule_place){entry->file, entry->line, section->name, entry->value, 0},
                          "this is not yes or no");
    }
}

static void software_rule_free(gpointer data)
{
    struct software_rule *rule = data;
    for (int i = 0; i < CLUES; i++)
        g_ptr_array_unref(rule->patterns[i]);
    g_ptr_array_unref(rule->only_with);
    g_free(rule);
}

/* The kernel tells real paths, while a site writes /apps for /gpfs/apps. */
static void add_words(GPtrArray *words, const char *value)
{
    g_auto(GStrv) given = g_strsplit_set(value, ",; \t'\"", -1);
    for (char **word = given; *word; word++) {
        const char *rest = pattern_after_fixed_path(*word);
        g_autofree char *fixed = rest ? g_strndup(*word, (size_t)(rest - *word)) : NULL,
                        *real = fixed ? realpath(fixed, NULL) : NULL;
        g_autofree char *resolved = real && strcmp(real, fixed) != 0 ? g_strconcat(real, rest, NULL) : NULL;
        if (**word)
            g_ptr_array_add(words, g_ascii_strdown(*word, -1));
        if (resolved)
            g_ptr_array_add(words, g_ascii_strdown(resolved, -1));
    }
}

/* A site's section adds its patterns to a rule of its name, and overrides that one's labels. */
static void apply(struct software_rule *rule, const struct rule_section *section)
{
    for (guint e = 0; e < section->entries->len; e++) {
        const struct rule_entry *entry = &g_array_index(section->entries, struct rule_entry, e);
        g_autofree char *lower = g_ascii_strdown(entry->value, -1);
        for (int i = 0; i < LABELS; i++)
            rule->labels[i] = strcmp(entry->key, label_keys[i]) == 0 ? entry->value : rule->labels[i];
        for (int i = 0; i < CLUES; i++)
            if (strcmp(entry->key, clue_keys[i]) == 0)
                add_words(rule->patterns[i], entry->value);
        if (strcmp(entry->key, "only-with") == 0)
            add_words(rule->only_with, entry->value);
        if (strcmp(entry->key, "enabled") == 0)
            rule->is_enabled = !words_contain("no false off", lower);
    }
}

/* New ones go in at a place, in their order. */
static void add_sections(struct software_rules *rules, const GPtrArray *sections, GHashTable *by_name)
{
    gint place = 0;
    for (guint s = 0; s < sections->len; s++) {
        const struct rule_section *section = sections->pdata[s];
        char *name = g_ascii_strdown(section->name, -1);
        struct software_rule *rule = g_hash_table_lookup(by_name, name);
        if (!rule) {
            *(rule = g_new(struct software_rule, 1)) =
                (struct software_rule){section->name, .only_with = list_new(), .is_enabled = true};
            for (int i = 0; i < CLUES; i++)
                rule->patterns[i] = list_new();
            g_ptr_array_insert(rules->all, place++, rule);
        }
        g_hash_table_insert(by_name, name, rule);
        apply(rule, section);
    }
}

struct software_rules *software_rules_new(const GPtrArray *sections, struct rule_critic *critic)
{
    struct software_rules *rules = g_new(struct software_rules, 1);
    *rules = (struct software_rules){
        g_string_chunk_new(16384), g_ptr_array_new_with_free_func(software_rule_free), {0}};
    for (int i = 0; i < CLUES; i++)
        rules->matches[i] =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) shipped = g_ptr_array_new_with_free_func(rule_section_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    rule_file_parse(BUILT_IN, shipped_text, rules->texts, shipped, critic);
    for (guint i = 0; critic->warner && i < shipped->len; i++)
        software_section_check(shipped->pdata[i], critic);
    add_sections(rules, shipped, by_name);
    add_sections(rules, sections, by_name);
    for (guint i = 0; i < rules->all->len; i++) {
        struct software_rule *rule = rules->all->pdata[i];
        /* A rule that only flags, or only names a task, names no application. */
        if (!rule->labels[LABEL_APPLICATION] && !rule->labels[LABEL_UNWANTED] && rule->only_with->len == 0)
            rule->labels[LABEL_APPLICATION] = rule->name;
    }
    return rules;
}

void software_rules_free(struct software_rules *rules)
{
    if (!rules)
        return;
    for (int i = 0; i < CLUES; i++)
        g_hash_table_unref(rules->matches[i]);
    g_ptr_array_unref(rules->all);
    g_string_chunk_free(rules->texts);
    g_free(rules);
}

/* A module is matched without its version, and a package is given as NAME/VERSION, unless the pattern has a
 * slash. */
static bool any_matches(const GPtrArray *patterns, enum clue clue, const char *text)
{
    struct cursor whole = cursor_of(text), name = clue == CLUE_MODULE || clue == CLUE_PACKAGE
                                                      ? cursor_over(text, strcspn(text, "/("))
                                                      : cursor_of(file_name(text));
    whole.end = clue == CLUE_MODULE ? text + strcspn(text, "(") : whole.end;
    for (guint i = 0; i < patterns->len; i++) {
        const char *pattern = patterns->pdata[i];
        if (g_str_has_suffix(pattern, "/")
                ? g_str_has_prefix(text, pattern)
                : text_matches(cursor_of(pattern), strchr(pattern, '/') ? whole : name))
            return true;
    }
    return false;
}

void software_rules_match(struct software_rules *rules, enum clue clue, const char *text, GHashTable *matched)
{
    GPtrArray *matches = g_hash_table_lookup(rules->matches[clue], text);
    if (!matches) {
        g_autofree char *lower = g_ascii_strdown(text, -1);
        g_hash_table_insert(rules->matches[clue], g_strdup(text), matches = g_ptr_array_new());
        for (guint i = 0; i < rules->all->len; i++) {
            struct software_rule *rule = rules->all->pdata[i];
            if (rule->is_enabled && any_matches(rule->patterns[clue], clue, lower))
                g_ptr_array_add(matches, rule);
        }
    }
    for (guint i = 0; i < matches->len; i++)
        g_hash_table_add(matched, matches->pdata[i]);
}

static bool has_company(const struct software_rule *rule, GHashTable *matched)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, matched);
    for (gpointer other; rule->only_with->len > 0 && g_hash_table_iter_next(&all, &other, NULL);)
        for (guint i = 0; i < rule->only_with->len; i++)
            if (g_ascii_strcasecmp(rule->only_with->pdata[i], ((const struct software_rule *)other)->name) ==
                0)
                return true;
    return rule->only_with->len == 0;
}

GPtrArray *software_rules_holding(const struct software_rules *rules, GHashTable *matched)
{
    GPtrArray *holding = g_ptr_array_new();
    for (guint i = 0; g_hash_table_size(matched) > 0 && i < rules->all->len; i++)
        if (g_hash_table_contains(matched, rules->all->pdata[i]) &&
            has_company(rules->all->pdata[i], matched))
            g_ptr_array_add(holding, rules->all->pdata[i]);
    return holding;
}

const char *software_label(const GPtrArray *holding, enum software_label label)
{
    for (guint i = 0; i < holding->len; i++) {
        const char *text = ((const struct software_rule *)holding->pdata[i])->labels[label];
        if (text && *text)
            return text;
    }
    return NULL;
}
