#include "query/verb.h"

#include "base/text.h"

const struct option_spec common_options[] = {
    {"store", NULL, OPTION_TEXT, "DIR", "The store ($JOBSIGHT_STORE, or your own)"},
    {"help", "h", OPTION_FLAG, NULL, "Print this help"},
    {0},
};

const char *request_store(const struct request *request)
{
    const char *store = options_text(request->options, "store");
    return store ? store : request->settings->store;
}

void request_say(const struct request *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, text);
    request->sink->text(request->sink->context, g_string_append_c(line, '\n')->str);
}

bool verb_run(const struct request *request, GError **error)
{
    const struct verb *verb = request->verb;
    if (verb->privacy == PRIVACY_OWNER && !request->viewer.sees_others)
        return fail(error, "only the store's owner may %s", verb->name);
    const GPtrArray *operands = options_operands(request->options);
    if (!verb->operands && operands->len > 0)
        return fail_usage(error, "unexpected '%s'; --help lists the options",
                          (const char *)operands->pdata[0]);
    if (verb->fields && g_strcmp0(options_text(request->options, "fmt"), "help") == 0) {
        g_autoptr(GString) help = g_string_new(NULL);
        field_set_append_help(help, verb->fields);
        request->sink->text(request->sink->context, help->str);
        return true;
    }
    g_autoptr(GError) failure = NULL;
    struct request watched = *request;
    watched.failure = &failure;
    g_autoptr(GError) own = NULL;
    bool answered = verb->run(&watched, &own);
    if (failure)
        return fail(error, "%s; the answer lacks what is in the database. Try 'jobsight check'",
                    failure->message);
    if (!answered)
        g_propagate_error(error, g_steal_pointer(&own));
    return answered;
}
