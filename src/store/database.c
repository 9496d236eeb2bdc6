#include "store/database.h"

#include "base/store_name.h"
#include "store/backend.h"
#include "store/mirror.h"
#include "store/tables.h"

enum {
    BYTES_PER_COMMIT = 16 << 20,
};

static struct database *open_database(const char *store, bool writes, bool is_migrated_into, GError **error)
{
    g_autoptr(Database) database = NULL;
    bool is_open = (store_is_shared(store) ? clickhouse_open : sqlite_open)(store, writes, &database, error);
    database->is_migrated_into = is_migrated_into;
    return is_open && database_begin(database, error) && (!writes || database_commit(database, error))
               ? g_steal_pointer(&database)
               : NULL;
}

struct database *database_open_to_write(const char *store, GError **error)
{
    return open_database(store, true, false, error);
}

struct database *database_open_to_read(const char *store, GError **error)
{
    return open_database(store, false, false, error);
}

struct database *database_open_existing(const char *store, GError **error)
{
    g_autoptr(Database) database = database_open_to_read(store, error);
    return database &&
                   (!database->is_empty ||
                    fail(error, "%s has no store; a server, 'import' or 'migrate' makes one", database->name))
               ? g_steal_pointer(&database)
               : NULL;
}

struct database *database_open_to_migrate_into(const char *store, GError **error)
{
    return open_database(store, true, true, error);
}

bool database_serve(struct database *database, GError **error)
{
    return !database->backend->serve || database->backend->serve(database, error);
}

void database_close(struct database *database)
{
    if (!database)
        return;
    database_end_turn(database);
    database->backend->close(database);
    g_clear_pointer(&database->retention.forgotten, g_hash_table_unref);
    g_clear_pointer(&database->uncommitted_blocks, g_array_unref);
    g_free(database->name);
    g_free(database);
}

bool database_is_shared(const struct database *database)
{
    return database && database->backend->is_shared;
}

int64_t database_replicas(const struct database *database)
{
    return database->backend->replicas ? database->backend->replicas(database) : 1;
}

bool database_begin(struct database *database, GError **error)
{
    if (database->has_begun || database->is_empty)
        return true;
    if (database->backend->begin && !database->backend->begin(database, error))
        return false;
    database->has_begun = true;

    if (!(database->is_migrated_into || migration_is_finished(database, error)) ||
        !retention_read(database, error))
        database_abandon(database);
    return database->has_begun;
}

/* Someone may have been forgotten, in all the blocks there were, while these waited. */
static bool forget_in_committed(struct database *database, const GArray *blocks, GError **error)
{
    unsigned known_changes = database->forgotten_changes;
    if (!retention_read(database, error))
        return false;
    if (database->forgotten_changes == known_changes)
        return true;
    size_t changed = 0;
    for (guint i = 0; i < blocks->len; i++) {
        GError *failure = NULL;
        g_autoptr(GBytes) bytes =
            database_read(database, &g_array_index(blocks, struct stored_block, i), &failure);
        if (!error_pass_on(failure, error) ||
            !retention_rewrite(database, &g_array_index(blocks, struct stored_block, i), bytes, &changed,
                               error))
            return false;
    }
    return index_drop_forgotten(database, error) && database_commit(database, error);
}

bool database_commit(struct database *database, GError **error)
{
    g_autoptr(GArray) blocks = g_steal_pointer(&database->uncommitted_blocks);
    database->uncommitted_bytes = 0;
    database->has_begun = false;
    return database->backend->commit(database, error) &&
           (!blocks || forget_in_committed(database, blocks, error));
}

bool database_await_replicas(struct database *database, GError **error)
{
    return !database->backend->await_replicas ||
           (database_commit(database, error) && database->backend->await_replicas(database, error));
}

bool database_commit_if_due(struct database *database, GError **error)
{
    return database->uncommitted_bytes < BYTES_PER_COMMIT || database_commit(database, error);
}

bool database_settle(struct database *database, GError **error)
{
    return !database_is_shared(database) || database_commit(database, error);
}

bool database_give_way(struct database *database, GError **error)
{
    return (database->backend->give_way ? database->backend->give_way : database_commit_if_due)(database,
                                                                                                error);
}

void database_abandon(struct database *database)
{
    database->uncommitted_bytes = 0;
    database->has_begun = false;
    g_clear_pointer(&database->uncommitted_blocks, g_array_unref);
    database->backend->abandon(database);
}

bool database_shrink(struct database *database, GError **error)
{
    return database_commit(database, error) && database->backend->shrink(database, error);
}

bool database_erase(struct database *database, GError **error)
{
    return database_commit(database, error) && database->backend->erase(database, error);
}

bool database_take_turn(struct database *database, const char *work, bool *has_turn, GError **error)
{
    *has_turn = true;
    return !database->backend->take_turn || (database_commit(database, error) &&
                                             database->backend->take_turn(database, work, has_turn, error));
}

bool database_await_turn(struct database *database, const char *work, const struct warner *warner,
                         GError **error)
{
    for (int tries = 1;; tries++) {
        bool has_turn = false;
        if (!database_take_turn(database, work, &has_turn, error) || has_turn)
            return has_turn;
        if (tries == 10)
            warn_user(warner, "waiting for another server or command that works on the %s", work);
        g_usleep((gulong)g_random_int_range(100, 900) * 1000);
    }
}

void database_end_turn(struct database *database)
{
    if (database->backend->end_turn)
        database->backend->end_turn(database);
}

bool database_last_id(struct database *database, const char *name, int64_t *id, GError **error)
{
    struct counter_row counter = {0};
    bool is_read = rows_find(database, &counters_table,
                             &(struct row_filter){WHERE("name = ?", TEXT_CELL(name))}, &counter, NULL, error);
    *id = counter.number;
    return is_read;
}

bool database_next_id(struct database *database, const char *name, bool is_unique, int64_t *id,
                      GError **error)
{
    if (!database_last_id(database, name, id, error))
        return false;
    int64_t *uncommitted = &database->last_ids[is_unique];
    *id = MAX(*id, database_is_shared(database) ? *uncommitted : 0) + 1;
    if (is_unique && database->backend->unique_number)
        *id = MAX(*id, database->backend->unique_number(database)) + g_random_int_range(0, 1000);
    *uncommitted = *id;
    return rows_put(database, &counters_table, &(struct counter_row){name, *id}, error);
}

bool database_verify(struct database *database, const struct warner *warner, size_t *faults, GError **error)
{
    return database->is_empty || database->backend->verify(database, warner, faults, error);
}
