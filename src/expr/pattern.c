#include "expr/pattern.h"

#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MATCH_STEP_LIMIT 100000

struct pattern *pattern_new(const char *text, bool ignores_case, GError **error)
{
    int code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *compiled = pcre2_compile(
        (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
        PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | (ignores_case ? PCRE2_CASELESS : 0), &code, &offset, NULL);
    PCRE2_UCHAR reason[256];
    if (!compiled && pcre2_get_error_message(code, reason, sizeof reason))
        (void)fail_usage(error, "'%s' is not a regular expression: %s", text, (const char *)reason);
    return (struct pattern *)compiled;
}

void pattern_free(struct pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

enum truth pattern_test(const struct pattern *pattern, const char *text)
{
    g_autofree char *printable = text_printable(text);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(limits, MATCH_STEP_LIMIT);
    int result = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)printable, strlen(printable), 0, 0,
                             data, limits);
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    return result >= 0 ? TRUTH_YES : result == PCRE2_ERROR_NOMATCH ? TRUTH_NO : TRUTH_UNKNOWN;
}
