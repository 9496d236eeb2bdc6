#include "analysis/activity_summaries.h"

#include "store/outbox.h"

#define CAUGHT_UP_MARK "activity"
/* A server that has not caught up for this long is taken to be gone. */
#define LONGEST_LAG_MS (2 * HOUR_MS)
/* Sonar's rates need a sample before. */
#define LEAD_MS (HOUR_MS / 2)
#define NODES_PER_STEP 256

static int64_t day_of(const GPtrArray *tracks)
{
    return time_floor(tracks_time(tracks), DAY_MS);
}

static void hand_on_pieces(const struct activity *whole, struct load_summary summary, int64_t from_ms,
                           load_summary_handler *handler, void *context)
{
    int64_t length_ms = summary.kind == SUMMARY_HOURS ? DAY_MS : HOUR_MS;
    for (from_ms = MAX(from_ms, summary.day_ms); from_ms < summary.day_ms + DAY_MS; from_ms += length_ms) {
        g_auto(Activity) piece = activity_part(whole, (struct window){from_ms, from_ms + length_ms - 1},
                                               summary.kind == SUMMARY_HOURS ? HOUR_MS : ACTIVITY_SLOT_MS);
        g_autoptr(GByteArray) data = g_byte_array_new();
        activity_put(data, &piece, summary.day_ms);
        summary.piece = (from_ms - summary.day_ms) / length_ms;
        summary.data = data->data;
        summary.length = data->len;
        if (piece.slots->len > 0 || piece.stretches->len > 0)
            handler(context, &summary);
    }
}

void activity_summarise_day(const struct node *node, const GPtrArray *tracks, load_summary_handler *handler,
                            void *context)
{
    g_auto(Activity) whole = activity_of_day(tracks, HOUR_MS, TIME_MAX_MS);
    hand_on_pieces(&whole,
                   (struct load_summary){node->cluster, node->name, day_of(tracks), .kind = SUMMARY_HOURS}, 0,
                   handler, context);
}

struct catching_up {
    struct analysis *analysis;
    int64_t from_ms;
    struct made_summaries made;
};

static void note_last_stretch(void *last_ms, const struct load_summary *summary)
{
    g_auto(Activity) piece =
        activity_read((struct wire){summary->data, summary->data + summary->length, false}, summary->day_ms);
    if (piece.stretches->len > 0)
        *(int64_t *)last_ms =
            MAX(*(int64_t *)last_ms,
                g_array_index(piece.stretches, struct stretch, piece.stretches->len - 1).time.to_ms);
}

static void summarise_so_far(void *context, struct node *node, const GPtrArray *tracks)
{
    struct catching_up *work = context;
    g_auto(Activity) whole = activity_of_day(tracks, ACTIVITY_SLOT_MS, work->analysis->now_ms);
    hand_on_pieces(&whole,
                   (struct load_summary){node->cluster, node->name, day_of(tracks), .kind = SUMMARY_SO_FAR},
                   work->from_ms, made_summaries_add, &work->made);
}

/* Files a node's stale days under the hour from which it must be read. */
static bool plan_node(struct analysis *analysis, const struct node *node, const struct day_set *stale,
                      GHashTable *by_hour, GError **error)
{
    struct database *database = catalog_database(analysis->catalog);
    for (int64_t day_ms = analysis->window.from_ms; day_ms <= analysis->now_ms; day_ms += DAY_MS) {
        int64_t last_ms = day_ms;
        if (!day_set_has(stale, node->short_name, day_ms))
            continue;
        if (!load_summaries_list(database, SUMMARY_SO_FAR, node->cluster, node->name,
                                 (struct window){day_ms, day_ms}, note_last_stretch, &last_ms, error))
            return false;
        gpointer hour = GSIZE_TO_POINTER(last_ms / HOUR_MS);
        if (!g_hash_table_contains(by_hour, hour))
            g_hash_table_insert(by_hour, hour, day_set_new());
        day_set_add(g_hash_table_lookup(by_hour, hour), node->short_name, day_ms);
    }
    return load_summaries_drop_so_far(database, node->name, analysis->now_ms - DAY_MS, error);
}

bool activity_catch_up(struct database *database, const struct warner *warner, int64_t now_ms, uint32_t *next,
                       bool *is_over, GError **error)
{
    g_autoptr(GError) failure = NULL;
    struct catalog *catalog =
        catalog_of_database(database, (struct catalog_trouble){warner, &failure}, error);
    if (!catalog)
        return false;
    g_autoptr(Analysis) analysis =
        analysis_new(catalog, (struct window){time_floor(MAX(0, now_ms - DAY_MS), DAY_MS), now_ms}, now_ms);
    analysis->is_serial = true;
    if ((*is_over = activity_node_count(analysis, &(struct record_filter){0}) <= FEW_NODES))
        return true;
    const struct record_filter filter = {.first_node = *next,
                                         MIN(*next + NODES_PER_STEP, analysis->nodes->len)};
    g_autoptr(DaySet) stale = day_set_unsummarised(catalog);
    g_autoptr(GHashTable) by_hour = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)day_set_free);
    for (; *next < filter.end_node; ++*next)
        if (!plan_node(analysis, analysis->nodes->pdata[*next], stale, by_hour, error))
            return false;
    GHashTableIter all;
    g_hash_table_iter_init(&all, by_hour);
    for (gpointer hour, days; g_hash_table_iter_next(&all, &hour, &days);) {
        struct catching_up work = {analysis, (int64_t)GPOINTER_TO_SIZE(hour) * HOUR_MS, {0}};
        scan_samples(analysis,
                     &(struct scan_plan){&filter, GROUP_BY_NODE, .corrects_shells = true, true, days,
                                         &(struct window){work.from_ms - LEAD_MS, now_ms}},
                     &(struct scan_visitor){&work, .on_tracks = summarise_so_far});
        if (!made_summaries_write(&work.made, database, error))
            return false;
    }
    *is_over = *next >= analysis->nodes->len;
    return (!failure || fail(error, "%s", failure->message)) &&
           (!*is_over || marks_set(database, CAUGHT_UP_MARK, now_ms, error)) &&
           database_commit(database, error);
}

