/* The file jobsight.db: opening it, its transactions and its space. */
#include "base/files.h"
#include "store/sqlite/sqlite.h"

#include <fcntl.h>
#include <sys/vfs.h>

#define SCHEMA_VERSION 1

#define APPLICATION_ID 1246970434 /* "JSBB" */
/* SQLite looks for a free lock at least this often. */
#define LONGEST_BUSY_SLEEP_US 110000

static void close_file(struct database *database)
{
    sql_close(sql_of(database));
    g_hash_table_unref(((struct sqlite *)database)->changes);
}

/* What a writer reads stays true until it commits. */
static bool begin(struct database *database, GError **error)
{
    return sql_begin(sql_of(database), database->writes, error);
}

static bool commit(struct database *database, GError **error)
{
    return sql_commit(sql_of(database), error);
}

static void abandon(struct database *database)
{
    sql_roll_back(sql_of(database));
}

/* Once a second it commits, and pauses for long enough that another writer gets the lock. */
static bool give_way(struct database *database, GError **error)
{
    int64_t *gave_way_ms = &((struct sqlite *)database)->gave_way_ms;
    bool has_held_long = time_monotonic() - *gave_way_ms > SECOND_MS;
    if (has_held_long && *gave_way_ms) {
        if (!database_commit(database, error))
            return false;
        g_usleep(LONGEST_BUSY_SLEEP_US);
    }
    *gave_way_ms = has_held_long ? time_monotonic() : *gave_way_ms;
    return true;
}

static bool serve(struct database *database, GError **error)
{
    static const long network_kinds[] = {0x6969 /* NFS */,
                                         0x0bd00bd0 /* Lustre */,
                                         0x47504653 /* GPFS */,
                                         0xff534d42 /* CIFS */,
                                         0xfe534d42 /* SMB2 */,
                                         0x00c36400 /* Ceph */,
                                         0x19830326 /* BeeGFS */};
    struct statfs system = {0};
    (void)statfs(sql_of(database)->path, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(network_kinds); i++)
        if (system.f_type == network_kinds[i])
            return fail(error, "%s is on a network file system, and a server needs a local one",
                        sql_of(database)->path);
    ((struct sqlite *)database)->is_served = true;
    /* Zeroing each freed page would write it once more. */
    return sql_script(sql_of(database),
                      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; "
                      "PRAGMA cache_size = -32000;"
                      "PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864",
                      error);
}

static bool shrink(struct database *database, GError **error)
{
    return begin(database, error) && sql_script(sql_of(database), "PRAGMA incremental_vacuum", error) &&
           commit(database, error);
}

/* Leaves no old page in a server's log, once no query needs it. */
static bool erase(struct database *database, GError **error)
{
    return shrink(database, error) && sql_empty_log(sql_of(database), error);
}

static bool verify(struct database *database, const struct warner *warner, size_t *faults, GError **error)
{
    GError *failure = NULL;
    g_autoptr(Statement) rows = sql_query(sql_of(database), &failure, "PRAGMA integrity_check(20)", "");
    while (sql_next(sql_of(database), rows, &failure)) {
        const char *finding = (const char *)sqlite3_column_text(rows, 0);
        if (finding && strcmp(finding, "ok") != 0) {
            warn_user(warner, "%s: %s", database->name, finding);
            ++*faults;
        }
    }
    return error_pass_on(failure, error);
}

static bool copy_whole(struct database *database, struct database *to, GError **error)
{
    sqlite3 *target = sql_of(to)->handle;
    sqlite3_backup *copy = sqlite3_backup_init(target, "main", sql_of(database)->handle, "main");
    int result = copy ? sqlite3_backup_step(copy, -1) : sqlite3_errcode(target);
    sqlite3_backup_finish(copy);
    /* It may be kept on any file system. */
    return (result == SQLITE_DONE || fail(error, "%s: %s", to->name, sqlite3_errstr(result))) &&
           sql_script(sql_of(to), "PRAGMA journal_mode = DELETE", error);
}

static const struct backend in_sqlite = {
    .close = close_file,
    .serve = serve,
    .begin = begin,
    .commit = commit,
    .abandon = abandon,
    .give_way = give_way,
    .shrink = shrink,
    .erase = erase,
    .verify = verify,
    .copy_whole = copy_whole,
    .scan = sqlite_scan,
    .put = sqlite_put,
    .add = sqlite_add,
    .put_block = sqlite_put_block,
    .read_block = sqlite_read_block,
    .delete_block = sqlite_delete_block,
    .promote_block = sqlite_promote_block,
    .list_blocks = sqlite_list_blocks,
    .bound_blocks = sqlite_bound_blocks,
};

static bool check_schema(struct database *database, GError **error)
{
    g_autoptr(Statement) found =
        sql_query(sql_of(database), error,
                  "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                  " FROM pragma_application_id, pragma_user_version",
                  "");
    if (!sql_next(sql_of(database), found, error))
        return false;
    database->is_empty = sqlite3_column_int(found, 2) == 0;
    if (!database->is_empty && sqlite3_column_int(found, 0) != APPLICATION_ID)
        return fail(error, "%s is not a jobsight database", database->name);
    if (sqlite3_column_int(found, 1) > SCHEMA_VERSION)
        return fail(error, "%s is of version %d, and this jobsight reads up to %d: upgrade it",
                    database->name, sqlite3_column_int(found, 1), SCHEMA_VERSION);
    return true;
}

static bool create_tables(struct database *database, GError **error)
{
    g_autoptr(GString) script = g_string_new(sqlite_block_tables);
    sqlite_append_tables(script);
    g_string_append_printf(script, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
                           SCHEMA_VERSION);
    database->is_empty = false;
    return sql_script(sql_of(database), script->str, error);
}

static bool open_to_write(struct database *database, const char *store, GError **error)
{
    if (!directory_make_private(store, error))
        return false;
    /* SQLite would let everyone read the file. Its journal gets the same mode. */
    int fd = open(database->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        file_give_to_directory_owner(fd, store);
    if (fd >= 0 ? close(fd) != 0 : errno != EEXIST || access(database->name, W_OK) != 0)
        return fail_errno(error, "cannot write %s", database->name);
    /*
     * The rollback journal, unlike WAL, needs no shared memory, and so is safe on NFS. EXTRA also syncs the
     * journal's removal, without which a power cut could undo a commit whose inbox files are gone.
     * Whether what is deleted gets overwritten would depend on how SQLite was built.
     */
    return sql_open(sql_of(database), database->name, error) &&
           sql_script(
               sql_of(database),
               "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON",
               error) &&
           begin(database, error) && check_schema(database, error) &&
           (!database->is_empty || create_tables(database, error));
}

bool sqlite_open(const char *store, bool writes, struct database **opened, GError **error)
{
    struct sqlite *sqlite = g_new0(struct sqlite, 1);
    sqlite->changes = g_hash_table_new(NULL, NULL);
    struct database *database = *opened = &sqlite->database;
    *database = (struct database){&in_sqlite, g_build_filename(store, DATABASE_FILE, NULL), .writes = writes};
    if (writes)
        return open_to_write(database, store, error);
    database->is_empty = access(database->name, F_OK) != 0 && errno == ENOENT;
    return database->is_empty || (sql_open(&sqlite->sql, database->name, error) && begin(database, error) &&
                                  check_schema(database, error));
}
