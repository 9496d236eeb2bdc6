#include "store/stale.h"

#include "store/backend.h"
#include "store/tables.h"

static const struct table_spec *table_of(enum stale_kind kind)
{
    return kind == STALE_SAMPLES ? &stale_days_table : &stale_software_table;
}

/* No summary is of an upload, and none that is frozen is made again. */
bool stale_mark_block(struct database *database, const struct block_head *head, GError **error)
{
    enum topic topic = head->origin.topic;
    if (*head->origin.owner || retention_is_past(&database->retention, head))
        return true;
    struct day_row row = {.at = node_day_of(head->origin.node, head->first_ms)};
    return topic == TOPIC_SOFTWARE
               ? rows_put(database, &stale_software_table, &row, error)
               : topic != TOPIC_SAMPLES ||
                     (rows_put(database, &stale_days_table, &row, error) &&
                      figures_mark_stale(database, (struct window){head->first_ms, head->first_ms}, error));
}

static enum row_verdict append_summarised(void *days, void *row)
{
    g_array_append_val(days, ((const struct load_summary_row *)row)->at);
    return ROW_NEXT;
}

bool stale_mark_summarised(struct database *database, const char *node, GError **error)
{
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    bool is_done = rows_scan(
        database, &load_summaries_table,
        &(struct row_filter){LOOK_UP(node ? "node" : NULL, TEXT_CELL(node)),
                             WHERE("kind = 0 AND day >= ?", DAY_CELL(database->retention.thinned_before_ms)),
                             .only_keys = true},
        append_summarised, days, error);
    struct window all = NO_TIME;
    for (guint i = 0; is_done && i < days->len; i++) {
        struct day_row row = {.at = g_array_index(days, struct node_day, i)};
        window_widen(&all, (struct window){row.at.day_ms, row.at.day_ms});
        is_done = rows_put(database, &stale_days_table, &row, error);
    }
    return is_done && figures_mark_stale(database, all, error);
}

bool stale_list(struct database *database, enum stale_kind kind, GArray *found, GError **error)
{
    return rows_scan(database, table_of(kind), NULL, append_node_day, found, error);
}

struct claiming {
    GArray *found;
    bool *has_new;
};

static enum row_verdict claim(void *context, void *found)
{
    const struct claiming *claiming = context;
    struct day_row *row = found;
    if (claiming->found)
        append_node_day(claiming->found, row);
    if (row->is_claimed)
        return ROW_NEXT;
    row->is_claimed = *claiming->has_new = true;
    return ROW_CHANGED;
}

bool stale_claim(struct database *database, int64_t before_ms, GArray *of_samples, GArray *of_software,
                 GError **error)
{
    const struct row_filter filter = {WHERE("day < ? OR node = ''", DAY_CELL(before_ms)),
                                      .order = "node, day"};
    bool has_new = false;
    return database_settle(database, error) &&
           rows_revise(database, &stale_days_table, &filter, claim, &(struct claiming){of_samples, &has_new},
                       error) &&
           rows_revise(database, &stale_software_table, &filter, claim,
                       &(struct claiming){of_software, &has_new}, error) &&
           (has_new ? database_await_replicas : database_settle)(database, error);
}

bool stale_clear(struct database *database, enum stale_kind kind, const struct node_day *day, GError **error)
{
    struct row_filter filter = {.where = "is_claimed = 1"};
    struct window days = {day ? day->day_ms : 0, day ? day->day_ms : 0};
    if (day)
        filter = (struct row_filter){LOOK_UP("node", TEXT_CELL(day->node)), &days, filter.where};
    return rows_delete(database, table_of(kind), &filter, error);
}
