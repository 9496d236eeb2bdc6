/* Regular expressions that come from users, and so run within limits. */
#pragma once

#include "expr/expr.h"

struct pattern;

struct pattern *pattern_new(const char *text, bool ignores_case, GError **error);
void pattern_free(struct pattern *pattern);
typedef struct pattern Pattern;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* Whether it is anywhere in the text as that is printed. Unknown if finding out takes too long. */
enum truth pattern_test(const struct pattern *pattern, const char *text);
