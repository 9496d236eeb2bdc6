/* Gathers an importer's records into one block for each node, topic and day. */
#pragma once

#include "model/builder.h"

/* Takes the block. */
typedef bool harvested_block_handler(void *context, struct block *block, GError **error);

struct harvest;

struct harvest *harvest_new(enum source source, harvested_block_handler *handler, void *context);
void harvest_free(struct harvest *harvest);
typedef struct harvest Harvest;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Harvest, harvest_free)

/* The cluster of the records that follow. Unless it is forced, one that a record names comes first. */
void harvest_set_cluster(struct harvest *harvest, const char *cluster, bool forced);

/* Whether a name from a log can be a node's. */
bool harvest_accepts_name(struct cursor name);

/* The builder for such a record, until the next call. cluster may be NULL. */
struct builder *harvest_builder(struct harvest *harvest, const char *cluster, struct cursor node,
                                enum topic topic, int64_t time_ms);

/* The same for a record of another source than the harvest's own. */
struct builder *harvest_builder_of(struct harvest *harvest, enum source source, const char *cluster,
                                   struct cursor node, enum topic topic, int64_t time_ms);

bool harvest_flush(struct harvest *harvest, GError **error);
/* Call this between lines, to keep memory bounded. */
bool harvest_flush_if_full(struct harvest *harvest, GError **error);
