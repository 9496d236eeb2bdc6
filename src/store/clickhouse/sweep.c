/* A deleted row leaves the disk when it is merged with the row that says so. Only then may that one go too.
 */
#include "store/clickhouse/clickhouse.h"
#include "store/tables.h"

#include <inttypes.h>

enum {
    /* A partition is written anew at most this often. */
    SWEEP_AFTER_MS = WEEK_MS,
    /* A replica may yet bring the row that a younger one deletes. */
    SETTLING_MS = HOUR_MS,
    DELETION_PATIENCE_MS = HOUR_MS,
    TRIES = 10,
    PAUSE_US = 100000,
};

struct sweep {
    struct clickhouse *clickhouse;
    int64_t due_ms, settled_ms;
    bool is_thorough; /* it leaves no replaced row either */
    const struct table_spec *table;
    const char *partition_by;
};

static bool ask_counts(const struct sweep *sweep, GString *sql, int64_t *counts, size_t count, GError **error)
{
    g_autoptr(GBytes) reply = reads_ask(sweep->clickhouse, sql, error);
    struct wire in = reply ? reads_wire(reply) : (struct wire){0};
    for (size_t i = 0; i < count; i++)
        counts[i] = row_binary_number(&in);
    return reply && reads_ended_well(sweep->clickhouse, &in, error);
}

/*
 * Whether each key has only one row from before a version: then those rows are as many as the ones that still
 * hold and the keys that have a newer one. What changes between the two counts can only make it say no.
 */
static bool is_merged(const struct sweep *sweep, int64_t partition, int64_t version, bool *is_so,
                      GError **error)
{
    g_autoptr(GString) key = g_string_new("cityHash64("), raw = g_string_new(NULL),
                       final = g_string_new(NULL);
    table_append_columns(key, sweep->table, sweep->table->key_count);
    g_string_append_c(key, ')');
    g_autofree char *from = g_strdup_printf("FROM `%s`.%s", sweep->clickhouse->connection.address.database,
                                            sweep->table->name),
                    *where =
                        g_strdup_printf("WHERE %s = %" PRId64 " AND version", sweep->partition_by, partition);
    g_string_printf(
        raw,
        "SELECT toInt64(count()), toInt64(uniqExactIf(%s, %s GLOBAL IN (SELECT %s %s %s >= %" PRId64
        "))) %s %s < %" PRId64,
        key->str, key->str, key->str, from, where, version, from, where, version);
    g_string_printf(final, "SELECT toInt64(count()) %s FINAL %s < %" PRId64, from, where, version);
    int64_t all_and_replaced[2] = {0}, holding = 0;
    bool is_read =
        ask_counts(sweep, raw, all_and_replaced, 2, error) && ask_counts(sweep, final, &holding, 1, error);
    *is_so = all_and_replaced[0] <= holding + all_and_replaced[1];
    return is_read;
}

/* A statement for the cluster would wait for one that is down. */
static bool check_replicas(struct clickhouse *clickhouse, GError **error)
{
    g_autofree char *missing = NULL;
    return replicas_name_missing(clickhouse, &missing, error) &&
           (!missing || fail_as(error, ERROR_OF_STORE, "%s, and removing deleted rows needs all", missing));
}

/* OPTIMIZE does nothing, and does not say so, while ClickHouse merges some of the parts by itself. */
static bool merge_partition(const struct sweep *sweep, const char *name, int64_t partition, bool *is_done,
                            GError **error)
{
    g_autofree char *which =
        sweep->table->partition_by ? g_strdup_printf("%" PRId64, partition) : g_strdup("tuple()");
    int64_t version = clock_stamp(&sweep->clickhouse->database) * VERSIONS_PER_STAMP;
    *is_done = false;
    for (int tries = 0; tries < TRIES && !*is_done; tries++) {
        g_usleep((gulong)tries * PAUSE_US);
        if (!connection_run(&sweep->clickhouse->connection, error, "OPTIMIZE TABLE %s PARTITION %s FINAL",
                            name, which) ||
            !is_merged(sweep, partition, version, is_done, error))
            return false;
    }
    return *is_done || !sweep->is_thorough ||
           fail(error, "%s: ClickHouse does not get round to merging %s; try again",
                sweep->clickhouse->database.name, sweep->table->name);
}

