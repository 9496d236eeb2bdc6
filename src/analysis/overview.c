#include "analysis/overview.h"

#include "analysis/activity_summaries.h"
#include "analysis/allocation_book.h"
#include "analysis/availability.h"
#include "analysis/capacity.h"

/* Up to these lengths, a window has every sample, and hours. */
#define LONGEST_FINE_MS (12 * HOUR_MS)
#define LONGEST_HOURLY_MS (14 * DAY_MS)
/* Of more, only today and yesterday have every sample. */
#define MOST_SCANNED_NODES 1000
/* A job that waited is found by the day on which it was reported. */
#define LONGEST_WAIT_MS (3 * DAY_MS)
#define MOST_NODE_DAYS_OF_WAITS 10000

struct slot_sum {
    double used[ACTIVITY_LEVELS], whole[ACTIVITY_LEVELS]; /* times the time that they cover */
    double peak_share[ACTIVITY_LEVELS];                   /* of any one node */
};

/* A cluster or a node. */
struct subject {
    const char *cluster, *host;
    struct slot_sum *slots;
    struct overview_row *rows;
};

struct overview {
    struct analysis *analysis;
    const struct record_filter *filter;
    bool is_by_node;
    struct window window; /* as far as there are records */
    int64_t first_ms, slot_ms, step_ms;
    size_t slot_count, row_count; /* of each subject */
    GPtrArray *subjects;
    GHashTable *by_name;
};

