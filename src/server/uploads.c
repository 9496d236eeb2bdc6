/* The routes that take data. Each answers 200 only once that is on disk. */
#include "server/routes.h"

#include "base/json_read.h"
#include "base/text.h"
#include "inbox/inbox_reader.h"
#include "server/admission.h"
#include "server/allowance.h"
#include "server/sonar_topic.h"

#define USER_MIB_PER_DAY 512
#define LONGEST_PROXY_LINE 4096

static struct allowance of_users = ALLOWANCE((int64_t)USER_MIB_PER_DAY << 20, DAY_MS);

static struct admission admission_for(const struct exchange *exchange, const struct identity *sender,
                                      GByteArray *admitted)
{
    return (struct admission){exchange->server,
                              exchange->settings,
                              sender,
                              exchange_parameter(exchange, "cluster"),
                              admitted,
                              0,
                              0};
}

struct unloading {
    struct admission admission;
    struct json_writer *refusals;
    int64_t index;
};

static bool take_block(void *context, const struct inbox_item *item, GError **error)
{
    struct unloading *unloading = context;
    g_autoptr(GError) refusal = NULL;
    int64_t index = unloading->index++;
    if (item->state == FRAME_WHOLE && admit_block(&unloading->admission, item->bytes, &refusal))
        return true;
    /* A block that is named as refused is never sent again. */
    if (refusal && (refusal->code == ERROR_PAST_LIMIT || refusal->code == ERROR_OF_STORE))
        return error_pass_on(g_steal_pointer(&refusal), error);
    unloading->admission.server->counters[COUNT_REFUSED_BLOCKS]++;
    json_open_object(unloading->refusals);
    json_put_integer(json_key(unloading->refusals, "index"), index);
    json_put_string(json_key(unloading->refusals, "reason"),
                    refusal ? refusal->message : frame_state_text(item->state));
    json_close_object(unloading->refusals);
    return true;
}

void answer_blocks(struct exchange *exchange)
{
    g_autoptr(GByteArray) admitted = g_byte_array_new();
    g_autoptr(GBytes) body = g_bytes_new_static(exchange->body->data, exchange->body->len);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(text);
    g_autoptr(GError) error = NULL;
    g_autofree char *owner = identity_as_owner(&exchange->who, exchange->settings);
    struct unloading unloading = {admission_for(exchange, &exchange->who, admitted), json, 0};
    json_open_object(json);
    json_open_array(json_key(json, "refused"));
    if (exchange->who.role != VIEWER_NODE && !allowance_spend(&of_users, owner, exchange->body->len)) {
        reply_refusal(exchange, 429, "a user may upload %d MiB a day", USER_MIB_PER_DAY);
    } else if (!inbox_split("", body, take_block, &unloading, &error)) {
        reply_refusal(exchange, error->code == ERROR_OF_STORE ? 503 : 413, "%s", error->message);
    } else if (!admission_commit(&unloading.admission, &error)) {
        reply_refusal(exchange, 503, "%s", error->message);
    } else {
        json_close_array(json);
        json_put_integer(json_key(json, "stored"), (int64_t)unloading.admission.blocks);
        json_put_integer(json_key(json, "replicas"), exchange->server->replicas);
        json_close_object(json);
        reply_text(exchange, 200, JSON_TYPE, g_string_append_c(text, '\n'));
    }
}

/* Sonar ignores what it is told, so the log is where anyone will see it. */
static void refuse_log(struct exchange *exchange, const GError *error)
{
    static struct allowance lines = ALLOWANCE(10, MINUTE_MS);
    exchange->server->counters[COUNT_REFUSED_BLOCKS]++;
    if (allowance_spend(&lines, "", 1))
        warn_user(&server_log, "an upload from %s is refused: %s", exchange->address, error->message);
    reply_refusal(exchange,
                  error->code == ERROR_DENIED       ? 401
                  : error->code == ERROR_PAST_LIMIT ? 413
                  : error->code == ERROR_TOO_OFTEN  ? 429
                  : error->code == ERROR_OF_STORE   ? 503
                                                    : 400,
                  "%s", error->message);
}

/* For a cluster whose nodes have no password. */
static bool open_identity(const struct exchange *exchange, const char *cluster, struct identity *sender,
                          GError **error)
{
    if (!cluster || !g_strv_contains((const char *const *)exchange->settings->open_clusters, cluster))
        return fail_as(error, ERROR_DENIED, "sending for that cluster takes the credentials of a node");
    *sender = (struct identity){VIEWER_NODE, g_strdup(cluster), g_strdup(cluster), .way = "none"};
    return true;
}

/* The caller frees it. May be NULL. */
static char *cluster_in_envelope(const GByteArray *body)
{
    g_autoptr(JsonReader) reader = json_reader_new();
    struct cursor text = cursor_over((const char *)body->data, body->len);
    const struct json *envelope = body->len > 0 && json_reader_feed(reader, &text, NULL) == JSON_COMPLETE
                                      ? json_reader_value(reader)
                                      : NULL;
    const struct json *about = json_member(envelope, "data")
                                   ? json_member(json_member(envelope, "data"), "attributes")
                                   : json_items(json_member(envelope, "errors"));
    return g_strdup(json_string(json_member(about, "cluster")));
}

