#include "server/exchange.h"

#include <zlib.h>

#define LEAST_COMPRESSED_BYTES 1400

struct header {
    const char *name, *value;
};

static http_result keep_if_named(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct header *header = context;
    if (g_ascii_strcasecmp(name, header->name) == 0)
        header->value = value;
    return MHD_YES;
}

/* A proxy may add its line after the client's, and the library's own lookup gives any one of them. */
const char *exchange_header(const struct exchange *exchange, const char *name)
{
    struct header header = {name, NULL};
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, keep_if_named, &header);
    return header.value;
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

int exchange_socket(const struct exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool exchange_is_secure(const struct exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_PROTOCOL) ||
           g_strcmp0(exchange_header(exchange, "X-Forwarded-Proto"), "https") == 0 ||
           g_str_has_prefix(exchange->settings->url, "https:");
}

void reply_with(struct exchange *exchange, unsigned status, const char *type, struct MHD_Response *response)
{
    exchange->status = status;
    exchange->response = response;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", exchange->may_be_kept ? "no-cache" : "no-store");
    /* Nodes have no use for these, and are many. */
    if (exchange->who.role != VIEWER_NODE) {
        MHD_add_response_header(response, "Content-Security-Policy",
                                exchange->policy ? exchange->policy
                                                 : "default-src 'none'; frame-ancestors 'none'");
        MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    }
    /* A browser would ask for a password. */
    if (status == 401 && !exchange_header(exchange, PAGE_HEADER))
        MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"jobsight\"");
    if (status == 429 || status == 503)
        MHD_add_response_header(response, "Retry-After", "30");
}

/* NULL if it fails. */
static GByteArray *gzipped(const GString *text)
{
    z_stream stream = {(Bytef *)text->str, (uInt)text->len, .total_in = 0};
    if (deflateInit2(&stream, 4, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = (uInt)deflateBound(&stream, text->len);
    g_autoptr(GByteArray) out = g_byte_array_set_size(g_byte_array_new(), stream.avail_out);
    stream.next_out = out->data;
    bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    g_byte_array_set_size(out, (guint)stream.total_out);
    deflateEnd(&stream);
    return is_whole ? g_steal_pointer(&out) : NULL;
}

void reply_text(struct exchange *exchange, unsigned status, const char *type, const GString *text)
{
    const char *encodings = exchange_header(exchange, "Accept-Encoding");
    g_autoptr(GByteArray) packed = text->len >= LEAST_COMPRESSED_BYTES && encodings &&
                                           strstr(encodings, "gzip") && !strstr(encodings, "gzip;q=0")
                                       ? gzipped(text)
                                       : NULL;
    reply_with(exchange, status, type,
               MHD_create_response_from_buffer(packed ? packed->len : text->len,
                                               packed ? (char *)packed->data : text->str,
                                               MHD_RESPMEM_MUST_COPY));
    if (packed)
        MHD_add_response_header(exchange->response, "Content-Encoding", "gzip");
    if (packed || exchange->may_be_kept)
        MHD_add_response_header(exchange->response, "Vary", "Accept-Encoding");
}

void reply_refusal(struct exchange *exchange, unsigned status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(text);
    json_open_object(json);
    json_put_string(json_key(json, "error"), message);
    json_close_object(json);
    reply_text(exchange, status, JSON_TYPE, g_string_append_c(text, '\n'));
}

unsigned status_of_denial(const struct exchange *exchange)
{
    return exchange->who.user ? 403 : 401;
}
