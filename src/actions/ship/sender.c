#include "actions/ship/sender.h"

#include "base/json_read.h"
#include "base/times.h"

enum {
    BATCH_BYTES = 1 << 20,
    FIRST_PAUSE_MS = 200,
    LONGEST_PAUSE_MS = 30 * SECOND_MS,
    TRIES = 6,
};

/* A wrong token may be mended, and a proxy may be starting. */
static bool may_pass(const struct sender *sender, long status)
{
    return status != 413 &&
           (sender->persists || status <= 200 || status == 408 || status == 429 || status >= 500);
}

/* NULL with a reason, unless it is the reply, which lasts as long as the reader. */
static const struct json *call_once(struct client *client, struct call *call, struct json_reader *reader,
                                    const char *key, GError **error)
{
    if (!client_call(client, call, error))
        return NULL;
    struct cursor text = cursor_over(call->text->str, call->text->len);
    json_reader_reset(reader);
    /* A proxy's login page is no acknowledgement. */
    bool is_ours =
        json_reader_feed(reader, &text, NULL) == JSON_COMPLETE && json_member(json_reader_value(reader), key);
    return is_ours || fail(error, "the answer is not that of a jobsight-server") ? json_reader_value(reader)
                                                                                 : NULL;
}

/* It stays with the server that answers. */
static const struct json *call_each(struct sender *sender, struct call *call, struct json_reader *reader,
                                    const char *key, GError **error)
{
    for (guint left = sender->clients->len;; left--) {
        g_autoptr(GError) failure = NULL;
        const struct json *reply =
            call_once(sender->clients->pdata[sender->turn], call, reader, key, &failure);
        if (reply || left == 1 || call->status == 413) {
            error_pass_on(g_steal_pointer(&failure), error);
            return reply;
        }
        sender->turn = (sender->turn + 1) % sender->clients->len;
    }
}

static const struct json *call_patiently(struct sender *sender, struct call *call, struct json_reader *reader,
                                         const char *key, GError **error)
{
    for (int64_t tries = 1, pause_ms = FIRST_PAUSE_MS;;
         tries++, pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        g_autoptr(GError) failure = NULL;
        const struct json *reply = call_each(sender, call, reader, key, &failure);
        if (reply && tries > 1 && sender->persists)
            warn_user(sender->request->warner, "the server answers again");
        if (reply)
            return reply;
        if (!may_pass(sender, call->status) || (!sender->persists && tries == TRIES)) {
            (void)fail(error, "%s; all that was not sent is kept", failure->message);
            return NULL;
        }
        if (tries == 1 && sender->persists)
            warn_user(sender->request->warner, "%s; trying again", failure->message);
        g_usleep((gulong)g_random_int_range((gint32)pause_ms / 2, (gint32)pause_ms * 3 / 2) * 1000);
    }
}

/* Each node begins with another, so that the servers share the load. */
static bool add_clients(struct sender *sender, GError **error)
{
    const struct request *request = sender->request;
    const GPtrArray *urls = options_list(request->options, "to");
    for (guint i = 0; urls ? i < urls->len : i == 0 && *request->settings->remote; i++) {
        struct client *client = client_new(urls ? urls->pdata[i] : request->settings->remote,
                                           request->options, request->settings, error);
        if (!client)
            return false;
        g_ptr_array_add(sender->clients, client);
    }
    if (sender->clients->len == 0)
        return fail_usage(error, "name the server with --to URL");
    sender->turn = (guint)g_random_int_range(0, (gint32)sender->clients->len);
    return true;
}

bool sender_open(struct sender *sender, const struct request *request, GError **error)
{
    const struct options *options = request->options;

    const char *cluster = options_has(options, "cluster") ? options_text(options, "cluster") : "";
    g_autofree char *escaped = g_uri_escape_string(cluster, NULL, FALSE);
    *sender = (struct sender){request,
                              g_ptr_array_new_with_free_func((GDestroyNotify)client_free),
                              0,
                              g_strconcat("/api/v1/blocks?cluster=", escaped, NULL),
                              options_flag(options, "follow"),
                              .batch = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};

    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonReader) reader = json_reader_new();
    const struct json *reply =
        add_clients(sender, error)
            ? call_patiently(sender, &(struct call){"/api/v1/whoami", .text = text}, reader, "role", error)
            : NULL;
    const char *role = json_string(json_member(reply, "role"));
    sender->is_personal = g_strcmp0(role, "node") != 0;
    return reply &&
           (g_strcmp0(role, "public") != 0 ||
            fail(error,
                 "sending takes a token; put it into JOBSIGHT_TOKEN, or name its file with --token-file"));
}

void sender_clear(struct sender *sender)
{
    g_clear_pointer(&sender->clients, g_ptr_array_unref);
    g_clear_pointer(&sender->path, g_free);
    g_clear_pointer(&sender->batch, g_ptr_array_unref);
}

static bool refuse(struct sender *sender, GBytes *block, const char *reason, GError **error)
{
    sender->refused++;
    return sender->on_refusal(sender, block, reason ? reason : "no reason was given", error);
}

static bool send_some(struct sender *sender, GBytes **blocks, size_t count, GError **error)
{
    GByteArray *joined = g_byte_array_new();
    for (size_t i = 0; i < count; i++)
        g_byte_array_append(joined, g_bytes_get_data(blocks[i], NULL), (guint)g_bytes_get_size(blocks[i]));
    g_autoptr(GBytes) body = g_byte_array_free_to_bytes(joined);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonReader) reader = json_reader_new();
    g_autoptr(GError) failure = NULL;
    /* A node that stayed connected would hold one of the server's threads. */
    struct call call = {
        sender->path, body,
        (const char *const[]){"Content-Type: application/octet-stream", "Connection: close", NULL},
        .text = text};
    const struct json *reply = call_patiently(sender, &call, reader, "stored", &failure);
    if (failure && call.status == 413)
        return count == 1 ? refuse(sender, *blocks, failure->message, error)
                          : send_some(sender, blocks, count / 2, error) &&
                                send_some(sender, blocks + count / 2, count - count / 2, error);
    if (failure)
        return fail(error, "%s", failure->message);
    sender->sent += count;
    for (const struct json *refusal = json_items(json_member(reply, "refused")); refusal;
         refusal = refusal->next) {
        int64_t index = -1;
        if (!json_integer(json_member(refusal, "index"), &index) || index < 0 || (size_t)index >= count)
            return fail(error, "the server refuses a block that was not sent");
        sender->sent--;
        if (!refuse(sender, blocks[index], json_string(json_member(refusal, "reason")), error))
            return false;
    }
    return true;
}

bool sender_flush(struct sender *sender, GError **error)
{
    bool is_sent = sender->batch->len == 0 ||
                   send_some(sender, (GBytes **)sender->batch->pdata, sender->batch->len, error);
    g_ptr_array_set_size(sender->batch, 0);
    sender->batch_bytes = 0;
    return is_sent;
}

bool sender_add(void *context, GBytes *block, GError **error)
{
    struct sender *sender = context;
    if (sender->batch_bytes + g_bytes_get_size(block) > BATCH_BYTES && !sender_flush(sender, error))
        return false;
    g_ptr_array_add(sender->batch, g_bytes_ref(block));
    sender->batch_bytes += g_bytes_get_size(block);
    return true;
}
