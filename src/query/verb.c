#include "query/verb.h"

#include "base/store_name.h"
#include "base/text.h"
#include "query/paging.h"

#define STORE_OPTION                                                                                         \
    {                                                                                                        \
        "store", NULL, OPTION_LOCAL, "DIR", "The store, or clickhouse://... ($JOBSIGHT_STORE)"               \
    }

const struct option_spec owner_options[] = {
    STORE_OPTION,
    {"remote", NULL, OPTION_LOCAL, "URL", NULL}, /* so that it is refused with the reason */
    {"help", "h", OPTION_FLAG, NULL, "Print this help"},
    {0},
};

const struct option_spec common_options[] = {
    STORE_OPTION,
    {"remote", NULL, OPTION_LOCAL, "URL", "Ask this server instead ($JOBSIGHT_REMOTE)"},
    {"token-file", "auth-file", OPTION_LOCAL, "FILE", "Its token ($JOBSIGHT_TOKEN)"},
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

bool verb_takes_logs(const struct verb *verb)
{
    return g_strcmp0(verb->operands, "[LOG...]") == 0;
}

static bool is_allowed(const struct request *request, GError **error)
{
    const struct verb *verb = request->verb;
    const char *local = options_first_local(request->options);
    g_autofree char *option = local ? g_strconcat("--", local, NULL) : NULL;
    return viewer_may(&request->viewer, verb->privacy, verb->name, error) &&
           (!option || viewer_may(&request->viewer, PRIVACY_OWNER, option, error)) &&
           (!verb_takes_logs(verb) || options_operands(request->options)->len == 0 ||
            viewer_may(&request->viewer, PRIVACY_OWNER, "a list of logs", error));
}

bool verb_run(const struct request *request, GError **error)
{
    const struct verb *verb = request->verb;
    if (!is_allowed(request, error))
        return false;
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
    struct paging paging;
    paging_begin(&paging, request->sink, options_number(request->options, "offset", 0),
                 options_number(request->options, "limit", INT64_MAX));
    /* A store in a directory can still answer from its inbox. */
    paging.failure = store_is_shared(request_store(request)) ? &failure : NULL;
    if (paging.first > 0 || paging.end < INT64_MAX || paging.failure)
        watched.sink = &paging.sink;
    bool answered = verb->run(&watched, &own);
    if (request->has_more)
        *request->has_more = paging.met > paging.end;
    if (failure)
        return fail_as(error, ERROR_OF_STORE, "%s%s", failure->message,
                       paging.failure ? ""
                                      : "; the answer lacks what is in the database. Try 'jobsight check'");
    if (!answered)
        g_propagate_error(error, g_steal_pointer(&own));
    return answered;
}
