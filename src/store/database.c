#include "store/database.h"

#include "base/files.h"
#include "model/block_codec.h"
#include "store/database_private.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/vfs.h>

enum {
    DIGEST_BYTES = 16,
    BYTES_PER_COMMIT = 16 << 20,
    /* SQLite looks for a free lock at least this often. */
    LONGEST_BUSY_SLEEP_US = 110000,
};

void database_close(struct database *database)
{
    if (!database)
        return;
    sql_close(&database->sql);
    g_clear_pointer(&database->retention.forgotten, g_hash_table_unref);
    g_free(database);
}

static bool check_schema(struct database *database, GError **error)
{
    g_autoptr(Statement) found =
        sql_query(&database->sql, error,
                  "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                  " FROM pragma_application_id, pragma_user_version",
                  "");
    if (!sql_next(&database->sql, found, error))
        return false;
    database->is_empty = sqlite3_column_int(found, 2) == 0;
    if (!database->is_empty && sqlite3_column_int(found, 0) != APPLICATION_ID)
        return fail(error, "%s is not a jobsight database", database->sql.path);
    if (sqlite3_column_int(found, 1) > SCHEMA_VERSION)
        return fail(error, "%s is of version %d, and this jobsight reads up to %d: upgrade it",
                    database->sql.path, sqlite3_column_int(found, 1), SCHEMA_VERSION);
    return true;
}

/* A writer takes its lock at once, so that what it reads stays true until it commits. */
bool database_begin(struct database *database, GError **error)
{
    return !sqlite3_get_autocommit(database->sql.handle) ||
           (sql_script(&database->sql, database->writes ? "BEGIN IMMEDIATE" : "BEGIN", error) &&
            (!database->has_tables || retention_read(database, error)));
}

struct database *database_open_to_write(const char *store, GError **error)
{
    if (!directory_make_private(store, error))
        return NULL;
    g_autofree char *path = g_build_filename(store, DATABASE_FILE, NULL);
    /* SQLite would let everyone read the file. Its journal gets the same mode. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        file_give_to_directory_owner(fd, store);
    if (fd >= 0 ? close(fd) != 0 : errno != EEXIST || access(path, W_OK) != 0) {
        (void)fail_errno(error, "cannot write %s", path);
        return NULL;
    }
    g_autoptr(Database) database = g_new0(struct database, 1);
    database->writes = true;
    /*
     * The rollback journal, unlike WAL, needs no shared memory, and so is safe on NFS. EXTRA also syncs the
     * journal's removal, without which a power cut could undo a commit whose inbox files are gone.
     */
    if (!sql_open(&database->sql, path, error) ||
        !sql_script(&database->sql, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = EXTRA", error) ||
        !database_begin(database, error) || !check_schema(database, error) ||
        (database->is_empty && !sql_script(&database->sql, database_schema, error)) ||
        !database_commit(database, error))
        return NULL;
    database->is_empty = false;
    database->has_tables = true;
    return g_steal_pointer(&database);
}

struct database *database_open_to_read(const char *store, GError **error)
{
    g_autofree char *path = g_build_filename(store, DATABASE_FILE, NULL);
    g_autoptr(Database) database = g_new0(struct database, 1);
    database->is_empty = access(path, F_OK) != 0 && errno == ENOENT;
    if (!database->is_empty && (!sql_open(&database->sql, path, error) || !database_begin(database, error) ||
                                !check_schema(database, error)))
        return NULL;
    database->has_tables = !database->is_empty;
    return database->is_empty || retention_read(database, error) ? g_steal_pointer(&database) : NULL;
}

bool database_serve(struct database *database, GError **error)
{
    static const long network_kinds[] = {0x6969 /* NFS */,
                                         0x0bd00bd0 /* Lustre */,
                                         0x47504653 /* GPFS */,
                                         0xff534d42 /* CIFS */,
                                         0xfe534d42 /* SMB2 */,
                                         0x00c36400 /* Ceph */,
                                         0x19830326 /* BeeGFS */};
    struct statfs system = {0};
    (void)statfs(database->sql.path, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(network_kinds); i++)
        if (system.f_type == network_kinds[i])
            return fail(error, "%s is on a network file system, and a server needs a local one",
                        database->sql.path);
    database->is_served = true;
    /* Zeroing each freed page would write it once more. */
    return sql_script(&database->sql,
                      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; "
                      "PRAGMA cache_size = -32000;"
                      "PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864",
                      error);
}

void database_abandon(struct database *database)
{
    if (database->sql.handle && !sqlite3_get_autocommit(database->sql.handle))
        sql_script(&database->sql, "ROLLBACK", NULL);
}

bool database_give_way(struct database *database, GError **error)
{
    bool has_held_long = time_monotonic() - database->gave_way_ms > SECOND_MS;
    if (has_held_long && database->gave_way_ms) {
        if (!database_commit(database, error))
            return false;
        g_usleep(LONGEST_BUSY_SLEEP_US);
    }
    database->gave_way_ms = has_held_long ? time_monotonic() : database->gave_way_ms;
    return true;
}

bool database_empty_log(struct database *database, GError **error)
{
    return database_commit(database, error) &&
           sql_script(&database->sql, "PRAGMA wal_checkpoint(TRUNCATE)", error);
}

size_t database_count_too_old(const struct database *database)
{
    return database->too_old;
}

bool database_commit(struct database *database, GError **error)
{
    database->uncommitted_bytes = 0;
    return sqlite3_get_autocommit(database->sql.handle) || sql_script(&database->sql, "COMMIT", error);
}

bool database_commit_if_due(struct database *database, GError **error)
{
    return database->uncommitted_bytes < BYTES_PER_COMMIT || database_commit(database, error);
}

bool database_shrink(struct database *database, GError **error)
{
    return database_begin(database, error) &&
           sql_script(&database->sql, "PRAGMA incremental_vacuum", error) && database_commit(database, error);
}

static GBytes *digest_of(GBytes *bytes)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, data, (gssize)size);
    uint8_t digest[32];
    size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    return g_bytes_new(digest, DIGEST_BYTES);
}

