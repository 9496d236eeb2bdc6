/* Makes the tables. On a cluster each is a replicated one on every server, and a distributed one over those.
 */
#include "store/clickhouse/clickhouse.h"
#include "store/tables.h"

#include <inttypes.h>

/* Raise it with each new table or column, or no older store gets that. */
#define TABLES_VERSION 2

struct version_row {
    int64_t number;
    const char *cluster;
};

/* Its row is written once all tables are there. */
static const struct table_spec versions_table = {
    "schema_versions",
    (const struct column_spec[]){{"number", COLUMN_INTEGER, offsetof(struct version_row, number)},
                                 {"cluster", COLUMN_NAME, offsetof(struct version_row, cluster)}},
    2, sizeof(struct version_row), .key_count = 1};

static char *name_on_cluster(const struct clickhouse *clickhouse, const char *table, const char *suffix)
{
    const char *database = clickhouse->connection.address.database;
    return clickhouse->cluster
               ? g_strdup_printf("`%s`.%s%s ON CLUSTER `%s`", database, table, suffix, clickhouse->cluster)
               : g_strdup_printf("`%s`.%s", database, table);
}

char *schema_local_name(const struct clickhouse *clickhouse, const char *table)
{
    return name_on_cluster(clickhouse, table, "_local");
}

static bool create_local(struct clickhouse *clickhouse, const struct table_spec *table, GError **error)
{
    g_autofree char *name = schema_local_name(clickhouse, table->name);
    g_autoptr(GString) sql = g_string_new(NULL);
    for (size_t i = 0; row_binary_column(table, i); i++)
        g_string_append_printf(sql, "%s %s, ", row_binary_column(table, i)->name,
                               row_binary_type(row_binary_column(table, i)->type));
    g_string_append(sql, "version Int64, gone_ms Int64) ENGINE = ");
    if (clickhouse->cluster)
        g_string_append_printf(
            sql, "ReplicatedReplacingMergeTree('/jobsight/%s/{shard}/%s', '{replica}', version)",
            clickhouse->connection.address.database, table->name);
    else
        g_string_append(sql, "ReplacingMergeTree(version)");
    if (table->partition_by)
        g_string_append_printf(sql, " PARTITION BY %s", table->partition_by);
    g_string_append_printf(sql, " ORDER BY (%s", table->sort_by ? table->sort_by : "");
    table_append_columns(sql, table, table->sort_by ? 0 : table->key_count);
    /* To read one row is to read its whole granule, and blocks are large. */
    return connection_run(&clickhouse->connection, error,
                          "CREATE TABLE IF NOT EXISTS %s (%s) SETTINGS index_granularity = %d", name,
                          sql->str, table == &blocks_table ? 16 : 1024);
}

static bool add_missing_columns(struct clickhouse *clickhouse, const struct table_spec *table, GError **error)
{
    g_autofree char *name = schema_local_name(clickhouse, table->name);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT name FROM system.columns WHERE database = '%s' AND table = '%s%s'",
                    clickhouse->connection.address.database, table->name,
                    clickhouse->cluster ? "_local" : "");
    g_autoptr(GBytes) reply = reads_ask(clickhouse, sql, error);
    for (size_t i = 0; reply && row_binary_column(table, i); i++) {
        const struct column_spec *column = row_binary_column(table, i);
        bool is_there = false;
        for (struct wire in = reads_wire(reply); in.at < in.end && !in.failed;)
            is_there |= cursor_equals(row_binary_bytes(&in), column->name);
        if (!is_there && !connection_run(&clickhouse->connection, error, "ALTER TABLE %s ADD COLUMN %s %s",
                                         name, column->name, row_binary_type(column->type)))
            return false;
    }
    return reply != NULL;
}

/* A migration adds the tables and columns that are missing. Each step may be repeated. */
static bool make_table(struct clickhouse *clickhouse, const struct table_spec *table, bool migrates,
                       GError **error)
{
    struct connection *connection = &clickhouse->connection;
    const char *database = connection->address.database;
    g_autofree char *name = name_on_cluster(clickhouse, table->name, "");
    /* 18.16 cannot alter a distributed table over replicas. It holds no rows. */
    return create_local(clickhouse, table, error) &&
           (!migrates || add_missing_columns(clickhouse, table, error)) &&
           (!clickhouse->cluster ||
            ((!migrates || connection_run(connection, error, "DROP TABLE IF EXISTS %s", name)) &&
             connection_run(connection, error,
                            "CREATE TABLE IF NOT EXISTS %s AS `%s`.%s_local ENGINE = Distributed('%s', '%s', "
                            "'%s_local', cityHash64(%s))",
                            name, database, table->name, clickhouse->cluster, database, table->name,
                            table->shard_by ? table->shard_by : table->columns->name)));
}

