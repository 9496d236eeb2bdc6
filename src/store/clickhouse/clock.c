/* Versions are times, but none is earlier than one that this process has seen, whatever the writers' clocks
 * say. */
#include "store/clickhouse/clickhouse.h"

#include <stdatomic.h>

/* ClickHouse's clock has only seconds. */
#define TOLERATED_SKEW_US (2 * MICRO)

static atomic_int_least64_t last_stamp_us;

static void raise_last_stamp(int64_t stamp_us)
{
    for (int64_t last_us = last_stamp_us;
         last_us < stamp_us && !atomic_compare_exchange_weak(&last_stamp_us, &last_us, stamp_us);)
        continue;
}

void clock_see(int64_t version)
{
    raise_last_stamp(version / VERSIONS_PER_STAMP);
}

int64_t clock_now_ms(const struct clickhouse *clickhouse)
{
    return (g_get_monotonic_time() + clickhouse->clock_offset_us) / 1000;
}

int64_t clock_stamp(struct database *database)
{
    raise_last_stamp(g_get_monotonic_time() + clickhouse_of(database)->clock_offset_us);
    return ++last_stamp_us;
}

static bool ask_number(struct clickhouse *clickhouse, GString *sql, int64_t *number, GError **error)
{
    g_autoptr(GBytes) reply = reads_ask(clickhouse, sql, error);
    struct wire in = reply ? reads_wire(reply) : (struct wire){0};
    *number = row_binary_number(&in);
    return reply && reads_ended_well(clickhouse, &in, error);
}

/* Versions from a clock that is far ahead would hide others' writes, so such a one is not used. */
bool clock_set(struct clickhouse *clickhouse, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT toInt64(toUnixTimestamp(now()))");
    int64_t seconds = 0;
    bool is_read = ask_number(clickhouse, sql, &seconds, error);
    int64_t theirs_us = (int64_t)(uint32_t)seconds * MICRO + MICRO / 2, own_us = g_get_real_time();
    clickhouse->clock_offset_us =
        (ABS(own_us - theirs_us) <= TOLERATED_SKEW_US ? own_us : theirs_us) - g_get_monotonic_time();
    return is_read;
}

bool clock_catch_up(struct clickhouse *clickhouse, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT max(version) FROM `%s`.turns", clickhouse->connection.address.database);
    int64_t version = 0;
    bool is_read = ask_number(clickhouse, sql, &version, error);
    clock_see(version);
    return is_read;
}
