/* Scans. A request costs milliseconds, so lookups of one kind read further ahead the more there have been. */
#include "store/clickhouse/clickhouse.h"

#include "base/order.h"

enum {
    SINGLE_LOOKUPS = 3,
    MOST_ROWS_AHEAD = 1 << 16,
    MOST_LOOKED_UP_BYTES = 64 << 20,
    /* A lookup's days are rounded out to these, so that more are of one kind. */
    DAYS_PER_LOOKUP = 8,
};

GBytes *reads_ask(struct clickhouse *clickhouse, GString *sql, GError **error)
{
    return turns_keep(clickhouse, error)
               ? connection_ask(&clickhouse->connection, g_string_append(sql, " FORMAT RowBinary")->str, NULL,
                                error)
               : NULL;
}

struct wire reads_wire(GBytes *reply)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(reply, &size);
    return (struct wire){data, size ? data + size : data, false};
}

bool reads_ended_well(const struct clickhouse *clickhouse, const struct wire *in, GError **error)
{
    return !in->failed || fail_as(error, ERROR_OF_STORE,
                                  "%s: the answer is not ClickHouse's, or its tables are not jobsight's",
                                  clickhouse->database.name);
}

struct scan {
    struct clickhouse *clickhouse;
    const struct table_spec *table;
    const struct row_filter *filter;
    size_t column_count;
    GString *select; /* from its columns to its conditions, but for a lookup's key */
};

static void append_select(struct scan *scan)
{
    const struct row_filter *filter = scan->filter;
    GString *sql = scan->select;
    table_append_columns(sql, scan->table, scan->column_count);
    g_string_append_printf(sql, "%s FROM `%s`.%s FINAL WHERE gone_ms = 0",
                           scan->table->is_grouped ? "" : ", version",
                           scan->clickhouse->connection.address.database, scan->table->name);
    int64_t step = filter->column ? DAYS_PER_LOOKUP : 1;
    if (filter->days) {
        sql_append_cell(g_string_append(sql, " AND day >= "),
                        NUMBER_CELL(time_floor(filter->days->from_ms / DAY_MS, step)));
        sql_append_cell(g_string_append(sql, " AND day < "),
                        NUMBER_CELL(time_floor(filter->days->to_ms / DAY_MS, step) + step));
    }
    const struct cell *value = filter->values;
    g_string_append(sql, filter->where ? " AND (" : "");
    for (const char *at = filter->where; at && *at; at++) {
        if (*at == '?')
            sql_append_cell(sql, *value++);
        else
            g_string_append_c(sql, *at);
    }
    g_string_append(sql, filter->where ? ")" : "");
}

static void append_grouping_and_order(GString *sql, const struct scan *scan, const char *first)
{
    const char *order = scan->filter->order;
    if (scan->table->is_grouped)
        table_append_columns(g_string_append(sql, " GROUP BY "), scan->table, scan->table->key_count);
    if (first || order)
        g_string_append_printf(sql, " ORDER BY %s%s%s", first ? first : "", first && order ? ", " : "",
                               order ? order : "");
}

static bool is_on_its_days(const struct scan *scan, const void *row)
{
    const struct window *days = scan->filter->days;
    for (const struct column_spec *column = scan->table->columns; days; column++)
        if (column->type == COLUMN_DAY)
            return column_get_number(column, row) >= days->from_ms / DAY_MS &&
                   column_get_number(column, row) <= days->to_ms / DAY_MS;
    return true;
}

/* Each row of a lookup's reply begins with its key. */
static struct cursor read_key(const struct scan *scan, struct wire *in)
{
    const char *start = (const char *)in->at;
    if (scan->filter->key.text)
        return row_binary_bytes(in);
    row_binary_number(in);
    return (struct cursor){start, (const char *)in->at};
}

static bool hand_on(const struct scan *scan, GBytes *rows, row_handler *handler, void *context,
                    GError **error)
{
    g_autofree void *row = g_malloc0(scan->table->row_size);
    GStringChunk *texts = g_string_chunk_new(1024);
    struct wire in = reads_wire(rows);
    for (size_t count = 1; in.at < in.end; count++) {
        if (scan->filter->column)
            read_key(scan, &in);
        row_binary_read(&in, scan->table->columns, scan->column_count, row, texts);
        int64_t version = scan->table->is_grouped ? 0 : row_binary_number(&in);
        clock_see(version);
        enum row_verdict verdict = in.failed                   ? ROW_STOP
                                   : is_on_its_days(scan, row) ? handler(context, row)
                                                               : ROW_NEXT;
        if (verdict == ROW_STOP)
            break;
        /* Just above the version that was seen, so that any new row wins, and a deletion over a change. */
        if (verdict != ROW_NEXT)
            writes_queue(scan->clickhouse, scan->table, row, version + (verdict == ROW_DELETE ? 2 : 1),
                         verdict == ROW_DELETE);
        if (count % 1024 == 0)
            g_string_chunk_clear(texts);
    }
    g_string_chunk_free(texts);
    return reads_ended_well(scan->clickhouse, &in, error);
}

