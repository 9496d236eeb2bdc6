/*
 * Makes what arrives durable: in the store's inbox, so that nothing which holds the database can hold it up,
 * or straight in a shared database.
 */
#pragma once

#include "server/server.h"

struct intake *intake_new(struct server *server, GError **error);
void intake_free(struct intake *intake);

/* Takes whole blocks, one after another. Returns once they are on disk; those that come together share one
 * sync. */
bool intake_put(struct intake *intake, const GByteArray *blocks, GError **error);
/* Gives all that has come up to compaction. */
void intake_seal(struct intake *intake);
/* Whether a write could succeed, as far as can be told. */
bool intake_has_room(const struct intake *intake, GError **error);
