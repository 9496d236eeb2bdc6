#include "store/database.h"

#include "base/files.h"
#include "model/block_codec.h"
#include "store/database_private.h"

#include <fcntl.h>
#include <inttypes.h>

#define SCHEMA_VERSION 1
#define APPLICATION_ID 1246970434 /* "JSBB" */

enum {
    DIGEST_BYTES = 16,
    BYTES_PER_COMMIT = 16 << 20,
};

/* docs/format.md describes these. Heads are apart from the data, so that listing them reads few pages. */
static const char schema[] =
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE,"
    "  topic INTEGER, day INTEGER, cluster TEXT, node TEXT, source INTEGER, owner TEXT,"
    "  first_ms INTEGER, last_ms INTEGER, grain INTEGER);"
    "CREATE INDEX blocks_by_origin ON blocks (node, cluster, topic, source, owner, day);"
    "CREATE TABLE block_data (id INTEGER PRIMARY KEY, data BLOB NOT NULL);"
    "CREATE TABLE origins (node TEXT, cluster TEXT, topic INTEGER, source INTEGER, owner TEXT,"
    "  PRIMARY KEY (node, cluster, topic, source, owner)) WITHOUT ROWID;"
    "CREATE TABLE job_days (job INTEGER, day INTEGER, node TEXT, PRIMARY KEY (job, day, node)) WITHOUT ROWID;"
    "CREATE INDEX job_days_by_node ON job_days (node, day);"
    "CREATE TABLE user_days (user TEXT, day INTEGER, node TEXT, PRIMARY KEY (user, day, node)) WITHOUT ROWID;"
    "CREATE TABLE allocation_days (ids INTEGER, day INTEGER, PRIMARY KEY (ids, day)) WITHOUT ROWID;"
    "CREATE TABLE stale_days (node TEXT, day INTEGER, PRIMARY KEY (node, day)) WITHOUT ROWID;"
    "CREATE TABLE job_summaries (end_ms INTEGER, job INTEGER, serial INTEGER, length_ms INTEGER, user TEXT, "
    "data BLOB,"
    "  PRIMARY KEY (end_ms, job, serial)) WITHOUT ROWID;"
    "CREATE INDEX job_summaries_by_job ON job_summaries (job);"
    "CREATE INDEX job_summaries_by_user ON job_summaries (user);"
    "CREATE TABLE load_summaries (node TEXT, day INTEGER, cluster TEXT, name TEXT, data BLOB,"
    "  PRIMARY KEY (node, day, cluster, name)) WITHOUT ROWID;"
    "CREATE TABLE stale_software (node TEXT, day INTEGER, PRIMARY KEY (node, day)) WITHOUT ROWID;"
    "CREATE TABLE software_days (day INTEGER, node TEXT, job INTEGER, serial INTEGER, cluster TEXT,"
    "  user TEXT, project TEXT, job_part INTEGER, is_batch INTEGER, setup INTEGER, tasks INTEGER,"
    "  threads INTEGER, weight REAL, runs REAL, processes REAL, core_us REAL, cpu_us REAL, node_us REAL,"
    "  gpu_us REAL, job_us REAL, allocated_core_us REAL, allocated_gpu_us REAL,"
    "  PRIMARY KEY (day, node, job, serial)) WITHOUT ROWID;"
    "CREATE TABLE software_setups (id INTEGER PRIMARY KEY, name TEXT, program TEXT, script TEXT,"
    "  binary_id TEXT, build_id TEXT, compiler TEXT, language TEXT, builder TEXT, container TEXT,"
    "  file_system TEXT, libraries INTEGER, packages INTEGER, modules INTEGER, functions INTEGER);"
    "CREATE TABLE software_lists (id INTEGER PRIMARY KEY, items TEXT);"
    "CREATE TABLE builds (day INTEGER, node TEXT, time_ms INTEGER, user TEXT, build_id TEXT, path TEXT,"
    "  host TEXT, directory TEXT, compiler TEXT, modules INTEGER, libraries INTEGER, functions INTEGER);"
    "CREATE INDEX builds_by_id ON builds (build_id);"
    "CREATE INDEX builds_by_day ON builds (day, node);"
    "CREATE TABLE imported_files (path TEXT, cluster TEXT, bytes INTEGER, modified_ns INTEGER, offset "
    "INTEGER,"
    "  lines INTEGER, fingerprint INTEGER, PRIMARY KEY (path, cluster)) WITHOUT ROWID;"
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
                                                           "PRAGMA user_version = " G_STRINGIFY(
                                                               SCHEMA_VERSION) ";";

