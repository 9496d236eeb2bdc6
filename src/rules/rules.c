#include "rules/rules.h"

#include "base/files.h"
#include "base/order.h"

#include <sys/stat.h>

#define MOST_SECTIONS 2000

static const char built_in_text[] = {
#include "built_in_rules.inc"
    0};

static const char alerts_text[] = {
#include "alerts_rules.inc"
    0};

struct rules {
    struct expr_scope scopes[RULE_SCOPES];
    GStringChunk *texts;
    GPtrArray *sections;
    guint built_in_sections;
    GPtrArray *names;
    GHashTable *sets;   /* arrays of rules, by cluster and partition */
    GHashTable *broken; /* the names of those with mistakes */
    GPtrArray *software_sections;
    struct software_rules *software; /* NULL until they are needed */
};

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    software_rules_free(rules->software);
    g_ptr_array_unref(rules->software_sections);
    g_hash_table_unref(rules->sets);
    g_hash_table_unref(rules->broken);
    g_ptr_array_unref(rules->names);
    g_ptr_array_unref(rules->sections);
    g_string_chunk_free(rules->texts);
    g_free(rules);
}

static void read_file(struct rules *rules, const char *path, struct rule_critic *critic)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    struct stat status;
    gsize length = 0;
    if (stat(path, &status) == 0 && (status.st_size > RULE_FILE_MAX_BYTES || S_ISCHR(status.st_mode)))
        (void)fail(&error, "%s: a rule file has at most 1 MiB", path);
    else if (g_file_get_contents(path, &text, &length, &error) && strlen(text) < length)
        (void)fail(&error, "%s: this is not plain text; save it as UTF-8", path);
    if (error)
        warn_user(critic->warner, "%s", error->message);
    else
        rule_file_parse(path, text, rules->texts, rules->sections, critic);
    critic->mistakes += error != NULL;
}

static void read_path(struct rules *rules, const char *given, bool must_exist, struct rule_critic *critic)
{
    g_autofree char *path =
        g_str_has_prefix(given, "~/")
            ? g_build_filename(g_getenv("HOME") ? g_getenv("HOME") : "/nonexistent", given + 2, NULL)
            : g_strdup(given);
    g_autoptr(GPtrArray) names = g_file_test(path, G_FILE_TEST_IS_DIR) ? directory_list(path, NULL) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *inner = g_build_filename(path, names->pdata[i], NULL);
        if (g_str_has_suffix(inner, ".rules") || g_str_has_suffix(inner, ".ini") ||
            g_str_has_suffix(inner, ".conf"))
            read_file(rules, inner, critic);
    }
    if (!names && (must_exist || g_file_test(path, G_FILE_TEST_EXISTS)))
        read_file(rules, path, critic);
}

/* Many sections can bring up one mistake, which is told once. */
static void check_section(struct rules *rules, const struct rule_section *section, GHashTable *broken,
                          struct rule_critic *critic)
{
    bool is_of_all = strcmp(section->name, "*") == 0;
    if (!rule_section_check(section, critic))
        g_hash_table_add(rules->broken, (gpointer)section->name);
    for (guint i = 0; i < rules->names->len; i++) {
        if ((!is_of_all && rules->names->pdata[i] != section->name) ||
            g_hash_table_contains(broken, rules->names->pdata[i]) ||
            g_hash_table_contains(broken, section->name))
            continue;
        struct rule *rule =
            rule_new(rules->sections, rules->names->pdata[i],
                     (struct rule_setting){section->cluster, section->partition, rule_section_time(section)},
                     rules->scopes);
        rule_check(rule, critic);
        if (!is_of_all)
            rule_check_thresholds(rule, section, critic);
        if (rule->is_broken) {
            g_hash_table_add(broken, (gpointer)rule->name);
            g_hash_table_add(rules->broken, (gpointer)rule->name);
        }
        rule_free(rule);
    }
}

