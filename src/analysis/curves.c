#include "analysis/curves.h"

#include "analysis/overview.h"
#include "base/order.h"

/* More than these cannot be told apart by their colours. */
#define MOST_CURVES 8

struct cell {
    float weight, sum[CURVE_FIGURES], peak[CURVE_FIGURES];
};

/* What one name used of one node. */
struct strand {
    const struct node *node;
    const char *name; /* interned; NULL for all of the job */
    struct cell *cells;
    unsigned known;      /* a bit for each figure */
    GHashTable *samples; /* of struct sample by time, while a day is read */
    int64_t covered_ms;  /* until when the weights count */
};

struct sample {
    struct window time; /* its end is its key */
    double of[CURVE_FIGURES];
};

struct drawing {
    const struct job *job;
    struct curve_plan *plan;
    int64_t first_ms, step_ms;
    size_t count;
    GHashTable *strands;
    GPtrArray *in_hand; /* those that have samples */
};

static guint strand_hash(gconstpointer key)
{
    return (guint)hash_step((uintptr_t)((const struct strand *)key)->node,
                            (uintptr_t)((const struct strand *)key)->name);
}

static gboolean strand_equal(gconstpointer a, gconstpointer b)
{
    const struct strand *left = a, *right = b;
    return left->node == right->node && left->name == right->name;
}

static void strand_free(gpointer data)
{
    struct strand *strand = data;
    g_clear_pointer(&strand->samples, g_hash_table_unref);
    g_free(strand->cells);
    g_free(strand);
}

static struct strand *strand_of(struct drawing *drawing, const struct node *node, const char *name)
{
    struct strand *strand = g_hash_table_lookup(drawing->strands, &(struct strand){node, name, .known = 0});
    if (!strand) {
        *(strand = g_new(struct strand, 1)) =
            (struct strand){node, name, g_new0(struct cell, drawing->count), 0, NULL, 0};
        g_hash_table_add(drawing->strands, strand);
    }
    return strand;
}

/* What a stretch of time adds to the cells that it touches. */
struct stroke {
    const double *levels, *peaks; /* of each figure; either may be NULL */
    bool is_coverage;
};

static void spread(const struct drawing *drawing, struct strand *strand, struct window time,
                   struct stroke stroke)
{
    time.from_ms = MAX(MIN(time.from_ms, time.to_ms - 1), drawing->first_ms);
    for (int64_t at = (time.from_ms - drawing->first_ms) / drawing->step_ms;
         at < (int64_t)drawing->count && time.from_ms < time.to_ms; at++) {
        int64_t end_ms = MIN(time.to_ms, drawing->first_ms + (at + 1) * drawing->step_ms);
        struct cell *cell = &strand->cells[at];
        cell->weight += stroke.is_coverage ? (float)(end_ms - time.from_ms) : 0;
        for (int i = 0; stroke.levels && i < CURVE_FIGURES; i++) {
            cell->sum[i] += (float)(fmax(0, stroke.levels[i]) * (double)(end_ms - time.from_ms));
            strand->known |= (unsigned)!isnan(stroke.levels[i]) << i;
        }
        for (int i = 0; stroke.peaks && i < CURVE_FIGURES; i++)
            cell->peak[i] = fmaxf(cell->peak[i], (float)stroke.peaks[i]);
        time.from_ms = end_ms;
    }
}

static struct sample *sample_at(struct drawing *drawing, struct strand *strand, int64_t time_ms)
{
    if (!strand->samples) {
        strand->samples = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
        g_ptr_array_add(drawing->in_hand, strand);
    }
    struct sample *sample = g_hash_table_lookup(strand->samples, &time_ms);
    if (!sample) {
        *(sample = g_new(struct sample, 1)) =
            (struct sample){{time_ms, time_ms}, {NAN, NAN, NAN, NAN, NAN, NAN}};
        g_hash_table_insert(strand->samples, &sample->time.to_ms, sample);
    }
    return sample;
}

static bool is_rate(int figure)
{
    return figure == ACTIVITY_CPU || figure >= CURVE_READ;
}

