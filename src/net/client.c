#include "net/client.h"

#include "base/curl.h"
#include "base/json_read.h"
#include "base/text.h"
#include "base/times.h"
#include "net/frames.h"
#include "net/munge.h"

enum {
    CONNECT_SECONDS = 15,
    SILENT_SECONDS = 120,
    LONGEST_TEXT = 4 << 20,
};

struct client {
    CURL *handle;
    char *url;
    const char *socket; /* in the URL; may be NULL */
    char *secret;       /* a token, or USER:PASSWORD; may be NULL */
    char *netrc;        /* may be NULL */
    const struct settings *settings;
};

static bool find_secret(struct client *client, const struct options *options, GError **error)
{
    const char *named = options_text(options, "token-file"), *usual = client->settings->token_file;
    const char *given = g_getenv("JOBSIGHT_TOKEN") && *g_getenv("JOBSIGHT_TOKEN") ? g_getenv("JOBSIGHT_TOKEN")
                                                                                  : g_getenv("SONALYZE_AUTH");
    g_autofree char *path = named ? g_strdup(named)
                            : g_str_has_prefix(usual, "~/")
                                ? g_build_filename(g_get_home_dir(), usual + 2, NULL)
                                : g_strdup(usual);
    g_autofree char *text = !named && given && *given ? g_strdup(given) : NULL;
    if (!text && (named || g_file_test(path, G_FILE_TEST_EXISTS)) &&
        !g_file_get_contents(path, &text, NULL, error))
        return false;
    const char *secret = text ? g_strstrip((char *)text_skip_bom(text)) : "";
    if (g_str_has_prefix(secret, "machine ") || g_str_has_prefix(secret, "default "))
        client->netrc = g_steal_pointer(&path);
    else if (strpbrk(secret, "\r\n"))
        return fail(error, "a token, or USER:PASSWORD, is one line");
    else if (*secret)
        client->secret = g_strdup(secret);
    return true;
}

struct client *client_new(const char *url, const struct options *options, const struct settings *settings,
                          GError **error)
{
    g_autoptr(Client) client = g_new0(struct client, 1);
    client->settings = settings;
    client->url = g_strdup(url);
    client->socket = g_str_has_prefix(url, "unix:") ? client->url + strlen("unix:") : NULL;
    while (g_str_has_suffix(client->url, "/"))
        client->url[strlen(client->url) - 1] = '\0';
    if (!client->socket && !g_str_has_prefix(url, "http://") && !g_str_has_prefix(url, "https://")) {
        (void)fail_usage(error, "'%s' is not a URL such as https://HOST:8087, or unix:PATH", url);
        return NULL;
    }
    client->handle = curl_handle_new(error);
    return client->handle && find_secret(client, options, error) ? g_steal_pointer(&client) : NULL;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    if (client->handle)
        CURL_CALL(curl_easy_cleanup)(client->handle);
    g_free(client->url);
    g_free(client->secret);
    g_free(client->netrc);
    g_free(client);
}

struct transfer {
    CURL *handle;
    struct call *call;
};