static bool put_head(struct sql *sql, const struct block_head *head, GBytes *digest, enum grain grain,
                     int64_t *id, bool *is_new, GError **error)
{
    const struct origin *origin = &head->origin;
    sqlite3_set_last_insert_rowid(sql->handle, 0);
    if (!sql_finish(sql,
                    sql_query(sql, error,
                              "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL)"
                              " ON CONFLICT (digest) WHERE digest IS NOT NULL DO UPDATE SET grain = "
                              "max(grain, excluded.grain)",
                              "biittitiii", digest, (int64_t)origin->topic, head->first_ms / DAY_MS,
                              origin->cluster, origin->node, (int64_t)origin->source, origin->owner,
                              head->first_ms, head->last_ms, (int64_t)grain),
                    error))
        return false;
    g_autoptr(Statement) found = sql_query(sql, error, "SELECT id FROM blocks WHERE digest = ?", "b", digest);
    if (!sql_next(sql, found, error))
        return false;
    *id = sqlite3_column_int64(found, 0);
    *is_new = sqlite3_last_insert_rowid(sql->handle) != 0;
    return true;
}

/* An index by node or by digest would cost a page for each arrival. That of a slice of ids stays small. */
static bool put_in_slice(struct sql *sql, const struct block_head *head, int64_t *id, GError **error)
{
    const struct origin *origin = &head->origin;
    bool is_done = sql_finish(sql,
                              sql_query(sql, error,
                                        "INSERT INTO blocks VALUES (NULL, NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0, "
                                        "0, coalesce((SELECT max(id) FROM blocks), 0) >> 13)",
                                        "iittitii", (int64_t)origin->topic, head->first_ms / DAY_MS,
                                        origin->cluster, origin->node, (int64_t)origin->source, origin->owner,
                                        head->first_ms, head->last_ms),
                              error);
    *id = sqlite3_last_insert_rowid(sql->handle);
    return is_done;
}

bool database_promote(struct database *database, int64_t id, enum grain grain, int64_t covers, GError **error)
{
    struct sql *sql = &database->sql;
    return sql_finish(sql,
                      sql_query(sql, error,
                                "UPDATE blocks SET grain = max(grain, ?), covers = ? WHERE id = ?", "iii",
                                (int64_t)grain, covers, id),
                      error);
}