guint activity_node_count(const struct analysis *analysis, const struct record_filter *filter)
{
    guint count = 0;
    for (guint i = 0; i < analysis->nodes->len; i++)
        count += ((const struct node *)analysis->nodes->pdata[i])->sources &&
                 filter_takes_node(filter, analysis->nodes->pdata[i]);
    return count;
}

/* 0 unless summaries are to stand for the stale days too. */
static int64_t caught_up_until(struct analysis *analysis, const struct record_filter *filter)
{
    int64_t mark_ms = 0;
    GError *failure = NULL;
    marks_time(catalog_database(analysis->catalog), CAUGHT_UP_MARK, &mark_ms, &failure);
    catalog_note_failure(analysis->catalog, failure);
    return analysis->uses_summaries && analysis->now_ms - mark_ms < LONGEST_LAG_MS &&
                   activity_node_count(analysis, filter) > FEW_NODES
               ? mark_ms
               : 0;
}

int64_t activity_known_until(struct analysis *analysis, const struct record_filter *filter)
{
    int64_t mark_ms = caught_up_until(analysis, filter);
    return MIN(analysis->window.to_ms, mark_ms ? mark_ms : analysis->now_ms);
}

struct activity_search {
    struct analysis *analysis;
    int64_t slot_ms;
    activity_handler *handler;
    void *context;
    struct node *node;
    const struct day_set *stale;
    bool scans_stale;
    GHashTable *days_read; /* of the node */
};

static void hand_on_part(const struct activity_search *search, struct node *node,
                         const struct activity *whole)
{
    g_auto(Activity) part = activity_part(whole, search->analysis->window, search->slot_ms);
    search->handler(search->context, node, &part);
}

static void read_summary(void *context, const struct load_summary *summary)
{
    const struct activity_search *search = context;
    bool is_stale = day_set_has(search->stale, search->node->short_name, summary->day_ms);
    if (summary->kind == SUMMARY_HOURS
            ? g_hash_table_contains(search->days_read, GSIZE_TO_POINTER(summary->day_ms / DAY_MS)) ||
                  (is_stale && search->scans_stale)
            : !is_stale && search->slot_ms >= HOUR_MS)
        return;
    g_hash_table_add(search->days_read, GSIZE_TO_POINTER(summary->day_ms / DAY_MS));
    g_auto(Activity) whole =
        activity_read((struct wire){summary->data, summary->data + summary->length, false}, summary->day_ms);
    hand_on_part(search, search->node, &whole);
}

static void read_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    const struct activity_search *search = context;
    g_auto(Activity) whole = activity_of_day(tracks, search->slot_ms,
                                             MIN(search->analysis->window.to_ms, search->analysis->now_ms));
    hand_on_part(search, node, &whole);
}

/* Adds the days that must be scanned to a set. */
static void read_node(struct activity_search *search, struct day_set *left)
{
    struct catalog *catalog = search->analysis->catalog;
    struct window window = search->analysis->window;
    const struct node *node = search->node;
    GError *failure = NULL;
    g_hash_table_remove_all(search->days_read);
    if (!search->scans_stale)
        load_summaries_list(catalog_database(catalog), SUMMARY_SO_FAR, node->cluster, node->name, window,
                            read_summary, search, &failure);
    if (search->slot_ms >= HOUR_MS && !failure)
        load_summaries_list(catalog_database(catalog), SUMMARY_HOURS, node->cluster, node->name, window,
                            read_summary, search, &failure);
    catalog_note_failure(catalog, failure);
    for (int64_t day = window.from_ms / DAY_MS; search->slot_ms < HOUR_MS && day <= window.to_ms / DAY_MS;
         day++)
        if (!g_hash_table_contains(search->days_read, GSIZE_TO_POINTER(day)))
            day_set_add(left, node->short_name, day * DAY_MS);
}

void activity_walk(struct analysis *analysis, const struct record_filter *filter, int64_t slot_ms,
                   activity_handler *handler, void *context)
{
    bool uses_summaries = analysis->uses_summaries && slot_ms >= ACTIVITY_SLOT_MS;
    g_autoptr(DaySet) stale = uses_summaries ? day_set_unsummarised(analysis->catalog) : NULL,
                      left = day_set_new();
    g_autoptr(GHashTable) days_read = g_hash_table_new(NULL, NULL);
    struct activity_search search = {
        analysis, slot_ms, handler, context, NULL, stale, !caught_up_until(analysis, filter), days_read};
    for (guint i = 0; uses_summaries && i < analysis->nodes->len; i++)
        if ((search.node = analysis->nodes->pdata[i])->sources && filter_takes_node(filter, search.node))
            read_node(&search, left);
    const struct day_set *days = !uses_summaries                            ? NULL
                                 : slot_ms >= HOUR_MS && search.scans_stale ? stale
                                                                            : left;
    scan_samples(analysis, &(struct scan_plan){filter, GROUP_BY_NODE, .corrects_shells = true, true, days},
                 &(struct scan_visitor){&search, .on_tracks = read_tracks});
}
