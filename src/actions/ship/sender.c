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

/* The reply, which lasts as long as the reader. */
static const struct json *call_patiently(struct sender *sender, struct call *call, struct json_reader *reader,
                                         const char *key, GError **error)
{
    for (int64_t tries = 1, pause_ms = FIRST_PAUSE_MS;;
         tries++, pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        g_autoptr(GError) failure = NULL;
        bool is_answered = client_call(sender->client, call, &failure);
        struct cursor text = cursor_over(call->text->str, call->text->len);
        json_reader_reset(reader);
        /* A proxy's login page is no acknowledgement. */
        if (is_answered && json_reader_feed(reader, &text, NULL) == JSON_COMPLETE &&
            json_member(json_reader_value(reader), key)) {
            if (tries > 1 && sender->persists)
                warn_user(sender->request->warner, "the server answers again");
            return json_reader_value(reader);
        }
        const char *reason = failure ? failure->message : "the answer is not that of a jobsight-server";
        if (!may_pass(sender, call->status) || (!sender->persists && tries == TRIES)) {
            (void)fail(error, "%s; all that was not sent is kept", reason);
            return NULL;
        }
        if (tries == 1 && sender->persists)
            warn_user(sender->request->warner, "%s; trying again", reason);
        g_usleep((gulong)g_random_int_range((gint32)pause_ms / 2, (gint32)pause_ms * 3 / 2) * 1000);
    }
}

bool sender_open(struct sender *sender, const struct request *request, GError **error)
{
    const struct options *options = request->options;
    const char *url = options_has(options, "to") ? options_text(options, "to") : request->settings->remote;
    const char *cluster = options_has(options, "cluster") ? options_text(options, "cluster") : "";
    g_autofree char *escaped = g_uri_escape_string(cluster, NULL, FALSE);
    *sender = (struct sender){request, NULL, g_strconcat("/api/v1/blocks?cluster=", escaped, NULL),
                              options_flag(options, "follow"),
                              .batch = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    if (!*url)
        return fail_usage(error, "name the server with --to URL");
    sender->client = client_new(url, options, request->settings, error);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonReader) reader = json_reader_new();
    const struct json *reply =
        sender->client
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
    g_clear_pointer(&sender->client, client_free);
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
