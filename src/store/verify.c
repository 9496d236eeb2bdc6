#include "store/verify.h"

#include "base/store_name.h"
#include "inbox/inbox_reader.h"
#include "model/block_codec.h"
#include "store/database.h"

#include <unistd.h>

struct verification {
    const struct warner *warner;
    struct verify_counts *counts;
    struct database *database;
};

static void report_fault(void *context, const char *message)
{
    struct verification *verification = context;
    warn_user(verification->warner, "%s", message);
    verification->counts->faults++;
}

static void verify_block(struct verification *verification, const char *name, GBytes *bytes,
                         const struct block_head *listed)
{
    const struct warner faults = {report_fault, verification};
    g_autoptr(GError) failure = NULL;
    g_autoptr(Block) block = block_decode(bytes, &failure);
    if (!block || !block_unpack_all(block, &failure)) {
        warn_user(&faults, "%s: %s", name, failure->message);
    } else if (listed &&
               (!origin_equal(&listed->origin, &block->head.origin) ||
                listed->first_ms != block->head.first_ms || listed->last_ms != block->head.last_ms)) {
        warn_user(&faults, "%s: the block is not the one that is listed", name);
    } else {
        verification->counts->blocks++;
        verification->counts->records += block_row_count(block);
        verification->counts->bytes += g_bytes_get_size(bytes);
    }
}

static bool verify_item(void *context, const struct inbox_item *item, GError **error)
{
    (void)error;
    struct verification *verification = context;
    g_autofree char *name = inbox_item_name(item);
    if (item->state == FRAME_CUT)
        verification->counts->cut_files++;
    else if (item->state == FRAME_WHOLE)
        verify_block(verification, name, item->bytes, NULL);
    else
        warn_user(&(struct warner){report_fault, verification}, "%s: %s", name,
                  frame_state_text(item->state));
    return true;
}

static bool verify_stored(void *context, const struct stored_block *stored, GBytes *bytes, GError **error)
{
    (void)error;
    struct verification *verification = context;
    g_autofree char *name = database_block_name(verification->database, stored);
    if (bytes)
        verify_block(verification, name, bytes, &stored->head);
    else
        warn_user(&(struct warner){report_fault, verification}, "%s: its data is missing", name);
    return true;
}

static bool verify_database(struct verification *verification, const char *store, GError **error)
{
    g_autoptr(Database) database = verification->database = database_open_to_read(store, error);
    return database && database_walk(database, verify_stored, verification, error) &&
           database_verify(database, verification->warner, &verification->counts->faults, error);
}

bool store_exists(const char *store, GError **error)
{
    if (store_is_shared(store)) {
        g_autoptr(Database) database = database_open_existing(store, error);
        return database != NULL;
    }
    g_autofree char *inside = g_build_filename(store, ".", NULL);
    return access(inside, R_OK | X_OK) == 0 || fail_errno(error, "cannot open the store %s", store);
}

bool store_verify(const char *store, const struct warner *warner, struct verify_counts *counts,
                  GError **error)
{
    struct verification verification = {warner, counts, NULL};
    if (store_is_shared(store))
        return verify_database(&verification, store, error);
    if (!inbox_read_all(store, verify_item, &verification, &(struct warner){report_fault, &verification},
                        error) ||
        !verify_database(&verification, store, error))
        return false;
    g_autoptr(GPtrArray) refused = inbox_list_refused(store, error);
    counts->set_aside = refused ? refused->len : 0;
    return refused != NULL;
}
