/* Keeps the connections within their limit, in such a way that slow strangers cannot keep a node out. */
#pragma once

#include "server/exchange.h"

/* For MHD_OPTION_NOTIFY_CONNECTION, with the server. */
void connections_notice(void *server, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode event);
/* Spares it until its request has ended. False if there are too many such. */
bool connection_begin_work(const struct exchange *exchange);
void connection_end_work(const struct exchange *exchange);