/* Rows differ in their spans, so each adds to the means over its own. A peak is that of a whole sample. */
static void add_point(struct drawing *drawing, struct strand *strand, const struct point *point)
{
    int64_t span_ms = MAX(1, point->span_ms);
    double levels[CURVE_FIGURES];
    for (int i = 0; i < ACTIVITY_LEVELS; i++)
        levels[i] = point->known & KNOWN_LEVEL(activity_levels[i]) ? point->level[activity_levels[i]] : NAN;
    for (int i = 0; i < 2; i++)
        levels[CURVE_READ + i] = point->known & KNOWN_AMOUNT(AMOUNT_READ_BYTES + i)
                                     ? point->amount[AMOUNT_READ_BYTES + i] * SECOND_MS / (double)span_ms
                                     : NAN;
    spread(drawing, strand, (struct window){point->time_ms - span_ms, point->time_ms},
           (struct stroke){.levels = levels});
    struct sample *sample = sample_at(drawing, strand, point->time_ms);
    sample->time.from_ms = MIN(sample->time.from_ms, point->time_ms - span_ms);
    for (int i = 0; i < CURVE_FIGURES; i++)
        add_known(&sample->of[i], levels[i] * (is_rate(i) ? (double)span_ms : 1));
}

static void add_reading(void *context, const struct reading *reading)
{
    struct drawing *drawing = context;
    if (!job_key_equal(reading->job, &drawing->job->key))
        return;
    add_point(drawing, strand_of(drawing, reading->node, NULL), &reading->point);
    if (drawing->plan->by == CURVES_BY_COMMAND)
        add_point(drawing, strand_of(drawing, reading->node, g_intern_string(reading->series->command)),
                  &reading->point);
}

static gint compare_ends(gconstpointer left, gconstpointer right)
{
    return ORDER(((const struct sample *)left)->time.to_ms, ((const struct sample *)right)->time.to_ms);
}

/* Time that several samples cover counts once. */
static void end_node_day(void *context, struct node *node, const GPtrArray *tracks)
{
    (void)node;
    (void)tracks;
    struct drawing *drawing = context;
    while (drawing->in_hand->len > 0) {
        struct strand *strand = g_ptr_array_remove_index(drawing->in_hand, drawing->in_hand->len - 1);
        g_autoptr(GHashTable) samples = g_steal_pointer(&strand->samples);
        g_autoptr(GList) in_order = g_list_sort(g_hash_table_get_values(samples), compare_ends);
        for (const GList *link = in_order; link; link = link->next) {
            struct sample *sample = link->data;
            for (int i = 0; i < CURVE_FIGURES; i++)
                sample->of[i] /= is_rate(i) ? (double)(sample->time.to_ms - sample->time.from_ms) : 1;
            sample->time.from_ms = MAX(sample->time.from_ms, strand->covered_ms);
            spread(drawing, strand, sample->time, (struct stroke){.peaks = sample->of, .is_coverage = true});
            strand->covered_ms = sample->time.to_ms;
        }
    }
}

struct card_walk {
    struct drawing *drawing;
    int64_t gpu_set;     /* that are wanted; negative for all */
    GHashTable *last_ms; /* of each strand */
};

static bool add_card_reading(void *context, const struct record_ref *record)
{
    const struct card_walk *walk = context;
    int64_t index = ref_number(record, METRIC_INDEX);
    if (index < 0 || index >= GPU_SET_SIZE || !(walk->gpu_set >> index & 1) ||
        ref_text(record, METRIC_WHOLE_DEVICE))
        return true;
    g_autofree char *name = g_strdup_printf("%s GPU %d", record->node->short_name, (int)index);
    struct strand *strand = strand_of(walk->drawing, record->node, g_intern_string(name));
    int64_t gap_ms = record->time_ms - (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(walk->last_ms, strand));
    g_hash_table_insert(walk->last_ms, strand, GSIZE_TO_POINTER(record->time_ms));
    const double levels[] = {
        NAN, NAN, ref_figure(record, METRIC_GPU_PCT_MICRO) / MICRO, ref_figure(record, METRIC_GPU_KIB),
        NAN, NAN};
    spread(walk->drawing, strand,
           (struct window){record->time_ms - (gap_ms <= 3 * SONAR_INTERVAL_MS ? gap_ms : 1), record->time_ms},
           (struct stroke){levels, levels, true});
    return true;
}

