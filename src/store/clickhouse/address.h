/* clickhouse[s]://HOST:PORT[,HOST:PORT...]/DATABASE[?NAME=VALUE&...] */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct address {
    char *name;        /* for messages */
    GPtrArray *urls;   /* of the servers, any of which may be asked */
    char *database;    /* needs no quoting, like the next */
    char *cluster;     /* may be NULL, like the next two */
    char *credentials; /* USER:PASSWORD */
    char *ca_file;
    int64_t replicas;
};

bool address_parse(struct address *address, const char *store, GError **error);
void address_clear(struct address *address);