static void check_from(struct rules *rules, guint first, guint end, struct rule_critic *critic)
{
    g_autoptr(GHashTable) broken = g_hash_table_new(NULL, NULL);
    for (guint i = first; i < end; i++)
        check_section(rules, rules->sections->pdata[i], broken, critic);
}

void rules_check_all(struct rules *rules, struct rule_critic *critic)
{
    if (critic->mistakes > 0)
        return;
    check_from(rules, 0, rules->built_in_sections, critic);
    software_rules_free(software_rules_new(rules->software_sections, critic));
}

static void set_software_apart(struct rules *rules, struct rule_critic *critic)
{
    g_ptr_array_set_free_func(rules->sections, NULL);
    for (guint i = rules->built_in_sections; i < rules->sections->len;) {
        const struct rule_section *section = rules->sections->pdata[i];
        if (!section->is_of_software) {
            i++;
            continue;
        }
        software_section_check(section, critic);
        g_ptr_array_add(rules->software_sections, g_ptr_array_remove_index(rules->sections, i));
    }
    g_ptr_array_set_free_func(rules->sections, rule_section_free);
}

struct software_rules *rules_of_software(struct rules *rules)
{
    if (!rules->software)
        rules->software = software_rules_new(rules->software_sections, &(struct rule_critic){NULL, 0});
    return rules->software;
}

bool rules_flag_software(const struct rules *rules)
{
    for (guint s = 0; s < rules->software_sections->len; s++) {
        const GArray *entries = ((const struct rule_section *)rules->software_sections->pdata[s])->entries;
        for (guint e = 0; e < entries->len; e++)
            if (strcmp(g_array_index(entries, struct rule_entry, e).key, "unwanted") == 0)
                return true;
    }
    return false;
}

struct rules *rules_load(char *const *paths, bool must_exist, const struct expr_scope scopes[RULE_SCOPES],
                         struct rule_critic *critic)
{
    struct rules *rules = g_new(struct rules, 1);
    *rules = (struct rules){
        {{0}},
        g_string_chunk_new(16384),
        g_ptr_array_new_with_free_func(rule_section_free),
        0,
        g_ptr_array_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new(NULL, NULL),
        g_ptr_array_new_with_free_func(rule_section_free),
        NULL};
    rule_file_parse(BUILT_IN, built_in_text, rules->texts, rules->sections, critic);
    rule_file_parse(BUILT_IN, alerts_text, rules->texts, rules->sections, critic);
    memcpy(rules->scopes, scopes, sizeof rules->scopes);
    rules->built_in_sections = rules->sections->len;
    for (; *paths; paths++)
        read_path(rules, *paths, must_exist, critic);
    if (rules->sections->len > MOST_SECTIONS) {
        warn_user(critic->warner, "the rule files have more than %d sections, and are left out",
                  MOST_SECTIONS);
        critic->mistakes++;
        g_ptr_array_set_size(rules->sections, (gint)rules->built_in_sections);
    }
    set_software_apart(rules, critic);
    for (guint i = 0; i < rules->sections->len; i++) {
        const char *name = ((const struct rule_section *)rules->sections->pdata[i])->name;
        if (strcmp(name, "*") != 0 && !g_ptr_array_find(rules->names, name, NULL))
            g_ptr_array_add(rules->names, (gpointer)name);
    }
    check_from(rules, rules->built_in_sections, rules->sections->len, critic);
    return rules;
}

const GPtrArray *rules_sections(const struct rules *rules)
{
    return rules->sections;
}

