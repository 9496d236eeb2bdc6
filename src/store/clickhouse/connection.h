/* Asks ClickHouse over HTTP. Every request may be repeated, so one that a server fails goes to the next. */
#pragma once

#include "store/clickhouse/address.h"

/* A replica that is further behind is not asked. */
#define LONGEST_LAG_SECONDS 10

struct connection {
    struct address address;
    void *handle;
    guint server;      /* that answered last */
    int code;          /* of the last failure, or 0 */
    bool lacks_tables; /* every server said so, the last time that a request failed */
    bool is_patient;   /* it waits for as long as a server is silent, and an hour for a cluster's hosts */
    bool lifts_partition_limit; /* for the insert at hand */
};

/* The reply, or NULL. rows is the data of an INSERT, and otherwise NULL. Failures are ERROR_OF_STORE. */
GBytes *connection_ask(struct connection *connection, const char *sql, const GByteArray *rows,
                       GError **error);
bool connection_run(struct connection *connection, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void connection_clear(struct connection *connection);
