/* Turns a request for a verb into the order for a worker. */
#pragma once

#include "query/verb.h"
#include "server/exchange.h"

struct order {
    GString *text;
    GString *next_page;    /* the same query without its offset */
    int64_t offset, limit; /* the latter may be 0 */
    bool is_framed, is_json, may_be_html, follows;
};

/* Sets the reply if it fails. */
bool order_make(struct order *order, struct exchange *exchange);
void order_clear(struct order *order);
typedef struct order Order;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Order, order_clear)
