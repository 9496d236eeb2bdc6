#include "analysis/job_extras.h"

#include "base/order.h"

#include <math.h>

struct job_extras *job_extras_new(void)
{
    struct job_extras *extras = g_new0(struct job_extras, 1);
    for (int i = 0; i < STATED_FIGURES; i++)
        extras->stated[i] = NAN;
    extras->cards = g_array_new(FALSE, FALSE, sizeof(struct job_card));
    return extras;
}

void job_extras_free(struct job_extras *extras)
{
    if (extras)
        g_array_unref(extras->cards);
    g_free(extras);
}

struct job_card job_card_unknown(const struct node *node, int64_t index)
{
    return (struct job_card){
        .node = node, .index = index, .total_kib = NAN, .peak_kib = NAN, .energy_mj = NAN, .hottest_c = NAN};
}

double job_card_mean(const struct job_card *card, enum card_mean mean, int64_t job_ms)
{
    /* The first and last samples reach beyond the job, but all of its own work was done within it. */
    if (mean < MEAN_FIRST_OF_CARD && card->weight_ms[mean] > 0)
        return fmin(100, card->sum[mean] / fmin((double)MAX(1, job_ms), card->weight_ms[mean]));
    return card->weight_ms[mean] > 0 ? card->sum[mean] / card->weight_ms[mean] : NAN;
}

static int compare_cards(const struct job_card *left, const struct job_card *right)
{
    int order = ORDER(left->node->index, right->node->index);
    order = order ? order : ORDER(left->index, right->index);
    return order ? order : g_strcmp0(left->uuid, right->uuid);
}

/* Inside a job a card has another index, so that counts only for one that has no UUID. */
static void add_card(GArray *cards, const struct job_card *more)
{
    guint end = 0, place = 0;
    for (guint high = cards->len; end < high;) {
        guint middle = (end + high) / 2;
        if (g_array_index(cards, struct job_card, middle).node->index <= more->node->index)
            end = middle + 1;
        else
            high = middle;
    }
    for (place = end; end > 0 && g_array_index(cards, struct job_card, end - 1).node == more->node; end--) {
        struct job_card *card = &g_array_index(cards, struct job_card, end - 1);
        place -= compare_cards(card, more) > 0;
        if (card->uuid != more->uuid || (!card->uuid && card->index != more->index))
            continue;
        for (int i = 0; i < CARD_MEANS; i++) {
            card->sum[i] += more->sum[i];
            card->weight_ms[i] += more->weight_ms[i];
        }
        add_known(&card->energy_mj, more->energy_mj);
        card->peak_kib = fmax(card->peak_kib, more->peak_kib);
        card->total_kib = fmax(card->total_kib, more->total_kib);
        card->hottest_c = fmax(card->hottest_c, more->hottest_c);
        card->flags |= more->flags;
        return;
    }
    g_array_insert_vals(cards, place, more, 1);
}

void job_extras_add_card(struct job_extras *extras, struct analysis *analysis,
                         const struct record_ref *record)
{
    int64_t sharing = ref_number(record, METRIC_IS_SHARED);
    struct job_card card = {record->node,
                            MAX(0, ref_number(record, METRIC_INDEX)),
                            ref_name(analysis, record, METRIC_DEVICE),
                            ref_name(analysis, record, METRIC_WHOLE_DEVICE),
                            ref_name(analysis, record, METRIC_MODEL),
                            .flags = (ref_number(record, METRIC_IS_OPENED) > 0 ? CARD_IS_OPENED : 0) |
                                     (ref_number(record, METRIC_IS_GIVEN) > 0 ? CARD_IS_GIVEN : 0) |
                                     (sharing > 0 ? CARD_IS_SHARED : 0) |
                                     (sharing >= 0 ? CARD_KNOWS_SHARING : 0) |
                                     (ref_number(record, METRIC_GPU_FAILING) > 0 ? CARD_HAS_FAILED : 0),
                            .total_kib = ref_figure(record, METRIC_MEMORY_KIB),
                            .peak_kib = ref_figure(record, METRIC_GPU_KIB),
                            .energy_mj = ref_figure(record, METRIC_GPU_ENERGY_MJ),
                            .hottest_c = ref_figure(record, METRIC_TEMPERATURE_C)};
    double own_pct = ref_figure(record, METRIC_GPU_PCT_MICRO) / MICRO,
           card_pct = ref_figure(record, METRIC_CARD_PCT_MICRO) / MICRO;
    /* The finer figures are only known of the whole card, and are divided as its time is. */
    double share = own_pct == 0 || isnan(own_pct) ? own_pct
                   : sharing <= 0                 ? 1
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
    for (int i = 0; i < CARD_MEANS; i++) {
        card.weight_ms[i] = isnan(figures[i]) ? 0 : fmax(1, ref_figure(record, METRIC_ELAPSED_MS));
        /* Whole numbers add up alike in any order, and pack small. */
        card.sum[i] = isnan(figures[i]) ? 0 : round(figures[i] * card.weight_ms[i]);
    }
    add_card(extras->cards, &card);
}

void job_extras_add(struct job_extras *extras, const struct job_extras *more)
{
    extras->scheduler = more->scheduler ? more->scheduler : extras->scheduler;
    extras->label = more->label ? more->label : extras->label;
    extras->name = more->name ? more->name : extras->name;
    extras->partition = more->partition ? more->partition : extras->partition;
    extras->node_list = more->node_list ? more->node_list : extras->node_list;
    for (int i = 0; i < STATED_FIGURES; i++)
        extras->stated[i] = fmax(extras->stated[i], more->stated[i]);
    for (guint i = 0; more->cards && i < more->cards->len; i++)
        add_card(extras->cards, &g_array_index(more->cards, struct job_card, i));
}

void job_extras_add_sample(struct job_extras *extras, struct analysis *analysis,
                           const struct record_ref *record)
{
    job_extras_add(extras, &(struct job_extras){
                               ref_name(analysis, record, METRIC_SCHEDULER),
                               ref_name(analysis, record, METRIC_JOB_LABEL),
                               ref_name(analysis, record, METRIC_JOB_NAME),
                               ref_name(analysis, record, METRIC_PARTITION),
                               ref_name(analysis, record, METRIC_NODE_LIST),
                               {ref_figure(record, METRIC_ALLOCATED_CPUS),
                                ref_figure(record, METRIC_REQUESTED_KIB), ref_figure(record, METRIC_GPUS),
                                ref_figure(record, METRIC_TASKS), ref_figure(record, METRIC_TIME_LIMIT_MS)},
                               NULL});
}
