/* Decides whether a block may come in, and as whose. All ways in lead through here. */
#pragma once

#include "import/log_context.h"
#include "server/identity.h"

struct admission {
    struct server *server;
    const struct settings *settings;
    const struct identity *sender;
    const char *cluster;  /* for a user's recordings; may be NULL */
    GByteArray *admitted; /* the caller's */
    size_t blocks;
    size_t unpacked_bytes;
};

/* Fails with ERROR_PAST_LIMIT if the whole request is too large, and with ERROR_DENIED if the block is of
 * another cluster. */
bool admit_block(struct admission *admission, GBytes *bytes, GError **error);

struct log_result {
    struct log_counts counts;
    GPtrArray *complaints;   /* the caller's; about the first bad lines */
    struct block_head first; /* of the blocks, if there are any */
};

/* Takes any of Sonar's, XALT's or LDMS's formats, compressed or not. Fails if any block is refused, though
 * the rest are admitted. */
bool admit_log(struct admission *admission, struct cursor text, struct log_result *result, GError **error);
/* Makes what was admitted durable. */
bool admission_commit(struct admission *admission, GError **error);
