/* Sends blocks to a server in batches, and tries again when that may help. */
#pragma once

#include "net/client.h"
#include "query/verb.h"

struct sender {
    const struct request *request;
    GPtrArray *clients; /* of servers that share a store */
    guint turn;         /* the one that is asked */
    char *path;
    bool persists;    /* it never gives up */
    bool is_personal; /* the server takes them as one user's, and not as the site's */
    GPtrArray *batch;
    size_t batch_bytes;
    size_t sent, refused;
    /* May keep a block that the server will never take. */
    bool (*on_refusal)(const struct sender *sender, GBytes *block, const char *reason, GError **error);
};

bool sender_open(struct sender *sender, const struct request *request, GError **error);
void sender_clear(struct sender *sender);
typedef struct sender Sender;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sender, sender_clear)

/* Takes a struct sender. */
bool sender_add(void *context, GBytes *block, GError **error);
/* After this, each block so far is durable on the server, or has been refused. */
bool sender_flush(struct sender *sender, GError **error);
