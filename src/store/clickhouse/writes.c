/* Rows wait here until a commit, which is one insert for each table. */
#include "store/clickhouse/clickhouse.h"
#include "store/tables.h"

enum {

    /* Another process may delete a row that was added. */
    ADDED_LIFE_MS = 10 * MINUTE_MS,
    MOST_ADDED = 1 << 20,
    /* ClickHouse would split a longer one, and not keep its order. */
    ROWS_PER_INSERT = 1000000,
    BYTES_PER_INSERT = 256 << 20,
};

struct pending_row {
    GByteArray *rest; /* the columns after the key */
    int64_t version;
    bool is_gone;
};

static void pending_row_free(gpointer row)
{
    g_byte_array_unref(((struct pending_row *)row)->rest);
    g_free(row);
}

static GBytes *key_of(const struct table_spec *table, const void *row)
{
    GByteArray *key = g_byte_array_new();
    row_binary_put(key, table->columns, table->key_count, row);
    return g_byte_array_free_to_bytes(key);
}

static GHashTable *rows_of(GHashTable **by_table, const struct table_spec *table, GDestroyNotify free_row)
{
    if (!*by_table)
        *by_table = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    if (!g_hash_table_contains(*by_table, table))
        g_hash_table_insert(
            *by_table, (gpointer)table,
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free_row));
    return g_hash_table_lookup(*by_table, table);
}

struct deriving {
    const struct derived_columns *columns;
    GByteArray *out;
};

static void put_derived(void *context, const void *derived)
{
    const struct deriving *deriving = context;
    row_binary_put(deriving->out, deriving->columns->columns, deriving->columns->count, derived);
}

static struct pending_row *pending_row_new(const struct table_spec *table, const void *row, int64_t version,
                                           bool is_gone)
{
    struct pending_row *pending = g_new(struct pending_row, 1);
    *pending = (struct pending_row){g_byte_array_new(), version, is_gone};
    row_binary_put(pending->rest, table->columns + table->key_count, table->column_count - table->key_count,
                   is_gone ? NULL : row);
    struct deriving deriving = {table->derived, pending->rest};
    if (table->derived && is_gone)
        put_derived(&deriving, NULL);
    else if (table->derived)
        table->derived->derive(row, put_derived, &deriving);
    return pending;
}

void writes_queue(struct clickhouse *clickhouse, const struct table_spec *table, const void *row,
                  int64_t version, bool is_gone)
{
    GHashTable *rows = rows_of(&clickhouse->pending, table, pending_row_free);
    g_autoptr(GBytes) key = key_of(table, row);
    const struct pending_row *earlier = g_hash_table_lookup(rows, key);
    if (version && earlier && !earlier->version)
        return;
    clickhouse->database.uncommitted_bytes += g_bytes_get_size(key) + sizeof *earlier;
    g_hash_table_replace(rows, g_steal_pointer(&key), pending_row_new(table, row, version, is_gone));
}

bool writes_put(struct database *database, const struct table_spec *table, const void *row, GError **error)
{
    (void)error;
    writes_queue(clickhouse_of(database), table, row, 0, false);
    return true;
}

struct search {
    const struct table_spec *table;
    GBytes *key;
    bool is_found;
};

static enum row_verdict compare_key(void *context, void *row)
{
    struct search *search = context;
    g_autoptr(GBytes) key = key_of(search->table, row);
    return (search->is_found = g_bytes_equal(key, search->key)) ? ROW_STOP : ROW_NEXT;
}

bool writes_add(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
                GError **error)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    if (time_monotonic() - clickhouse->added_since_ms > ADDED_LIFE_MS ||
        database->forgotten_changes != clickhouse->forgotten_changes ||
        g_hash_table_size(rows_of(&clickhouse->added, table, NULL)) > MOST_ADDED) {
        g_clear_pointer(&clickhouse->added, g_hash_table_unref);
        clickhouse->added_since_ms = time_monotonic();
        clickhouse->forgotten_changes = database->forgotten_changes;
    }
    GHashTable *added = rows_of(&clickhouse->added, table, NULL);
    g_autoptr(GBytes) key = key_of(table, row);
    struct search search = {table, key, g_hash_table_contains(added, key)};
    const struct column_spec *first = table->columns;
    if (is_new && !search.is_found &&
        !reads_scan(database, table,
                    &(struct row_filter){
                        LOOK_UP(first->name, first->type == COLUMN_NAME
                                                 ? TEXT_CELL(COLUMN_OF(const char *const, first, row))
                                                 : NUMBER_CELL(column_get_number(first, row)))},
                    compare_key, &search, error))
        return false;
    if (is_new)
        *is_new = !search.is_found;
    g_hash_table_add(added, g_steal_pointer(&key));
    return search.is_found || writes_put(database, table, row, error);
}

