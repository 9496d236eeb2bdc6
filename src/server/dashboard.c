/* Serves the dashboard's files, which are built in. */
#include "server/routes.h"

#define PAGE_POLICY                                                                                          \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "          \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static const unsigned char page[] = {
#include "index.html.inc"
};
static const unsigned char script[] = {
#include "app.js.inc"
};
static const unsigned char styles[] = {
#include "app.css.inc"
};
static const unsigned char icon[] = {
#include "icon.svg.inc"
};

static const struct {
    const char *path, *type;
    const unsigned char *bytes;
    size_t length;
} files[] = {
    {"/app.js", "text/javascript; charset=utf-8", script, sizeof script},
    {"/app.css", "text/css; charset=utf-8", styles, sizeof styles},
    {"/icon.svg", "image/svg+xml", icon, sizeof icon},
    {"/", HTML_TYPE, page, sizeof page},
};

void answer_dashboard(struct exchange *exchange)
{
    size_t at = 0;
    while (at + 1 < G_N_ELEMENTS(files) && strcmp(files[at].path, exchange->path) != 0)
        at++;
    g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_SHA256, files[at].bytes, files[at].length),
                    *tag = g_strdup_printf("W/\"%.20s\"", sum);
    bool is_known = g_strcmp0(exchange_header(exchange, "If-None-Match"), tag) == 0;
    g_autoptr(GString) text =
        g_string_new_len((const char *)files[at].bytes, is_known ? 0 : (gssize)files[at].length);
    exchange->policy = PAGE_POLICY;
    exchange->may_be_kept = true;
    reply_text(exchange, is_known ? 304 : 200, files[at].type, text);
    MHD_add_response_header(exchange->response, "ETag", tag);
}
