#include "store/successors.h"

#include "model/block_codec.h"
#include "model/builder.h"
#include "store/backend.h"

enum {
    TRIES = 4
};

/* False if the list is out of date. */
static bool gather(struct database *database, const struct stored_block *gone, struct builder *builder,
                   GError **error)
{
    struct window time = {gone->head.first_ms, gone->head.last_ms};
    g_autoptr(GArray) all = database_list(database, &gone->head.origin, time, NULL, error);
    for (guint i = 0; all && i < all->len; i++) {
        const struct stored_block *stored = &g_array_index(all, struct stored_block, i);
        if (stored->head.first_ms > time.to_ms || stored->head.last_ms < time.from_ms)
            continue;
        g_autoptr(GBytes) bytes = database_read(database, stored, error);
        g_autoptr(Block) block = bytes ? block_decode(bytes, error) : NULL;
        if (!block || !block_unpack_all(block, error))
            return false;
        builder_add_block(builder, block, time);
    }
    return all != NULL;
}

GBytes *successors_read(struct database *database, const struct stored_block *gone, GError **error)
{
    for (int tries = 0; tries < TRIES; tries++) {
        GError *failure = NULL;
        g_autoptr(Builder) builder = builder_new(&gone->head.origin, "");
        g_autoptr(Block) block = gather(database, gone, builder, &failure) ? builder_finish(builder) : NULL;
        if (!error_pass_on(failure, error))
            return NULL;
        if (block)
            return block_encode(block, error);
        database->backend->look_again(database);
    }
    /* Threads of a scan read the retention, so it is not read again here. */
    if (!retention_is_past(&database->retention, &gone->head) &&
        !retention_forgets_owner(&database->retention, gone->head.origin.owner))
        (void)fail_as(error, ERROR_OF_STORE, "%s changed while it was read; ask again", database->name);
    return NULL;
}
