#include "analysis/job_cards.h"

#include "analysis/job_records.h"
#include "base/order.h"

struct card_sums {
    struct job_card card;
    double sum[CARD_MEANS], weight_ms[CARD_MEANS];
    int64_t last_ms;
    double kib_at_last;
};

struct card_walk {
    struct analysis *analysis;
    GArray *sums;
};

static struct job_card card_unknown(const struct node *node, int64_t index)
{
    struct job_card card = {
        .node = node, .index = index, .total_kib = NAN, .peak_kib = NAN, .energy_mj = NAN, .hottest_c = NAN};
    for (int i = 0; i < CARD_MEANS; i++)
        card.mean[i] = NAN;
    return card;
}

static const char *kept_text(struct analysis *analysis, const struct record_ref *record, enum metric metric)
{
    const char *text = ref_text(record, metric);
    return text ? analysis_name(analysis, text) : NULL;
}

/* Inside a job a card has another index, so that counts only for one that has no UUID. */
static struct card_sums *sums_of(struct card_walk *walk, const struct record_ref *record)
{
    const char *uuid = kept_text(walk->analysis, record, METRIC_DEVICE);
    int64_t index = MAX(0, ref_number(record, METRIC_INDEX));
    for (guint i = 0; i < walk->sums->len; i++) {
        struct card_sums *sums = &g_array_index(walk->sums, struct card_sums, i);
        if (sums->card.uuid == uuid && (uuid || sums->card.index == index))
            return sums;
    }
    struct card_sums fresh = {.card = card_unknown(record->node, index), .kib_at_last = NAN};
    fresh.card.uuid = uuid;
    fresh.card.whole_uuid = kept_text(walk->analysis, record, METRIC_WHOLE_DEVICE);
    fresh.card.model = kept_text(walk->analysis, record, METRIC_MODEL);
    return &g_array_index(g_array_append_val(walk->sums, fresh), struct card_sums, walk->sums->len - 1);
}

static bool add_use(void *context, const struct record_ref *record)
{
    struct card_sums *sums = sums_of(context, record);
    struct job_card *card = &sums->card;
    bool is_shared = ref_number(record, METRIC_IS_SHARED) > 0;
    double own_pct = ref_figure(record, METRIC_GPU_PCT_MICRO) / MICRO,
           card_pct = ref_figure(record, METRIC_CARD_PCT_MICRO) / MICRO;
    /* The finer figures are only known of the whole card, and are divided as its time is. */
    double share = own_pct == 0 || isnan(own_pct) ? own_pct
                   : !is_shared                   ? 1
                                                  : own_pct / fmax(own_pct, card_pct);
    const double figures[CARD_MEANS] = {
        [MEAN_BUSY_PCT] = own_pct,
        [MEAN_SM_PCT] = ref_figure(record, METRIC_GPU_SM_PCT_MICRO) / MICRO * share,
        [MEAN_TENSOR_PCT] = ref_figure(record, METRIC_GPU_TENSOR_PCT_MICRO) / MICRO * share,
        [MEAN_DOUBLE_PCT] = ref_figure(record, METRIC_GPU_DOUBLE_PCT_MICRO) / MICRO * share,
        [MEAN_CARD_BUSY_PCT] = card_pct,
        [MEAN_CARD_SM_PCT] = ref_figure(record, METRIC_GPU_SM_PCT_MICRO) / MICRO,
        [MEAN_CARD_WATTS] = ref_figure(record, METRIC_POWER_MW) / 1000,
        [MEAN_CARD_SENT_BYTES_S] = ref_figure(record, METRIC_PCIE_SENT_KIB_S) * 1024,
        [MEAN_CARD_RECEIVED_BYTES_S] = ref_figure(record, METRIC_PCIE_RECEIVED_KIB_S) * 1024,
    };
    double span_ms = fmax(1, ref_figure(record, METRIC_ELAPSED_MS));
    for (int i = 0; i < CARD_MEANS; i++) {
        sums->sum[i] += isnan(figures[i]) ? 0 : figures[i] * span_ms;
        sums->weight_ms[i] += isnan(figures[i]) ? 0 : span_ms;
    }
    sums->kib_at_last = record->time_ms == sums->last_ms ? sums->kib_at_last : NAN;
    sums->last_ms = record->time_ms;
    add_known(&sums->kib_at_last, ref_figure(record, METRIC_GPU_KIB));
    add_known(&card->energy_mj, ref_figure(record, METRIC_GPU_ENERGY_MJ));
    card->peak_kib = fmax(card->peak_kib, sums->kib_at_last);
    card->total_kib = fmax(card->total_kib, ref_figure(record, METRIC_MEMORY_KIB));
    card->hottest_c = fmax(card->hottest_c, ref_figure(record, METRIC_TEMPERATURE_C));
    card->is_opened |= ref_number(record, METRIC_IS_OPENED) > 0;
    card->is_given |= ref_number(record, METRIC_IS_GIVEN) > 0;
    card->has_failed |= ref_number(record, METRIC_GPU_FAILING) > 0;
    card->is_shared |= is_shared;
    card->knows_sharing |= ref_number(record, METRIC_IS_SHARED) >= 0;
    return true;
}

static struct job_card finish(const struct card_sums *sums, const struct job *job)
{
    struct job_card card = sums->card;
    double job_ms = (double)MAX(1, job->totals.end_ms - job->totals.start_ms);
    for (int i = 0; i < CARD_MEANS; i++) {
        /* The first and last samples reach beyond the job, but all of its own work was done within it. */
        if (sums->weight_ms[i] > 0)
            card.mean[i] = i < MEAN_FIRST_OF_CARD ? fmin(100, sums->sum[i] / fmin(job_ms, sums->weight_ms[i]))
                                                  : sums->sum[i] / sums->weight_ms[i];
    }
    return card;
}

/* Sonar says which cards a process had, and what it used of them all together. */
static void add_cards_by_number(GArray *cards, const struct job *job, const struct job_node *part)
{
    for (int index = 0; part->gpu_set > 0 && index < GPU_SET_SIZE; index++) {
        if (!(part->gpu_set >> index & 1))
            continue;
        struct job_card card = card_unknown(part->node, index);
        card.is_opened = true;
        if (job_card_count(job) == 1) {
            card.mean[MEAN_BUSY_PCT] = totals_average(&job->totals, LEVEL_GPU_PCT);
            card.peak_kib = totals_peak(&job->totals, LEVEL_GPU_KIB);
            card.has_failed = job->totals.gpu_failing;
        }
        g_array_append_val(cards, card);
    }
}

static gint compare_sums(gconstpointer a, gconstpointer b)
{
    const struct job_card *left = a, *right = b;
    return left->index != right->index ? ORDER(left->index, right->index)
                                       : g_strcmp0(left->uuid, right->uuid);
}

GArray *job_cards(struct analysis *analysis, const struct job *job)
{
    GArray *cards = g_array_new(FALSE, FALSE, sizeof(struct job_card));
    for (guint n = 0; n < job->nodes->len; n++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, n);
        g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct card_sums));
        job_records_walk(analysis, job, part, KIND_CARD_USE, add_use, &(struct card_walk){analysis, sums});
        g_array_sort(sums, compare_sums);
        for (guint i = 0; i < sums->len; i++)
            g_array_append_vals(
                cards, (struct job_card[]){finish(&g_array_index(sums, struct card_sums, i), job)}, 1);
        if (sums->len == 0)
            add_cards_by_number(cards, job, part);
    }
    return cards;
}
