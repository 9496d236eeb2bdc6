/* How a job used its cards. */
#include "analysis/job_details.h"
#include "analysis/job_facts.h"

#define IDLE_CARD_PCT 0.5

/* A card that could not be read for much of the time, or failed, tells nothing of the job. */
static bool knows_use(struct job_facts *facts)
{
    const struct totals *totals = &facts->job->totals;
    return !totals->gpu_failing && totals->weight[LEVEL_GPU_PCT] > 0 &&
           totals->weight[LEVEL_GPU_PCT] >= totals->weight[LEVEL_CPU_PCT] * 0.8 &&
           !isnan(job_fact(facts, FACT_IDLE_NODES));
}

static void weigh_each(struct job_facts *facts, const GArray *cards)
{
    const struct totals *totals = &facts->job->totals;
    double *of = facts->of, idle = 0, least_pct = NAN, most_pct = NAN, sums[CARD_MEANS] = {0}, working = 0;
    of[FACT_SHARES_CARD] = false;
    for (guint i = 0; i < cards->len; i++) {
        const struct job_card *card = &g_array_index(cards, struct job_card, i);
        double pct = job_card_mean(card, MEAN_BUSY_PCT, totals->end_ms - totals->start_ms);
        of[FACT_CARD_NEED_KIB] = fmax(of[FACT_CARD_NEED_KIB], card->peak_kib);
        of[FACT_CARD_KIB] = fmin(of[FACT_CARD_KIB], card->total_kib);
        of[FACT_SHARES_CARD] = of[FACT_SHARES_CARD] > 0 || card->flags & CARD_IS_SHARED;
        facts->card_model = facts->card_model ? facts->card_model : card->model;
        idle += isnan(pct) ? NAN : (double)(pct < IDLE_CARD_PCT);
        if (!(pct >= IDLE_CARD_PCT))
            continue;
        working++;
        least_pct = fmin(least_pct, pct);
        most_pct = fmax(most_pct, pct);
        for (enum card_mean mean = 0; mean < CARD_MEANS; mean++)
            sums[mean] += job_card_mean(card, mean, totals->end_ms - totals->start_ms);
    }
    double unopened =
        facts->job->totals.gpu_set == GPU_SET_UNNAMED ? NAN : fmax(0, of[FACT_GPUS] - cards->len);
    of[FACT_IDLE_GPUS] = isnan(idle) && unopened > 0 ? unopened : idle + unopened;
    of[FACT_CARD_BALANCE] = working > 1 ? least_pct / most_pct * 100 : NAN;
    of[FACT_CARD_BUSY_PCT] = working > 0 ? sums[MEAN_BUSY_PCT] / working : NAN;
    of[FACT_CARD_SM_PCT] = working > 0 ? sums[MEAN_SM_PCT] / working : NAN;
    of[FACT_CARD_DOUBLE_PCT] = working > 0 ? sums[MEAN_DOUBLE_PCT] / working : NAN;
    /* PCIe is only known of the whole card. */
    of[FACT_CARD_PCIE_BYTES_S] =
        working > 0 && of[FACT_SHARES_CARD] == 0
            ? (sums[MEAN_CARD_SENT_BYTES_S] + sums[MEAN_CARD_RECEIVED_BYTES_S]) / working
            : NAN;
}

void facts_of_cards(struct job_facts *facts)
{
    const struct totals *totals = &facts->job->totals;
    double *of = facts->of;
    if (!(of[FACT_GPUS] > 0))
        return;
    g_autoptr(GArray) cards = job_cards(facts->job);
    weigh_each(facts, cards);
    facts->card_model = facts->card_model ? facts->card_model : facts->capacity.card_model;
    if (isnan(of[FACT_CARD_KIB]) && facts->capacity.cards > 0 && facts->capacity.gpu_memory_gib > 0)
        of[FACT_CARD_KIB] = facts->capacity.gpu_memory_gib * KIB_PER_GIB / facts->capacity.cards;
    if (isnan(of[FACT_CARD_NEED_KIB]) && cards->len > 0)
        of[FACT_CARD_NEED_KIB] = totals_peak(totals, LEVEL_GPU_KIB) / cards->len;
    of[FACT_CARD_STEADY_PCT] =
        totals_average(totals, LEVEL_GPU_KIB) / totals_peak(totals, LEVEL_GPU_KIB) * 100;
    if (!knows_use(facts)) {
        of[FACT_IDLE_GPUS] = NAN;
        return;
    }
    of[FACT_GPU_EFFICIENCY] = totals_average(totals, LEVEL_GPU_PCT) / of[FACT_GPUS];
    of[FACT_WASTED_GPU_HOURS] =
        fmax(0, 1 - of[FACT_GPU_EFFICIENCY] / 100) * of[FACT_GPUS] * of[FACT_RUN_MS] / HOUR_MS;
    of[FACT_GPU_IDLE_MS] = (double)facts->job->trends.gpu_idle_ms;
}
