/* The part of database.h that is about blocks. */
#include "model/block_codec.h"
#include "store/backend.h"
#include "store/stale.h"
#include "store/tables.h"

#include <inttypes.h>

enum {
    /* A block is merged into its hour, and that into its day. */
    MOST_RELISTINGS = 5
};

void block_digest(GBytes *bytes, uint8_t digest[DIGEST_BYTES])
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, data, (gssize)size);
    uint8_t whole[32];
    size = sizeof whole;
    g_checksum_get_digest(checksum, whole, &size);
    memcpy(digest, whole, DIGEST_BYTES);
}

static void note_uncommitted(struct database *database, const struct stored_block *stored)
{
    if (!database_is_shared(database))
        return;
    if (!database->uncommitted_blocks)
        database->uncommitted_blocks = g_array_new(FALSE, FALSE, sizeof *stored);
    g_array_append_val(database->uncommitted_blocks, *stored);
}

bool database_put_bytes(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                        GError **error)
{
    database->uncommitted_bytes += g_bytes_get_size(bytes);
    return database_begin(database, error) &&
           database->backend->put_block(database, stored, bytes, is_new, error);
}

bool database_put(struct database *database, struct block *given, enum grain grain,
                  struct stored_block *stored, GError **error)
{
    g_assert(given->head.first_ms / DAY_MS == given->head.last_ms / DAY_MS);
    struct stored_block unwanted;
    stored = stored ? stored : &unwanted;
    *stored = (struct stored_block){.head = given->head, .grain = grain};
    if (!database_begin(database, error))
        return false;
    bool is_too_old = grain == GRAIN_ARRIVAL && retention_is_past(&database->retention, &given->head);
    database->too_old += is_too_old;
    GError *failure = NULL;
    g_autoptr(Block) block = is_too_old ? NULL : retention_filter(database, given, &failure);
    if (!error_pass_on(failure, error))
        return false;
    g_autoptr(GBytes) bytes = !block           ? NULL
                              : block->encoded ? g_bytes_ref(block->encoded)
                                               : block_encode(block, error);
    if (!bytes)
        return !block;
    stored->head = block->head;
    bool is_new = false;
    if (!database_put_bytes(database, stored, bytes, &is_new, error))
        return false;
    note_uncommitted(database, stored);
    return !is_new || index_block(database, block, error);
}

bool database_promote(struct database *database, const struct stored_block *stored, enum grain grain,
                      int64_t covers, GError **error)
{
    note_uncommitted(database, stored);
    return database_begin(database, error) &&
           database->backend->promote_block(database, stored, grain, covers, error) &&
           /* Another server's clock may have let its own mark be cleared. */
           (!database_is_shared(database) || stale_mark_block(database, &stored->head, error));
}

size_t database_count_too_old(const struct database *database)
{
    return database->too_old;
}

bool database_retire(struct database *database, const struct stored_block *stored, GArray *later,
                     GError **error)
{
    return database_begin(database, error) && stale_mark_block(database, &stored->head, error) &&
           database->backend->delete_block(database, stored, later, error);
}

bool database_delete(struct database *database, const struct stored_block *stored, GError **error)
{
    return database_retire(database, stored, NULL, error);
}

bool database_delete_retired(struct database *database, int64_t id, GError **error)
{
    return database_begin(database, error) &&
           database->backend->delete_block(database, &(struct stored_block){.id = id}, NULL, error);
}

GArray *database_list(struct database *database, const struct origin *origin, struct window window,
                      GArray *covered, GError **error)
{
    return database_begin(database, error)
               ? database->backend->list_blocks(database, origin, window, covered, error)
               : NULL;
}

bool database_bounds(struct database *database, const struct origin *origin, struct window window,
                     struct window *bounds, GError **error)
{
    return database->backend->bound_blocks(database, origin, window, bounds, error);
}

struct listing {
    struct database *database;
    GArray *found;
};

static enum row_verdict append_block(void *context, void *row)
{
    const struct listing *listing = context;
    struct stored_block stored = head_row_block(row);
    g_array_append_val(listing->found, stored);
    if (listing->database->backend->expect_block)
        listing->database->backend->expect_block(listing->database, &stored);
    return ROW_NEXT;
}

GArray *database_find(struct database *database, const struct row_filter *filter, GError **error)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct stored_block));
    return rows_scan(database, &heads_view, filter, append_block, &(struct listing){database, found}, error)
               ? g_steal_pointer(&found)
               : NULL;
}

static enum row_verdict append_head(void *heads, void *context)
{
    const struct head_row *row = context;
    g_array_append_vals(heads, &(struct block_head){row->stored.head.origin, row->day_ms, row->day_ms}, 1);
    return ROW_NEXT;
}

GArray *database_list_unmerged(struct database *database, int64_t now_ms, GError **error)
{
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(struct block_head));
    return rows_scan(database, &origin_days_view,
                     &(struct row_filter){
                         WHERE("grain IN (0, 1) AND day <= ? AND (day < ? OR (grain = 0 AND first_ms < ?))",
                               DAY_CELL(now_ms), DAY_CELL(now_ms), NUMBER_CELL(time_floor(now_ms, HOUR_MS))),
                         .order = "node"},
                     append_head, heads, error)
               ? g_steal_pointer(&heads)
               : NULL;
}

GArray *database_list_days(struct database *database, GError **error)
{
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(int64_t));
    return rows_read(database, &block_days_view, &(struct row_filter){.order = "day"}, days, error)
               ? g_steal_pointer(&days)
               : NULL;
}

static GArray *list_day(struct database *database, int64_t day_ms, GError **error)
{
    return database_find(database,
                         &(struct row_filter){WHERE(ANY_GRAIN " AND day = ?", DAY_CELL(day_ms)),
                                              .order = "topic, node, first_ms, id"},
                         error);
}

GBytes *database_read(struct database *database, const struct stored_block *stored, GError **error)
{
    return database_begin(database, error) ? database->backend->read_block(database, stored, error) : NULL;
}

bool database_walk_day(struct database *database, int64_t day_ms, stored_block_handler *handler,
                       void *context, GError **error)
{
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    for (int round = 0, gone = 1; gone > 0; round++) {
        g_autoptr(GArray) all = list_day(database, day_ms, error);
        if (!all)
            return false;
        gone = 0;
        for (guint i = 0; i < all->len; i++) {
            const struct stored_block *stored = &g_array_index(all, struct stored_block, i);
            if (g_hash_table_contains(met, GSIZE_TO_POINTER(stored->id)))
                continue;
            GError *failure = NULL;
            g_autoptr(GBytes) bytes = database_read(database, stored, &failure);
            if (!error_pass_on(failure, error))
                return false;
            if (!bytes && database->backend->is_shared && round < MOST_RELISTINGS)
                gone++;
            else if (g_hash_table_add(met, GSIZE_TO_POINTER(stored->id)) &&
                     !handler(context, stored, bytes, error))
                return false;
        }
    }
    return true;
}

bool database_walk(struct database *database, stored_block_handler *handler, void *context, GError **error)
{
    g_autoptr(GArray) days = database_list_days(database, error);
    for (guint i = 0; days && i < days->len; i++)
        if (!database_walk_day(database, g_array_index(days, int64_t, i), handler, context, error))
            return false;
    return days != NULL;
}

char *database_block_name(const struct database *database, const struct stored_block *block)
{
    GString *name = g_string_new(NULL);
    g_string_printf(name, "%s: block %" PRId64 " (%s, ", database->name, block->id, block->head.origin.node);
    time_append(name, "%Y-%m-%d)", block->head.first_ms);
    return g_string_free(name, FALSE);
}
