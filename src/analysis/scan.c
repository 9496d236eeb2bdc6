#include "analysis/scan.h"

#include "analysis/track_extras.h"
#include "base/order.h"
#include "base/parallel.h"
#include "model/merger.h"

/* How far before a window the scan reads our own samples, to learn the rates at its start. */
#define LOOK_BACK_MS HOUR_MS

/* With fewer nodes, a day's points take less memory than finding the jobs' reach takes time. */
#define MANY_NODES 100

/* What is carried from one day of a node to the next. */
struct node_scan {
    struct node *node;
    GArray *all_entries;
    guint next_entry;
    GPtrArray *entries; /* that reach into the day */
    struct precedence *precedence;
    struct streams *streams[SOURCE_SONAR + 1];
    int64_t time_before_ms[SOURCE_SONAR + 1];
};

struct day_scan {
    struct analysis *analysis;
    const struct scan_plan *plan;
    const struct scan_visitor *visitor;
    struct node_scan *node_scan;
    struct window window, part;
    struct tracks tracks;
};

static void node_scan_free(gpointer data)
{
    struct node_scan *scan = data;
    g_array_unref(scan->all_entries);
    g_ptr_array_unref(scan->entries);
    precedence_free(scan->precedence);
    for (size_t i = 0; i < G_N_ELEMENTS(scan->streams); i++)
        streams_free(scan->streams[i]);
    g_free(scan);
}

static struct node_scan *node_scan_new(struct node *node, GArray *entries)
{
    struct node_scan *scan = g_new0(struct node_scan, 1);
    scan->node = node;
    scan->all_entries = entries;
    scan->entries = g_ptr_array_new();
    if (node_has_source(node, SOURCE_RUN) ||
        (node_has_source(node, SOURCE_AGENT) && node_has_source(node, SOURCE_SONAR)))
        scan->precedence = precedence_new();
    for (enum source source = SOURCE_RUN; source <= SOURCE_SONAR; source++) {
        scan->streams[source] = streams_new();
        scan->time_before_ms[source] = UNKNOWN;
    }
    return scan;
}

static void select_series(struct piece *piece, const struct node *node, const struct record_filter *filter)
{
    for (struct series *series = piece->series; series < piece->series + piece->series_count; series++) {
        bool is_batch = piece->source == SOURCE_SONAR ? series->stream.epoch <= 0 : series->is_batch;
        series->user_is_wanted = filter_takes_user(
            filter, node, series->user, (struct batch_job){node->cluster, is_batch ? series->job : 0});
        series->is_wanted = series->user_is_wanted &&
                            filter_takes_process(filter, series->job, series->stream.pid, series->command);
    }
}

/* The longest that the agent was set to, or Sonar's usual one if it was run once each time. */
static int64_t agent_interval(struct block *block)
{
    struct table *table = block_table(block, KIND_NODE_SAMPLE);
    const int64_t *intervals = table ? block_column(block, table, METRIC_INTERVAL_MS) : NULL;
    int64_t longest_ms = 0;
    for (size_t row = 0; intervals && row < table->row_count; row++)
        longest_ms = MAX(longest_ms, MIN(intervals[row], DAY_MS));
    return longest_ms > 0 ? longest_ms : SONAR_INTERVAL_MS;
}

static bool learn_run(void *context, struct block *block, GError **error)
{
    (void)error;
    struct day_scan *day = context;
    g_auto(Piece) piece = {0};
    if (piece_open(&piece, day->analysis, day->node_scan->node, block))
        precedence_learn_run(day->node_scan->precedence, &piece);
    return true;
}

static bool scan_block(void *context, struct block *block, GError **error)
{
    (void)error;
    struct day_scan *day = context;
    struct node_scan *scan = day->node_scan;
    g_auto(Piece) piece = {0};
    if (!piece_open(&piece, day->analysis, day->node_scan->node, block))
        return true;
    select_series(&piece, scan->node, day->plan->filter);
    struct rating rating = {
        .piece = &piece,
        .streams = scan->streams[piece.source],
        .precedence = scan->precedence,
        .window = day->window,
        .part = day->part,
        .time_before_ms = scan->time_before_ms[piece.source],
        /* Sonar may have the earlier part of a process that the agent finds running. */
        .counts_from_start = day->plan->counts_from_start && !node_has_source(scan->node, SOURCE_SONAR),
        .corrects_shells = day->plan->corrects_shells,
    };
    if (piece.source == SOURCE_SONAR)
        rates_of_sonar(&rating);
    else
        rates_of_own(&rating);
    tracks_add_piece(&day->tracks, &piece, rating.time_before_ms);
    if (piece.source != SOURCE_SONAR && day->plan->grouping != GROUP_BY_NODE)
        tracks_add_extras(&day->tracks, day->analysis, &rating);

    if (piece.source == SOURCE_AGENT && scan->precedence)
        precedence_learn_agent(scan->precedence, &piece, agent_interval(block));
    if (piece.source == SOURCE_AGENT && day->plan->has_heartbeats) {
        struct window part = {MAX(day->part.from_ms, rating.window.from_ms), day->part.to_ms};
        tracks_add_heartbeats(&day->tracks, &piece, part, rating.time_before_ms, agent_interval(block));
    }
    scan->time_before_ms[piece.source] = block->head.last_ms;
    return true;
}