/* Those of tokens stay, since one that came back would let someone in. They hold only an id. */
static bool drops_deletions(const struct table_spec *table)
{
    return table != &tokens_table;
}

static bool sweep_table(const struct sweep *sweep, GError **error)
{
    struct clickhouse *clickhouse = sweep->clickhouse;
    const struct table_spec *table = sweep->table;
    g_autofree char *name = schema_local_name(clickhouse, table->name);
    g_autoptr(GString) sql = g_string_new(NULL), swept = g_string_new(NULL);
    /* A block is only ever replaced by the same bytes. */
    g_string_printf(
        sql,
        "SELECT toInt64(%s) AS part, max(gone_ms) FROM `%s`.%s WHERE gone_ms BETWEEN %d AND %" PRId64
        " GROUP BY part",
        sweep->partition_by, clickhouse->connection.address.database, table->name,
        !sweep->is_thorough || table == &blocks_table, sweep->due_ms);
    g_autoptr(GBytes) reply = reads_ask(clickhouse, sql, error);
    if (!reply || (g_bytes_get_size(reply) > 0 && !check_replicas(clickhouse, error)))
        return false;
    for (struct wire in = reads_wire(reply); in.at < in.end;) {
        int64_t partition = row_binary_number(&in);
        bool has_deletions = row_binary_number(&in) > 0, is_done = false;
        if (!reads_ended_well(clickhouse, &in, error) ||
            !merge_partition(sweep, name, partition, &is_done, error))
            return false;
        if (is_done && has_deletions && drops_deletions(table))
            g_string_append_printf(swept, "%s%" PRId64, swept->len ? ", " : "", partition);
    }
    return swept->len == 0 ||
           connection_run(&clickhouse->connection, error,
                          "ALTER TABLE %s DELETE WHERE gone_ms BETWEEN 1 AND %" PRId64 " AND %s IN (%s)",
                          name, sweep->settled_ms, sweep->partition_by, swept->str);
}

static bool sweep_tables(struct sweep sweep, GError **error)
{
    bool is_done = sweep.clickhouse->connection.is_patient = true;
    for (const struct table_spec *const *table = shared_tables; is_done && *table; table++) {
        sweep.table = *table;
        sweep.partition_by = (*table)->partition_by ? (*table)->partition_by : "gone_ms * 0";
        is_done = sweep_table(&sweep, error);
    }
    sweep.clickhouse->connection.is_patient = false;
    return is_done;
}

bool sweep_old(struct database *database, GError **error)
{
    int64_t now_ms = clock_now_ms(clickhouse_of(database));
    return sweep_tables((struct sweep){clickhouse_of(database), now_ms - SWEEP_AFTER_MS, now_ms - SETTLING_MS,
                                       .is_thorough = false},
                        error);
}

/* ClickHouse deletes in the background. */
static bool await_deletion(struct clickhouse *clickhouse, const struct table_spec *table, int64_t until_ms,
                           GError **error)
{
    for (int64_t last_ms = time_monotonic() + DELETION_PATIENCE_MS; time_monotonic() < last_ms;
         g_usleep(PAUSE_US)) {
        g_autoptr(GString) sql = g_string_new(NULL);
        g_string_printf(sql, "SELECT gone_ms FROM `%s`.%s WHERE gone_ms BETWEEN 1 AND %" PRId64 " LIMIT 1",
                        clickhouse->connection.address.database, table->name, until_ms);
        g_autoptr(GBytes) reply = reads_ask(clickhouse, sql, error);
        if (!reply || g_bytes_get_size(reply) == 0)
            return reply != NULL;
    }
    return fail(error, "%s: ClickHouse has yet to finish deleting from %s; see its system.mutations",
                clickhouse->database.name, table->name);
}

bool sweep_all(struct database *database, GError **error)
{
    int64_t now_ms = clock_now_ms(clickhouse_of(database));
    bool is_done =
        sweep_tables((struct sweep){clickhouse_of(database), now_ms, now_ms, .is_thorough = true}, error);
    for (const struct table_spec *const *table = shared_tables; is_done && *table; table++)
        is_done = !drops_deletions(*table) || await_deletion(clickhouse_of(database), *table, now_ms, error);
    return is_done;
}
