/* The built-in rules and a site's own, and what they find. docs/findings.md describes the files. */
#pragma once

#include "rules/rule.h"
#include "rules/software_rules.h"

enum severity {
    SEVERITY_VERDICT,
    SEVERITY_NOTE,
    SEVERITY_WARNING
};

struct finding {
    struct rule *rule;
    enum severity severity;
};

/* The names may be NULL. */
struct rule_subject {
    void *row;
    struct rule_setting setting;
    const char *user, *account, *qos;
    bool has_evidence;
};

struct rules;

/* Paths are of files, or of directories of *.rules. Mistakes go to the critic, and their rules are left out.
 */
struct rules *rules_load(char *const *paths, bool must_exist, const struct expr_scope scopes[RULE_SCOPES],
                         struct rule_critic *critic);
void rules_free(struct rules *rules);
typedef struct rules Rules;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)

/* Loading checks only what a site has written. This checks the built-in rules too. */
void rules_check_all(struct rules *rules, struct rule_critic *critic);

/* Each struct rule as it applies there, in the order in which they were first named. They are the set's. */
const GPtrArray *rules_in(struct rules *rules, struct rule_setting setting);
/* All sections, as they were written. */
const GPtrArray *rules_sections(const struct rules *rules);

/* Those that name software. They are the set's. */
struct software_rules *rules_of_software(struct rules *rules);
/* Whether a site has one that calls anything unwanted. */
bool rules_flag_software(const struct rules *rules);

/* Whether one of them holds, whatever others do, and the subject is not exempt. */
bool rules_holds(const struct rules *rules, struct rule *rule, const struct rule_subject *subject);
/* A new array of the root causes (struct finding): warnings, then notes, then at most one verdict. */
GArray *rules_judge(struct rules *rules, const struct rule_subject *subject);

const char *severity_name(enum severity severity);
