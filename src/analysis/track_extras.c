#include "analysis/track_extras.h"

#include "model/commands.h"

#define MOST_CPUS 4096

struct sorting {
    struct tracks *tracks;
    struct analysis *analysis;
    const struct rating *rating;
    struct window window;
};

/* Of a record that is no process's, as far as it has the keys of one. */
static struct series series_of(const struct sorting *sorting, const struct record_ref *record)
{
    const char *boot_id = ref_text(record, METRIC_BOOT_ID);
    return (struct series){
        .stream = {.boot_id = analysis_name(sorting->analysis, boot_id ? boot_id : ""),
                   .recorded_by = MAX(0, ref_number(record, METRIC_RECORDED_BY))},
        .job = MAX(0, ref_number(record, METRIC_JOB)),
        .is_batch = ref_text(record, METRIC_SCHEDULER) != NULL,
        .job_birth_ms = MAX(0, ref_number(record, METRIC_JOB_BIRTH_MS)),
        .job_task = job_task_key(ref_number(record, METRIC_JOB_TASK)),
        .run_root = MAX(0, ref_number(record, METRIC_RUN_ROOT)),
        .run_birth_ms = MAX(0, ref_number(record, METRIC_RUN_BIRTH_MS)),
    };
}

/* Where a run stands for all of a job's processes, the agent's word on its cgroup goes to the run's track. */
static struct track *track_for(const struct sorting *sorting, const struct series *series)
{
    struct tracks *tracks = sorting->tracks;
    struct track wanted = {.job = job_key_of(series, tracks->node, tracks->grouping),
                           .recorded_by = series->stream.recorded_by,
                           .source = sorting->rating->piece->source};
    struct track *track = g_hash_table_lookup(tracks->by_key, &wanted);
    for (guint i = 0; track && track->points->len == 0 && i < tracks->all->len; i++) {
        struct track *other = tracks->all->pdata[i];
        if (other->points->len > 0 && job_key_equal(&other->job, &wanted.job))
            track = other;
    }
    if (track && !track->extras)
        track->extras = job_extras_new();
    return track;
}

static void add_table(const struct sorting *sorting, enum record_kind kind)
{
    const struct piece *piece = sorting->rating->piece;
    const struct precedence *precedence = sorting->rating->precedence;
    struct table *table = block_table(piece->block, kind);
    for (size_t s = 0; table && s < table->series_count; s++) {
        struct record_ref record = {sorting->tracks->node, piece->block, table, s, 0, 0};
        const struct series series = series_of(sorting, &record);
        struct track *track = track_for(sorting, &series);
        for (record.row = (size_t)table->starts[s]; track && record.row < (size_t)table->starts[s + 1];
             record.row++) {
            record.time_ms = piece->times[table->ticks[record.row]];
            if (record.time_ms < sorting->window.from_ms || record.time_ms > sorting->window.to_ms)
                continue;
            struct window stretch = {
                record.time_ms - CLAMP(ref_number(&record, METRIC_ELAPSED_MS), 1, DAY_MS), record.time_ms};
            if (kind == KIND_JOB_SAMPLE)
                node_use_add_cgroup(&track->use, &record);
            if (kind == KIND_JOB_SAMPLE && (!track->extras->scheduler || piece->source == SOURCE_RUN))
                job_extras_add_sample(track->extras, sorting->analysis, &record);
            else if (kind == KIND_CARD_USE &&
                     !(precedence && precedence_hides(precedence, piece->source, &series, stretch)))
                job_extras_add_card(track->extras, sorting->analysis, &record);
        }
    }
}

static void add_cpu_list(struct cursor list, uint64_t cpus[MOST_CPUS / 64])
{
    for (int64_t first = 0, last = 0; cursor_natural(&list, &first); cursor_char(&list, ',')) {
        if (!cursor_char(&list, '-') || !cursor_natural(&list, &last))
            last = first;
        for (int64_t cpu = first; cpu <= MIN(last, MOST_CPUS - 1); cpu++)
            cpus[cpu / 64] |= UINT64_C(1) << cpu % 64;
    }
}

/* Ranks are each bound to their own cores, and a launcher or shell beside them to none. */
static void add_affinity(const struct sorting *sorting)
{
    const struct piece *piece = sorting->rating->piece;
    const int64_t *lists = block_column(piece->block, piece->table, METRIC_ALLOWED_CPU_LIST),
                  *counts = block_column(piece->block, piece->table, METRIC_ALLOWED_CPUS);
    g_autoptr(GHashTable) sets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (const struct series *series = piece->series; counts && series < piece->series + piece->series_count;
         series++) {
        size_t row = series->end_row;
        while (row > series->first_row && (counts[row - 1] < 0 || !(piece->uses[row - 1].flags & ROW_COUNTS)))
            row--;
        struct track wanted = {.job = job_key_of(series, sorting->tracks->node, sorting->tracks->grouping),
                               .recorded_by = series->stream.recorded_by,
                               .source = piece->source};
        struct track *track =
            series->is_wanted && row > series->first_row && !is_session_command(series->command)
                ? g_hash_table_lookup(sorting->tracks->by_key, &wanted)
                : NULL;
        if (!track)
            continue;
        uint64_t *cpus = g_hash_table_lookup(sets, track);
        if (!cpus)
            g_hash_table_insert(sets, track, cpus = g_new0(uint64_t, MOST_CPUS / 64));
        const char *list = column_text(piece->block, lists, row - 1);
        add_cpu_list(cursor_of(list ? list : ""), cpus);
        int64_t count = 0;
        for (int i = 0; i < MOST_CPUS / 64; i++)
            count += __builtin_popcountll(cpus[i]);
        track->use.of[USE_ALLOWED_CPUS] =
            fmax(track->use.of[USE_ALLOWED_CPUS], (double)MAX(count, counts[row - 1]));
    }
}

static void add_load(const struct sorting *sorting)
{
    const struct piece *piece = sorting->rating->piece;
    struct table *table = block_table(piece->block, KIND_NODE_SAMPLE);
    const int64_t *loads =
        table && table->series_count == 1 ? block_column(piece->block, table, METRIC_LOAD1_MICRO) : NULL;
    for (guint t = 0; loads && t < sorting->tracks->all->len; t++) {
        struct track *track = sorting->tracks->all->pdata[t];
        guint count = track->source == piece->source ? track->points->len : 0;
        for (size_t row = table->row_count; count > 0 && row-- > 0;) {
            int64_t time_ms = piece->times[table->ticks[row]];
            while (count > 0 && g_array_index(track->points, struct point, count - 1).time_ms > time_ms)
                count--;
            if (count > 0 && g_array_index(track->points, struct point, count - 1).time_ms == time_ms &&
                loads[row] >= 0) {
                /* In hundredths, as the kernel has it. */
                add_known(&track->use.of[USE_LOAD_SUM], floor((double)loads[row] / 10000));
                add_known(&track->use.of[USE_LOAD_SAMPLES], 1);
            }
        }
    }
}

void tracks_add_extras(struct tracks *tracks, struct analysis *analysis, const struct rating *rating)
{
    const struct sorting sorting = {
        tracks, analysis, rating, {MAX(rating->window.from_ms, rating->part.from_ms), rating->part.to_ms}};
    add_table(&sorting, KIND_JOB_SAMPLE);
    add_table(&sorting, KIND_CARD_USE);
    if (rating->piece->table)
        add_affinity(&sorting);
    add_load(&sorting);
}
