#include "analysis/job_details.h"

#include "analysis/job_report.h"
#include "analysis/transfer.h"

enum part {
    HAS_RISE = 1,
    HAS_IDLE_GPU = 2,
    HAS_IO = 4,
    HAS_USES = 8,
    HAS_EXTRAS = 16
};

static int64_t parts_of(const struct job *job)
{
    const struct trends *trends = &job->trends;
    int64_t least_rise_ms = MIN(30 * MINUTE_MS, (job->totals.end_ms - job->totals.start_ms) / 2);
    bool is_rising = job->totals.samples >= 5 && trends_rise_ms(trends) >= least_rise_ms &&
                     trends->top.kib > trends->older.kib * 1.02;
    return (is_rising ? HAS_RISE : 0) | (trends->gpu_idle_ms ? HAS_IDLE_GPU : 0) |
           (trends->io_ms ? HAS_IO : 0) |
           (job->nodes->len > 1 || job_is_large(job) || job->sources != 1U << SOURCE_SONAR ? HAS_USES : 0) |
           (job->extras ? HAS_EXTRAS : 0);
}

static void transfer_card(struct transfer *transfer, const struct job *job, struct job_card *card,
                          const struct job_card *before, int64_t *node)
{
    while (transfer->out && *node + 1 < job->nodes->len &&
           g_array_index(job->nodes, struct job_node, *node).node != card->node)
        ++*node;
    int64_t flags = card->flags, is_like_before = before && before->model == card->model;
    transfer_integer(transfer, node);
    card->node =
        g_array_index(job->nodes, struct job_node, CLAMP(*node, 0, (int64_t)job->nodes->len - 1)).node;
    transfer_integer(transfer, &card->index);
    transfer_integer(transfer, &flags);
    card->flags = (unsigned)flags;
    transfer_name(transfer, &card->uuid);
    transfer_name(transfer, &card->whole_uuid);
    transfer_integer(transfer, &is_like_before);
    if (is_like_before && before)
        card->model = before->model;
    else
        transfer_name(transfer, &card->model);
    for (double *const *figure =
             (double *const[]){&card->total_kib, &card->peak_kib, &card->energy_mj, &card->hottest_c, NULL};
         *figure; figure++)
        transfer_figures(transfer, *figure, 1);
    transfer_figures(transfer, card->sum, CARD_MEANS);
    transfer_figures(transfer, card->weight_ms, CARD_MEANS);
}

static void transfer_extras(struct transfer *transfer, const struct job *job)
{
    struct job_extras *extras = job->extras;
    for (const char **const *name = (const char **const[]){&extras->scheduler, &extras->label, &extras->name,
                                                           &extras->partition, &extras->node_list, NULL};
         *name; name++)
        transfer_name(transfer, *name);
    transfer_figures(transfer, extras->stated, STATED_FIGURES);
    int64_t node = 0;
    for (guint i = 0, count = transfer_length(transfer, extras->cards); i < count; i++) {
        struct job_card *card = &g_array_index(extras->cards, struct job_card, i);
        transfer_card(transfer, job, card, i ? card - 1 : NULL, &node);
    }
}

static void transfer_details(struct transfer *transfer, struct job *job, int64_t parts)
{
    struct trends *trends = &job->trends;
    if (parts & HAS_RISE) {
        transfer_time(transfer, &trends->rise_from_ms, job->totals.end_ms);
        for (struct memory_mark *const *mark =
                 (struct memory_mark *const[]){&trends->top, &trends->older, NULL};
             *mark; mark++) {
            transfer_time(transfer, &(*mark)->time_ms, job->totals.end_ms);
            transfer_figures(transfer, &(*mark)->kib, 1);
        }
    }
    if (parts & HAS_IDLE_GPU)
        transfer_time(transfer, &trends->gpu_idle_ms, 0);
    if (parts & HAS_IO)
        transfer_time(transfer, &trends->io_ms, 0);
    for (guint i = 0; parts & HAS_USES && i < job->nodes->len; i++)
        transfer_figures(transfer, g_array_index(job->nodes, struct job_node, i).use.of, USE_FIGURES);
    if (parts & HAS_EXTRAS && job->extras)
        transfer_extras(transfer, job);
}

void job_details_put(GByteArray *out, const struct job *job)
{
    struct transfer transfer = {.out = out};
    int64_t parts = parts_of(job);
    if (parts == 0)
        return;
    transfer_integer(&transfer, &parts);
    transfer_details(&transfer, (struct job *)job, parts);
}

void job_unpack_details(struct analysis *analysis, struct job *job)
{
    if (job->has_details)
        return;
    job->has_details = true;
    struct wire *in = &job->packed_rest;
    struct transfer transfer = {NULL, in, analysis};
    int64_t parts = 0;
    if (in->at < in->end)
        transfer_integer(&transfer, &parts);
    for (guint i = 0; i < job->nodes->len; i++)
        g_array_index(job->nodes, struct job_node, i).use = node_use_unknown();
    job->extras = parts & HAS_EXTRAS ? job_extras_new() : NULL;
    transfer_details(&transfer, job, parts);
    job->trends.newer = job->trends.older;
    if (job->nodes->len == 1 && !(parts & HAS_USES)) {
        double *figures = g_array_index(job->nodes, struct job_node, 0).use.of;
        figures[USE_CPU_MS] = totals_amount(&job->totals, AMOUNT_CPU_MS);
        figures[USE_PEAK_KIB] = totals_peak(&job->totals, LEVEL_RESIDENT_KIB);
    }
    if (in->failed)
        g_clear_pointer(&job->extras, job_extras_free);
}

/* Sonar says which cards a process had, and what it used of them all together. */
static void add_cards_by_number(GArray *cards, const struct job *job, const struct job_node *part,
                                unsigned count)
{
    for (int index = 0; part->gpu_set > 0 && index < GPU_SET_SIZE; index++) {
        if (!(part->gpu_set >> index & 1))
            continue;
        struct job_card card = job_card_unknown(part->node, index);
        card.flags = CARD_IS_OPENED | (count == 1 && job->totals.gpu_failing ? CARD_HAS_FAILED : 0);
        if ((count == 1 || totals_peak(&job->totals, LEVEL_GPU_PCT) == 0) &&
            job->totals.weight[LEVEL_GPU_PCT] > 0) {
            card.sum[MEAN_BUSY_PCT] = totals_average(&job->totals, LEVEL_GPU_PCT);
            card.weight_ms[MEAN_BUSY_PCT] = 1;
        }
        card.peak_kib = count == 1 ? totals_peak(&job->totals, LEVEL_GPU_KIB) : NAN;
        g_array_append_val(cards, card);
    }
}

GArray *job_cards(const struct job *job)
{
    if (job->extras && job->extras->cards->len > 0)
        return g_array_ref(job->extras->cards);
    GArray *cards = g_array_new(FALSE, FALSE, sizeof(struct job_card));
    unsigned count = job_card_count(job);
    for (guint i = 0; i < job->nodes->len; i++)
        add_cards_by_number(cards, job, &g_array_index(job->nodes, struct job_node, i), count);
    return cards;
}

struct card_means job_card_means(const struct job_card *card, const struct job *job)
{
    struct card_means means;
    for (enum card_mean mean = 0; mean < CARD_MEANS; mean++)
        means.of[mean] = job_card_mean(card, mean, job->totals.end_ms - job->totals.start_ms);
    return means;
}