/* Most of a day's hours have none of the users that are asked for, and unpacking is most of a scan. */
static void drop_unwanted_processes(struct block *block, const GPtrArray *wanted_users)
{
    struct table *table = block_table(block, KIND_PROCESS_SAMPLE);
    const int64_t *users = table ? block_column(block, table, METRIC_USER) : NULL;
    for (size_t s = 0; users && s < table->series_count; s++)
        if (users[s] == UNKNOWN || names_list_has(wanted_users, block->texts[users[s]]))
            return;
    if (users)
        block_drop_table(block, table);
}

static void merge_source(struct day_scan *day, enum source source, merged_block_handler *handler)
{
    struct catalog *catalog = day->analysis->catalog;
    g_autoptr(Merger) merger = merger_new(MERGED_BLOCK_ROWS, handler, day, catalog_warner(catalog));
    const GPtrArray *entries = day->node_scan->entries;
    for (guint i = 0; i < entries->len; i++) {
        const struct catalog_entry *entry = entries->pdata[i];
        if (entry->head.origin.source != source ||
            (source == SOURCE_SONAR && entry->head.last_ms < day->window.from_ms))
            continue;
        struct block *block = catalog_load(catalog, entry);
        if (!block)
            continue;
        /* Sonar's times and the precedence of sources are learnt from everyone's rows. */
        if (source == SOURCE_AGENT && !day->node_scan->precedence && day->plan->filter->users)
            drop_unwanted_processes(block, day->plan->filter->users);
        merger_add(merger, block, NULL);
    }
    merger_finish(merger, NULL);
}

/* Brings the node's list of entries to this part of a day. False if there is nothing to read. */
static bool advance_entries(struct node_scan *scan, struct window part)
{
    for (; scan->next_entry < scan->all_entries->len; scan->next_entry++) {
        struct catalog_entry *entry =
            &g_array_index(scan->all_entries, struct catalog_entry, scan->next_entry);
        if (entry->head.first_ms > part.to_ms)
            break;
        g_ptr_array_add(scan->entries, entry);
    }
    guint kept = 0;
    for (guint i = 0; i < scan->entries->len; i++)
        if (((const struct catalog_entry *)scan->entries->pdata[i])->head.last_ms >= part.from_ms)
            scan->entries->pdata[kept++] = scan->entries->pdata[i];
    g_ptr_array_set_size(scan->entries, (gint)kept);
    return kept > 0;
}

static void scan_node_day(void *days, size_t index)
{
    struct day_scan *day = (struct day_scan *)days + index;
    const struct scan_visitor *visitor = day->visitor;
    struct node_scan *scan = day->node_scan;
    tracks_init(&day->tracks, scan->node, day->plan->grouping);
    day->tracks.on_reading = visitor->on_reading;
    day->tracks.context = visitor->context;
    if (scan->precedence) {
        precedence_prune(scan->precedence, day->part.from_ms - LOOK_BACK_MS);
        merge_source(day, SOURCE_RUN, learn_run);
    }
    for (enum source source = SOURCE_RUN; source <= SOURCE_SONAR; source++) {
        if (!node_has_source(scan->node, source))
            continue;
        merge_source(day, source, scan_block);
        streams_prune(scan->streams[source], day->part.to_ms - STREAM_MEMORY_MS,
                      MAX(0, scan->time_before_ms[source]) - LOOK_BACK_MS);
    }
}

static bool visit_node_day(void *days, size_t index)
{
    struct day_scan *day = (struct day_scan *)days + index;
    const struct scan_visitor *visitor = day->visitor;

    g_autoptr(GPtrArray) with_points = g_ptr_array_new();
    for (guint i = 0; i < day->tracks.all->len; i++)
        if (((const struct track *)day->tracks.all->pdata[i])->points->len > 0)
            g_ptr_array_add(with_points, day->tracks.all->pdata[i]);
    if (visitor->on_tracks && with_points->len > 0)
        visitor->on_tracks(visitor->context, day->node_scan->node, with_points);
    tracks_clear(&day->tracks);
    return true;
}

