#include "store/mirror.h"

#include "store/backend.h"
#include "store/clickhouse/row_binary.h"
#include "store/tables.h"

#define SOURCE_NOTE "migration from"
#define DAY_NOTE "migration until"
#define NOT_A_NOTE "name NOT IN ('" SOURCE_NOTE "', '" DAY_NOTE "')"

static GBytes *digest_of(GBytes *bytes, struct checksum *checksum)
{
    uint8_t digest[DIGEST_BYTES];
    block_digest(bytes, digest);
    if (checksum)
        *checksum = (struct checksum){
            checksum->count + 1, checksum->sum + (uint64_t)row_binary_number(
                                                     &(struct wire){digest, digest + sizeof digest, false})};
    return g_bytes_new(digest, sizeof digest);
}

struct day {
    struct mirror *mirror;
    GHashTable *unmatched; /* the target's blocks, by their digests */
    GHashTable *met;       /* a server's arrivals may be there twice */
};

static bool note_own(void *context, const struct stored_block *stored, GBytes *bytes, GError **error)
{
    (void)error;
    if (bytes)
        g_hash_table_insert(((struct day *)context)->unmatched, digest_of(bytes, NULL),
                            memcpy(g_new(struct stored_block, 1), stored, sizeof *stored));
    return true;
}

static bool put_if_missing(void *context, const struct stored_block *stored, GBytes *bytes, GError **error)
{
    const struct day *day = context;
    struct mirror *mirror = day->mirror;
    g_autofree char *name = bytes ? NULL : database_block_name(mirror->from, stored);
    if (!bytes) {
        warn_user(mirror->warner, "%s: its data is missing; skipped", name);
        return true;
    }
    struct checksum with_it = mirror->blocks;
    g_autoptr(GBytes) digest = digest_of(bytes, &with_it);
    if (!g_hash_table_add(day->met, g_bytes_ref(digest)))
        return true;
    mirror->blocks = with_it;
    mirror->bytes += g_bytes_get_size(bytes);
    if (g_hash_table_remove(day->unmatched, digest))
        return true;
    mirror->changes++;
    return database_put_bytes(mirror->to, (struct stored_block[]){*stored}, bytes, &(bool){false}, error) &&
           database_commit_if_due(mirror->to, error);
}

bool mirror_day(struct mirror *mirror, int64_t day_ms, GError **error)
{
    g_autoptr(GHashTable) unmatched = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                            (GDestroyNotify)g_bytes_unref, g_free),
                          met = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                      (GDestroyNotify)g_bytes_unref, NULL);
    struct day day = {mirror, unmatched, met};
    if (!database_walk_day(mirror->to, day_ms, note_own, &day, error))
        return false;
    if (!database_walk_day(mirror->from, day_ms, put_if_missing, &day, error))
        return false;
    GHashTableIter all;
    g_hash_table_iter_init(&all, unmatched);
    for (gpointer stored; g_hash_table_iter_next(&all, NULL, &stored); mirror->changes++)
        if (!database_begin(mirror->to, error) ||
            !mirror->to->backend->delete_block(mirror->to, stored, NULL, error))
            return false;
    return database_commit(mirror->to, error);
}

struct table_walk {
    const struct table_spec *table;
    struct database *to; /* NULL only sums */
    struct checksum checksum;
    GError *failure;
};

static enum row_verdict take_row(void *context, void *row)
{
    struct table_walk *walk = context;
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    row_binary_put(encoded, walk->table->columns, walk->table->column_count, row);
    g_autoptr(GBytes) bytes = g_bytes_new_static(encoded->data, encoded->len);
    g_bytes_unref(digest_of(bytes, &walk->checksum));
    if (walk->to)
        walk->to->uncommitted_bytes += encoded->len;
    return !walk->to || (rows_put(walk->to, walk->table, row, &walk->failure) &&
                         database_commit_if_due(walk->to, &walk->failure))
               ? ROW_NEXT
               : ROW_STOP;
}

static struct row_filter all_of(const struct table_spec *table)
{
    return (struct row_filter){.where = table == &counters_table ? NOT_A_NOTE : NULL};
}

static bool walk_table(struct database *database, struct table_walk *walk, GError **error)
{
    return rows_scan(database, walk->table, (struct row_filter[]){all_of(walk->table)}, take_row, walk,
                     error) &&
           error_pass_on(walk->failure, error);
}

bool mirror_tables(struct mirror *mirror, GError **error)
{
    for (const struct table_spec *const *table = common_tables; *table; table++) {
        struct table_walk theirs = {*table, .to = NULL}, own = theirs, copying = {*table, .to = mirror->to};
        if (!walk_table(mirror->from, &theirs, error) || !walk_table(mirror->to, &own, error))
            return false;
        mirror->rows = (struct checksum){mirror->rows.count + theirs.checksum.count,
                                         mirror->rows.sum + theirs.checksum.sum};
        if (theirs.checksum.count == own.checksum.count && theirs.checksum.sum == own.checksum.sum)
            continue;
        mirror->changes++;
        if (!rows_delete(mirror->to, *table, (struct row_filter[]){all_of(*table)}, error) ||
            !walk_table(mirror->from, &copying, error) || !database_commit(mirror->to, error))
            return false;
    }
    return database_commit(mirror->to, error);
}

bool migration_note_read(struct database *database, struct migration_note *note, GError **error)
{
    return database_last_id(database, SOURCE_NOTE, &note->source, error) &&
           database_last_id(database, DAY_NOTE, &note->day_ms, error);
}

bool migration_note_write(struct database *database, const struct migration_note *note, GError **error)
{
    return (note ? rows_put(database, &counters_table, &(struct counter_row){SOURCE_NOTE, note->source},
                            error) &&
                       rows_put(database, &counters_table, &(struct counter_row){DAY_NOTE, note->day_ms},
                                error)
                 : rows_delete(database, &counters_table,
                               &(struct row_filter){.where = "NOT (" NOT_A_NOTE ")"}, error)) &&
           database_commit(database, error);
}

bool migration_is_finished(struct database *database, GError **error)
{
    int64_t source = 0;
    return database_last_id(database, SOURCE_NOTE, &source, error) &&
           (!source || fail(error, "%s has only a part of a store; run 'jobsight migrate' again to finish it",
                            database->name));
}

bool database_is_in_use(struct database *database, bool *is_in_use, GError **error)
{
    *is_in_use = false;
    for (const struct table_spec *const *table = common_tables; *table && !*is_in_use; table++)
        if (*table != &marks_table && *table != &counters_table &&
            !rows_has(database, *table, NULL, is_in_use, error))
            return false;
    return true;
}
