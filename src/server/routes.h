/* Which function answers which path. */
#pragma once

#include "server/exchange.h"

enum route_access {
    FOR_ANYONE,  /* it tells nothing, or checks for itself */
    FOR_VIEWERS, /* the public too, unless the site has turned that off */
    FOR_SENDERS, /* nodes, and users with their own */
    FOR_NODES,
};

struct route {
    const char *method, *pattern;
    enum route_access access;
    void (*answer)(struct exchange *exchange);
    const char *summary; /* NULL leaves it out of the description */
};

/* Ends in an empty row. The first that matches is taken. */
extern const struct route routes[];

/* NULL, with a refusal as the reply, if there is none or the caller may not use it. */
const struct route *route_of(struct exchange *exchange);

void answer_blocks(struct exchange *exchange);
void answer_log(struct exchange *exchange);
void answer_proxied(struct exchange *exchange);
void answer_verb(struct exchange *exchange);
void answer_health(struct exchange *exchange);
void answer_metrics(struct exchange *exchange);
void answer_openapi(struct exchange *exchange);
void answer_dashboard(struct exchange *exchange);
void answer_session(struct exchange *exchange);
void answer_logout(struct exchange *exchange);