/* The first time from this one on at which any node may have a sample, or INT64_MAX. */
static int64_t next_time_with_samples(const GPtrArray *scans, int64_t from_ms)
{
    int64_t next_ms = INT64_MAX;
    for (guint n = 0; n < scans->len; n++) {
        const struct node_scan *scan = scans->pdata[n];
        if (scan->next_entry < scan->all_entries->len)
            next_ms =
                MIN(next_ms,
                    g_array_index(scan->all_entries, struct catalog_entry, scan->next_entry).head.first_ms);
        for (guint i = 0; i < scan->entries->len; i++)
            if (((const struct catalog_entry *)scan->entries->pdata[i])->head.last_ms >= from_ms)
                return from_ms;
    }
    return MAX(next_ms, from_ms);
}

/* The node's blocks that the scan needs, or NULL. */
static GArray *wanted_entries(struct analysis *analysis, const struct node *node, const struct day_set *days,
                              struct window window)
{
    window.from_ms = MAX(0, window.from_ms - LOOK_BACK_MS);
    if (days) {
        struct window present = day_set_bounds(days, node->short_name);
        window = (struct window){MAX(window.from_ms, present.from_ms), MIN(window.to_ms, present.to_ms)};
    }
    if (window.from_ms > window.to_ms)
        return NULL;
    GArray *entries = node_entries(analysis->catalog, node, TOPIC_SAMPLES, window);
    guint kept = 0;
    for (guint i = 0; i < entries->len; i++) {
        struct catalog_entry entry = g_array_index(entries, struct catalog_entry, i);
        if (!days || day_set_has(days, node->short_name, entry.head.first_ms))
            g_array_index(entries, struct catalog_entry, kept++) = entry;
    }
    return g_array_set_size(entries, kept);
}

static struct job_reach *find_reach(const struct day_scan *days, size_t count)
{
    struct job_reach *reach = count >= MANY_NODES ? job_reach_new() : NULL;
    for (const struct day_scan *day = days; reach && day < days + count; day++)
        job_reach_add(reach, day->analysis->catalog, day->node_scan->node,
                      time_floor(day->part.from_ms, DAY_MS), day->node_scan->entries);
    return reach;
}

void scan_samples(struct analysis *analysis, const struct scan_plan *plan, const struct scan_visitor *visitor)
{
    struct window window = analysis->window;
    if (plan->window)
        window = (struct window){MAX(window.from_ms, plan->window->from_ms),
                                 MIN(window.to_ms, plan->window->to_ms)};
    g_autoptr(DaySet) indexed = plan->days ? NULL : day_set_for_filter(analysis->catalog, plan->filter);
    g_autoptr(GPtrArray) scans = g_ptr_array_new_with_free_func(node_scan_free);
    for (guint n = 0; n < analysis->nodes->len; n++) {
        struct node *node = analysis->nodes->pdata[n];
        GArray *entries = node->sources && filter_takes_node(plan->filter, node)
                              ? wanted_entries(analysis, node, plan->days ? plan->days : indexed, window)
                              : NULL;
        if (entries)
            g_ptr_array_add(scans, node_scan_new(node, entries));
    }

    g_autofree struct day_scan *days = g_new(struct day_scan, scans->len + 1);
    int64_t from_ms = MAX(0, window.from_ms - LOOK_BACK_MS);
    while ((from_ms = next_time_with_samples(scans, from_ms)) <= window.to_ms) {
        struct window part = {from_ms, MIN(time_floor(from_ms, DAY_MS) + DAY_MS - 1, window.to_ms)};
        size_t count = 0;
        for (guint n = 0; n < scans->len; n++)
            if (advance_entries(scans->pdata[n], part))
                days[count++] =
                    (struct day_scan){analysis, plan, visitor, scans->pdata[n], window, part, {0}};
        g_autoptr(JobReach) reach = visitor->on_day_begin ? find_reach(days, count) : NULL;
        if (visitor->on_day_begin)
            visitor->on_day_begin(visitor->context, part.to_ms + 1, reach);
        parallel_run(&(struct parallel_work){days, scan_node_day, visit_node_day, NULL,
                                             visitor->on_reading != NULL || analysis->is_serial},
                     count);
        from_ms = part.to_ms + 1;
        if (visitor->on_day_end)
            visitor->on_day_end(visitor->context, from_ms);
    }
    if (visitor->on_day_end)
        visitor->on_day_end(visitor->context, INT64_MAX);
}