static enum row_verdict write_again(void *context, void *row)
{
    (void)context;
    (void)row;
    return ROW_CHANGED;
}

/* Derived columns are filled whenever a row is written. It goes a partition at a time, to bound the memory.
 */
static bool derive_again(struct clickhouse *clickhouse, const struct table_spec *table, GError **error)
{
    const struct table_spec partitions_view = {
        table->name,
        (const struct column_spec[]){{table->partition_by, COLUMN_INTEGER, 0}},
        1,
        sizeof(int64_t),
        .key_count = 1,
        .is_grouped = true};
    struct database *database = &clickhouse->database;
    g_autoptr(GArray) partitions = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autofree char *where = g_strconcat(table->partition_by, " = ?", NULL);
    bool is_done = rows_read(database, &partitions_view, NULL, partitions, error);
    for (guint i = 0; is_done && i < partitions->len; i++)
        is_done = rows_revise(
                      database, table,
                      &(struct row_filter){WHERE(where, NUMBER_CELL(g_array_index(partitions, int64_t, i)))},
                      write_again, NULL, error) &&
                  writes_commit(database, error);
    return is_done;
}

static bool make_tables(struct clickhouse *clickhouse, bool migrates, GError **error)
{
    const char *cluster = clickhouse->cluster;
    bool is_made = connection_run(&clickhouse->connection, error, "CREATE DATABASE IF NOT EXISTS `%s`%s%s%s",
                                  clickhouse->connection.address.database, cluster ? " ON CLUSTER `" : "",
                                  cluster ? cluster : "", cluster ? "`" : "");
    for (const struct table_spec *const *table = shared_tables; is_made && *table; table++)
        is_made = make_table(clickhouse, *table, migrates, error) &&
                  (!migrates || !(*table)->derived || derive_again(clickhouse, *table, error));
    return is_made && make_table(clickhouse, &versions_table, false, error) &&
           writes_send_row(clickhouse, &versions_table, &(struct version_row){TABLES_VERSION, cluster}, false,
                           error);
}

bool schema_open(struct clickhouse *clickhouse, GError **error)
{
    struct database *database = &clickhouse->database;
    const struct address *address = &clickhouse->connection.address;
    struct version_row version = {0, address->cluster};
    bool is_there = false;
    g_autoptr(GError) failure = NULL;
    if (!rows_find(database, &versions_table, &(struct row_filter){.order = "number DESC"}, &version,
                   &is_there, &failure) &&
        !clickhouse->connection.lacks_tables)
        return error_pass_on(g_steal_pointer(&failure), error);
    clickhouse->cluster = version.cluster && *version.cluster ? g_strdup(version.cluster) : NULL;
    if (address->cluster && g_strcmp0(address->cluster, clickhouse->cluster) != 0)
        return fail(error, "%s was made for %s%s; 'jobsight migrate' copies it into a new database",
                    database->name, clickhouse->cluster ? "the cluster " : "one server",
                    clickhouse->cluster ? clickhouse->cluster : "");
    if (!is_there && database->writes && address->urls->len > 1 && !address->cluster)
        return fail_usage(error, "a store on several hosts takes cluster=");
    if (address->replicas > 1 && !clickhouse->cluster)
        return fail_usage(error, "replicas= takes a store on a cluster; name that with cluster=");
    if (version.number > TABLES_VERSION)
        return fail(error, "%s is of version %" PRId64 ", and this jobsight reads up to %d: upgrade it",
                    database->name, version.number, TABLES_VERSION);
    database->is_empty = !is_there && !database->writes;
    if (version.number == TABLES_VERSION || database->is_empty)
        return true;
    return database->writes
               ? make_tables(clickhouse, is_there, error)
               : fail(error, "%s is of an older version; a server or 'jobsight compact' migrates it",
                      database->name);
}