#define HEAD_COLUMNS "id, topic, cluster, node, source, owner, first_ms, last_ms, grain"

void database_close(struct database *database)
{
    if (!database)
        return;
    sql_close(&database->sql);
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
           sql_script(&database->sql, database->writes ? "BEGIN IMMEDIATE" : "BEGIN", error);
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
        (database->is_empty && !sql_script(&database->sql, schema, error)) ||
        !database_commit(database, error))
        return NULL;
    database->is_empty = false;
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
    return g_steal_pointer(&database);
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
                              "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                              " ON CONFLICT (digest) DO UPDATE SET grain = max(grain, excluded.grain)",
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

bool database_put(struct database *database, struct block *block, enum grain grain, int64_t *id,
                  GError **error)
{
    g_assert(block->head.first_ms / DAY_MS == block->head.last_ms / DAY_MS);
    g_autoptr(GBytes) bytes = block->encoded ? g_bytes_ref(block->encoded) : block_encode(block, error);
    if (!bytes || !database_begin(database, error))
        return false;
    g_autoptr(GBytes) digest = digest_of(bytes);
    struct sql *sql = &database->sql;
    database->uncommitted_bytes += g_bytes_get_size(bytes);
    bool is_new = false;
    /* Replacing equal content heals a stored copy that was damaged. */
    return put_head(sql, &block->head, digest, grain, id, &is_new, error) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "INSERT INTO block_data VALUES (?, ?) ON CONFLICT (id)"
                                " DO UPDATE SET data = excluded.data WHERE data != excluded.data",
                                "ib", *id, bytes),
                      error) &&
           (!is_new || index_block(sql, block, error));
}

bool database_delete(struct database *database, int64_t id, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) && index_forget_block(sql, id, error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM blocks WHERE id = ?", "i", id), error) &&
           sql_finish(sql, sql_query(sql, error, "DELETE FROM block_data WHERE id = ?", "i", id), error);
}

static GArray *list_heads(struct database *database, Statement *statement, GError **error)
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
        };
        g_array_append_val(blocks, block);
    }
    return (rows || database->is_empty) && sql_rows_ended(failure, error) ? g_steal_pointer(&blocks) : NULL;
}

#define OF_ORIGIN_AND_DAYS                                                                                   \
    " FROM blocks WHERE node = ? AND cluster = ? AND topic = ? AND source = ? AND owner = ? AND day "        \
    "BETWEEN ? AND ?"

static Statement *query_origin(struct database *database, const char *text, const struct origin *origin,
                               struct window window, GError **error)
{
    return sql_query(&database->sql, error, text, "ttiitii", origin->node, origin->cluster,
                     (int64_t)origin->topic, (int64_t)origin->source, origin->owner, window.from_ms / DAY_MS,
                     window.to_ms / DAY_MS);
}

GArray *database_list(struct database *database, const struct origin *origin, struct window window,
                      GError **error)
{
    return list_heads(
        database, query_origin(database, "SELECT " HEAD_COLUMNS OF_ORIGIN_AND_DAYS, origin, window, error),
        error);
}

bool database_bounds(struct database *database, const struct origin *origin, struct window window,
                     struct window *bounds, GError **error)
{
    static const char *const ends[] = {
        "SELECT first_ms, last_ms" OF_ORIGIN_AND_DAYS " ORDER BY day, first_ms LIMIT 1",
        "SELECT first_ms, last_ms" OF_ORIGIN_AND_DAYS " ORDER BY day DESC, last_ms DESC LIMIT 1",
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

GArray *database_list_unmerged(struct database *database, GError **error)
{
    return list_heads(
        database,
        sql_query(&database->sql, error,
                  "SELECT " HEAD_COLUMNS " FROM blocks WHERE (node, cluster, topic, source, owner, day) IN"
                  " (SELECT node, cluster, topic, source, owner, day FROM blocks GROUP BY 1, 2, 3, 4, 5, 6"
                  "  HAVING count(*) > 1 AND min(grain) < ?)"
                  " ORDER BY node, cluster, topic, source, owner, first_ms",
                  "i", (int64_t)GRAIN_DAY),
        error);
}

GArray *database_list_all(struct database *database, GError **error)
{
    return list_heads(database,
                      database->is_empty ? NULL
                                         : sql_query(&database->sql, error,
                                                     "SELECT " HEAD_COLUMNS " FROM blocks ORDER BY id", ""),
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
