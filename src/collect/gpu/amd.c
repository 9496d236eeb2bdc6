#include "collect/gpu/drm.h"

#include "base/times.h"
#include "model/metric.h"

#include <inttypes.h>

#define KFD "sys/class/kfd/kfd"
/* A runtime may open every card, and take a few pages on each. */
#define LEAST_CLIENT_KIB 4096

static bool is_present(struct sysroot *root, const char *unused)
{
    (void)unused;
    return drm_is_present(root, "amdgpu");
}

static void *open_cards(struct sysroot *root, const char *unused, GError **error)
{
    (void)unused;
    (void)error;
    struct drm *drm = drm_open(root, "amdgpu");
    for (guint i = 0; i < drm->cards->len; i++) {
        struct drm_card *card = &g_array_index(drm->cards, struct drm_card, i);
        char serial[CARD_TEXT_BYTES] = "";
        drm_text(drm, card->directory, "unique_id", serial);
        if (*serial)
            g_snprintf(card->fixed.uuid, CARD_TEXT_BYTES, "GPU-%.64s", serial);
        drm_text(drm, card->directory, "product_name", card->fixed.model);
        drm_text(drm, card->directory, "vbios_version", card->fixed.firmware);
    }
    return drm;
}

/* To read a sensor would then wake it or, on later kernels, fail. */
static bool is_asleep(const struct drm *drm, const struct drm_card *card)
{
    return cursor_equals(sysroot_text_in(drm->root, card->directory, "power/runtime_status"), "suspended\n");
}

/* Its figures are of the moment, so a mean takes many. */
static void poll_cards(void *state)
{
    struct drm *drm = state;
    for (guint i = 0; i < drm->cards->len; i++) {
        struct drm_card *card = &g_array_index(drm->cards, struct drm_card, i);
        if (is_asleep(drm, card)) {
            mean_add(&card->busy_pct, 0);
            continue;
        }
        int64_t busy_pct = drm_number(drm, card->directory, "gpu_busy_percent", 1);
        int64_t power_mw = drm_number(drm, card->hwmon, "power1_average", 1000);
        power_mw = power_mw == UNKNOWN ? drm_number(drm, card->hwmon, "power1_input", 1000) : power_mw;
        if (busy_pct != UNKNOWN)
            mean_add(&card->busy_pct, (double)MIN(busy_pct, 100));
        if (power_mw != UNKNOWN)
            mean_add(&card->power_mw, (double)power_mw);
    }
}

/* The place of the card that a node of ROCm's topology is, or -1. */
static int64_t card_of_node(const struct drm *drm, const char *node)
{
    struct cursor properties = sysroot_text_in(drm->root, node, "properties");
    int64_t domain = MAX(0, keyed_number(properties, "domain ")),
            place = keyed_number(properties, "location_id ");
    /* The partitions of a card differ in the last three bits. */
    g_autofree char *slot = g_strdup_printf("%04x:%02x:%02x.", (unsigned)domain,
                                            (unsigned)(place >> 8) & 0xff, (unsigned)(place >> 3) & 0x1f);
    for (guint i = 0; place > 0 && i < drm->cards->len; i++)
        if (g_str_has_prefix(g_array_index(drm->cards, struct drm_card, i).fixed.bus_address, slot))
            return i;
    return -1;
}

/* ROCm's work goes past the engines that fdinfo counts, so of its processes only the memory is known. */
static void report_rocm_clients(const struct drm *drm, struct gpu_report *report)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sysroot_list_numbers(drm->root->fd, KFD "/proc", "", pids);
    g_autoptr(GPtrArray) nodes = sysroot_list_directories(drm->root->fd, KFD "/topology/nodes");
    /* Each partition of a card is a node. */
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct card_client));
    for (guint n = 0; pids->len > 0 && n < nodes->len; n++) {
        int64_t id = drm_number(drm, nodes->pdata[n], "gpu_id", 1),
                card = id > 0 ? card_of_node(drm, nodes->pdata[n]) : -1;
        for (guint p = 0; card >= 0 && p < pids->len; p++) {
            int64_t pid = g_array_index(pids, int64_t, p);
            g_autofree char *name = g_strdup_printf("%" PRId64 "/vram_%" PRId64, pid, id);
            int64_t kib = drm_number(drm, KFD "/proc", name, 1024);
            struct card_client *sum = kib > 0 ? card_client_of(sums, card, pid) : NULL;
            if (sum)
                sum->kib = MAX(0, sum->kib) + MIN(kib, INT64_C(1) << 41);
        }
    }
    for (guint i = 0; i < sums->len; i++) {
        const struct card_client *sum = &g_array_index(sums, struct card_client, i);
        struct card_client *client = card_client_of(report->clients, sum->card, sum->pid);
        *client = (struct card_client){sum->card, sum->pid, MAX(client->kib, sum->kib), UNKNOWN, true};
    }
}

static void report_cards(void *state, struct card_descriptors descriptors, struct gpu_report *report)
{
    struct drm *drm = state;
    poll_cards(drm);
    drm_report(drm, descriptors, report);
    report_rocm_clients(drm, report);
    for (guint i = report->clients->len; i-- > 0;) {
        const struct card_client *client = &g_array_index(report->clients, struct card_client, i);
        if (client->work <= 0 && client->kib < LEAST_CLIENT_KIB)
            g_array_remove_index(report->clients, i);
    }
    for (guint i = 0; i < drm->cards->len; i++) {
        const struct drm_card *card = &g_array_index(drm->cards, struct drm_card, i);
        int64_t *figures = g_array_index(report->cards, struct card, i).figures;
        figures[CARD_USED_KIB] = drm_number(drm, card->directory, "mem_info_vram_used", 1024);
        figures[CARD_TOTAL_KIB] = drm_number(drm, card->directory, "mem_info_vram_total", 1024);
        if (is_asleep(drm, card))
            continue;
        figures[CARD_POWER_LIMIT_MW] = drm_number(drm, card->hwmon, "power1_cap", 1000);
        figures[CARD_CLOCK_MHZ] = drm_number(drm, card->hwmon, "freq1_input", 1000000);
        figures[CARD_MEMORY_CLOCK_MHZ] = drm_number(drm, card->hwmon, "freq2_input", 1000000);
        /* Some cards have no sensor at the edge, and only one at the junction. */
        figures[CARD_TEMPERATURE_C] = drm_number(drm, card->hwmon, "temp1_input", 1000);
        if (figures[CARD_TEMPERATURE_C] == UNKNOWN)
            figures[CARD_TEMPERATURE_C] = drm_number(drm, card->hwmon, "temp2_input", 1000);
    }
}

const struct gpu_vendor gpu_amd = {
    .manufacturer = "AMD",
    .reads_processes = true,
    .poll_ms = 700,
    .is_present = is_present,
    .open = open_cards,
    .poll = poll_cards,
    .report = report_cards,
};
