#include "store/summaries.h"

#include "store/backend.h"
#include "store/job_columns.h"
#include "store/tables.h"

#define FIRST_STEP_MS (8 * DAY_MS)

static struct cursor bytes_at(const uint8_t *data, size_t length)
{
    return cursor_over((const char *)data, length);
}

struct job_listing {
    job_summary_handler *handler;
    void *context;
    bool wants_more;
};

static enum row_verdict hand_on_job(void *context, void *found)
{
    struct job_listing *listing = context;
    const struct job_summary_row *row = found;
    int64_t end_ms = CLAMP(row->end_ms, 0, TIME_MAX_MS);
    struct job_summary summary = {row->job,
                                  {end_ms - CLAMP(row->length_ms, 0, end_ms), end_ms},
                                  row->user,
                                  (const uint8_t *)row->data.at,
                                  cursor_left(row->data)};
    return (listing->wants_more = listing->handler(listing->context, &summary)) ? ROW_NEXT : ROW_STOP;
}

bool job_summaries_list(struct database *database, const struct job_summary_search *search,
                        job_summary_handler *handler, void *context, GError **error)
{
    struct job_listing listing = {handler, context, true};
    struct window window = search->window, ends = {window.from_ms, INT64_MAX};
    /* A shared database sends all that is asked for, so a listing that may stop asks for ever longer times.
     */
    int64_t step_ms = search->may_stop && database_is_shared(database) ? FIRST_STEP_MS : 0;
    int64_t latest_ms = MIN(time_now(), window.to_ms);
    g_autoptr(GString) where = g_string_new("end_ms BETWEEN ? AND ? AND end_ms - length_ms <= ?");
    g_autoptr(GArray) values = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct cell)), 3);
    if (search->narrowing && database_is_shared(database))
        job_columns_narrow(search->narrowing, where, values);
    struct cell *cells = &g_array_index(values, struct cell, 0);
    for (; listing.wants_more && ends.to_ms >= window.from_ms; ends.to_ms = ends.from_ms - 1, step_ms *= 3) {
        ends.from_ms = step_ms ? MAX(window.from_ms, latest_ms - step_ms) : window.from_ms;
        cells[0] = NUMBER_CELL(ends.from_ms);
        cells[1] = NUMBER_CELL(ends.to_ms);
        cells[2] = NUMBER_CELL(window.to_ms);
        struct row_filter filter = {
            LOOK_UP(search->job    ? "job"
                    : search->user ? "user"
                                   : NULL,
                    search->job ? NUMBER_CELL(*search->job) : TEXT_CELL(search->user)),
            .where = where->str, .values = cells, .order = "end_ms DESC"};
        if (!rows_scan(database, &job_summaries_table, &filter, hand_on_job, &listing, error))
            return false;
    }
    return true;
}

bool job_summaries_put(struct database *database, const struct job_summary *summary, int64_t serial,
                       GError **error)
{
    return rows_put(database, &job_summaries_table,
                    &(struct job_summary_row){summary->time.to_ms, summary->job, serial,
                                              summary->time.to_ms - summary->time.from_ms, summary->user,
                                              bytes_at(summary->data, summary->length)},
                    error);
}

bool job_summaries_delete(struct database *database, int64_t job, GError **error)
{
    /* The sum keeps SQLite to its index of jobs. */
    return rows_delete(
        database, &job_summaries_table,
        &(struct row_filter){LOOK_UP("job", NUMBER_CELL(job)),
                             WHERE("end_ms + 0 >= ?", NUMBER_CELL(database->retention.thinned_before_ms))},
        error);
}

static enum row_verdict replace_if_same(void *context, void *found)
{
    const struct job_summary *const *pair = context, *old = pair[0], *summary = pair[1];
    struct job_summary_row *row = found;
    if (row->end_ms != old->time.to_ms || cursor_left(row->data) != old->length ||
        memcmp(row->data.at, old->data, old->length) != 0)
        return ROW_NEXT;
    row->user = g_intern_string(summary->user);
    row->data = bytes_at(summary->data, summary->length);
    return ROW_CHANGED;
}

bool job_summaries_replace(struct database *database, const struct job_summary *old,
                           const struct job_summary *summary, GError **error)
{
    return rows_revise(database, &job_summaries_table,
                       &(struct row_filter){LOOK_UP("job", NUMBER_CELL(old->job))}, replace_if_same,
                       (const struct job_summary *[]){old, summary}, error);
}

struct load_listing {
    const char *cluster, *name;
    load_summary_handler *handler;
    void *context;
};

static enum row_verdict hand_on_load(void *context, void *found)
{
    const struct load_listing *listing = context;
    const struct load_summary_row *row = found;
    if (strcmp(row->cluster, listing->cluster) == 0 && strcmp(row->name, listing->name) == 0)
        listing->handler(listing->context,
                         &(struct load_summary){listing->cluster, listing->name, row->at.day_ms,
                                                (const uint8_t *)row->data.at, cursor_left(row->data),
                                                row->kind, row->piece});
    return ROW_NEXT;
}

bool load_summaries_list(struct database *database, enum summary_kind kind, const char *cluster,
                         const char *name, struct window window, load_summary_handler *handler, void *context,
                         GError **error)
{
    return rows_scan(database, &load_summaries_table,
                     &(struct row_filter){LOOK_UP("node", TEXT_CELL(node_day_of(name, 0).node)), &window,
                                          WHERE("kind = ?", NUMBER_CELL(kind)), "day, cluster, name, piece"},
                     hand_on_load, &(struct load_listing){cluster, name, handler, context}, error);
}

void made_summaries_add(void *context, const struct load_summary *summary)
{
    struct made_summaries *made = context;
    if (!made->all)
        *made =
            (struct made_summaries){g_array_new(FALSE, FALSE, sizeof *summary), g_string_chunk_new(65536)};
    struct load_summary copy = *summary;
    copy.data = (const uint8_t *)g_string_chunk_insert_len(made->data, (const char *)summary->data,
                                                           (gssize)summary->length);
    g_array_append_val(made->all, copy);
}

bool made_summaries_write(struct made_summaries *made, struct database *database, GError **error)
{
    bool is_written = true;
    for (guint i = 0; is_written && made->all && i < made->all->len; i++) {
        const struct load_summary *summary = &g_array_index(made->all, struct load_summary, i);
        is_written =
            rows_put(database, &load_summaries_table,
                     &(struct load_summary_row){summary->kind, node_day_of(summary->name, summary->day_ms),
                                                summary->cluster, summary->name, summary->piece,
                                                bytes_at(summary->data, summary->length)},
                     error);
    }
    g_clear_pointer(&made->all, g_array_unref);
    g_clear_pointer(&made->data, g_string_chunk_free);
    return is_written;
}

bool load_summaries_drop_so_far(struct database *database, const char *name, int64_t before_ms,
                                GError **error)
{
    return rows_delete(database, &load_summaries_table,
                       &(struct row_filter){LOOK_UP("node", TEXT_CELL(node_day_of(name, 0).node)),
                                            WHERE("kind = 2 AND day < ?", DAY_CELL(before_ms))},
                       error);
}

bool load_summaries_delete(struct database *database, struct node_day day, GError **error)
{
    return rows_delete(database, &load_summaries_table,
                       &(struct row_filter){LOOK_UP("node", TEXT_CELL(day.node)),
                                            &(struct window){day.day_ms, day.day_ms}, "kind IN (0, 1)"},
                       error);
}