static void acknowledge_log(struct exchange *exchange, const char *cluster, const struct log_result *result)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(text);
    json_open_object(json);
    json_put_string(json_key(json, "cluster"), cluster);
    json_put_string(json_key(json, "node"), result->first.origin.node);
    json_put_string(json_key(json, "topic"), strrchr(exchange->path, '/') + 1);
    if (result->first.origin.cluster)
        json_put_time(json_key(json, "time"), result->first.last_ms);
    json_put_strings(json_key(json, "skipped"), result->complaints);
    json_close_object(json);
    reply_text(exchange, 200, JSON_TYPE, g_string_append_c(text, '\n'));
}

void answer_log(struct exchange *exchange)
{
    g_auto(Identity) open = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) admitted = g_byte_array_new();
    g_autoptr(GPtrArray) complaints = g_ptr_array_new_with_free_func(g_free);
    const char *named = exchange_parameter(exchange, "cluster");
    g_autofree char *in_envelope = exchange->who.user || named ? NULL : cluster_in_envelope(exchange->body);
    const struct identity *sender = exchange->who.user ? &exchange->who : &open;
    struct admission admission = admission_for(exchange, sender, admitted);
    struct log_result result = {.complaints = complaints};
    bool is_admitted =
        (exchange->who.user || open_identity(exchange, named ? named : in_envelope, &open, &error)) &&
        (!named || strcmp(named, sender->cluster) == 0 ||
         fail_as(&error, ERROR_DENIED, "the credentials are for the cluster '%s'", sender->cluster)) &&
        admit_log(
            &admission,
            cursor_over(exchange->body->len ? (const char *)exchange->body->data : "", exchange->body->len),
            &result, &error);
    g_autoptr(GError) failure = NULL;
    if (admitted->len > 0 && !admission_commit(&admission, &failure))
        reply_refusal(exchange, 503, "%s", failure->message);
    else if (!is_admitted)
        refuse_log(exchange, error);
    else
        acknowledge_log(exchange, sender->cluster, &result);
}

/* A line of JSON with the credentials, the topic and a size, and then that many bytes. */
static bool admit_message(struct exchange *exchange, struct cursor *rest, struct admission *admission,
                          GError **error)
{
    struct cursor line = cursor_until(rest, '\n');
    g_autoptr(JsonReader) reader = json_reader_new();
    const struct json *head =
        cursor_left(line) < LONGEST_PROXY_LINE && json_reader_feed(reader, &line, NULL) == JSON_COMPLETE
            ? json_reader_value(reader)
            : NULL;
    const char *user = json_string(json_member(head, "sasl-user")),
               *password = json_string(json_member(head, "sasl-password")),
               *topic = json_string(json_member(head, "topic"));
    int64_t size = -1;
    if (!topic || !json_integer(json_member(head, "data-size"), &size) || size < 0 ||
        (size_t)size > cursor_left(*rest))
        return fail_usage(error,
                          "a message is a line of JSON with topic and data-size, and then that many bytes");
    struct cursor envelope = cursor_over(rest->at, (size_t)size);
    rest->at = envelope.end;
    g_auto(Identity) sender = {0};
    g_autoptr(GPtrArray) complaints = g_ptr_array_new_with_free_func(g_free);
    if (!(user && password
              ? identify_by_password(exchange->server, exchange->address, user, password, &sender, error)
              : open_identity(exchange, sonar_topic_cluster(topic, exchange->settings->open_clusters),
                              &sender, error)))
        return false;
    if (sender.role != VIEWER_NODE)
        return fail_as(error, ERROR_DENIED, "sending this takes the credentials of a node");
    admission->sender = &sender;
    bool is_admitted = admit_log(admission, envelope, &(struct log_result){.complaints = complaints}, error);
    admission->sender = NULL;
    return is_admitted;
}

void answer_proxied(struct exchange *exchange)
{
    g_autoptr(GByteArray) admitted = g_byte_array_new();
    g_autoptr(GError) first = NULL, failure = NULL;
    struct admission admission = admission_for(exchange, NULL, admitted);
    struct cursor rest =
        cursor_over(exchange->body->len ? (const char *)exchange->body->data : "", exchange->body->len);
    for (bool goes_on = true; goes_on;) {
        while (cursor_char(&rest, '\n') || cursor_char(&rest, '\r'))
            continue;
        g_autoptr(GError) error = NULL;
        goes_on = !cursor_done(rest) &&
                  (admit_message(exchange, &rest, &admission, &error) || error->code == ERROR_FAILED);
        first = first ? first : g_steal_pointer(&error);
    }
    /* One bad envelope does not cost the others. */
    if (!admission_commit(&admission, &failure))
        reply_refusal(exchange, 503, "%s", failure->message);
    else if (first)
        refuse_log(exchange, first);
    else
        reply_text(exchange, 200, JSON_TYPE, &(GString){"{}\n", 3, 4});
}
