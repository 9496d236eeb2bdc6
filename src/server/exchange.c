#include "server/exchange.h"

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

int exchange_socket(const struct exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void reply_with(struct exchange *exchange, unsigned status, const char *type, struct MHD_Response *response)
{
    exchange->status = status;
    exchange->response = response;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    if (status == 401)
        MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"jobsight\"");
    if (status == 429 || status == 503)
        MHD_add_response_header(response, "Retry-After", "30");
}

void reply_text(struct exchange *exchange, unsigned status, const char *type, const GString *text)
{
    reply_with(exchange, status, type,
               MHD_create_response_from_buffer(text->len, text->str, MHD_RESPMEM_MUST_COPY));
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
