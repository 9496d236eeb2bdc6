/* The description of the API, from the tables of routes and verbs. */
#include "server/routes.h"

#include "actions/verbs.h"
#include "base/text.h"

static void put_type(struct json_writer *json, const char *type)
{
    json_open_object(json);
    json_put_string(json_key(json, "type"), type);
    json_close_object(json);
}

static void put_parameter(struct json_writer *json, const char *name, const char *place, const char *help,
                          enum option_type type)
{
    json_open_object(json);
    json_put_string(json_key(json, "name"), name);
    json_put_string(json_key(json, "in"), place);
    json_put_boolean(json_key(json, "required"), strcmp(place, "path") == 0);
    json_put_string(json_key(json, "description"), help);
    json_open_object(json_key(json, "schema"));
    bool repeats = type == OPTION_LIST || type == OPTION_REPEATED;
    json_put_string(json_key(json, "type"), repeats                  ? "array"
                                            : type == OPTION_FLAG    ? "boolean"
                                            : type == OPTION_NATURAL ? "integer"
                                            : type == OPTION_NUMBER  ? "number"
                                                                     : "string");
    if (repeats)
        put_type(json_key(json, "items"), "string");
    json_close_object(json);
    json_close_object(json);
}

static void put_rows(struct json_writer *json, const struct verb *verb)
{
    json_put_string(json_key(json, "type"), "array");
    json_open_object(json_key(json, "items"));
    json_open_object(json_key(json, "properties"));
    size_t table = 0;
    for (const struct field_spec *field = NULL; (field = field_set_next(verb->fields, field, &table));) {
        g_autofree char *name = g_strndup(field->names, strcspn(field->names, " "));
        json_open_object(json_key(json, name));
        json_put_string(json_key(json, "description"), field->help);
        json_put_string(json_key(json, "x-privacy"), privacy_name(verb->privacy));
        json_close_object(json);
    }
    json_close_object(json);
    json_close_object(json);
}

/* verb may be NULL. */
static void put_responses(struct json_writer *json, const struct verb *verb)
{
    json_open_object(json_key(json, "responses"));
    json_open_object(json_key(json, "default"));
    json_put_string(json_key(json, "description"), "A refusal: an object whose member 'error' says why");
    json_close_object(json);
    json_open_object(json_key(json, "200"));
    bool is_report = verb == &verb_job;
    json_put_string(json_key(json, "description"), is_report
                                                       ? "The report as one object; with fmt, rows as of jobs"
                                                   : verb ? "The rows, with the fields that fmt names"
                                                          : "Done");
    if (verb && !is_report) {
        json_open_object(json_key(json, "content"));
        json_open_object(json_key(json, JSON_TYPE));
        json_open_object(json_key(json, "schema"));
        put_rows(json, verb);
        for (int i = 0; i < 3; i++)
            json_close_object(json);
    }
    json_close_object(json);
    json_close_object(json);
}

static void put_operation(struct json_writer *json, const struct verb *verb, bool acts)
{
    g_autofree char *id = g_strconcat(verb->name, acts && verb->lists_too ? "-act" : "", NULL);
    json_open_object(json_key(json, acts ? "post" : "get"));
    json_put_string(json_key(json, "operationId"), id);
    json_put_string(json_key(json, "summary"), verb->summary);
    json_put_string(json_key(json, "x-privacy"), privacy_name(verb->privacy));
    json_open_array(json_key(json, "parameters"));
    if (verb->operands && !verb_takes_logs(verb) && acts == verb->acts)
        put_parameter(json, "arg", "query", verb->operands, OPTION_REPEATED);
    for (option_tables table = verb->options; *table; table++)
        for (const struct option_spec *option = *table; option->name; option++)
            if (option->help && option->type != OPTION_LOCAL && !words_contain("help output", option->name))
                put_parameter(json, option->name, "query", option->help, option->type);
    json_close_array(json);
    put_responses(json, acts || (!verb->fields && verb != &verb_job) ? NULL : verb);
    json_close_object(json);
}

static void put_verb(struct json_writer *json, const struct verb *verb)
{
    g_autofree char *path = g_strconcat("/api/v1/", verb->name, NULL);
    json_open_object(json_key(json, path));
    if (!verb_acts(verb, false))
        put_operation(json, verb, false);
    if (verb->acts)
        put_operation(json, verb, true);
    json_close_object(json);
}

static void put_route(struct json_writer *json, const struct route *route)
{
    bool has_type = strchr(route->pattern, '*') != NULL;
    g_autofree char *path = g_strdup_printf("%.*s%s", (int)strcspn(route->pattern, "*"), route->pattern,
                                            has_type ? "{type}" : ""),
                    *method = g_ascii_strdown(route->method, -1);
    json_open_object(json_key(json, path));
    json_open_object(json_key(json, method));
    json_put_string(json_key(json, "summary"), route->summary);
    json_open_array(json_key(json, "parameters"));
    if (has_type)
        put_parameter(json, "type", "path", "sample, sysinfo, job or cluster", OPTION_TEXT);
    json_close_array(json);
    put_responses(json, NULL);
    json_close_object(json);
    json_close_object(json);
}

void answer_openapi(struct exchange *exchange)
{
    g_autoptr(GString) text = g_string_new(
        "{\"openapi\":\"3.0.3\",\"info\":{\"title\":\"jobsight\",\"version\":\"" JOBSIGHT_VERSION "\"},"
        "\"components\":{\"securitySchemes\":{\"token\":{\"type\":\"http\",\"scheme\":\"bearer\"},"
        "\"password\":{\"type\":\"http\",\"scheme\":\"basic\"}}},"
        "\"security\":[{},{\"token\":[]},{\"password\":[]}],\"paths\":");
    g_autoptr(JsonWriter) json = json_writer_new(text);
    json_open_object(json);
    for (const struct verb *const *verb = all_verbs; *verb; verb++)
        if ((*verb)->privacy != PRIVACY_OWNER)
            put_verb(json, *verb);
    for (const struct route *route = routes; route->method; route++)
        if (route->summary)
            put_route(json, route);
    json_close_object(json);
    reply_text(exchange, 200, JSON_TYPE, g_string_append(text, "}\n"));
}
