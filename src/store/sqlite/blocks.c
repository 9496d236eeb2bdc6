/* Blocks in SQLite, in tables that keep a server's writes near what it receives. */
#include "store/sqlite/sqlite.h"

/* Heads are apart from the data, so that listing them reads few pages. */
const char sqlite_block_tables[] =
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB,"
    "  topic INTEGER, day INTEGER, cluster TEXT, node TEXT, source INTEGER, owner TEXT,"
    "  first_ms INTEGER, last_ms INTEGER, grain INTEGER, covers INTEGER, slice INTEGER);"
    "CREATE UNIQUE INDEX blocks_by_digest ON blocks (digest) WHERE digest IS NOT NULL;"
    "CREATE INDEX blocks_by_origin ON blocks (node, cluster, topic, source, owner, day) WHERE slice IS NULL;"
    "CREATE INDEX blocks_by_slice ON blocks (slice, node) WHERE slice IS NOT NULL;"
    "CREATE INDEX blocks_by_grain ON blocks (grain, day);"
    "CREATE TABLE block_data (id INTEGER PRIMARY KEY, data BLOB NOT NULL);";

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

bool sqlite_promote_block(struct database *database, const struct stored_block *stored, enum grain grain,
                          int64_t covers, GError **error)
{
    struct sql *sql = sql_of(database);
    return sql_finish(sql,
                      sql_query(sql, error,
                                "UPDATE blocks SET grain = max(grain, ?), covers = ? WHERE id = ?", "iii",
                                (int64_t)grain, covers, stored->id),
                      error);
}

bool sqlite_put_block(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                      GError **error)
{
    struct sql *sql = sql_of(database);
    *is_new = ((const struct sqlite *)database)->is_served && stored->grain == GRAIN_ARRIVAL;
    uint8_t digest[DIGEST_BYTES];
    if (!*is_new)
        block_digest(bytes, digest);
    g_autoptr(GBytes) key = *is_new ? NULL : g_bytes_new_static(digest, sizeof digest);
    /* Replacing equal content heals a stored copy that was damaged. */
    return (key ? put_head(sql, &stored->head, key, stored->grain, &stored->id, is_new, error)
                : put_in_slice(sql, &stored->head, &stored->id, error)) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "INSERT INTO block_data VALUES (?, ?) ON CONFLICT (id)"
                                " DO UPDATE SET data = excluded.data WHERE data != excluded.data",
                                "ib", stored->id, bytes),
                      error);
}

bool sqlite_delete_block(struct database *database, const struct stored_block *stored, GArray *later,
                         GError **error)
{
    if (later)
        return g_array_append_val(later, stored->id) != NULL;
    struct sql *sql = sql_of(database);
    return sql_finish(sql, sql_query(sql, error, "DELETE FROM blocks WHERE id = ?", "i", stored->id),
                      error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM block_data WHERE id = ?", "i", stored->id),
                      error);
}

#define HEAD_COLUMNS "id, topic, cluster, node, source, owner, first_ms, last_ms, grain, covers, slice"

static GArray *list_heads(struct database *database, Statement *statement, GError **error)
{
    g_autoptr(Statement) rows = statement;
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct stored_block));
    GError *failure = NULL;
    while (sql_next(sql_of(database), rows, &failure)) {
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
    return rows && error_pass_on(failure, error) ? g_steal_pointer(&blocks) : NULL;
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
    return sql_query(sql_of(database), error, text, "ttiitii", origin->node, origin->cluster,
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

GArray *sqlite_list_blocks(struct database *database, const struct origin *origin, struct window window,
                           GArray *covered, GError **error)
{
    GArray *all = list_heads(database,
                             query_origin(database,
                                          WITH_SLICES "SELECT " HEAD_COLUMNS OF_ORIGIN_AND_DAYS
                                                      " UNION ALL SELECT " HEAD_COLUMNS IN_SLICES,
                                          origin, window, error),
                             error);
    if (all)
        drop_covered(all, covered);
    return all;
}

bool sqlite_bound_blocks(struct database *database, const struct origin *origin, struct window window,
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
        if (sql_next(sql_of(database), found, &failure))
            window_widen(bounds,
                         (struct window){sqlite3_column_int64(found, 0), sqlite3_column_int64(found, 1)});
    }
    return error_pass_on(failure, error);
}

GBytes *sqlite_read_block(struct database *database, const struct stored_block *stored, GError **error)
{
    g_autoptr(Statement) found =
        sql_query(sql_of(database), error, "SELECT data FROM block_data WHERE id = ?", "i", stored->id);
    if (!sql_next(sql_of(database), found, error))
        return NULL;
    const void *data = sqlite3_column_blob(found, 0);
    return g_bytes_new(data, data ? (size_t)sqlite3_column_bytes(found, 0) : 0);
}