static void add_cards(struct analysis *analysis, struct drawing *drawing, const struct node *node,
                      int64_t gpu_set)
{
    g_autoptr(GHashTable) last_ms = g_hash_table_new(NULL, NULL);
    if (gpu_set)
        records_walk(analysis, node, TOPIC_SAMPLES, KIND_CARD_SAMPLE, drawing->plan->window, add_card_reading,
                     &(struct card_walk){drawing, gpu_set, last_ms});
}

struct line {
    const char *name;
    double total; /* by which they are ranked */
    GPtrArray *strands;
};

static void line_free(gpointer line)
{
    g_ptr_array_unref(((struct line *)line)->strands);
    g_free(line);
}

static gint compare_names(gconstpointer left, gconstpointer right)
{
    return strverscmp((*(struct line *const *)left)->name, (*(struct line *const *)right)->name);
}

static gint compare_totals(gconstpointer left, gconstpointer right)
{
    int order = ORDER((*(struct line *const *)right)->total, (*(struct line *const *)left)->total);
    return order ? order : compare_names(left, right);
}

static GPtrArray *find_lines(const struct drawing *drawing)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(line_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    GHashTableIter all;
    g_hash_table_iter_init(&all, drawing->strands);
    for (struct strand *strand; g_hash_table_iter_next(&all, (gpointer *)&strand, NULL);) {
        const char *name = drawing->plan->by == CURVES_BY_NODE ? strand->node->short_name : strand->name;
        struct line *line = g_hash_table_lookup(by_name, name);
        if (!name)
            continue;
        if (!line) {
            *(line = g_new(struct line, 1)) = (struct line){name, 0, g_ptr_array_new()};
            g_ptr_array_add(lines, line);
            g_hash_table_insert(by_name, (gpointer)name, line);
        }
        g_ptr_array_add(line->strands, strand);
        for (size_t i = 0; i < drawing->count; i++)
            line->total += strand->cells[i].sum[ACTIVITY_CPU] + strand->cells[i].sum[ACTIVITY_GPU];
    }
    g_ptr_array_sort(lines, compare_totals);
    return lines;
}

static void keep_few_lines(GPtrArray *lines, struct curve_plan *plan)
{
    guint excess = lines->len - MIN(lines->len, MOST_CURVES);
    plan->left_out = excess + (excess > 0 && plan->by == CURVES_BY_COMMAND);
    if (plan->by != CURVES_BY_COMMAND) {
        if (excess > 0)
            g_ptr_array_remove_range(lines, MOST_CURVES / 2, excess);
        g_ptr_array_sort(lines, compare_names);
        return;
    }
    for (guint i = MOST_CURVES; i < lines->len; i++) {
        struct line *others = lines->pdata[MOST_CURVES - 1];
        const GPtrArray *strands = ((const struct line *)lines->pdata[i])->strands;
        others->name = "(others)";
        for (guint s = 0; s < strands->len; s++)
            g_ptr_array_add(others->strands, strands->pdata[s]);
    }
    g_ptr_array_set_size(lines, (gint)(lines->len - excess));
}

/* A command used nothing while the job was sampled without it. Over several nodes, their peaks add up. */
static void add_line(GArray *points, struct drawing *drawing, const struct line *line)
{
    for (size_t at = 0; at < drawing->count; at++) {
        int64_t from_ms = drawing->first_ms + (int64_t)at * drawing->step_ms;
        struct curve_point point = {line->name,
                                    {from_ms, from_ms + drawing->step_ms},
                                    {NAN, NAN, NAN, NAN, NAN, NAN},
                                    {NAN, NAN, NAN, NAN, NAN, NAN}};
        bool is_covered = false;
        for (guint s = 0; s < line->strands->len; s++) {
            const struct strand *strand = line->strands->pdata[s],
                                *whole = drawing->plan->by == CURVES_BY_COMMAND
                                             ? strand_of(drawing, strand->node, NULL)
                                             : strand;
            double weight = whole->cells[at].weight;
            is_covered |= weight > 0;
            for (int i = 0; weight > 0 && i < CURVE_FIGURES; i++) {
                if (!(strand->known >> i & 1))
                    continue;
                double mean = strand->cells[at].sum[i] / weight;
                add_known(&point.mean[i], mean);
                /* Each of two recorders on a node has only a part of the job in its samples. */
                add_known(&point.peak[i], fmax(mean, strand->cells[at].peak[i]));
            }
        }
        if (is_covered)
            g_array_append_val(points, point);
    }
}

