#include "analysis/job_shares.h"

#include "base/order.h"

struct cut_job {
    struct job_key key;
    struct window time;
    struct cut_job *namesake; /* the run before with the same key */
    GArray *shares;
};

struct job_shares {
    struct split split;
    struct cut_job **by_index; /* NULL for those that need no samples */
    guint count;
    GHashTable *by_key;
};

int64_t split_first_piece(const struct split *split, struct window *rest, int64_t *length_ms)
{
    bool is_before = rest->from_ms < split->window.from_ms;
    bool is_after = rest->from_ms > split->window.to_ms;
    struct window period = period_around(split->period, MAX(0, rest->from_ms));
    int64_t end_ms = is_before  ? split->window.from_ms
                     : is_after ? rest->to_ms
                                : MIN(period.to_ms, split->window.to_ms) + 1;
    *length_ms = MIN(end_ms, rest->to_ms) - rest->from_ms;
    rest->from_ms += *length_ms;
    return is_before || is_after ? UNKNOWN : period.from_ms;
}

static void spread(const struct split *split, GArray *shares, const struct node *node, struct window time,
                   const double of[SHARE_FIGURES])
{
    time.to_ms = MAX(time.to_ms, time.from_ms + 1);
    for (struct window rest = time; rest.from_ms < rest.to_ms;) {
        int64_t length_ms = 0, period_ms = split_first_piece(split, &rest, &length_ms);
        struct job_share *share =
            shares->len > 0 ? &g_array_index(shares, struct job_share, shares->len - 1) : NULL;
        if (!share || share->period_ms != period_ms || share->node != node) {
            g_array_append_vals(shares, &(struct job_share){period_ms, node, {0}}, 1);
            share = &g_array_index(shares, struct job_share, shares->len - 1);
        }
        for (int i = 0; i < SHARE_FIGURES; i++)
            share->of[i] += of[i] * (double)length_ms / (double)(time.to_ms - time.from_ms);
    }
}

static void add_tracks(void *context, struct node *node, const GPtrArray *tracks)
{
    const struct job_shares *shares = context;
    for (guint t = 0; t < tracks->len; t++) {
        const struct track *track = tracks->pdata[t];
        struct cut_job *newest = g_hash_table_lookup(shares->by_key, &track->job);
        for (guint i = 0; newest && i < track->points->len; i++) {
            const struct point *point = &g_array_index(track->points, struct point, i);
            const struct cut_job *job = newest;
            while (job && job->time.from_ms > point->time_ms)
                job = job->namesake;
            /* The nodes of one round of Sonar's come a little apart. */
            if (!job || point->time_ms - point->span_ms > job->time.to_ms + MINUTE_MS)
                continue;
            struct window time = {point->time_ms - point->span_ms, point->time_ms - point->over_ms};
            double alive_ms = (double)(time.to_ms - time.from_ms);
            spread(&shares->split, job->shares, shares->split.is_by_node ? node : NULL, time,
                   (const double[]){point->amount[AMOUNT_CPU_MS],
                                    point->level[LEVEL_GPU_PCT] / 100 * alive_ms,
                                    point->level[LEVEL_RESIDENT_KIB] / KIB_PER_GIB * alive_ms,
                                    point->amount[AMOUNT_CPU_MJ] + point->amount[AMOUNT_GPU_MJ], alive_ms});
        }
    }
}

static bool needs_samples(struct job_list *jobs, const struct job *job, const struct split *split)
{
    /* Sonar's first sample stands for some time before it. */
    int64_t before_ms = job->sources & 1U << SOURCE_SONAR ? HOUR_MS : 0, length_ms = 0;
    struct window rest = {job->totals.start_ms - before_ms,
                          job->totals.end_ms + MIN(before_ms, SONAR_INTERVAL_MS)};
    bool is_outside = split_first_piece(split, &rest, &length_ms) == UNKNOWN,
         is_cut = rest.from_ms < rest.to_ms;
    return !split->goes_by_time && job->sources &&
           job->totals.start_ms >= catalog_thinned_before(jobs->analysis->catalog) &&
           (is_cut || (!is_outside && split->is_by_node && job->nodes->len > 1));
}

