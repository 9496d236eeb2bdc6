/* Finds what one run or one job was. */
#include "analysis/software/census_private.h"

#include "base/order.h"

/* A run is recorded at the sample after its end, or later while its files are being read. */
#define LATEST_RECORD_MS (10 * MINUTE_MS)

const struct setup *census_setup(struct census *census, int64_t id)
{
    return setup_book_get(census->setups, id);
}

const struct setup *census_setup_of_run(struct census *census, const struct run *run)
{
    const struct record_ref *record =
        ref_text(&run->best, METRIC_SETUP) || !run->other.block ? &run->best : &run->other;
    if (!ref_text(record, METRIC_SETUP))
        return NULL;
    const struct setup *setup =
        setup_book_find(census->setups, record,
                        node_is_cluster(record->node) ? MAX(0, run->start_ms) : record->time_ms + SECOND_MS);
    setup = setup ? setup : setup_book_find(census->setups, record, record->time_ms);
    return setup ? setup
                 : setup_book_find(census->setups, record,
                                   MIN(record->time_ms + LATEST_RECORD_MS, TIME_MAX_MS));
}

struct job_search {
    const struct job *job;
    GArray *rows;
};

static void take_row_of_job(void *context, const struct software_row *row)
{
    const struct job_search *search = context;
    const struct job *job = search->job;
    if (row->job == job->key.id && row->is_batch == job->is_batch &&
        row->job_part == (job->is_batch ? job->key.task : MAX(0, job->key.birth_ms)) &&
        clusters_match(row->cluster, job->key.cluster) && names_list_has(job->users, row->user))
        g_array_append_vals(search->rows, row, 1);
}

static gint compare_ids(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct software_row *)a)->job, ((const struct software_row *)b)->job);
}

static void search_blocks(struct census *census, struct node_day day, struct job_search *search)
{
    g_autofree char *key = g_strdup_printf("%d %s", (int)(day.day_ms / DAY_MS), day.node);
    GArray *rows = g_hash_table_lookup(census->day_rows, key);
    if (!rows) {
        g_hash_table_insert(census->day_rows, g_steal_pointer(&key),
                            rows = g_array_new(FALSE, FALSE, sizeof(struct software_row)));
        census_read_day(census, day, ALL_TIME, rows);
        g_array_sort(rows, compare_ids);
    }
    guint low = 0;
    for (guint high = rows->len; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(rows, struct software_row, middle).job < search->job->key.id)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < rows->len && g_array_index(rows, struct software_row, low).job == search->job->key.id; low++)
        take_row_of_job(search, &g_array_index(rows, struct software_row, low));
}

static void search_node(struct census *census, const char *node, struct job_search *search)
{
    const struct totals *totals = &search->job->totals;
    GError *failure = NULL;
    for (struct node_day day = {node, time_floor(MAX(0, totals->start_ms - LATEST_RECORD_MS), DAY_MS)};
         g_hash_table_contains(census->namesakes, node) && day.day_ms <= totals->end_ms + LATEST_RECORD_MS &&
         !failure;
         day.day_ms += DAY_MS) {
        if (day_set_has(census->from_blocks, node, day.day_ms))
            search_blocks(census, day, search);
        else if (census->analysis->uses_summaries)
            software_rows_of_job(catalog_database(census->analysis->catalog), day, search->job->key.id,
                                 take_row_of_job, search, &failure);
    }
    catalog_note_failure(census->analysis->catalog, failure);
}

void census_of_job(struct census *census, const struct job *job, GArray *rows)
{
    struct job_search search = {job, rows};
    guint before = rows->len;
    for (guint i = 0; g_hash_table_size(census->namesakes) > 0 && i < job->nodes->len; i++)
        search_node(census, g_array_index(job->nodes, struct job_node, i).node->short_name, &search);
    if (rows->len == before && job->is_batch)
        search_node(census, g_intern_string(""), &search);
}
