#include "store/copy.h"

#include "base/files.h"
#include "base/store_name.h"
#include "inbox/inbox_reader.h"
#include "inbox/inbox_writer.h"
#include "store/backend.h"
#include "store/compact.h"
#include "store/mirror.h"
#include "store/stale.h"

#include <stdio.h>
#include <stdlib.h>

#define BYTES_PER_BATCH (16 << 20)

struct copying {
    copied_block_handler *handler;
    void *context;
    const struct warner *warner;
};

static bool copy_stored(void *context, const struct stored_block *stored, GBytes *bytes, GError **error)
{
    (void)stored;
    const struct copying *copying = context;
    return !bytes || copying->handler(copying->context, bytes, error);
}

bool copy_stored_blocks(struct database *database, copied_block_handler *handler, void *context,
                        GError **error)
{
    return database_walk(database, copy_stored, &(struct copying){handler, context, NULL}, error);
}

static bool copy_item(void *context, const struct inbox_item *item, GError **error)
{
    const struct copying *copying = context;
    if (item->state == FRAME_DAMAGED) {
        g_autofree char *name = inbox_item_name(item);
        warn_user(copying->warner, "%s: %s; skipped", name, frame_state_text(item->state));
    }
    return item->state == FRAME_DAMAGED || item->state == FRAME_CUT ||
           copying->handler(copying->context, item->bytes, error);
}

bool copy_inbox(const char *store, copied_block_handler *handler, void *context, const struct warner *warner,
                GError **error)
{
    return store_is_shared(store) ||
           inbox_read_all(store, copy_item, &(struct copying){handler, context, warner}, warner, error);
}

bool copy_all_blocks(const char *store, copied_block_handler *handler, void *context,
                     const struct warner *warner, GError **error)
{
    g_autoptr(Database) database =
        copy_inbox(store, handler, context, warner, error) ? database_open_to_read(store, error) : NULL;
    return database && copy_stored_blocks(database, handler, context, error);
}

static bool append_block(void *inbox, GBytes *block, GError **error)
{
    return inbox_writer_append(inbox, block, error) && inbox_writer_sync(inbox, error);
}

static bool move_inbox(const char *from, const char *to, const struct warner *warner, GError **error)
{
    g_autoptr(InboxWriter) inbox = inbox_writer_new(to, NULL);
    return copy_inbox(from, append_block, inbox, warner, error) && inbox_writer_seal(inbox, error);
}

struct receiving {
    struct compaction compaction;
    GByteArray *blocks;
};

static bool put_received(struct receiving *receiving, GError **error)
{
    g_autoptr(GBytes) blocks = g_bytes_new(receiving->blocks->data, receiving->blocks->len);
    g_byte_array_set_size(receiving->blocks, 0);
    return compact_received(&receiving->compaction, blocks, error);
}

static bool receive_block(void *context, GBytes *block, GError **error)
{
    struct receiving *receiving = context;
    g_byte_array_append(receiving->blocks, g_bytes_get_data(block, NULL), (guint)g_bytes_get_size(block));
    return receiving->blocks->len < BYTES_PER_BATCH || put_received(receiving, error);
}

bool copy_inbox_into(struct database *database, const char *store, const char *other,
                     const struct warner *warner, GError **error)
{
    g_autoptr(GByteArray) blocks = g_byte_array_new();
    struct receiving receiving = {{store, database, warner, {0}}, blocks};
    return copy_inbox(other, receive_block, &receiving, warner, error) && put_received(&receiving, error);
}

/* The tables are copied later than the blocks, so their summaries may know of more. */
static bool copy_piecemeal(struct mirror *mirror, GError **error)
{
    g_autoptr(GArray) days = database_list_days(mirror->from, error);
    for (guint i = 0; days && i < days->len; i++)
        if (!mirror_day(mirror, g_array_index(days, int64_t, i), error))
            return false;
    return days && mirror_tables(mirror, error) && database_begin(mirror->to, error) &&
           stale_mark_summarised(mirror->to, NULL, error) && database_commit(mirror->to, error);
}

static bool copy_database(const char *store, const char *backup, const struct warner *warner, GError **error)
{
    g_autoptr(Database) from = database_open_to_read(store, error),
                        to = from ? database_open_to_write(backup, error) : NULL;
    if (!to || from->is_empty)
        return to != NULL;
    return from->backend->copy_whole ? from->backend->copy_whole(from, to, error)
                                     : copy_piecemeal(&(struct mirror){from, to, .warner = warner}, error);
}

bool store_back_up(const char *store, const char *backup, const struct warner *warner, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(backup),
                    *draft = g_strconcat(backup, ".unfinished-XXXXXX", NULL);
    if (access(backup, F_OK) == 0)
        return fail(error, "%s exists; name a new directory", backup);
    if (!mkdtemp(draft))
        return fail_errno(error, "cannot make a directory in %s", parent);
    if (move_inbox(store, draft, warner, error) && copy_database(store, draft, warner, error))
        return (rename(draft, backup) == 0 || fail_errno(error, "cannot rename %s", draft)) &&
               directory_sync(parent, error);
    g_prefix_error(error, "%s is unfinished, and may be deleted: ", draft);
    return false;
}
