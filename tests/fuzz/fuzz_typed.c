/* What people type: conditions, --fmt, times, durations, host patterns and options. */
#include "fuzz.h"

#include "base/hostlist.h"
#include "base/times.h"
#include "query/answer.h"

/* The words are only parsed, since they could name any file. */
static void parse_words(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    g_autoptr(Options) options = options_new(verb_jobs.options);
    g_auto(Answer) answer = {0};
    if (options_parse(options, words, true, NULL))
        answer_prepare(
            &answer, &(struct request){.verb = &verb_jobs, .options = options, .dialect = &dialect_jobsight},
            NULL);
}

static struct value get_sample(void *context, const void *handle, void *row)
{
    (void)context;
    (void)handle;
    return (struct value){VALUE_KNOWN, 5, 2.5, "alice", row};
}

static bool find_field(void *context, const char *name, struct expr_field *found, GError **error)
{
    (void)context;
    const struct field_spec *field = field_find(verb_jobs.fields, name, error);
    if (field)
        *found = (struct expr_field){field, field->kind};
    return field != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    parse_words(text);

    int64_t ms = 0;
    if (time_parse_typed(text, WINDOW_END, 1750000000000, &ms))
        g_assert_true(ms >= 0 && ms <= TIME_MAX_MS);
    if (duration_parse(cursor_of(text), &ms))
        g_assert_true(ms >= 0);

    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    if (hostlist_expand(text, hosts, NULL) && hosts->len < 1000) {
        g_free(hostlist_compress(hosts, false));
        hostlist_selects(hosts, "n1.example");
    }

    g_ptr_array_set_size(hosts, 0);
    g_ptr_array_add(hosts, g_strdup("n1"));
    g_autoptr(Expr) condition =
        expr_compile(text, &(struct expr_scope){NULL, find_field, get_sample, 0}, NULL);
    if (condition)
        expr_test(condition, hosts);
    return 0;
}
