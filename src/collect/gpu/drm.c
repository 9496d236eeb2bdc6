#include "collect/gpu/drm.h"

#include "base/text.h"
#include "base/times.h"
#include "collect/process_reading.h"
#include "model/metric.h"

#include <inttypes.h>
#include <math.h>

int64_t drm_number(const struct drm *drm, const char *directory, const char *name, int64_t divisor)
{
    int64_t number = sysroot_number_in(drm->root, directory, name);
    return number == UNKNOWN ? UNKNOWN : number / divisor;
}

void drm_text(const struct drm *drm, const char *directory, const char *name, char text[CARD_TEXT_BYTES])
{
    struct cursor whole = sysroot_text_in(drm->root, directory, name), line = cursor_until(&whole, '\n');
    if (!cursor_done(line))
        g_snprintf(text, CARD_TEXT_BYTES, "%.*s", (int)cursor_left(line), line.at);
}

static void copy_value(struct cursor text, const char *key, char value[CARD_TEXT_BYTES])
{
    while (!cursor_done(text)) {
        struct cursor line = cursor_until(&text, '\n');
        if (!cursor_literal(&line, key))
            continue;
        cursor_skip_blanks(&line);
        g_snprintf(value, CARD_TEXT_BYTES, "%.*s", (int)cursor_left(line), line.at);
    }
}

static gint compare_addresses(gconstpointer left, gconstpointer right)
{
    return strcmp(((const struct drm_card *)left)->fixed.bus_address,
                  ((const struct drm_card *)right)->fixed.bus_address);
}

static void card_clear(gpointer card)
{
    g_free(((struct drm_card *)card)->directory);
    g_free(((struct drm_card *)card)->hwmon);
}

static GArray *find_cards(struct sysroot *root, const char *drivers)
{
    GArray *cards = g_array_new(FALSE, FALSE, sizeof(struct drm_card));
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_set_clear_func(cards, card_clear);
    sysroot_list_numbers(root->fd, "sys/class/drm", "card", numbers);
    for (guint i = 0; i < numbers->len; i++) {
        g_autofree char *directory =
            g_strdup_printf("sys/class/drm/card%" PRId64 "/device", g_array_index(numbers, int64_t, i));
        struct drm_card card = {.fixed = card_blank(), .energy_uj = UNKNOWN};
        struct cursor facts = sysroot_text_in(root, directory, "uevent");
        copy_value(facts, "DRIVER=", card.fixed.driver);
        copy_value(facts, "PCI_SLOT_NAME=", card.fixed.bus_address);
        copy_value(facts, "PCI_ID=", card.fixed.model);
        if (!*card.fixed.driver || !*card.fixed.bus_address || !words_contain(drivers, card.fixed.driver))
            continue;
        /* A card without a serial number is known by its place. */
        g_snprintf(card.fixed.uuid, CARD_TEXT_BYTES, "PCI-%.40s", card.fixed.bus_address);
        card.directory = g_steal_pointer(&directory);
        g_array_append_val(cards, card);
    }
    g_array_sort(cards, compare_addresses);
    return cards;
}

bool drm_is_present(struct sysroot *root, const char *drivers)
{
    g_autoptr(GArray) cards = find_cards(root, drivers);
    return cards->len > 0;
}

static GHashTable *engines_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* Beside the card's own, i915 may have one for each tile, with only that tile's energy. */
static char *find_hwmon(struct sysroot *root, const char *directory)
{
    g_autofree char *monitors = g_build_filename(directory, "hwmon", NULL);
    g_autoptr(GPtrArray) found = sysroot_list_directories(root->fd, monitors);
    for (guint i = 0; i < found->len; i++) {
        struct cursor name = sysroot_text_in(root, found->pdata[i], "name");
        if (!cursor_literal(&name, "i915_gt"))
            return g_strdup(found->pdata[i]);
    }
    return NULL;
}

struct drm *drm_open(struct sysroot *root, const char *drivers)
{
    struct drm *drm = g_new(struct drm, 1);
    *drm = (struct drm){root, find_cards(root, drivers), engines_new(), 0};
    for (guint i = 0; i < drm->cards->len; i++) {
        struct drm_card *card = &g_array_index(drm->cards, struct drm_card, i);
        card->hwmon = find_hwmon(root, card->directory);
    }
    return drm;
}

struct engine {
    int64_t busy;
    int64_t clock; /* in the same unit */
};

struct client_reading {
    const struct drm *drm;
    GHashTable *engines;
    const char *name; /* of the card and the client */
    struct cursor fdinfo;
    int64_t now_ns;
};

static int64_t number_after(struct cursor fdinfo, const char *prefix, struct cursor name)
{
    g_autofree char *key = g_strdup_printf("%s%.*s:", prefix, (int)cursor_left(name), name.at);
    return keyed_number(fdinfo, key);
}

/* How busy the client kept one kind of engine since the report before, or UNKNOWN. */
static int64_t engine_pct_micro(const struct client_reading *client, struct cursor name, struct engine now)
{
    char *key = g_strdup_printf("%s %.*s", client->name, (int)cursor_left(name), name.at);
    const struct engine *before = g_hash_table_lookup(client->drm->engines, key);
    /* The kernel's document lets a counter fall for a while. */
    now.busy = before ? MAX(now.busy, before->busy) : now.busy;
    g_hash_table_insert(client->engines, key, memcpy(g_new(struct engine, 1), &now, sizeof now));
    if (!before || now.clock <= before->clock)
        return UNKNOWN;
    double capacity = (double)MAX(1, number_after(client->fdinfo, "drm-engine-capacity-", name));
    return llround(
               fmin(1, (double)(now.busy - before->busy) / (double)(now.clock - before->clock) / capacity) *
               10000) *
           (MICRO / 100);
}

