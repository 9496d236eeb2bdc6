#include "analysis/load_summaries.h"

#include "analysis/activity_summaries.h"
#include "analysis/streams.h"
#include "model/commands.h"
#include "model/summary_codec.h"
#include "store/summaries.h"

struct refresh {
    struct analysis *analysis;
    const struct day_set *days;
    struct made_summaries made; /* written between days */
    GError *failure;
};

static void summarise_day(void *context, struct node *node, const GPtrArray *tracks)
{
    struct refresh *refresh = context;
    int64_t day_ms = time_floor(tracks_time(tracks), DAY_MS);
    if (!day_set_has(refresh->days, node->short_name, day_ms))
        return;
    bool has_sessions = false;
    for (guint t = 0; t < tracks->len; t++) {
        const GPtrArray *commands = ((const struct track *)tracks->pdata[t])->commands;
        for (guint c = 0; c < commands->len; c++)
            has_sessions = has_sessions || is_session_command(commands->pdata[c]);
    }
    activity_summarise_day(node, tracks, made_summaries_add, &refresh->made);
    int64_t first_sample_ms = 0;
    g_autoptr(GArray) rows = load_of_day(node, tracks, &first_sample_ms);
    g_autoptr(GByteArray) data = g_byte_array_new();
    wire_put_varint(data, has_sessions);
    wire_put_varint(data, (uint64_t)(first_sample_ms - day_ms));
    for (guint i = 0; i < rows->len; i++)
        totals_put(data, &g_array_index(rows, struct load_row, i).totals, day_ms);
    made_summaries_add(&refresh->made, &(struct load_summary){node->cluster, node->name, day_ms, data->data,
                                                              data->len, SUMMARY_TOTALS, 0});
}

static void write_made(void *context, int64_t complete_until_ms)
{
    (void)complete_until_ms;
    struct refresh *refresh = context;
    made_summaries_write(&refresh->made, catalog_database(refresh->analysis->catalog),
                         refresh->failure ? NULL : &refresh->failure);
}

bool load_summaries_refresh(struct analysis *analysis, const struct day_set *stale, GError **error)
{
    g_autoptr(DaySet) days = day_set_spread(stale, STREAM_MEMORY_MS);
    g_autoptr(GArray) list = day_set_list(days);
    for (guint i = 0; i < list->len; i++)
        if (!load_summaries_delete(catalog_database(analysis->catalog),
                                   g_array_index(list, struct node_day, i), error))
            return false;
    g_autoptr(DaySet) with_look_back = day_set_spread(stale, -STREAM_MEMORY_MS);
    day_set_add_all(with_look_back, list);
    struct refresh refresh = {analysis, days, {0}, NULL};
    struct scan_plan plan = {.filter = &(struct record_filter){0},
                             .grouping = GROUP_BY_NODE,
                             .corrects_shells = true,
                             .has_heartbeats = true,
                             .days = with_look_back};
    scan_samples(analysis, &plan,
                 &(struct scan_visitor){&refresh, .on_tracks = summarise_day, .on_day_end = write_made});
    if (refresh.failure)
        g_propagate_error(error, refresh.failure);
    return !refresh.failure;
}

struct reading_of_summaries {
    struct analysis *analysis;
    const struct scan_plan *plan;
    struct node *node;
    struct day_set *left;
    load_row_handler *handler; /* NULL only finds the days that are left */
    void *context;
};

static void read_summary(void *context, const struct load_summary *summary)
{
    const struct reading_of_summaries *reading = context;
    struct window window = reading->analysis->window;
    if (day_set_has(reading->left, reading->node->short_name, summary->day_ms))
        return;
    struct wire in = {summary->data, summary->data + summary->length, false};
    bool has_sessions = wire_varint(&in);
    int64_t first_sample_ms = summary->day_ms + (int64_t)wire_bounded(&in, DAY_MS);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct load_row));
    bool serves = reading->plan->corrects_shells || !has_sessions;
    while (in.at < in.end && !in.failed) {
        struct load_row row;
        totals_read(&in, &row.totals, summary->day_ms);
        row.time_ms = time_floor(row.totals.start_ms, DAY_MS);
        if (row.time_ms + DAY_MS <= window.from_ms)
            continue;
        serves = serves && row.totals.start_ms >= window.from_ms && row.totals.end_ms <= window.to_ms;
        g_array_append_val(rows, row);
    }
    if (!serves || in.failed)
        day_set_add(reading->left, reading->node->short_name, summary->day_ms);
    for (guint i = 0; reading->handler && serves && !in.failed && i < rows->len; i++)
        reading->handler(reading->context, reading->node, first_sample_ms,
                         &g_array_index(rows, struct load_row, i));
}

/* Whether it leaves out no process, or only those of which a summary says whether it has any. */
static bool filter_is_served(const struct scan_plan *plan)
{
    const struct record_filter *filter = plan->filter;
    for (guint i = 0; filter->excluded_commands && i < filter->excluded_commands->len; i++)
        if (plan->corrects_shells || !is_session_command(filter->excluded_commands->pdata[i]))
            return false;
    return filter_takes_idle_samples(filter) && !filter->excluded_users && !filter->excluded_jobs &&
           !filter->excludes_system;
}

static bool has_namesakes(const struct analysis *analysis)
{
    for (guint i = 1; i < analysis->nodes->len; i++) {
        const struct node *node = analysis->nodes->pdata[i], *before = analysis->nodes->pdata[i - 1];
        if (!node_is_cluster(node) && node->short_name == before->short_name)
            return true;
    }
    return false;
}

static void read_summaries(struct reading_of_summaries *reading)
{
    struct analysis *analysis = reading->analysis;
    GError *failure = NULL;
    for (guint i = 0; i < analysis->nodes->len && !failure; i++) {
        struct node *node = reading->node = analysis->nodes->pdata[i];
        if (node->sources && filter_takes_node(reading->plan->filter, node))
            load_summaries_list(catalog_database(analysis->catalog), SUMMARY_TOTALS, node->cluster,
                                node->name, analysis->window, read_summary, reading, &failure);
    }
    catalog_note_failure(analysis->catalog, failure);
}

struct day_set *load_summaries_read(struct analysis *analysis, const struct scan_plan *plan,
                                    load_row_handler *handler, void *context)
{
    if (!analysis->uses_summaries || !filter_is_served(plan))
        return NULL;
    g_autoptr(DaySet) stale = day_set_unsummarised(analysis->catalog);
    struct reading_of_summaries reading = {analysis, plan,   NULL, day_set_spread(stale, STREAM_MEMORY_MS),
                                           NULL,     context};
    /* Days go by short names, so one that is left for a node must be left for its namesakes too. */
    if (has_namesakes(analysis) && !plan->filter->cluster)
        read_summaries(&reading);
    reading.handler = handler;
    read_summaries(&reading);
    return reading.left;
}
