/* Goes through all jobs' software day by day, so that memory does not grow with the window. */
#include "analysis/software/census_private.h"

#include "base/hostlist.h"
#include "base/order.h"

struct walk {
    struct census *census;
    const struct record_filter *filter;
    job_day_handler *handler;
    void *context;
    struct window window;
    struct day_set *cut; /* the days of which the window has only a part */
    GArray *block_days;  /* those, and the ones without summaries */
    guint next_block_day;
    int64_t day_ms;
    GArray *rows; /* of that day */
    /* XALT's rows wait for a day, since we count a run a little after its start. */
    GArray *waiting;
    GHashTable *seen; /* the last day on which we had each job, or outside a queue each user */
};

static bool takes(const struct walk *walk, const struct software_row *row)
{
    const struct record_filter *filter = walk->filter;
    return filter_takes_cluster(filter, row->cluster) &&
           (!filter->hosts || (*row->node && hostlist_selects(filter->hosts, row->node)));
}

static int order_jobs(const struct software_row *left, const struct software_row *right)
{
    int order =
        left->job != right->job ? ORDER(left->job, right->job) : ORDER(left->job_part, right->job_part);
    order = order ? order : ORDER(left->is_batch, right->is_batch);
    order = order || left->cluster == right->cluster ? order : strcmp(left->cluster, right->cluster);
    return order || left->is_batch || left->node == right->node ? order : strcmp(left->node, right->node);
}

/* Wholly, so that sums come out the same from summaries and from blocks. */
static gint compare_rows(gconstpointer a, gconstpointer b)
{
    const struct software_row *left = a, *right = b;
    int order = order_jobs(left, right);
    order = order || left->node == right->node ? order : strcmp(left->node, right->node);
    return order ? order : ORDER(left->setup, right->setup);
}

static void hand_on(const struct walk *walk, GArray *all)
{
    g_array_sort(all, compare_rows);
    const struct software_row *rows = (const struct software_row *)(void *)all->data;
    for (guint first = 0, end = 0; first < all->len; first = end) {
        while (end < all->len && order_jobs(&rows[first], &rows[end]) == 0)
            end++;
        walk->handler(walk->context, rows + first, end - first);
    }
    g_array_set_size(all, 0);
}

/* A site may call its cluster one thing in XALT and another here, so the job's user stands for that. */
static gpointer sighting_of(const struct software_row *row)
{
    return GSIZE_TO_POINTER(
        hash_step(hash_step(1, (uintptr_t)row->user), row->is_batch ? (uint64_t)row->job + 1 : 0));
}

static void hand_on_waiting(struct walk *walk)
{
    guint kept = 0;
    for (guint i = 0; i < walk->waiting->len; i++) {
        const struct software_row *row = &g_array_index(walk->waiting, struct software_row, i);
        int64_t seen_ms = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(walk->seen, sighting_of(row)));
        if (seen_ms < row->day_ms || seen_ms > row->day_ms + DAY_MS)
            g_array_index(walk->waiting, struct software_row, kept++) = *row;
    }
    hand_on(walk, g_array_set_size(walk->waiting, kept));
}

static gboolean is_before(gpointer key, gpointer day_ms, gpointer limit_ms)
{
    (void)key;
    return (int64_t)GPOINTER_TO_SIZE(day_ms) < *(const int64_t *)limit_ms;
}

