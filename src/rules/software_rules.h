/* The [software NAME] sections of rule files, which name a run's application and more by what it ran and
 * loaded. */
#pragma once

#include "rules/rule_file.h"

enum software_label {
    LABEL_APPLICATION,
    LABEL_FRAMEWORK,
    LABEL_DISCIPLINE,
    LABEL_TASK,
    LABEL_UNWANTED,
    LABELS,
};

enum clue {
    CLUE_PROGRAM,
    CLUE_SCRIPT,
    CLUE_LIBRARY,
    CLUE_PACKAGE,
    CLUE_MODULE,
    CLUE_CONTAINER,
    CLUES,
};

struct software_rule {
    const char *name;
    const char *labels[LABELS]; /* any may be NULL */
    GPtrArray *patterns[CLUES], *only_with;
    bool is_enabled;
};

void software_section_check(const struct rule_section *section, struct rule_critic *critic);

struct software_rules;

/* The shipped ones, with a site's sections, which it borrows. */
struct software_rules *software_rules_new(const GPtrArray *sections, struct rule_critic *critic);
void software_rules_free(struct software_rules *rules);

/* Adds the rules that have a pattern for a name or path to a set. */
void software_rules_match(struct software_rules *rules, enum clue clue, const char *text,
                          GHashTable *matched);
/* A new array of those in the set that hold, in the order of precedence. */
GPtrArray *software_rules_holding(const struct software_rules *rules, GHashTable *matched);
/* What the first of such an array to have a label says, or NULL. */
const char *software_label(const GPtrArray *holding, enum software_label label);