static void learn_kind(const struct transfer *transfer)
{
    const char *type = NULL;
    CURL_CALL(curl_easy_getinfo)(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    CURL_CALL(curl_easy_getinfo)(transfer->handle, CURLINFO_CONTENT_TYPE, &type);
    transfer->call->is_framed = g_strcmp0(type, FRAMES_TYPE) == 0;
}

/* The server's own is the first of the chain. */
static void learn_expiry(CURL *handle, int64_t *expiry_ms)
{
    static const char name[] = "Expire date:";
    struct curl_certinfo *chain = NULL;
    if (CURL_CALL(curl_easy_getinfo)(handle, CURLINFO_CERTINFO, &chain) != CURLE_OK ||
        chain->num_of_certs < 1)
        return;
    for (const struct curl_slist *item = chain->certinfo[0]; item; item = item->next) {
        time_t seconds = g_str_has_prefix(item->data, name)
                             ? CURL_CALL(curl_getdate)(item->data + strlen(name), NULL)
                             : -1;
        if (seconds > 0)
            *expiry_ms = seconds * SECOND_MS;
    }
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct call *call = transfer->call;
    learn_kind(transfer);
    if (call->take && (call->is_framed || call->status == 200))
        return call->take(call->context, call, cursor_over(data, size * count)) ? size * count : 0;
    return g_string_append_len(call->text, data, (gssize)(size * count))->len < LONGEST_TEXT ? size * count
                                                                                             : 0;
}

/* Empty for none. The caller frees it. */
static char *authorization_of(const struct client *client, GError **error)
{
    const char *secret = client->secret;
    bool signs = !secret && !client->netrc && !client->socket && munge_is_on(client->settings);
    if (signs) {
        g_autofree char *credential = munge_sign(client->settings, client->url, error);
        return credential ? g_strconcat("Authorization: Munge ", credential, NULL) : NULL;
    }
    if (!secret || !strchr(secret, ':'))
        return g_strconcat(secret ? "Authorization: Bearer " : "", secret, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)secret, strlen(secret));
    return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static bool fail_as_server_says(const struct client *client, const struct call *call, GError **error)
{
    g_autoptr(JsonReader) reader = json_reader_new();
    struct cursor text = cursor_over(call->text->str, call->text->len);
    const char *reason = json_reader_feed(reader, &text, NULL) == JSON_COMPLETE
                             ? json_string(json_member(json_reader_value(reader), "error"))
                             : NULL;
    return fail_as(error, call->status == 400 ? ERROR_USAGE : ERROR_FAILED, "%s answers %ld: %.500s",
                   client->url, call->status, reason ? reason : g_strstrip(call->text->str));
}

static void set_connection(const struct client *client, bool is_anonymous)
{
    CURL *handle = client->handle;
    CURL_CALL(curl_easy_reset)(handle);
    SET(handle, UNIX_SOCKET_PATH, client->socket);
    SET(handle, NOPROXY, client->socket ? "*" : NULL);
    SET(handle, USERAGENT, "jobsight/" JOBSIGHT_VERSION);
    SET(handle, CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(handle, LOW_SPEED_LIMIT, 1L);
    SET(handle, LOW_SPEED_TIME, (long)SILENT_SECONDS);
    SET(handle, NETRC, client->netrc && !is_anonymous ? (long)CURL_NETRC_REQUIRED : (long)CURL_NETRC_IGNORED);
    SET(handle, NETRC_FILE, client->netrc);
    if (*client->settings->ca_file)
        SET(handle, CAINFO, client->settings->ca_file);
}

bool client_call(struct client *client, struct call *call, GError **error)
{
    g_autofree char *authorization = call->is_anonymous ? g_strdup("") : authorization_of(client, error);
    g_autofree char *url = g_strconcat(client->socket ? "http://localhost" : client->url, call->path, NULL);
    call->status = 0;
    g_string_truncate(call->text, 0);
    if (!authorization)
        return false;
    struct curl_slist *headers = *authorization ? CURL_CALL(curl_slist_append)(NULL, authorization) : NULL;
    for (const char *const *header = call->headers; header && *header; header++)
        headers = CURL_CALL(curl_slist_append)(headers, *header);
    CURL *handle = client->handle;
    char reason[CURL_ERROR_SIZE] = "";
    struct transfer transfer = {handle, call};
    set_connection(client, call->is_anonymous);
    SET(handle, URL, url);
    SET(handle, HTTPHEADER, headers);
    SET(handle, ERRORBUFFER, reason);
    SET(handle, WRITEFUNCTION, receive);
    SET(handle, WRITEDATA, &transfer);
    SET(handle, CERTINFO, (long)(call->expiry_ms != NULL));
    if (call->body) {
        SET(handle, POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(call->body));
        SET(handle, POSTFIELDS, g_bytes_get_size(call->body) ? g_bytes_get_data(call->body, NULL) : "");
    }
    CURLcode result = CURL_CALL(curl_easy_perform)(handle);
    learn_kind(&transfer);
    if (call->expiry_ms)
        learn_expiry(handle, call->expiry_ms);
    CURL_CALL(curl_easy_reset)(handle);
    CURL_CALL(curl_slist_free_all)(headers);
    if (call->status > 200 && !call->is_framed)
        return fail_as_server_says(client, call, error);
    /* libcurl would speak of port 80. */
    if (result == CURLE_COULDNT_CONNECT && client->socket)
        return fail(error, "%s: no server is listening there", client->url);
    return result == CURLE_OK ||
           fail(error, "%s: %s", client->url, *reason ? reason : CURL_CALL(curl_easy_strerror)(result));
}
