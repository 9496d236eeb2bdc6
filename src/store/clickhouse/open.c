/* The back end's table of functions, and its check. */
#include "store/clickhouse/clickhouse.h"

#include <inttypes.h>

static void abandon(struct database *database)
{
    writes_forget(clickhouse_of(database));
    reads_forget(database);
    prefetch_trim(clickhouse_of(database), true);
}

static void close_connection(struct database *database)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    abandon(database);
    connection_clear(&clickhouse->connection);
    g_free(clickhouse->cluster);
    holder_free(clickhouse->holder);
}

static int64_t replicas(const struct database *database)
{
    return ((const struct clickhouse *)database)->connection.address.replicas;
}

/* Each table is replicated by itself, so a replica may have a later row of one and lack an earlier of
 * another. */
static bool await_replicas(struct database *database, GError **error)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    g_autoptr(GString) sql =
        g_string_new("SELECT 1 FROM system.clusters WHERE replica_num > 1 AND cluster = ");
    sql_append_cell(sql, TEXT_CELL(clickhouse->cluster ? clickhouse->cluster : ""));
    g_autoptr(GBytes) reply = clickhouse->cluster ? reads_ask(clickhouse, sql, error) : g_bytes_new(NULL, 0);
    /* ClickHouse counts the lag in whole seconds. */
    if (reply && g_bytes_get_size(reply) > 0)
        g_usleep((LONGEST_LAG_SECONDS + 1) * MICRO);
    return reply != NULL;
}

bool replicas_name_missing(struct clickhouse *clickhouse, char **missing, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    *missing = NULL;
    if (!clickhouse->cluster)
        return true;
    sql_append_cell(
        g_string_append(sql, "SELECT table, toInt64(active_replicas), toInt64(total_replicas) FROM cluster("),
        TEXT_CELL(clickhouse->cluster));
    g_string_append_printf(sql,
                           ", system, replicas) WHERE database = '%s' AND active_replicas < total_replicas "
                           "ORDER BY table LIMIT 1",
                           clickhouse->connection.address.database);
    g_autoptr(GBytes) reply = reads_ask(clickhouse, sql, error);
    if (!reply || g_bytes_get_size(reply) == 0)
        return reply != NULL;
    struct wire in = reads_wire(reply);
    struct cursor table = row_binary_bytes(&in);
    int64_t active = row_binary_number(&in), total = row_binary_number(&in);
    *missing = g_strdup_printf("%s: only %" PRId64 " of the %" PRId64 " replicas of %.*s are up",
                               clickhouse->database.name, active, total, (int)cursor_left(table), table.at);
    return reads_ended_well(clickhouse, &in, error);
}

static bool verify(struct database *database, const struct warner *warner, size_t *faults, GError **error)
{
    g_autofree char *missing = NULL;
    if (!replicas_name_missing(clickhouse_of(database), &missing, error))
        return false;
    if (missing)
        warn_user(warner, "%s", missing);
    *faults += missing != NULL;
    return true;
}

static const struct backend in_clickhouse = {
    .is_shared = true,
    .close = close_connection,
    .commit = writes_commit,
    .abandon = abandon,
    .shrink = sweep_old,
    .erase = sweep_all,
    .verify = verify,
    .take_turn = turns_take,
    .end_turn = turns_end,
    .await_replicas = await_replicas,
    .unique_number = clock_stamp,
    .replicas = replicas,
    .look_again = reads_forget,
    .scan = reads_scan,
    .put = writes_put,
    .add = writes_add,
    .put_block = blocks_put,
    .read_block = prefetch_read,
    .delete_block = blocks_delete,
    .promote_block = blocks_promote,
    .list_blocks = blocks_list,
    .bound_blocks = blocks_bound,
    .expect_block = prefetch_expect,
};

bool clickhouse_open(const char *store, bool writes, struct database **opened, GError **error)
{
    struct clickhouse *clickhouse = g_new0(struct clickhouse, 1);
    bool is_parsed = address_parse(&clickhouse->connection.address, store, error);
    clickhouse->database =
        (struct database){&in_clickhouse, g_strdup(clickhouse->connection.address.name), .writes = writes};
    *opened = &clickhouse->database;
    return is_parsed && (!writes || clock_set(clickhouse, error)) && schema_open(clickhouse, error) &&
           (!writes || clock_catch_up(clickhouse, error));
}