static int64_t kib_of(struct cursor value)
{
    int64_t number = 0;
    cursor_natural(&value, &number);
    cursor_skip_blanks(&value);
    return cursor_equals(value, "MiB")   ? MIN(number, INT32_MAX) * 1024
           : cursor_equals(value, "KiB") ? MIN(number, INT64_C(1) << 41)
                                         : MIN(number, INT64_C(1) << 51) / 1024;
}

/* Its use is that of its busiest engine. Only the card's own memory counts, since the host's is in the
 * process's. */
static void read_client(const struct client_reading *client, struct card_client *sum)
{
    int64_t work = UNKNOWN, resident_kib = UNKNOWN, old_kib = UNKNOWN;
    for (struct cursor text = client->fdinfo; !cursor_done(text);) {
        struct cursor value = cursor_until(&text, '\n'), key = cursor_until(&value, ':');
        int64_t busy = 0, pct = UNKNOWN;
        cursor_skip_blanks(&value);
        if (cursor_literal(&key, "drm-resident-vram") || cursor_literal(&key, "drm-resident-local"))
            resident_kib = MAX(0, resident_kib) + kib_of(value);
        else if (cursor_equals(key, "drm-memory-vram"))
            old_kib = kib_of(value);
        else if (cursor_literal(&key, "drm-engine-capacity-") || !cursor_natural(&value, &busy))
            continue;
        else if (cursor_literal(&key, "drm-engine-"))
            pct = engine_pct_micro(client, key, (struct engine){busy, client->now_ns});
        else if (cursor_literal(&key, "drm-cycles-") &&
                 number_after(client->fdinfo, "drm-total-cycles-", key) != UNKNOWN)
            pct = engine_pct_micro(
                client, key, (struct engine){busy, number_after(client->fdinfo, "drm-total-cycles-", key)});
        work = MAX(work, pct);
    }
    resident_kib = resident_kib == UNKNOWN ? old_kib : resident_kib;
    sum->is_present = true;
    sum->kib = resident_kib == UNKNOWN ? sum->kib : MAX(0, sum->kib) + resident_kib;
    sum->work = work == UNKNOWN ? sum->work : MAX(0, sum->work) + work;
}

static void report_clients(struct drm *drm, struct card_descriptors descriptors, struct gpu_report *report)
{
    g_autoptr(GHashTable) counted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTable *engines = engines_new();
    for (const struct card_descriptor *open = descriptors.all; open < descriptors.all + descriptors.count;
         open++) {
        char path[32], address[CARD_TEXT_BYTES] = "";
        struct cursor fdinfo;
        g_snprintf(path, sizeof path, "fdinfo/%d", open->fd);
        if (!process_read_file(drm->root, open->pid, path, &fdinfo))
            continue;
        copy_value(fdinfo, "drm-pdev:", address);
        /* A client's descriptor may have been duplicated or inherited. */
        char *name = g_strdup_printf("%s %" PRId64, address, keyed_number(fdinfo, "drm-client-id:"));
        bool is_new = g_hash_table_add(counted, name);
        struct client_reading client = {drm, engines, name, fdinfo,
                                        MAX(0, sysroot_uptime_us(drm->root)) * 1000};
        for (guint i = 0; is_new && i < drm->cards->len; i++)
            if (strcmp(g_array_index(drm->cards, struct drm_card, i).fixed.bus_address, address) == 0)
                read_client(&client, card_client_of(report->clients, i, open->pid));
    }
    g_hash_table_unref(drm->engines);
    drm->engines = engines;
}

static void report_power(const struct drm *drm, struct drm_card *card, int64_t span_ms, int64_t *figures)
{
    int64_t earlier_uj = card->energy_uj;
    card->energy_uj = drm_number(drm, card->hwmon, "energy1_input", 1);
    /* Some of xe's cards measure only their package. */
    if (card->energy_uj == UNKNOWN)
        card->energy_uj = drm_number(drm, card->hwmon, "energy2_input", 1);
    figures[CARD_POWER_MW] = mean_take(&card->power_mw, 1);
    if (span_ms > 0 && earlier_uj != UNKNOWN && card->energy_uj >= earlier_uj) {
        figures[CARD_ENERGY_MJ] = (card->energy_uj - earlier_uj) / 1000;
        figures[CARD_POWER_MW] = (card->energy_uj - earlier_uj) / span_ms;
    } else if (span_ms > 0 && figures[CARD_POWER_MW] != UNKNOWN) {
        figures[CARD_ENERGY_MJ] = MIN(figures[CARD_POWER_MW], INT32_MAX) * span_ms / SECOND_MS;
    }
}

void drm_report(struct drm *drm, struct card_descriptors descriptors, struct gpu_report *report)
{
    int64_t span_ms = drm->reported_ms ? time_monotonic() - drm->reported_ms : 0;
    drm->reported_ms = time_monotonic();
    for (guint i = 0; i < drm->cards->len; i++) {
        struct drm_card *card = &g_array_index(drm->cards, struct drm_card, i);
        struct card now = card->fixed;
        now.is_failing = cursor_done(sysroot_text_in(drm->root, card->directory, "uevent"));
        now.figures[CARD_BUSY_PCT_MICRO] = mean_take(&card->busy_pct, MICRO);
        report_power(drm, card, span_ms, now.figures);
        g_array_append_val(report->cards, now);
    }
    report_clients(drm, descriptors, report);
}