int64_t round_step(int64_t least_ms)
{
    static const int64_t seconds[] = {1,   2,    5,    10,   30,    60,    150,  300,
                                      600, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
        if (seconds[i] * SECOND_MS >= least_ms)
            return seconds[i] * SECOND_MS;
    return time_floor(least_ms + DAY_MS - 1, DAY_MS);
}

static void subject_free(gpointer subject)
{
    g_free(((struct subject *)subject)->slots);
    g_free(((struct subject *)subject)->rows);
    g_free(subject);
}

static struct subject *subject_of(struct overview *overview, const char *cluster, const char *host)
{
    host = overview->is_by_node ? host : NULL;
    g_autofree char *name = g_strconcat(cluster, "\n", host, NULL);
    struct subject *subject = g_hash_table_lookup(overview->by_name, name);
    if (subject)
        return subject;
    *(subject = g_new(struct subject, 1)) =
        (struct subject){cluster, host, g_new0(struct slot_sum, overview->slot_count),
                         g_new0(struct overview_row, overview->row_count)};
    for (size_t i = 0; i < overview->row_count; i++) {
        int64_t from_ms = overview->first_ms + (int64_t)i * overview->step_ms;
        subject->rows[i] = (struct overview_row){cluster,
                                                 host,
                                                 {MAX(from_ms, overview->window.from_ms),
                                                  MIN(from_ms + overview->step_ms, overview->window.to_ms)},
                                                 .pending = NAN};
    }
    g_ptr_array_add(overview->subjects, subject);
    g_hash_table_insert(overview->by_name, g_steal_pointer(&name), subject);
    return subject;
}

static size_t place_of(const struct overview *overview, int64_t time_ms, int64_t length_ms, size_t count)
{
    return MIN((size_t)((MAX(time_ms, overview->first_ms) - overview->first_ms) / length_ms), count - 1);
}

static void add_activity(void *context, struct node *node, const struct activity *activity)
{
    struct overview *overview = context;
    /* What only `jobsight run` saw is of one job, and not of its node. */
    if (activity->slots->len == 0 || node->sources == 1U << SOURCE_RUN)
        return;
    struct subject *subject = subject_of(overview, node->cluster, node->name);
    struct capacity all =
        capacity_at(overview->analysis, node,
                    g_array_index(activity->slots, struct activity_slot, activity->slots->len - 1).time_ms);
    const double whole[ACTIVITY_LEVELS] = {all.cores * 100, all.memory_gib * KIB_PER_GIB, all.cards * 100,
                                           all.gpu_memory_gib * KIB_PER_GIB};
    for (guint s = 0; s < activity->slots->len; s++) {
        const struct activity_slot *slot = &g_array_index(activity->slots, struct activity_slot, s);
        struct slot_sum *sum =
            &subject->slots[place_of(overview, slot->time_ms, overview->slot_ms, overview->slot_count)];
        for (int i = 0; i < ACTIVITY_LEVELS; i++) {
            if (!(whole[i] > 0))
                continue;
            sum->used[i] += slot->mean[i] * slot->covered_ms;
            sum->whole[i] += whole[i] * slot->covered_ms;
            sum->peak_share[i] = fmax(sum->peak_share[i], slot->peak[i] / whole[i]);
        }
    }
}

static double overlap_ms(struct window left, struct window right)
{
    return (double)MAX(0, MIN(left.to_ms, right.to_ms) - MAX(left.from_ms, right.from_ms));
}

/* It counts from its first sample, so that a new node has not been down. */
static void add_host(struct overview *overview, const struct availability *host)
{
    struct subject *subject = subject_of(overview, host->cluster, host->host);
    struct node *node = host->node ? (struct node *)host->node
                                   : analysis_node_named(overview->analysis, host->cluster, host->host);
    const struct window life = {host->since_ms, TIME_MAX_MS};
    struct capacity capacity = capacity_at(overview->analysis, node, overview->window.to_ms);
    for (struct overview_row *row = subject->rows; row < subject->rows + overview->row_count; row++) {
        bool exists = life.from_ms < row->time.to_ms;
        row->nodes += exists;
        row->nodes_up += exists;
        row->cores += exists * capacity.cores;
        row->cards += exists * capacity.cards;
    }
    for (guint i = 0; i < host->outages->len; i++) {
        struct window out = g_array_index(host->outages, struct outage, i).time;
        for (size_t at = place_of(overview, out.from_ms, overview->step_ms, overview->row_count);
             at < overview->row_count && subject->rows[at].time.from_ms < out.to_ms; at++) {
            struct overview_row *row = &subject->rows[at];
            struct window alive = {MAX(row->time.from_ms, life.from_ms), row->time.to_ms};
            row->nodes_up -= overlap_ms(out, alive) / fmax(1, overlap_ms(alive, alive));
            row->nodes_down_at_end += out.to_ms >= row->time.to_ms && life.from_ms < row->time.to_ms;
        }
    }
}

struct queue_walk {
    const struct overview *overview;
    struct subject *subject;
    double *readings; /* for each row */
    bool has_any;
};

static bool add_queue_reading(void *context, const struct record_ref *record)
{
    struct queue_walk *walk = context;
    double pending = ref_figure(record, METRIC_PENDING_JOBS);
    if (ref_text(record, METRIC_DEVICE) || isnan(pending))
        return true;
    size_t at = place_of(walk->overview, record->time_ms, walk->overview->step_ms, walk->overview->row_count);
    walk->has_any = true;
    double *mean = &walk->subject->rows[at].pending;
    *mean = walk->readings[at]++ > 0 ? *mean + (pending - *mean) / walk->readings[at] : pending;
    return true;
}

/* Where nobody has read the queue, its length follows from how long each job waited. */
static void add_waits(const struct overview *overview, struct subject *subject)
{
    const struct record_filter filter = {.cluster = subject->cluster};
    g_autoptr(AllocationBook) book = book_new(overview->analysis, &filter, false);
    book_read(book, (struct window){overview->window.from_ms, overview->window.to_ms + LONGEST_WAIT_MS});
    g_autoptr(GPtrArray) runs = book_list(book);
    for (size_t at = 0; runs->len > 0 && at < overview->row_count; at++)
        subject->rows[at].pending = 0;
    for (guint i = 0; i < runs->len; i++) {
        struct window wait = allocation_waiting(runs->pdata[i]);
        for (size_t at = place_of(overview, wait.from_ms, overview->step_ms, overview->row_count);
             wait.from_ms >= 0 && at < overview->row_count && subject->rows[at].time.from_ms < wait.to_ms;
             at++) {
            struct overview_row *row = &subject->rows[at];
            row->pending += overlap_ms(wait, row->time) / fmax(1, overlap_ms(row->time, row->time));
        }
    }
}

static void add_queue(const struct overview *overview, struct subject *subject)
{
    const struct node *node = nodes_find(overview->analysis->nodes, subject->cluster, cursor_of(""));
    if (!node || subject->host || overview->filter->hosts)
        return;
    g_autofree double *readings = g_new0(double, overview->row_count);
    struct queue_walk walk = {overview, subject, readings, false};
    records_walk(overview->analysis, node, TOPIC_CLUSTER_STATE, KIND_QUEUE, overview->window,
                 add_queue_reading, &walk);
    if (!walk.has_any &&
        subject->rows[overview->row_count - 1].nodes * overlap_ms(overview->window, ALL_TIME) / DAY_MS <=
            MOST_NODE_DAYS_OF_WAITS)
        add_waits(overview, subject);
}

/* The peak of several nodes is that of their sum over the slots, since each has its own at another time. */
static void set_shares(const struct overview *overview, const struct subject *subject, size_t index)
{
    struct overview_row *row = &subject->rows[index];
    size_t count = overview->slot_count / overview->row_count;
    for (int i = 0; i < ACTIVITY_LEVELS; i++) {
        double used = 0, whole = 0, peak = NAN;
        for (const struct slot_sum *sum = subject->slots + index * count;
             sum < subject->slots + (index + 1) * count; sum++) {
            used += sum->used[i];
            whole += sum->whole[i];
            if (sum->whole[i] > 0)
                peak = fmax(peak, row->nodes > 1 ? sum->used[i] / sum->whole[i] : sum->peak_share[i]);
        }
        row->mean_pct[i] = whole > 0 ? used / whole * 100 : NAN;
        row->peak_pct[i] = peak * 100;
        row->hours[i] = whole > 0 ? used / 100 / HOUR_MS : NAN;
    }
}

static gint compare_subjects(gconstpointer a, gconstpointer b)
{
    const struct subject *left = *(struct subject *const *)a, *right = *(struct subject *const *)b;
    int order = strcmp(left->cluster, right->cluster);
    return order || !left->host ? order : strverscmp(left->host, right->host);
}

static int64_t finest_step(const struct analysis *analysis, const struct record_filter *filter)
{
    int64_t length_ms = analysis->window.to_ms - analysis->window.from_ms;
    if (length_ms > LONGEST_FINE_MS)
        return length_ms > LONGEST_HOURLY_MS ? DAY_MS : HOUR_MS;
    guint count = activity_node_count(analysis, filter);
    if (count > MOST_SCANNED_NODES &&
        analysis->window.from_ms < time_floor(analysis->now_ms, DAY_MS) - DAY_MS)
        return HOUR_MS;
    bool has_own_samples = false;
    for (guint i = 0; i < analysis->nodes->len; i++)
        has_own_samples |=
            ((const struct node *)analysis->nodes->pdata[i])->sources & ~(1U << SOURCE_SONAR) &&
            filter_takes_node(filter, analysis->nodes->pdata[i]);
    return has_own_samples && count <= FEW_NODES ? SECOND_MS : ACTIVITY_SLOT_MS;
}

/* most_rows is 0 for a row for each node. */
static GArray *find_rows(struct analysis *analysis, const struct record_filter *filter, int64_t most_rows)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct overview_row));
    struct window window = uptime_known_window(analysis, filter);
    if (window.from_ms >= window.to_ms)
        return rows;
    analysis_set_window(analysis, window);
    int64_t finest_ms = finest_step(analysis, filter);
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(subject_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int64_t step_ms = round_step(MAX(finest_ms, (window.to_ms - window.from_ms) / MAX(1, most_rows))),
            read_ms = MIN(most_rows ? step_ms : MAX(finest_ms, ACTIVITY_SLOT_MS),
                          finest_ms >= HOUR_MS ? HOUR_MS : ACTIVITY_SLOT_MS),
            first_ms = time_floor(window.from_ms, step_ms);
    struct overview overview = {analysis,    filter, true, window,   window.from_ms, TIME_MAX_MS,
                                TIME_MAX_MS, 1,      1,    subjects, by_name};
    if (most_rows) {
        size_t count = (size_t)((window.to_ms - 1 - first_ms) / step_ms + 1);
        overview = (struct overview){analysis, filter,   false,   window,
                                     first_ms, read_ms,  step_ms, count * (size_t)(step_ms / read_ms),
                                     count,    subjects, by_name};
    }
    activity_walk(analysis, filter, read_ms, add_activity, &overview);
    g_autoptr(GArray) spans = uptime_find(analysis, &(struct scan_plan){.filter = filter},
                                          &(struct uptime_plan){window, .is_quick = true}),
                      hosts = availability_find(analysis, filter, spans, window);
    for (guint i = 0; i < hosts->len; i++)
        add_host(&overview, &g_array_index(hosts, struct availability, i));
    g_ptr_array_sort(subjects, compare_subjects);
    for (guint s = 0; s < subjects->len; s++) {
        struct subject *subject = subjects->pdata[s];
        add_queue(&overview, subject);
        for (size_t i = 0; i < overview.row_count; i++) {
            set_shares(&overview, subject, i);
            if (subject->rows[i].nodes > 0)
                g_array_append_val(rows, subject->rows[i]);
        }
    }
    return rows;
}

GArray *overview_over_time(struct analysis *analysis, const struct record_filter *filter, int64_t most_rows)
{
    return find_rows(analysis, filter, MAX(1, most_rows));
}

GArray *overview_of_nodes(struct analysis *analysis, const struct record_filter *filter)
{
    return find_rows(analysis, filter, 0);
}