/* Keys from the first up to, but without, the second. A text of NULL there is the end of all texts. */
struct range {
    struct cell from, until;
};

struct lookups {
    int misses;
    GHashTable *rows; /* by the bytes of their key */
    GArray *ranges;   /* of which all rows are there */
    GStringChunk *texts;
};

static void lookups_free(gpointer data)
{
    struct lookups *lookups = data;
    g_hash_table_unref(lookups->rows);
    g_array_unref(lookups->ranges);
    g_string_chunk_free(lookups->texts);
    g_free(lookups);
}

void reads_forget(struct database *database)
{
    g_clear_pointer(&clickhouse_of(database)->lookups, g_hash_table_unref);
    clickhouse_of(database)->looked_up_bytes = 0;
}

static void drop_rows(gpointer kind, gpointer data, gpointer unused)
{
    (void)kind;
    (void)unused;
    g_hash_table_remove_all(((struct lookups *)data)->rows);
    g_array_set_size(((struct lookups *)data)->ranges, 0);
}

static struct lookups *lookups_like(const struct scan *scan)
{
    struct clickhouse *clickhouse = scan->clickhouse;
    if (!clickhouse->lookups)
        clickhouse->lookups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, lookups_free);
    if (clickhouse->looked_up_bytes > MOST_LOOKED_UP_BYTES) {
        g_hash_table_foreach(clickhouse->lookups, drop_rows, NULL);
        clickhouse->looked_up_bytes = 0;
    }
    g_autofree char *kind =
        g_strjoin(" ", scan->filter->column, scan->select->str, scan->filter->order, NULL);
    struct lookups *lookups = g_hash_table_lookup(clickhouse->lookups, kind);
    if (lookups)
        return lookups;
    *(lookups = g_new(struct lookups, 1)) =
        (struct lookups){0,
                         g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                               (GDestroyNotify)g_bytes_unref),
                         g_array_new(FALSE, FALSE, sizeof(struct range)), g_string_chunk_new(64)};
    g_hash_table_insert(clickhouse->lookups, g_steal_pointer(&kind), lookups);
    return lookups;
}

static int compare_keys(struct cell left, struct cell right)
{
    return left.text && right.text ? strcmp(left.text, right.text) : ORDER(left.number, right.number);
}

static bool ends_by(const struct range *range, struct cell key)
{
    return (range->until.text || !key.text) && compare_keys(range->until, key) <= 0;
}

static bool is_covered(const struct lookups *lookups, struct cell key)
{
    for (guint i = 0; i < lookups->ranges->len; i++) {
        const struct range *range = &g_array_index(lookups->ranges, struct range, i);
        if (compare_keys(range->from, key) <= 0 && !ends_by(range, key))
            return true;
    }
    return false;
}

/* Where the keys do not come in their order, it fills the gap that this one is in from its start. */
static struct cell choose_start(struct lookups *lookups, struct cell key)
{
    struct cell start = {key.text ? "" : NULL, MIN(0, key.number)};
    bool is_in_order = true;
    for (guint i = 0; i < lookups->ranges->len; i++) {
        const struct range *range = &g_array_index(lookups->ranges, struct range, i);
        is_in_order &= compare_keys(range->from, key) <= 0;
        start = ends_by(range, key) && compare_keys(start, range->until) < 0 ? range->until : start;
    }
    return is_in_order
               ? (struct cell){key.text ? g_string_chunk_insert(lookups->texts, key.text) : NULL, key.number}
               : start;
}

static GBytes *ask_for_keys(const struct scan *scan, const struct range *range, int limit, GError **error)
{
    const char *column = scan->filter->column;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT assumeNotNull(%s), %s AND %s %s ", column, scan->select->str, column,
                    range ? ">=" : "=");
    sql_append_cell(sql, range ? range->from : scan->filter->key);
    if (range && !range->from.text)
        sql_append_cell(g_string_append(g_string_append(g_string_append(sql, " AND "), column), " < "),
                        range->until);
    append_grouping_and_order(sql, scan, range ? column : NULL);
    if (range)
        g_string_append_printf(sql, " LIMIT %d", limit);
    GBytes *reply = reads_ask(scan->clickhouse, sql, error);
    scan->clickhouse->looked_up_bytes += reply ? g_bytes_get_size(reply) + sql->len : 0;
    return reply;
}

