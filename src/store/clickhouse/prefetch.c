/* Reads a block together with those that were listed after it, and takes more of them while they get used. */
#include "base/order.h"
#include "store/clickhouse/clickhouse.h"

#include <inttypes.h>

enum {
    FIRST_BATCH = 16,
    /* Their ids must fit into ClickHouse's 256 KiB for a query. */
    LARGEST_BATCH = 8000,
    FEWEST_BYTES = 256 << 10,
    MOST_BYTES = 8 << 20,
    MOST_BYTES_HELD = 32 << 20,
    MOST_EXPECTED_AT_COMMIT = 200000,
};

struct expected {
    int64_t id, day;
    const char *node;
    enum topic topic;
};

struct held {
    GHashTable *by_id;
    size_t bytes;
};

struct prefetch {
    GSequence *expected; /* in the order of a scan */
    GHashTable *places;  /* in that, by id */
    struct held unread, read;
    /* Of each topic, since the last request for it: */
    size_t used[TOPIC_MODULES + 1], usual_bytes[TOPIC_MODULES + 1];
};

static struct prefetch *prefetch_of(struct database *database)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    if (!clickhouse->prefetch)
        *(clickhouse->prefetch = g_new(struct prefetch, 1)) = (struct prefetch){
            g_sequence_new(g_free), g_hash_table_new(NULL, NULL),
            .unread = {g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref), 0},
            .read = {g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref), 0}};
    return clickhouse->prefetch;
}

void prefetch_trim(struct clickhouse *clickhouse, bool forgets_all)
{
    struct prefetch *prefetch = clickhouse->prefetch;
    if (!prefetch || (!forgets_all && g_hash_table_size(prefetch->places) < MOST_EXPECTED_AT_COMMIT))
        return;
    g_sequence_free(prefetch->expected);
    g_hash_table_unref(prefetch->places);
    g_hash_table_unref(prefetch->unread.by_id);
    g_hash_table_unref(prefetch->read.by_id);
    g_clear_pointer(&clickhouse->prefetch, g_free);
}

static gint compare_expected(gconstpointer a, gconstpointer b, gpointer unused)
{
    (void)unused;
    const struct expected *left = a, *right = b;
    return left->topic != right->topic ? ORDER(left->topic, right->topic)
           : left->day != right->day   ? ORDER(left->day, right->day)
           : left->node == right->node ? 0
                                       : strcmp(left->node, right->node);
}

void prefetch_expect(struct database *database, const struct stored_block *stored)
{
    struct prefetch *prefetch = prefetch_of(database);
    if (g_hash_table_contains(prefetch->places, GSIZE_TO_POINTER(stored->id)))
        return;
    struct expected *expected = g_new(struct expected, 1);
    *expected = (struct expected){stored->id, stored->head.first_ms / DAY_MS, stored->head.origin.node,
                                  stored->head.origin.topic};
    g_hash_table_insert(prefetch->places, GSIZE_TO_POINTER(stored->id),
                        g_sequence_insert_sorted(prefetch->expected, expected, compare_expected, NULL));
}

static void make_room(struct held *held, size_t most_bytes)
{
    if (held->bytes > most_bytes) {
        g_hash_table_remove_all(held->by_id);
        held->bytes = 0;
    }
}

/* Appends the conditions that take some of the blocks from a place on. */
static void append_batch(GString *sql, const struct prefetch *prefetch, GSequenceIter *place, size_t count)
{
    const struct expected *first = g_sequence_get(place);
    struct expected least = *first, most = *first;
    g_string_append_printf(sql, " AND id IN (%" PRId64, first->id);
    while (count > 1 && !g_sequence_iter_is_end(place = g_sequence_iter_next(place))) {
        const struct expected *next = g_sequence_get(place);
        if (next->topic != first->topic)
            break;
        if (g_hash_table_contains(prefetch->unread.by_id, GSIZE_TO_POINTER(next->id)))
            continue;
        g_string_append_printf(sql, ",%" PRId64, next->id);
        least.node = strcmp(next->node, least.node) < 0 ? next->node : least.node;
        most = (struct expected){.day = next->day,
                                 .node = strcmp(next->node, most.node) > 0 ? next->node : most.node};
        count--;
    }
    g_string_append_printf(sql, ") AND topic = %d AND day BETWEEN %" PRId64 " AND %" PRId64, first->topic,
                           least.day, most.day);
    sql_append_cell(g_string_append(sql, " AND node BETWEEN "), TEXT_CELL(least.node));
    sql_append_cell(g_string_append(sql, " AND "), TEXT_CELL(most.node));
}

static bool fetch(struct clickhouse *clickhouse, const struct stored_block *stored, size_t slot,
                  GError **error)
{
    struct prefetch *prefetch = clickhouse->prefetch;
    size_t usual = prefetch->usual_bytes[slot];
    size_t count =
        usual ? CLAMP(4 * prefetch->used[slot], FEWEST_BYTES / usual, MOST_BYTES / usual) : FIRST_BATCH;
    make_room(&prefetch->unread, MOST_BYTES_HELD);
    /* Without FINAL, which is quicker, and finds a deleted block until ClickHouse has merged its rows. */
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT id, data FROM `%s`.blocks WHERE gone_ms = 0",
                    clickhouse->connection.address.database);
    append_batch(sql, prefetch, g_hash_table_lookup(prefetch->places, GSIZE_TO_POINTER(stored->id)),
                 MIN(count, LARGEST_BATCH));
    g_autoptr(GBytes) reply = reads_ask(clickhouse, sql, error);
    if (!reply)
        return false;
    struct wire in = reads_wire(reply);
    for (count = 0; in.at < in.end && !in.failed; count++) {
        int64_t id = row_binary_number(&in);
        struct cursor data = row_binary_bytes(&in);
        if (g_hash_table_insert(prefetch->unread.by_id, GSIZE_TO_POINTER(id),
                                g_bytes_new(data.at, cursor_left(data))))
            prefetch->unread.bytes += cursor_left(data);
    }
    prefetch->used[slot] = 0;
    prefetch->usual_bytes[slot] = count ? g_bytes_get_size(reply) / count : usual;
    return reads_ended_well(clickhouse, &in, error);
}

GBytes *prefetch_read(struct database *database, const struct stored_block *stored, GError **error)
{
    struct prefetch *prefetch = prefetch_of(database);
    gpointer id = GSIZE_TO_POINTER(stored->id);
    size_t slot = MIN(stored->head.origin.topic, TOPIC_MODULES);
    prefetch_expect(database, stored);
    GBytes *bytes = g_hash_table_lookup(prefetch->read.by_id, id);
    bool is_there = bytes || g_hash_table_contains(prefetch->unread.by_id, id) ||
                    fetch(clickhouse_of(database), stored, slot, error);
    g_sequence_remove(g_hash_table_lookup(prefetch->places, id));
    g_hash_table_remove(prefetch->places, id);
    if (is_there && !bytes && (bytes = g_hash_table_lookup(prefetch->unread.by_id, id))) {
        g_hash_table_steal(prefetch->unread.by_id, id);
        prefetch->unread.bytes -= g_bytes_get_size(bytes);
        prefetch->used[slot]++;
        make_room(&prefetch->read, MOST_BYTES_HELD / 2);
        g_hash_table_insert(prefetch->read.by_id, id, bytes);
        prefetch->read.bytes += g_bytes_get_size(bytes);
    }
    return bytes ? g_bytes_ref(bytes) : NULL;
}
