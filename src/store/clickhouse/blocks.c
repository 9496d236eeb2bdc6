/* Blocks in ClickHouse. A block's id is made of its bytes, so one that comes twice is one row. */
#include "store/clickhouse/clickhouse.h"
#include "store/tables.h"

/* So that no upload can be made to have the id of one of the site's blocks. */
#define UPLOAD_BIT ((int64_t)1 << 62)

static struct head_row row_of(const struct stored_block *stored, GBytes *bytes)
{
    size_t size = 0;
    const char *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;
    return (struct head_row){*stored, stored->head.first_ms, cursor_over(data ? data : "", size)};
}

bool blocks_put(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                GError **error)
{
    uint8_t digest[DIGEST_BYTES];
    block_digest(bytes, digest);
    int64_t number =
        row_binary_number(&(struct wire){digest, digest + sizeof digest, false}) & (UPLOAD_BIT - 1);
    stored->id = MAX(1, number) | (*stored->head.origin.owner ? UPLOAD_BIT : 0);
    *is_new = true;
    return writes_put(database, &blocks_table, (struct head_row[]){row_of(stored, bytes)}, error);
}

bool blocks_delete(struct database *database, const struct stored_block *stored, GArray *later,
                   GError **error)
{
    (void)error;
    clickhouse_of(database)->marks_first |= !later;
    writes_queue(clickhouse_of(database), &blocks_table, (struct head_row[]){row_of(stored, NULL)}, 0, true);
    return true;
}

bool blocks_promote(struct database *database, const struct stored_block *stored, enum grain grain,
                    int64_t covers, GError **error)
{
    (void)covers;
    GError *failure = NULL;
    g_autoptr(GBytes) bytes = stored->grain < grain ? prefetch_read(database, stored, &failure) : NULL;
    struct head_row row = row_of(stored, bytes);
    row.stored.grain = grain;
    database->uncommitted_bytes += cursor_left(row.data);
    return error_pass_on(failure, error) && (!bytes || writes_put(database, &blocks_table, &row, error));
}

struct listing {
    struct database *database;
    const struct origin *origin;
    void *result;
};

static enum row_verdict expect(void *database, void *row)
{
    prefetch_expect(database, (struct stored_block[]){head_row_block(row)});
    return ROW_NEXT;
}

static enum row_verdict append_if_its_own(void *context, void *row)
{
    const struct listing *listing = context;
    struct stored_block stored = head_row_block(row);
    if (origin_equal(&stored.head.origin, listing->origin)) {
        g_array_append_val(listing->result, stored);
        prefetch_expect(listing->database, &stored);
    }
    return ROW_NEXT;
}

GArray *blocks_list(struct database *database, const struct origin *origin, struct window window,
                    GArray *covered, GError **error)
{
    (void)covered;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct stored_block));
    return reads_scan_ahead(database, &heads_view,
                            &(struct row_filter){LOOK_UP("node", TEXT_CELL(origin->node)), &window,
                                                 WHERE("topic = ?", NUMBER_CELL(origin->topic)),
                                                 "day, first_ms, id"},
                            append_if_its_own, &(struct listing){database, origin, found}, expect, error)
               ? g_steal_pointer(&found)
               : NULL;
}

static enum row_verdict widen_if_its_own(void *context, void *row)
{
    const struct listing *listing = context;
    struct block_head head = head_row_block(row).head;
    if (origin_equal(&head.origin, listing->origin))
        window_widen(listing->result, (struct window){head.first_ms, head.last_ms});
    return ROW_NEXT;
}

bool blocks_bound(struct database *database, const struct origin *origin, struct window window,
                  struct window *bounds, GError **error)
{
    return reads_scan(
        database, &bounds_view,
        &(struct row_filter){LOOK_UP("node", TEXT_CELL(origin->node)),
                             WHERE("topic = ? AND day BETWEEN ? AND ?", NUMBER_CELL(origin->topic),
                                   DAY_CELL(window.from_ms), DAY_CELL(window.to_ms))},
        widen_if_its_own, &(struct listing){database, origin, bounds}, error);
}