struct job_shares *job_shares_find(struct job_list *jobs, const struct scan_plan *plan,
                                   const struct split *split)
{
    struct job_shares *shares = g_new(struct job_shares, 1);
    *shares = (struct job_shares){*split, g_new0(struct cut_job *, job_list_length(jobs) + 1),
                                  job_list_length(jobs), g_hash_table_new(job_key_hash, job_key_equal)};
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < shares->count; i++) {
        g_autoptr(Job) job = job_list_get(jobs, i);
        if (!needs_samples(jobs, job, split))
            continue;
        struct cut_job *cut = shares->by_index[i] = g_new(struct cut_job, 1);
        *cut = (struct cut_job){job->key,
                                {job->totals.start_ms, job->totals.end_ms},
                                g_hash_table_lookup(shares->by_key, &job->key),
                                g_array_new(FALSE, FALSE, sizeof(struct job_share))};
        g_hash_table_add(shares->by_key, cut);
        g_array_append_val(ids, job->key.id);
    }
    ids_sort(ids);
    struct record_filter filter = *plan->filter;
    struct scan_plan of_those = *plan;
    filter.jobs = ids;
    of_those.filter = &filter;
    if (ids->len > 0)
        scan_samples(jobs->analysis, &of_those, &(struct scan_visitor){shares, .on_tracks = add_tracks});
    return shares;
}

void job_shares_free(struct job_shares *shares)
{
    if (!shares)
        return;
    for (guint i = 0; i < shares->count; i++) {
        if (shares->by_index[i])
            g_array_unref(shares->by_index[i]->shares);
        g_free(shares->by_index[i]);
    }
    g_hash_table_unref(shares->by_key);
    g_free(shares->by_index);
    g_free(shares);
}

/* A level that some samples lack was zero in them. */
static double level_times_ms(const struct totals *totals, enum level level)
{
    return totals->weight[level] > 0
               ? totals->sum[level] / fmax(totals->weight[level], totals->weight[LEVEL_CPU_PCT]) *
                     totals->covered_ms
               : NAN;
}

GArray *job_shares_of(struct job_shares *shares, guint index, const struct job *job)
{
    const struct totals *totals = &job->totals;
    double whole[SHARE_FIGURES] = {totals_amount(totals, AMOUNT_CPU_MS),
                                   level_times_ms(totals, LEVEL_GPU_PCT) / 100,
                                   level_times_ms(totals, LEVEL_RESIDENT_KIB) / KIB_PER_GIB,
                                   totals_amount(totals, AMOUNT_CPU_MJ), totals->covered_ms};
    add_known(&whole[SHARE_ENERGY_MJ], totals_amount(totals, AMOUNT_GPU_MJ));
    const struct cut_job *cut = shares->by_index[index];
    GArray *parts = cut ? g_array_ref(cut->shares) : g_array_new(FALSE, FALSE, sizeof(struct job_share));
    bool goes_by_time = parts->len == 0;
    for (guint n = 0; goes_by_time && n < (shares->split.is_by_node ? job->nodes->len : 1); n++)
        spread(&shares->split, parts,
               shares->split.is_by_node ? g_array_index(job->nodes, struct job_node, n).node : NULL,
               (struct window){totals->start_ms, totals->end_ms}, (const double[]){1, 1, 1, 1, 1});
    for (int f = 0; f < SHARE_FIGURES; f++) {
        double sum = 0;
        for (guint i = 0; i < parts->len; i++)
            sum += g_array_index(parts, struct job_share, i).of[f];
        for (guint i = 0; i < parts->len; i++) {
            double *part = &g_array_index(parts, struct job_share, i).of[f];
            *part = whole[f] * (sum > 0 ? *part / sum : 1.0 / parts->len);
        }
    }
    return parts;
}
