#include "store/copy.h"

#include "base/files.h"
#include "inbox/inbox_reader.h"
#include "inbox/inbox_writer.h"
#include "model/block_codec.h"
#include "store/ageing.h"
#include "store/database_private.h"

#include <stdio.h>
#include <stdlib.h>

struct copying {
    copied_block_handler *handler;
    void *context;
    const struct warner *warner;
};

bool copy_stored_blocks(struct database *database, copied_block_handler *handler, void *context,
                        GError **error)
{
    g_autoptr(GArray) all = database_list_all(database, error);
    for (guint i = 0; all && i < all->len; i++) {
        GError *failure = NULL;
        g_autoptr(GBytes) bytes =
            database_read(database, g_array_index(all, struct stored_block, i).id, &failure);
        if (!sql_rows_ended(failure, error) || (bytes && !handler(context, bytes, error)))
            return false;
    }
    return all != NULL;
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

/* A file that is deleted before we get to it is in the database by then, so that is to be opened afterwards.
 */
static bool copy_inbox(const char *store, copied_block_handler *handler, void *context,
                       const struct warner *warner, GError **error)
{
    return inbox_read_all(store, copy_item, &(struct copying){handler, context, warner}, warner, error);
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

static bool copy_database(const char *store, const char *backup, GError **error)
{
    g_autoptr(Database) from = database_open_to_read(store, error),
                        to = from ? database_open_to_write(backup, error) : NULL;
    if (!to || from->is_empty)
        return to != NULL;
    sqlite3_backup *copy = sqlite3_backup_init(to->sql.handle, "main", from->sql.handle, "main");
    int result = copy ? sqlite3_backup_step(copy, -1) : sqlite3_errcode(to->sql.handle);
    sqlite3_backup_finish(copy);
    /* It may be kept on any file system. */
    return (result == SQLITE_DONE || fail(error, "%s: %s", to->sql.path, sqlite3_errstr(result))) &&
           sql_script(&to->sql, "PRAGMA journal_mode = DELETE", error);
}

bool store_back_up(const char *store, const char *backup, const struct warner *warner, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(backup),
                    *draft = g_strconcat(backup, ".unfinished-XXXXXX", NULL);
    if (access(backup, F_OK) == 0)
        return fail(error, "%s exists; name a new directory", backup);
    if (!mkdtemp(draft))
        return fail_errno(error, "cannot make a directory in %s", parent);
    if (move_inbox(store, draft, warner, error) && copy_database(store, draft, error))
        return (rename(draft, backup) == 0 || fail_errno(error, "cannot rename %s", draft)) &&
               directory_sync(parent, error);
    g_prefix_error(error, "%s is unfinished, and may be deleted: ", draft);
    return false;
}

/* What is past the horizon would be refused as an arrival, and its heartbeats with it. */
static bool restore_block(struct database *database, struct block *block, enum grain grain, GError **error)
{
    struct stored_block stored = {.head = block->head};
    if (!database_begin(database, error))
        return false;
    if (!retention_is_past(&database->retention, &block->head) ||
        block->head.last_ms < database->retention.deleted_before_ms)
        return database_put(database, block, GRAIN_ARRIVAL, &stored.id, error);
    return database_put(database, block, MAX(grain, GRAIN_DAY), &stored.id, error) &&
           (grain == GRAIN_THIN || ageing_take(database, &stored, error));
}

static bool restore_blocks(struct database *database, struct database *from, const struct warner *warner,
                           GError **error)
{
    g_autoptr(GArray) all = database_list_all(from, error);
    for (guint i = 0; all && i < all->len; i++) {
        const struct stored_block *stored = &g_array_index(all, struct stored_block, i);
        g_autoptr(GError) failure = NULL;
        g_autoptr(GBytes) bytes = database_read(from, stored->id, &failure);
        g_autoptr(Block) block = bytes ? block_decode(bytes, &failure) : NULL;
        g_autofree char *name = database_block_name(from, stored);
        if (!block || block->head.first_ms / DAY_MS != block->head.last_ms / DAY_MS)
            warn_user(warner, "%s: %s; skipped", name,
                      failure ? failure->message : "it is not the one that is listed");
        else if (!restore_block(database, block, stored->grain, error) ||
                 !database_commit_if_due(database, error))
            return false;
    }
    return all != NULL;
}

/* Summaries whose samples are gone cannot be made again. Tokens, alerts and subscriptions come only if there
 * have been none, or deleted ones would be back. */
static const char beside_blocks[] =
#define IF_NONE_OF " WHERE NOT EXISTS (SELECT 1 FROM main.sqlite_sequence WHERE name = "
#define FROZEN "(SELECT thinned_day FROM backup.horizons)"
#define DELETED "(SELECT deleted_day FROM main.horizons)"
#define OWN "(SELECT thinned_day FROM main.horizons)"
    "DELETE FROM main.job_summaries WHERE end_ms >= " OWN " * 86400000 AND end_ms < " FROZEN " * 86400000;"
    "INSERT INTO main.job_summaries SELECT * FROM backup.job_summaries WHERE end_ms >= " OWN
    " * 86400000 AND end_ms < " FROZEN " * 86400000;"
    "INSERT OR REPLACE INTO main.load_summaries SELECT * FROM backup.load_summaries WHERE day >= " OWN
    " AND day < " FROZEN ";"
    /* The store's own horizon may have passed days that it never had. */
    "INSERT OR IGNORE INTO main.job_summaries SELECT * FROM backup.job_summaries AS b WHERE end_ms < " OWN
    " * 86400000 AND end_ms >= " DELETED " * 86400000"
    " AND NOT EXISTS (SELECT 1 FROM main.job_summaries AS m INDEXED BY job_summaries_by_job WHERE m.job = "
    "b.job AND m.end_ms >= b.end_ms - b.length_ms AND m.end_ms - m.length_ms <= b.end_ms);"
    "INSERT OR IGNORE INTO main.load_summaries SELECT * FROM backup.load_summaries WHERE day < " OWN
    " AND day >= " DELETED ";"
    "INSERT OR IGNORE INTO main.projects SELECT * FROM backup.projects;"
    "INSERT OR IGNORE INTO main.addresses SELECT * FROM backup.addresses;"
    "INSERT OR IGNORE INTO main.marks SELECT * FROM backup.marks;"
    "INSERT INTO main.subscriptions SELECT * FROM backup.subscriptions" IF_NONE_OF "'subscriptions');"
    "INSERT INTO main.alerts SELECT * FROM backup.alerts" IF_NONE_OF "'alerts');"
    "INSERT INTO main.tokens SELECT * FROM backup.tokens" IF_NONE_OF "'tokens')";

static void warn_of_losses(struct database *database, struct database *from, const struct warner *warner)
{
    g_autoptr(Statement) days = sql_query(&from->sql, NULL, "SELECT 1 FROM stale_days WHERE day < ?", "i",
                                          database->retention.thinned_before_ms / DAY_MS);
    if (sql_next(&from->sql, days, NULL))
        warn_user(warner, "the backup has days without summaries that this store has thinned, so their jobs "
                          "stay out; a new store would take them");
    g_autoptr(Statement) tokens =
        sql_query(&database->sql, NULL, "SELECT 1 FROM sqlite_sequence WHERE name = 'tokens'", "");
    if (sql_next(&database->sql, tokens, NULL))
        warn_user(warner, "this store has had tokens of its own, so the backup's stay out");
}

bool store_restore(struct database *database, const char *store, const char *backup,
                   const struct warner *warner, GError **error)
{
    g_autoptr(Database) from = database_open_to_read(backup, error);
    if (!from || from->is_empty)
        return from && fail(error, "%s is no backup; 'jobsight backup' makes one", backup);
    const struct retention *kept = database_retention(from);
    struct sql *sql = &database->sql;
    if (!database_begin(database, error))
        return false;
    warn_of_losses(database, from, warner);
    return database_commit(database, error) &&
           sql_finish(sql, sql_query(sql, error, "ATTACH ? AS backup", "t", from->sql.path), error) &&
           /* Beginning would otherwise lock the backup for writing. */
           sql_script(sql, "BEGIN; UPDATE main.horizons SET thinned_day = thinned_day", error) &&
           sql_script(sql, beside_blocks, error) &&
           /* In one step, or a running server would make those summaries anew from what is left. */
           retention_advance(database, kept->thinned_before_ms, kept->deleted_before_ms, error) &&
           retention_adopt_forgotten(database, kept, error) && database_commit(database, error) &&
           sql_script(sql, "DETACH backup", error) && restore_blocks(database, from, warner, error) &&
           database_commit(database, error) && move_inbox(backup, store, warner, error);
}
