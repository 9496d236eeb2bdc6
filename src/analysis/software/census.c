#include "analysis/software/census_private.h"

#include "store/stale.h"

static bool has_software(const struct node *node)
{
    for (guint i = 0; i < node->origins->len; i++)
        if (g_array_index(node->origins, struct origin, i).topic == TOPIC_SOFTWARE)
            return true;
    return false;
}

static void list_unsummarised(struct census *census, GArray *days)
{
    struct analysis *analysis = census->analysis;
    GError *failure = NULL;
    if (analysis->uses_summaries) {
        stale_list(catalog_database(analysis->catalog), STALE_SOFTWARE, days, &failure);
        catalog_note_failure(analysis->catalog, failure);
        catalog_list_loose_days(analysis->catalog, 1U << TOPIC_SOFTWARE, days);
        return;
    }
    for (guint n = 0; n < analysis->nodes->len; n++) {
        const struct node *node = analysis->nodes->pdata[n];
        g_autoptr(GArray) entries = node_entries(analysis->catalog, node, TOPIC_SOFTWARE, ALL_TIME);
        for (guint i = 0; i < entries->len; i++)
            catalog_entry_days(analysis->catalog, &g_array_index(entries, struct catalog_entry, i), days);
    }
}

/* A pkg record of XALT's may be of a run on the day before or after. */
static int64_t reach_of(struct node_day day)
{
    return *day.node ? 0 : DAY_MS;
}

struct census *census_new(struct analysis *analysis)
{
    struct census *census = g_new(struct census, 1);
    *census =
        (struct census){analysis,
                        setup_book_new(analysis),
                        day_set_new(),
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
                        NULL};
    for (guint i = 0; i < analysis->nodes->len; i++) {
        struct node *node = analysis->nodes->pdata[i];
        if (!has_software(node))
            continue;
        if (!g_hash_table_contains(census->namesakes, node->short_name))
            g_hash_table_insert(census->namesakes, (gpointer)node->short_name, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(census->namesakes, node->short_name), node);
    }
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    list_unsummarised(census, days);
    for (guint i = 0; i < days->len; i++) {
        struct node_day day = g_array_index(days, struct node_day, i);
        for (int64_t shift_ms = -reach_of(day); shift_ms <= reach_of(day); shift_ms += DAY_MS)
            day_set_add(census->from_blocks, day.node, day.day_ms + shift_ms);
    }
    return census;
}

void census_free(struct census *census)
{
    if (!census)
        return;
    setup_book_free(census->setups);
    day_set_free(census->from_blocks);
    g_hash_table_unref(census->namesakes);
    g_hash_table_unref(census->day_rows);
    g_clear_pointer(&census->builds, g_hash_table_unref);
    g_free(census);
}

void census_read_day(struct census *census, struct node_day day, struct window within, GArray *rows)
{
    const GPtrArray *nodes = g_hash_table_lookup(census->namesakes, day.node);
    struct window window = {MAX(day.day_ms, within.from_ms), MIN(day.day_ms + DAY_MS - 1, within.to_ms)};
    for (guint i = 0; nodes && window.from_ms <= window.to_ms && i < nodes->len; i++)
        software_of_day(census->analysis, census->setups, nodes->pdata[i], window, rows);
}

static bool refresh_day(struct census *census, struct node_day day, GError **error)
{
    struct database *database = catalog_database(census->analysis->catalog);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct software_row));
    census_read_day(census, day, ALL_TIME, rows);
    g_autoptr(GPtrArray) builds = census_read_builds(census, day);
    bool is_done = software_rows_delete(database, day, error);
    for (guint i = 0; is_done && i < rows->len; i++) {
        const struct software_row *row = &g_array_index(rows, struct software_row, i);
        struct setup *setup = setup_book_get(census->setups, row->setup);
        is_done = (setup->is_stored || software_setup_put(database, setup->id, setup->parts, error)) &&
                  software_rows_put(database, row, i, error);
        setup->is_stored = true;
    }
    for (guint i = 0; is_done && i < builds->len; i++)
        is_done = software_build_put(database, day.node, builds->pdata[i], i, error);
    return is_done;
}

bool census_refresh(struct census *census, GError **error)
{
    g_autoptr(GArray) days = day_set_list(census->from_blocks);
    for (guint i = 0; i < days->len; i++)
        if (!refresh_day(census, g_array_index(days, struct node_day, i), error))
            return false;
    return true;
}

bool census_refresh_day(struct census *census, struct node_day day, GError **error)
{
    for (int64_t day_ms = MAX(0, day.day_ms - reach_of(day)); day_ms <= day.day_ms + reach_of(day);
         day_ms += DAY_MS)
        if (!refresh_day(census, (struct node_day){day.node, day_ms}, error))
            return false;
    return true;
}