static bool show_ahead(const struct scan *scan, GBytes *reply, row_handler *ahead, GError **error)
{
    struct scan on_any_day = *scan;
    on_any_day.filter = &(struct row_filter){LOOK_UP(scan->filter->column, scan->filter->key)};
    return !ahead || hand_on(&on_any_day, reply, ahead, scan->clickhouse, error);
}

static bool read_ahead(const struct scan *scan, struct lookups *lookups, row_handler *ahead, GError **error)
{
    struct cell key = scan->filter->key;
    int step = MIN(lookups->misses - SINGLE_LOOKUPS, 14),
        limit = (int)MIN((int64_t)128 << 3 * step, MOST_ROWS_AHEAD);
    struct range range = {choose_start(lookups, key), {NULL, 0}};
    /* Without an end, the server would sort all later rows. */
    if (step > 9 || __builtin_add_overflow(key.number, (int64_t)1 << 6 * step, &range.until.number))
        range.until.number = INT64_MAX;
    g_autoptr(GBytes) reply = ask_for_keys(scan, &range, limit, error);
    if (!reply)
        return false;
    struct wire in = reads_wire(reply);
    const uint8_t *start = in.at;
    for (int count = 0; in.at < in.end && !in.failed;) {
        const uint8_t *first = in.at;
        struct cursor own = read_key(scan, &(struct wire){in.at, in.end, false});
        for (struct wire next = in; in.at < in.end && !in.failed; next = in, count++) {
            struct cursor other = read_key(scan, &next);
            if (cursor_left(other) != cursor_left(own) || memcmp(other.at, own.at, cursor_left(own)) != 0)
                break;
            row_binary_read(&next, scan->table->columns, scan->column_count, NULL, NULL);
            if (!scan->table->is_grouped)
                row_binary_number(&next);
            in = next;
        }
        /* The limit may have cut the last key's rows. */
        if (count < limit)
            g_hash_table_insert(
                lookups->rows, g_bytes_new(own.at, cursor_left(own)),
                g_bytes_new_from_bytes(reply, (size_t)(first - start), (size_t)(in.at - first)));
        else if (key.text)
            range.until.text = g_string_chunk_insert_len(lookups->texts, own.at, (gssize)cursor_left(own));
        else
            range.until.number = row_binary_number(&(struct wire){first, in.end, false});
    }
    g_array_append_val(lookups->ranges, range);
    return reads_ended_well(scan->clickhouse, &in, error) && show_ahead(scan, reply, ahead, error);
}

static GBytes *look_up(const struct scan *scan, row_handler *ahead, GError **error)
{
    struct lookups *lookups = lookups_like(scan);
    struct cell key = scan->filter->key;
    int64_t number = GINT64_TO_LE(key.number);
    g_autoptr(GBytes) bytes =
        key.text ? g_bytes_new(key.text, strlen(key.text)) : g_bytes_new(&number, sizeof number);
    if (!g_hash_table_contains(lookups->rows, bytes) && !is_covered(lookups, key) &&
        ++lookups->misses > SINGLE_LOOKUPS && !read_ahead(scan, lookups, ahead, error))
        return NULL;
    GBytes *rows = g_hash_table_lookup(lookups->rows, bytes);
    if (rows || is_covered(lookups, key))
        return rows ? g_bytes_ref(rows) : g_bytes_new(NULL, 0);
    if ((rows = ask_for_keys(scan, NULL, 0, error)))
        g_hash_table_insert(lookups->rows, g_steal_pointer(&bytes), rows);
    return rows && show_ahead(scan, rows, ahead, error) ? g_bytes_ref(rows) : NULL;
}

static GBytes *ask_for_all(const struct scan *scan, GError **error)
{
    append_grouping_and_order(g_string_prepend(scan->select, "SELECT "), scan, NULL);
    return reads_ask(scan->clickhouse, scan->select, error);
}

bool reads_scan_ahead(struct database *database, const struct table_spec *table,
                      const struct row_filter *filter, row_handler *handler, void *context,
                      row_handler *ahead, GError **error)
{
    g_autoptr(GString) select = g_string_sized_new(512);
    struct scan scan = {clickhouse_of(database), table, filter,
                        filter->only_keys ? table->key_count : table->column_count, select};
    append_select(&scan);
    g_autoptr(GBytes) rows = filter->column ? look_up(&scan, ahead, error) : ask_for_all(&scan, error);
    return rows && hand_on(&scan, rows, handler, context, error);
}

bool reads_scan(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                row_handler *handler, void *context, GError **error)
{
    return reads_scan_ahead(database, table, filter, handler, context, NULL, error);
}