static void append_row(struct clickhouse *clickhouse, GByteArray *out, GBytes *key,
                       const struct pending_row *row, int64_t stamp)
{
    g_byte_array_append(out, g_bytes_get_data(key, NULL), (guint)g_bytes_get_size(key));
    g_byte_array_append(out, row->rest->data, row->rest->len);
    row_binary_put_number(out, row->version ? row->version : stamp * VERSIONS_PER_STAMP);
    row_binary_put_number(out, row->is_gone ? clock_now_ms(clickhouse) : 0);
}

/* Empties the rows. */
static bool insert(struct clickhouse *clickhouse, const struct table_spec *table, GByteArray *rows,
                   GError **error)
{
    if (rows->len == 0)
        return true;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO `%s`.%s (", clickhouse->connection.address.database, table->name);
    for (size_t i = 0; row_binary_column(table, i); i++)
        g_string_append_printf(sql, "%s, ", row_binary_column(table, i)->name);
    g_string_append(sql, "version, gone_ms) FORMAT RowBinary");
    g_autoptr(GBytes) reply = connection_ask(&clickhouse->connection, sql->str, rows, error);
    g_byte_array_set_size(rows, 0);
    return reply != NULL;
}

bool writes_send_row(struct clickhouse *clickhouse, const struct table_spec *table, const void *row,
                     bool is_gone, GError **error)
{
    g_autoptr(GBytes) key = key_of(table, row);
    g_autoptr(GByteArray) out = g_byte_array_new();
    struct pending_row *pending = pending_row_new(table, row, 0, is_gone);
    append_row(clickhouse, out, key, pending, clock_stamp(&clickhouse->database));
    pending_row_free(pending);
    return insert(clickhouse, table, out, error);
}

/* The deletions come last, so that no block is gone before the one that it is merged into is there. */
static bool send_table(struct clickhouse *clickhouse, const struct table_spec *table, bool only_puts,
                       GError **error)
{
    GHashTable *rows = rows_of(&clickhouse->pending, table, pending_row_free);
    g_autoptr(GByteArray) out = g_byte_array_new();
    int64_t stamp = clock_stamp(&clickhouse->database);
    for (int are_gone = 0, count = 0; are_gone <= 1; are_gone++) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, rows);
        for (gpointer key, value; g_hash_table_iter_next(&all, &key, &value);) {
            const struct pending_row *row = value;
            if (row->is_gone != are_gone || (only_puts && row->version))
                continue;
            append_row(clickhouse, out, key, row, stamp);
            if ((++count % ROWS_PER_INSERT == 0 || out->len >= BYTES_PER_INSERT) &&
                !insert(clickhouse, table, out, error))
                return false;
        }
    }
    return insert(clickhouse, table, out, error);
}

bool writes_commit(struct database *database, GError **error)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    /* Whoever brought a block brings it again after a failure, but nobody deletes one again. */
    bool is_sent =
        !clickhouse->pending ||
        (turns_keep(clickhouse, error) &&
         (!clickhouse->marks_first || (send_table(clickhouse, &stale_days_table, true, error) &&
                                       send_table(clickhouse, &stale_software_table, true, error) &&
                                       send_table(clickhouse, &stale_figures_table, true, error))));
    for (const struct table_spec *const *table = shared_tables; is_sent && clickhouse->pending && *table;
         table++)
        is_sent = send_table(clickhouse, *table, false, error);
    GHashTable *added = is_sent ? g_steal_pointer(&clickhouse->added) : NULL;
    writes_forget(clickhouse);
    clickhouse->added = added;
    reads_forget(database);
    prefetch_trim(clickhouse, false);
    return is_sent;
}

void writes_forget(struct clickhouse *clickhouse)
{
    g_clear_pointer(&clickhouse->pending, g_hash_table_unref);
    g_clear_pointer(&clickhouse->added, g_hash_table_unref);
    clickhouse->marks_first = false;
}
