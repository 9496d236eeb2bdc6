/* One request and its reply. Each connection has a thread, so whatever answers may block. */
#pragma once

#include "base/json_write.h"
#include "server/identity.h"

#include <microhttpd.h>
#include <netinet/in.h>

#if MHD_VERSION < 0x00097002
typedef int http_result;
#else
typedef enum MHD_Result http_result;
#endif

/* A caller that is silent for this long is cut. */
#define IDLE_SECONDS 30

struct exchange {
    struct server *server;
    const struct settings *settings;
    struct MHD_Connection *connection;
    const char *method, *path;
    char address[INET6_ADDRSTRLEN + 8];
    struct identity who;
    GByteArray *body;
    bool is_local; /* it came straight to a Unix socket */
    /* These may be set before the reply: */
    const char *policy; /* of content security; by default nothing is allowed */
    bool may_be_kept;
    /* Once there is a reply: */
    unsigned status;
    struct MHD_Response *response;
};

/* These are NULL if there is none. Of a header that is repeated, it is the last. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_parameter(const struct exchange *exchange, const char *name);
int exchange_socket(const struct exchange *exchange);
/* Whether the caller's own connection has TLS. */
bool exchange_is_secure(const struct exchange *exchange);

void reply_with(struct exchange *exchange, unsigned status, const char *type, struct MHD_Response *response);
/* It is compressed if the caller takes that. */
void reply_text(struct exchange *exchange, unsigned status, const char *type, const GString *text);
/* {"error": ...} */
void reply_refusal(struct exchange *exchange, unsigned status, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* 401 if logging in might help, and otherwise 403. */
unsigned status_of_denial(const struct exchange *exchange);

#define JSON_TYPE "application/json"
#define TEXT_TYPE "text/plain; charset=utf-8"
#define HTML_TYPE "text/html; charset=utf-8"
/* The dashboard sends it. Another site's page cannot, since the server grants no request across origins. */
#define PAGE_HEADER "Jobsight-Page"
