#include "net/remote.h"

#include "net/client.h"
#include "net/frames.h"

const char *remote_of(const struct request *request)
{
    const struct options *options = request->options;
    const char *named = g_getenv("JOBSIGHT_REMOTE"), *store = g_getenv("JOBSIGHT_STORE"),
               *local = options_first_local(options);
    if (options_has(options, "remote"))
        return options_text(options, "remote");
    bool names_files = (local && strcmp(local, "token-file") != 0) || options_has(options, "check") ||
                       (verb_takes_logs(request->verb) && options_operands(options)->len > 0);
    const char *url = named && *named ? named : store && *store ? "" : request->settings->remote;
    return *url && !names_files && request->verb->privacy != PRIVACY_OWNER ? url : NULL;
}

static void add_parameter(GString *path, const char *name, const char *value)
{
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}

/* A parameter takes far more of the server's room than an item of a list. sonalyze's server gets them singly.
 */
static void add_values(GString *path, const struct request *request, const struct option_spec *option,
                       const GPtrArray *values)
{
    bool joins = option->type == OPTION_LIST && request->dialect == &dialect_jobsight;
    for (guint i = 0; i < values->len; i++) {
        if (joins && i > 0)
            g_string_append_uri_escaped(g_string_append_c(path, ','), values->pdata[i], NULL, FALSE);
        else
            add_parameter(path, option->name, values->pdata[i] ? values->pdata[i] : "true");
    }
}

static char *path_of(const struct request *request)
{
    GString *path = g_string_new(NULL);
    g_string_printf(path, "/api/v%d/%s", request->dialect == &dialect_jobsight, request->verb->name);
    for (option_tables table = request->verb->options; *table; table++) {
        for (const struct option_spec *option = *table; option->name; option++) {
            const GPtrArray *values =
                strcmp(option->name, "remote") == 0 || strcmp(option->name, "token-file") == 0
                    ? NULL
                    : options_list(request->options, option->name);
            if (values)
                add_values(path, request, option, values);
        }
    }
    const GPtrArray *operands = options_operands(request->options);
    for (guint i = 0; i < operands->len; i++)
        add_parameter(path, "arg", operands->pdata[i]);
    return g_string_free(path, FALSE);
}

struct reception {
    const struct request *request;
    GString *unread;
    bool has_ended;
    GError *failure;
};

static void take_frame(struct reception *reception, enum answer_tag tag, struct cursor body)
{
    const struct request *request = reception->request;
    g_autofree char *text = g_strndup(body.at, cursor_left(body));
    if (tag == ANSWER_OUTPUT)
        request->sink->text(request->sink->context, text);
    else if (tag == ANSWER_WARNING)
        warn_user(request->warner, "%s", text);
    else if (tag == ANSWER_END && *text && *text != '0' && !reception->failure)
        (void)fail_as(&reception->failure, *text == '0' + ERROR_USAGE ? ERROR_USAGE : ERROR_FAILED, "%s",
                      text + 1);
    reception->has_ended |= tag == ANSWER_END;
}

/* sonalyze's own server sends the bare output. */
static bool take_part(void *context, const struct call *call, struct cursor part)
{
    struct reception *reception = context;
    GString *unread = g_string_append_len(reception->unread, part.at, (gssize)cursor_left(part));
    struct cursor rest = cursor_over(unread->str, unread->len), body;
    if (!call->is_framed)
        take_frame(reception, ANSWER_OUTPUT, rest);
    for (enum answer_tag tag; call->is_framed && frames_next(&rest, &tag, &body);)
        take_frame(reception, tag, body);
    g_string_erase(unread, 0, call->is_framed ? rest.at - unread->str : -1);
    return reception->request->sink->is_open(reception->request->sink->context);
}

bool remote_run(const struct request *request, const char *url, GError **error)
{
    if (request->verb->privacy == PRIVACY_OWNER)
        return fail_usage(error, "%s works on the store's files, and so takes no --remote",
                          request->verb->name);
    g_autoptr(Client) client = client_new(url, request->options, request->settings, error);
    g_autofree char *path = path_of(request);
    g_autoptr(GString) text = g_string_new(NULL), unread = g_string_new(NULL);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    const char *const headers[] = {"Accept: " FRAMES_TYPE,
                                   g_get_charset(NULL) ? "Accept-Charset: utf-8" : "Accept-Charset: us-ascii",
                                   request->sink->is_terminal ? "Jobsight-Terminal: yes" : NULL, NULL};
    struct reception reception = {request, unread, false, NULL};
    struct call call = {
        path,       verb_acts(request->verb, options_operands(request->options)->len > 0) ? nothing : NULL,
        headers,    take_part,
        &reception, .text = text};
    g_autoptr(GError) broken = NULL;
    if (!client)
        return false;
    bool is_whole = client_call(client, &call, &broken);
    if (reception.failure)
        g_propagate_error(error, reception.failure);
    if (reception.failure || !request->sink->is_open(request->sink->context))
        return !reception.failure;
    if (!is_whole)
        g_propagate_error(error, g_steal_pointer(&broken));
    return is_whole && (reception.has_ended || !call.is_framed ||
                        fail(error, "%s stopped in the middle of its answer", url));
}
