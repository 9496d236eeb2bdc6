#include "server/order.h"

#include "actions/actions.h"
#include "actions/verbs.h"
#include "base/store_name.h"
#include "base/text.h"
#include "net/frames.h"
#include "server/worker.h"

#include <inttypes.h>

#define API_ROOT_LENGTH (sizeof "/api/v1/" - 1)

/* text may be NULL, which adds nothing. */
static void add(struct order *order, enum order_tag tag, const char *text)
{
    if (text)
        g_string_append_len(g_string_append_c(order->text, (char)tag), text, (gssize)strlen(text) + 1);
}

static void add_number(struct order *order, enum order_tag tag, int64_t number)
{
    g_autofree char *text = g_strdup_printf("%" PRId64, number);
    add(order, tag, text);
}

static http_result add_parameter(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct order *order = context;
    g_autofree char *option = g_strconcat(name, value ? "=" : NULL, value, NULL);
    if (!*name)
        return MHD_YES;
    if (strcmp(name, "arg") == 0)
        add(order, ORDER_OPERAND, value);
    else
        add(order, ORDER_OPTION, option);
    if (strcmp(name, "offset") == 0 || strcmp(name, "limit") == 0)
        parse_natural(cursor_of(value ? value : ""), *name == 'o' ? &order->offset : &order->limit);
    order->follows |= strcmp(name, "follow") == 0;
    if (strcmp(name, "offset") != 0) {
        g_string_append_c(g_string_append_uri_escaped(order->next_page, name, NULL, FALSE), '=');
        g_string_append_c(g_string_append_uri_escaped(order->next_page, value ? value : "", NULL, FALSE),
                          '&');
    }
    return MHD_YES;
}

static bool names_any(const char *words, const char *formats)
{
    g_auto(GStrv) list = g_strsplit(words ? words : "", ",", -1);
    for (char **word = list; *word; word++)
        if (words_contain(formats, *word))
            return true;
    return false;
}

static void add_viewer(struct order *order, const struct exchange *exchange)
{
    const struct identity *who = &exchange->who;
    g_auto(GStrv) clusters = identity_clusters(who, exchange->settings),
                  projects = identity_projects(who, exchange->settings),
                  homes = identity_homes(who, exchange->settings);
    add(order, ORDER_USER, who->user);
    add(order, ORDER_ROLE, viewer_role_name(who->role));
    add(order, ORDER_NAMED_CLUSTER, who->cluster);
    add_number(order, ORDER_TOKEN, who->token);
    add(order, ORDER_SESSION, who->session ? "" : NULL);
    for (char **cluster = clusters; cluster && *cluster; cluster++)
        add(order, ORDER_CLUSTER, *cluster);
    for (char **project = projects; *project; project++)
        add(order, ORDER_PROJECT, *project);
    for (char **home = homes; home && *home; home++)
        add(order, ORDER_HOME, *home);

    g_autofree char *directory = store_directory(exchange->server->store),
                    *usual = g_build_filename(directory, "access.log", NULL),
                    *asked = g_strconcat(exchange->path, "?", order->next_page->str, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(line);
    asked[strlen(asked) - 1] = '\0';
    json_open_object(json);
    json_put_time(json_key(json, "time"), time_now());
    json_put_string(json_key(json, "user"), who->user);
    json_put_string(json_key(json, "cluster"), who->cluster);
    json_put_string(json_key(json, "role"), viewer_role_name(who->role));
    json_put_string(json_key(json, "address"), exchange->address);
    json_put_string(json_key(json, "request"), asked);
    json_close_object(json);
    add(order, ORDER_LOG, *exchange->settings->access_log ? exchange->settings->access_log : usual);
    add(order, ORDER_LOG_LINE, g_string_append_c(line, '\n')->str);
}

bool order_make(struct order *order, struct exchange *exchange)
{
    *order = (struct order){g_string_new(NULL), g_string_new(NULL),
                            .is_framed = g_strcmp0(exchange_header(exchange, "Accept"), FRAMES_TYPE) == 0};
    bool is_sonalyze = g_str_has_prefix(exchange->path, "/api/v0/"),
         posts = strcmp(exchange->method, "POST") == 0;
    g_auto(GStrv) words = g_strsplit(
        is_sonalyze || g_str_has_prefix(exchange->path, "/api/v1/") ? exchange->path + API_ROOT_LENGTH : "",
        "/", -1);
    g_autoptr(GError) error = NULL;
    const struct verb *verb = verb_find(words[0] ? words[0] : "", &error);
    bool acts = verb && verb_acts(verb, (words[1] && *words[1]) || exchange_parameter(exchange, "arg"));
    if (!verb || (verb->privacy != PRIVACY_OWNER && acts != posts)) {
        reply_refusal(exchange, verb ? 405 : 404, "%s",
                      !verb   ? error->message
                      : posts ? "this verb takes a GET"
                              : "this verb takes a POST");
        return false;
    }
    add(order, ORDER_STORE, exchange->server->store);
    add(order, ORDER_VERB, verb->name);
    add(order, ORDER_AS_SONALYZE, is_sonalyze ? "" : NULL);
    for (char **operand = words + 1; *operand; operand++)
        add(order, ORDER_OPERAND, **operand ? *operand : NULL);
    const char *json = exchange_parameter(exchange, "json");
    bool adds_json =
        !order->is_framed && !is_sonalyze && verb->fields &&
        !names_any(exchange_parameter(exchange, "fmt"), "fixed csv csvnamed json awk native html help");
    add(order, ORDER_OPTION, adds_json ? "json" : NULL);
    order->may_be_html = verb == &verb_report;
    order->is_json =
        !acts && (json ? !words_contain("0 f F false False FALSE", json)
                       : adds_json || names_any(exchange_parameter(exchange, "fmt"), "json native"));
    g_autofree char *url = g_strconcat("url=", exchange_is_secure(exchange) ? "https://" : "http://",
                                       exchange_header(exchange, "Host"), NULL);
    add(order, ORDER_OPTION,
        verb == &verb_login && !*exchange->settings->url && exchange_header(exchange, "Host") &&
                !exchange->is_local
            ? url
            : NULL);
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_parameter, order);
    add_viewer(order, exchange);
    add(order, ORDER_TERMINAL, exchange_header(exchange, "Jobsight-Terminal"));
    add(order, ORDER_CHARSET,
        g_strcmp0(exchange_header(exchange, "Accept-Charset"), "us-ascii") == 0 ? "ASCII" : "UTF-8");
    add_number(order, ORDER_MOST_MS, exchange->settings->query_ms);
    add_number(order, ORDER_MOST_BYTES, exchange->settings->query_bytes);
    return true;
}

void order_clear(struct order *order)
{
    if (order->text) {
        g_string_free(order->text, TRUE);
        g_string_free(order->next_page, TRUE);
    }
}