bool database_put(struct database *database, struct block *given, enum grain grain, int64_t *id,
                  GError **error)
{
    g_assert(given->head.first_ms / DAY_MS == given->head.last_ms / DAY_MS);
    *id = 0;
    if (!database_begin(database, error))
        return false;
    bool is_too_old = grain == GRAIN_ARRIVAL && retention_is_past(&database->retention, &given->head);
    database->too_old += is_too_old;
    g_autoptr(Block) block = is_too_old ? NULL : retention_filter(database, given);
    g_autoptr(GBytes) bytes = !block           ? NULL
                              : block->encoded ? g_bytes_ref(block->encoded)
                                               : block_encode(block, error);
    if (!bytes)
        return !block;
    bool is_new = database->is_served && grain == GRAIN_ARRIVAL;
    g_autoptr(GBytes) digest = is_new ? NULL : digest_of(bytes);
    struct sql *sql = &database->sql;
    database->uncommitted_bytes += g_bytes_get_size(bytes);
    /* Replacing equal content heals a stored copy that was damaged. */
    return (digest ? put_head(sql, &block->head, digest, grain, id, &is_new, error)
                   : put_in_slice(sql, &block->head, id, error)) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "INSERT INTO block_data VALUES (?, ?) ON CONFLICT (id)"
                                " DO UPDATE SET data = excluded.data WHERE data != excluded.data",
                                "ib", *id, bytes),
                      error) &&
           (!is_new || index_block(database, block, error));
}

bool database_delete(struct database *database, int64_t id, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) && index_forget_block(database, id, error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM blocks WHERE id = ?", "i", id), error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM block_data WHERE id = ?", "i", id), error);
}

GArray *database_list_heads(struct database *database, Statement *statement, GError **error)
{
    g_autoptr(Statement) rows = statement;
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct stored_block));
    GError *failure = NULL;
    while (sql_next(&database->sql, rows, &failure)) {
        struct stored_block block = {
            .id = sqlite3_column_int64(rows, 0),
            .head.origin.topic = (enum topic)sqlite3_column_int(rows, 1),
            .head.origin.cluster = sql_interned(rows, 2),
            .head.origin.node = sql_interned(rows, 3),
            .head.origin.source = (enum source)sqlite3_column_int(rows, 4),
            .head.origin.owner = sql_interned(rows, 5),
            .head.first_ms = CLAMP(sqlite3_column_int64(rows, 6), 0, TIME_MAX_MS),
            .head.last_ms = CLAMP(sqlite3_column_int64(rows, 7), 0, TIME_MAX_MS),
            .grain = (enum grain)sqlite3_column_int(rows, 8),
            .covers = sqlite3_column_int64(rows, 9),
            .is_in_slice = sqlite3_column_type(rows, 10) != SQLITE_NULL,
        };
        g_array_append_val(blocks, block);
    }
    return (rows || database->is_empty) && sql_rows_ended(failure, error) ? g_steal_pointer(&blocks) : NULL;
}

#define ORIGIN_AND_DAYS                                                                                      \
    "node = ?1 AND cluster = ?2 AND topic = ?3 AND source = ?4 AND owner = ?5 AND day BETWEEN ?6 AND ?7"
#define OF_ORIGIN_AND_DAYS " FROM blocks WHERE slice IS NULL AND " ORIGIN_AND_DAYS
#define WITH_SLICES                                                                                          \
    "WITH RECURSIVE slices (number) AS (SELECT -1 UNION ALL SELECT (SELECT min(slice) FROM blocks WHERE "    \
    "slice > number) FROM slices WHERE number IS NOT NULL) "
#define IN_SLICES                                                                                            \
    " FROM slices CROSS JOIN blocks INDEXED BY blocks_by_slice WHERE slice = number AND " ORIGIN_AND_DAYS

static Statement *query_origin(struct database *database, const char *text, const struct origin *origin,
                               struct window window, GError **error)
{
    return sql_query(&database->sql, error, text, "ttiitii", origin->node, origin->cluster,
                     (int64_t)origin->topic, (int64_t)origin->source, origin->owner, window.from_ms / DAY_MS,
                     window.to_ms / DAY_MS);
}

static bool is_covered(const struct stored_block *block, GHashTable *covers_by_period)
{
    /* Days and hours have keys of their own. */
    int64_t covers = (int64_t)MAX(
        GPOINTER_TO_SIZE(
            g_hash_table_lookup(covers_by_period, GSIZE_TO_POINTER(block->head.first_ms / DAY_MS * 2 + 1))),
        GPOINTER_TO_SIZE(
            g_hash_table_lookup(covers_by_period, GSIZE_TO_POINTER(block->head.first_ms / HOUR_MS * 2))));
    return block->id <= covers && block->covers != covers;
}