const GPtrArray *rules_in(struct rules *rules, struct rule_setting setting)
{
    /* The same sections give the same set. */
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = rules->built_in_sections; i < rules->sections->len; i++) {
        const struct rule_section *section = rules->sections->pdata[i];
        g_string_append_c(
            key, (!section->cluster || g_strcmp0(section->cluster, setting.cluster) == 0) &&
                         (!section->partition || g_strcmp0(section->partition, setting.partition) == 0) &&
                         rule_section_holds_at(section, setting.time_ms)
                     ? '+'
                     : '-');
    }
    GPtrArray *set = g_hash_table_lookup(rules->sets, key->str);
    if (set)
        return set;
    g_hash_table_insert(rules->sets, g_strdup(key->str), set = g_ptr_array_new_with_free_func(rule_free));
    for (guint i = 0; i < rules->names->len; i++)
        g_ptr_array_add(set, rule_new(rules->sections, rules->names->pdata[i], setting, rules->scopes));
    return set;
}

static bool holds(struct rule *rule, const struct rule_subject *subject)
{
    return rule_flag(rule, KEY_ENABLED) && rule->entries[KEY_EVIDENCE] &&
           (subject->has_evidence || !rule_flag(rule, KEY_NEEDS_EVIDENCE)) &&
           rule_test(rule, KEY_WHEN, subject->row) == TRUTH_YES &&
           rule_test(rule, KEY_UNLESS, subject->row) != TRUTH_YES && !rule->is_broken;
}

static bool is_exempt(const struct rule *rule, const struct rule_subject *subject)
{
    return rule_lists(rule, KEY_EXEMPT_USERS, subject->user) ||
           rule_lists(rule, KEY_EXEMPT_ACCOUNTS, subject->account) ||
           rule_lists(rule, KEY_EXEMPT_PARTITIONS, subject->setting.partition) ||
           rule_lists(rule, KEY_EXEMPT_QOS, subject->qos);
}

bool rules_holds(const struct rules *rules, struct rule *rule, const struct rule_subject *subject)
{
    return holds(rule, subject) && !g_hash_table_contains(rules->broken, rule->name) &&
           !is_exempt(rule, subject);
}

const char *severity_name(enum severity severity)
{
    return (const char *const[]){"verdict", "note", "warning"}[severity];
}

static enum severity severity_of(struct rule *rule, void *row)
{
    char letter = g_ascii_tolower(*rule_text(rule, KEY_SEVERITY, "note"));
    return letter == 'v'                                                       ? SEVERITY_VERDICT
           : letter == 'w' || rule_test(rule, KEY_WARN_WHEN, row) == TRUTH_YES ? SEVERITY_WARNING
                                                                               : SEVERITY_NOTE;
}

static gint compare_findings(gconstpointer left, gconstpointer right)
{
    return ORDER(((const struct finding *)right)->severity, ((const struct finding *)left)->severity);
}

GArray *rules_judge(struct rules *rules, const struct rule_subject *subject)
{
    const GPtrArray *set = rules_in(rules, subject->setting);
    g_autoptr(GPtrArray) holding = g_ptr_array_new();
    for (guint i = 0; i < set->len; i++)
        if (((const struct rule *)set->pdata[i])->is_finding &&
            !g_hash_table_contains(rules->broken, ((const struct rule *)set->pdata[i])->name) &&
            holds(set->pdata[i], subject))
            g_ptr_array_add(holding, set->pdata[i]);
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
    bool has_verdict = false;
    for (guint i = 0; i < holding->len; i++) {
        struct finding finding = {holding->pdata[i], severity_of(holding->pdata[i], subject->row)};
        /* Whoever is exempt from a cause is not told of what follows from it either. */
        bool is_hidden =
            is_exempt(finding.rule, subject) || (has_verdict && finding.severity == SEVERITY_VERDICT);
        for (guint other = 0; !is_hidden && other < holding->len; other++)
            is_hidden = other != i && rule_lists(holding->pdata[other], KEY_HIDES, finding.rule->name);
        if (!is_hidden)
            g_array_append_val(findings, finding);
        has_verdict |= !is_hidden && finding.severity == SEVERITY_VERDICT;
    }
    g_array_sort(findings, compare_findings);
    return findings;
}
