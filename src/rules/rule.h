/* One rule as it applies in one cluster and partition. */
#pragma once

#include "rules/rule_file.h"
#include "rules/template.h"

#define BUILT_IN "(built in)" /* as the name of a file */

enum rule_key {
    KEY_SUMMARY,
    KEY_SCOPE,
    KEY_LIKE,
    KEY_ALERT,
    KEY_FOR,
    KEY_PERIOD,
    KEY_SAYS,
    KEY_ENABLED,
    KEY_SEVERITY,
    KEY_NEEDS_EVIDENCE,
    KEY_ARRAY,
    KEY_HIDES,
    KEY_SBATCH_HIDES,
    KEY_EXEMPT_USERS,
    KEY_EXEMPT_ACCOUNTS,
    KEY_EXEMPT_PARTITIONS,
    KEY_EXEMPT_QOS,
    KEY_WASTED_UNIT,
    KEY_FIRST_CONDITION,
    KEY_WHEN = KEY_FIRST_CONDITION,
    KEY_UNLESS,
    KEY_WARN_WHEN,
    KEY_SBATCH_UNLESS,
    KEY_WASTED,
    KEY_FIRST_TEMPLATE,
    KEY_EVIDENCE = KEY_FIRST_TEMPLATE,
    KEY_ADVICE,
    KEY_SBATCH,
    KEY_SBATCH_KEEPS,
    RULE_KEYS,
};

extern const char *const rule_key_names[RULE_KEYS];

/* What a rule judges. */
enum rule_scope {
    SCOPE_JOB,
    SCOPE_USER_HOST,
    SCOPE_NODE,
    SCOPE_USER,
    SCOPE_PROJECT,
    SCOPE_CLUSTER,
    RULE_SCOPES,
};

/* Where and when rules are to apply. The names may be NULL. */
struct rule_setting {
    const char *cluster, *partition;
    int64_t time_ms;
};

struct rule {
    const char *name;
    const struct rule_section *first;            /* that names it */
    const struct rule_entry *entries[RULE_KEYS]; /* any may be NULL */
    GPtrArray *thresholds;                       /* of struct rule_entry, each key once */
    enum rule_scope judges;
    bool is_finding, raises_alerts;
    int64_t for_ms;    /* that its condition must hold */
    int64_t period_ms; /* over which a user's or a project's use is summed; 0 for that of the grant */
    const struct expr_scope *scope;
    void *compiled[RULE_KEYS]; /* when first needed */
    bool is_broken;
};

/* Merges the sections that apply, the more particular and the later last. */
struct rule *rule_new(const GPtrArray *sections, const char *name, struct rule_setting setting,
                      const struct expr_scope scopes[RULE_SCOPES]);
void rule_free(gpointer data);

/* Of one section's keys and simple values. False if it has a mistake. */
bool rule_section_check(const struct rule_section *section, struct rule_critic *critic);
/* Compiles all of it. A rule with a mistake finds nothing. */
void rule_check(struct rule *rule, struct rule_critic *critic);

/* A misspelt threshold would otherwise change nothing, and say nothing. */
void rule_check_thresholds(const struct rule *rule, const struct rule_section *section,
                           struct rule_critic *critic);

bool rule_uses(const struct rule *rule, const char *threshold);
const char *rule_text(const struct rule *rule, enum rule_key key, const char *otherwise);
bool rule_flag(const struct rule *rule, enum rule_key key);
/* Whether a name, which may be NULL, matches a pattern of a list. */
bool rule_lists(const struct rule *rule, enum rule_key key, const char *name);
/* Unknown if the rule has no such key. */
enum truth rule_test(struct rule *rule, enum rule_key key, void *row);
double rule_number(struct rule *rule, enum rule_key key, void *row);
/* The caller frees it. May be NULL. */
char *rule_fill(struct rule *rule, enum rule_key key, void *row);
/* The first figure in its options for sbatch, or NaN. */
double rule_request(struct rule *rule, void *row);