static struct drawing begin_drawing(const struct job *job, struct curve_plan *plan, int64_t interval_ms)
{
    int64_t least_ms = MAX(interval_ms, (plan->window.to_ms - plan->window.from_ms) / plan->most_points),
            step_ms = least_ms < SECOND_MS / 2 ? MAX(1, least_ms / 50) * 50 : round_step(least_ms),
            first_ms = time_floor(plan->window.from_ms, step_ms);
    return (struct drawing){job,
                            plan,
                            first_ms,
                            step_ms,
                            (size_t)(MAX(0, plan->window.to_ms - first_ms) / step_ms + 1),
                            g_hash_table_new_full(strand_hash, strand_equal, strand_free, NULL),
                            g_ptr_array_new()};
}

static GArray *end_drawing(struct drawing *drawing)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct curve_point));
    g_autoptr(GPtrArray) lines = find_lines(drawing);
    keep_few_lines(lines, drawing->plan);
    for (guint i = 0; i < lines->len; i++)
        add_line(points, drawing, lines->pdata[i]);
    g_hash_table_unref(drawing->strands);
    g_ptr_array_unref(drawing->in_hand);
    return points;
}

GArray *curves_of_job(struct analysis *analysis, const struct scan_plan *scan, const struct job *job,
                      struct curve_plan *plan)
{
    const struct totals *totals = &job->totals;
    bool is_sonars = job->sources & 1U << SOURCE_SONAR;
    /* Another run or job may have had the same id. */
    struct window read = {totals->start_ms - (is_sonars ? 2 * SONAR_INTERVAL_MS : 1),
                          totals->end_ms + (is_sonars ? SONAR_INTERVAL_MS : 1)};
    plan->window =
        (struct window){MAX(plan->window.from_ms, totals->start_ms), MIN(plan->window.to_ms, totals->end_ms)};
    read = (struct window){MAX(read.from_ms, plan->window.from_ms - HOUR_MS),
                           MIN(read.to_ms, plan->window.to_ms + HOUR_MS)};
    /* Nine tenths of the mean interval, or one late sample would double the step. A tenth for a run, whose
     * first samples are closer. */
    int64_t interval_ms = (totals->end_ms - totals->start_ms) / (int64_t)MAX(1, totals->samples) *
                          (job->sources == 1U << SOURCE_RUN ? 1 : 9) / 10;
    struct drawing drawing = begin_drawing(job, plan, interval_ms);
    struct scan_plan own_time = *scan;
    own_time.window = &read;
    for (guint i = 0; plan->by == CURVES_BY_CARD && i < job->nodes->len; i++)
        add_cards(analysis, &drawing, g_array_index(job->nodes, struct job_node, i).node,
                  g_array_index(job->nodes, struct job_node, i).gpu_set);
    if (plan->by != CURVES_BY_CARD && plan->window.from_ms <= plan->window.to_ms)
        scan_samples(analysis, &own_time,
                     &(struct scan_visitor){&drawing, .on_reading = add_reading, .on_tracks = end_node_day});
    return end_drawing(&drawing);
}

GArray *curves_of_cards(struct analysis *analysis, const struct node *node, struct curve_plan *plan)
{
    struct drawing drawing =
        begin_drawing(NULL, plan, node->sources == 1U << SOURCE_SONAR ? SONAR_INTERVAL_MS : SECOND_MS);
    add_cards(analysis, &drawing, node, -1);
    return end_drawing(&drawing);
}