static void drop_covered(GArray *all, GArray *covered)
{
    struct stored_block *blocks = (struct stored_block *)(void *)all->data;
    g_autoptr(GHashTable) covers_by_period = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        gpointer period =
            GSIZE_TO_POINTER(blocks[i].grain >= GRAIN_DAY ? blocks[i].head.first_ms / DAY_MS * 2 + 1
                                                          : blocks[i].head.first_ms / HOUR_MS * 2);
        if (blocks[i].covers > (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(covers_by_period, period)))
            g_hash_table_insert(covers_by_period, period, GSIZE_TO_POINTER(blocks[i].covers));
    }
    guint kept = 0;
    for (guint i = 0; i < all->len; i++) {
        if (!is_covered(&blocks[i], covers_by_period))
            blocks[kept++] = blocks[i];
        else if (covered)
            g_array_append_val(covered, blocks[i].id);
    }
    g_array_set_size(all, kept);
}

GArray *database_list(struct database *database, const struct origin *origin, struct window window,
                      GArray *covered, GError **error)
{
    GArray *all =
        database_begin(database, error)
            ? database_list_heads(database,
                                  query_origin(database,
                                               WITH_SLICES "SELECT " HEAD_COLUMNS OF_ORIGIN_AND_DAYS
                                                           " UNION ALL SELECT " HEAD_COLUMNS IN_SLICES,
                                               origin, window, error),
                                  error)
            : NULL;
    if (all)
        drop_covered(all, covered);
    return all;
}

bool database_bounds(struct database *database, const struct origin *origin, struct window window,
                     struct window *bounds, GError **error)
{
    static const char *const ends[] = {
        "SELECT first_ms, last_ms" OF_ORIGIN_AND_DAYS " ORDER BY day, first_ms LIMIT 1",
        "SELECT first_ms, last_ms" OF_ORIGIN_AND_DAYS " ORDER BY day DESC, last_ms DESC LIMIT 1",
        WITH_SLICES "SELECT min(first_ms), max(last_ms)" IN_SLICES " GROUP BY node",
    };
    GError *failure = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ends) && !failure; i++) {
        g_autoptr(Statement) found = query_origin(database, ends[i], origin, window, &failure);
        if (sql_next(&database->sql, found, &failure))
            window_widen(bounds,
                         (struct window){sqlite3_column_int64(found, 0), sqlite3_column_int64(found, 1)});
    }
    return sql_rows_ended(failure, error);
}

GArray *database_list_unmerged(struct database *database, int64_t now_ms, GError **error)
{
    return database_list_heads(
        database,
        sql_query(&database->sql, error,
                  "SELECT " HEAD_COLUMNS
                  " FROM (SELECT * FROM blocks WHERE grain = 0 AND day <= ?1 AND first_ms < ?2"
                  " UNION ALL SELECT * FROM blocks WHERE grain = 1 AND day < ?1) GROUP BY node, cluster, "
                  "topic, source, owner, day",
                  "ii", now_ms / DAY_MS, time_floor(now_ms, HOUR_MS)),
        error);
}

GArray *database_list_all(struct database *database, GError **error)
{
    return database_list_heads(
        database,
        database->is_empty
            ? NULL
            : sql_query(&database->sql, error, "SELECT " HEAD_COLUMNS " FROM blocks ORDER BY id", ""),
        error);
}

GBytes *database_read(struct database *database, int64_t id, GError **error)
{
    if (!database_begin(database, error))
        return NULL;
    g_autoptr(Statement) found =
        sql_query(&database->sql, error, "SELECT data FROM block_data WHERE id = ?", "i", id);
    if (!sql_next(&database->sql, found, error))
        return NULL;
    const void *data = sqlite3_column_blob(found, 0);
    return g_bytes_new(data, data ? (size_t)sqlite3_column_bytes(found, 0) : 0);
}

char *database_block_name(const struct database *database, const struct stored_block *block)
{
    GString *name = g_string_new(NULL);
    g_string_printf(name, "%s: block %" PRId64 " (%s, ", database->sql.path, block->id,
                    block->head.origin.node);
    time_append(name, "%Y-%m-%d)", block->head.first_ms);
    return g_string_free(name, FALSE);
}

bool database_verify(struct database *database, const struct warner *warner, size_t *faults, GError **error)
{
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows = sql_query(&database->sql, &failure, "PRAGMA integrity_check(20)", "");
    while (sql_next(&database->sql, rows, &failure)) {
        const char *finding = (const char *)sqlite3_column_text(rows, 0);
        if (finding && strcmp(finding, "ok") != 0) {
            warn_user(warner, "%s: %s", database->sql.path, finding);
            ++*faults;
        }
    }
    return sql_rows_ended(failure, error);
}