static void close_day(struct walk *walk)
{
    for (; walk->next_block_day < walk->block_days->len &&
           g_array_index(walk->block_days, struct node_day, walk->next_block_day).day_ms == walk->day_ms;
         walk->next_block_day++)
        census_read_day(walk->census, g_array_index(walk->block_days, struct node_day, walk->next_block_day),
                        walk->window, walk->rows);
    bool has_xalt = g_hash_table_contains(walk->census->namesakes, g_intern_static_string(""));
    g_autoptr(GArray) of_xalt = g_array_new(FALSE, FALSE, sizeof(struct software_row));
    if (walk->waiting->len > 0 &&
        g_array_index(walk->waiting, struct software_row, 0).day_ms + DAY_MS < walk->day_ms)
        hand_on_waiting(walk);
    guint kept = 0;
    for (guint i = 0; i < walk->rows->len; i++) {
        struct software_row row = g_array_index(walk->rows, struct software_row, i);
        /* A node may have been found to be in a cluster since its summaries were made. */
        const GPtrArray *nodes = *row.cluster ? NULL : g_hash_table_lookup(walk->census->namesakes, row.node);
        row.cluster =
            nodes && nodes->len == 1 ? ((const struct node *)nodes->pdata[0])->cluster : row.cluster;
        if (has_xalt && *row.node)
            g_hash_table_insert(walk->seen, sighting_of(&row), GSIZE_TO_POINTER(row.day_ms));
        if (takes(walk, &row) && *row.node)
            g_array_index(walk->rows, struct software_row, kept++) = row;
        else if (takes(walk, &row))
            g_array_append_val(of_xalt, row);
    }
    hand_on_waiting(walk);
    hand_on(walk, g_array_set_size(walk->rows, kept));
    g_array_append_vals(walk->waiting, of_xalt->data, of_xalt->len);
    g_hash_table_foreach_remove(walk->seen, is_before, &walk->day_ms);
}

/* Closes all days before a time. */
static void go_to(struct walk *walk, int64_t day_ms)
{
    while (walk->day_ms < day_ms) {
        close_day(walk);
        walk->day_ms =
            walk->next_block_day < walk->block_days->len
                ? MIN(day_ms, g_array_index(walk->block_days, struct node_day, walk->next_block_day).day_ms)
                : day_ms;
    }
}

static void take_summary(void *context, const struct software_row *row)
{
    struct walk *walk = context;
    go_to(walk, row->day_ms);
    if (!day_set_has(walk->census->from_blocks, row->node, row->day_ms) &&
        !day_set_has(walk->cut, row->node, row->day_ms))
        g_array_append_vals(walk->rows, row, 1);
}

static void list_cut_days(gpointer node, gpointer unused, gpointer context)
{
    (void)unused;
    struct walk *walk = context;
    if (walk->window.from_ms % DAY_MS != 0)
        day_set_add(walk->cut, node, walk->window.from_ms);
    if ((walk->window.to_ms + 1) % DAY_MS != 0)
        day_set_add(walk->cut, node, walk->window.to_ms);
}

void census_walk(struct census *census, const struct record_filter *filter, job_day_handler *handler,
                 void *context)
{
    struct analysis *analysis = census->analysis;
    g_autoptr(DaySet) cut = day_set_new(), all = day_set_new();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct software_row)),
                      waiting = g_array_new(FALSE, FALSE, sizeof(struct software_row));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct walk walk = {census, filter, handler, context, analysis->window, cut,
                        NULL,   0,      -DAY_MS, rows,    waiting,          seen};
    /* Nothing has been recorded yet of the rest of today. */
    if (walk.window.to_ms >= analysis->now_ms)
        walk.window.to_ms = time_floor(walk.window.to_ms, DAY_MS) + DAY_MS - 1;
    g_hash_table_foreach(census->namesakes, list_cut_days, &walk);
    g_autoptr(GArray) unsummarised = day_set_list(census->from_blocks), cut_days = day_set_list(cut);
    day_set_add_all(all, unsummarised);
    day_set_add_all(all, cut_days);
    G_GNUC_UNUSED g_autoptr(GArray) block_days = walk.block_days = day_set_list(all);
    GError *failure = NULL;
    if (analysis->uses_summaries)
        software_rows_list(catalog_database(analysis->catalog), walk.window, take_summary, &walk, &failure);
    catalog_note_failure(analysis->catalog, failure);
    go_to(&walk, TIME_MAX_MS + 1);
    hand_on_waiting(&walk);
}
