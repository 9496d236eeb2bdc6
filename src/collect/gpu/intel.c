#include "collect/gpu/drm.h"

#include "model/metric.h"

#define DRIVERS "i915 xe"

static bool is_present(struct sysroot *root, const char *unused)
{
    (void)unused;
    return drm_is_present(root, DRIVERS);
}

static void *open_cards(struct sysroot *root, const char *unused, GError **error)
{
    (void)unused;
    (void)error;
    return drm_open(root, DRIVERS);
}

static void report_cards(void *state, struct card_descriptors descriptors, struct gpu_report *report)
{
    struct drm *drm = state;
    drm_report(drm, descriptors, report);
    for (guint i = 0; i < drm->cards->len; i++) {
        const struct drm_card *card = &g_array_index(drm->cards, struct drm_card, i);
        int64_t *figures = g_array_index(report->cards, struct card, i).figures;
        g_autofree char *above = g_path_get_dirname(card->directory);
        bool is_xe = strcmp(card->fixed.driver, "xe") == 0;
        figures[CARD_CLOCK_MHZ] = is_xe ? drm_number(drm, card->directory, "tile0/gt0/freq0/act_freq", 1)
                                        : drm_number(drm, above, "gt_act_freq_mhz", 1);
        figures[CARD_TEMPERATURE_C] =
            drm_number(drm, card->hwmon, is_xe ? "temp2_input" : "temp1_input", 1000);
        /* The card's limit, or else its package's. One that is turned off reads 0. */
        int64_t limit_mw = drm_number(drm, card->hwmon, "power1_max", 1000);
        limit_mw = limit_mw > 0 ? limit_mw : drm_number(drm, card->hwmon, "power2_max", 1000);
        figures[CARD_POWER_LIMIT_MW] = limit_mw > 0 ? limit_mw : UNKNOWN;
    }
    /* sysfs tells neither how busy a card is nor how full, so those are the sums of the clients that we know.
     */
    for (guint i = 0; i < report->clients->len; i++) {
        const struct card_client *client = &g_array_index(report->clients, struct card_client, i);
        int64_t *figures = g_array_index(report->cards, struct card, client->card).figures;
        if (client->work != UNKNOWN)
            figures[CARD_BUSY_PCT_MICRO] =
                MIN(MAX(0, figures[CARD_BUSY_PCT_MICRO]) + client->work, 100 * MICRO);
        if (client->kib != UNKNOWN)
            figures[CARD_USED_KIB] = MAX(0, figures[CARD_USED_KIB]) + client->kib;
    }
}

const struct gpu_vendor gpu_intel = {
    .manufacturer = "Intel",
    .reads_processes = true,
    .is_present = is_present,
    .open = open_cards,
    .report = report_cards,
};
