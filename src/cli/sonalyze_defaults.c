#include "cli/sonalyze_defaults.h"

#include "base/text.h"
#include "base/times.h"

#include <string.h>

static gboolean append_variable(const GMatchInfo *match, GString *out, gpointer unused)
{
    (void)unused;
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_string_append(out, g_getenv(name) ? g_getenv(name) : "");
    return FALSE;
}

static bool apply(GKeyFile *file, struct options *options, const char *name, GError **error)
{
    g_autofree char *value = g_key_file_get_value(file, "data-source", name, NULL);
    if (!value || !*g_strstrip(value) ||
        options_has(options, strcmp(name, "auth-file") == 0 ? "token-file" : name))
        return true;
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("\"'`", *value) && value[length - 1] == *value;
    value[length - is_quoted] = '\0';
    g_autoptr(GRegex) variable = g_regex_new("\\$(?|(\\w+)|\\{(\\w+)\\})", G_REGEX_RAW, 0, NULL);
    g_autofree char *expanded =
        g_regex_replace_eval(variable, value + is_quoted, -1, 0, 0, append_variable, NULL, error);
    if (expanded && words_contain("from to", name) &&
        !time_parse_typed(expanded, WINDOW_START, time_now(), &(int64_t){0}))
        return fail_usage(error, "'%s' is not a valid %s", expanded, name);
    if (expanded && strcmp(name, "data-dir") == 0 && !g_file_test(expanded, G_FILE_TEST_IS_DIR))
        return fail_usage(error, "the data-dir %s is not a directory", expanded);
    return expanded && options_set(options, name, expanded, error);
}

static bool apply_all(const char *path, struct options *options, GError **error)
{
    g_autofree char *text = NULL;
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_file_get_contents(path, &text, NULL, error) ||
        !g_key_file_load_from_data(file, text_skip_bom(text), (gsize)-1, G_KEY_FILE_NONE, error))
        return false;
    if (options_operands(options)->len > 0)
        return true;
    bool names_source = options_has(options, "data-dir") || options_has(options, "jobanalyzer-dir") ||
                        options_has(options, "store") || g_getenv("JOBSIGHT_STORE");
    if (!apply(file, options, "from", error) || !apply(file, options, "to", error) ||
        !(names_source || apply(file, options, "data-dir", error)))
        return false;
    if (options_has(options, "data-dir"))
        return true;
    return apply(file, options, "cluster", error) &&
           (names_source ||
            (apply(file, options, "remote", error) && apply(file, options, "auth-file", error) &&
             apply(file, options, "database-uri", error)));
}

bool sonalyze_defaults_apply(struct options *options, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_home_dir(), ".sonalyze", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) || apply_all(path, options, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}
