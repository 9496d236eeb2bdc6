#include "render/job_parts.h"

#include "analysis/job_details.h"

#include "base/text.h"
#include "render/phrases.h"

#include <inttypes.h>

enum {
    LISTED_CARDS = 4,
    LISTED_INTERFACES = 3,
    NOTICEABLE_BYTES = 1 << 20,
    NOTICEABLE_SCRATCH_PCT = 50,
};

static void append_gpu_totals(GString *out, const struct job *job)
{
    const struct totals *totals = &job->totals;
    struct phrases line = {out, "GPU", 0};
    if (job_card_count(job) > 0)
        phrases_add(&line, "", "%u card%s", job_card_count(job), text_plural(job_card_count(job)));
    if (isnan(totals_average(totals, LEVEL_GPU_PCT)))
        phrases_add(&line, ";", "use unknown");
    else
        phrases_add(&line, ";", "%.0f%% on average, %.0f%% at peak", totals_average(totals, LEVEL_GPU_PCT),
                    totals_peak(totals, LEVEL_GPU_PCT));
    if (!isnan(totals_peak(totals, LEVEL_GPU_KIB)))
        phrases_add(&line, ";", "%s of memory at peak",
                    size_text(totals_peak(totals, LEVEL_GPU_KIB) * 1024).text);
    phrases_end(&line);
}

static void add_sm_activity(struct phrases *line, const char *joiner, double pct)
{
    phrases_add(line, joiner, "SM activity %.*f%%", pct > 0 && pct < 9.95, pct);
}

static void add_own_use(struct phrases *line, const struct job *job, const struct job_card *card)
{
    const struct card_means means = job_card_means(card, job);
    const double *mean = means.of;
    if (isnan(card->peak_kib))
        phrases_add(line, "", "memory unknown");
    else if (isnan(card->total_kib))
        phrases_add(line, "", "%s at peak", size_text(card->peak_kib * 1024).text);
    else
        phrases_add(line, "", "%s of %s at peak", size_text(card->peak_kib * 1024).text,
                    size_text(card->total_kib * 1024).text);
    if (isnan(mean[MEAN_BUSY_PCT])) {
        phrases_add(line, ";",
                    card->whole_uuid ? "a slice does not tell how busy it is" : "its own use is unknown");
        return;
    }
    phrases_add(line, ";", "%.0f%% busy", mean[MEAN_BUSY_PCT]);
    if (isnan(mean[MEAN_SM_PCT]))
        phrases_add(line, ";", "the card gave no SM figures");
    else
        add_sm_activity(line, ";", mean[MEAN_SM_PCT]);
    if (!isnan(mean[MEAN_TENSOR_PCT]))
        phrases_add(line, ",", "tensor %.0f%%", mean[MEAN_TENSOR_PCT]);
    if (!isnan(mean[MEAN_DOUBLE_PCT]))
        phrases_add(line, ",", "double %.0f%%", mean[MEAN_DOUBLE_PCT]);
}

static void add_whole_card(struct phrases *line, const struct job *job, const struct job_card *card)
{
    const struct card_means means = job_card_means(card, job);
    const double *mean = means.of;
    const char *joiner = ":";
    bool is_other_than_own = card->flags & CARD_IS_SHARED || isnan(mean[MEAN_BUSY_PCT]);
    if (is_other_than_own && !card->whole_uuid)
        phrases_add(line, "", card->flags & CARD_IS_SHARED ? "whole card, which it shared" : "whole card");
    if (is_other_than_own && !isnan(mean[MEAN_CARD_BUSY_PCT])) {
        phrases_add(line, joiner, "%.0f%% busy", mean[MEAN_CARD_BUSY_PCT]);
        joiner = ",";
    }
    if (is_other_than_own && !isnan(mean[MEAN_CARD_SM_PCT]))
        add_sm_activity(line, joiner, mean[MEAN_CARD_SM_PCT]);
    if (!isnan(mean[MEAN_CARD_WATTS])) {
        phrases_add(line, joiner, "%.0f W", mean[MEAN_CARD_WATTS]);
        joiner = ",";
    }
    if (!isnan(card->hottest_c)) {
        phrases_add(line, joiner, "%.0f C at most", card->hottest_c);
        joiner = ",";
    }
    if (!isnan(mean[MEAN_CARD_RECEIVED_BYTES_S] + mean[MEAN_CARD_SENT_BYTES_S]))
        phrases_add(line, joiner, "PCIe %s/s in and %s/s out",
                    size_text(mean[MEAN_CARD_RECEIVED_BYTES_S]).text,
                    size_text(mean[MEAN_CARD_SENT_BYTES_S]).text);
}

static void append_card(GString *out, const struct job *job, const struct job_card *card)
{
    g_autofree char *label =
        g_strdup_printf("%s %" PRId64, card->whole_uuid ? "Slice" : "Card", MIN(card->index, 99));
    struct phrases line = {out, label, 0};
    phrases_add(&line, "", "%s", card->model ? card->model : "GPU");
    if (job->nodes->len > 1)
        phrases_add(&line, "", "on %s", card->node->short_name);
    if (card->flags & CARD_HAS_FAILED)
        phrases_add(&line, ";", "it failed while the job had it");
    if (!(card->flags & CARD_IS_OPENED))
        phrases_add(&line, ";", "given to the job, and never opened");
    phrases_end(&line);
    if (!(card->flags & CARD_IS_OPENED))
        return;
    add_own_use(&line, job, card);
    phrases_end(&line);
    add_whole_card(&line, job, card);
    phrases_end(&line);
}

static void append_gpus(GString *out, const struct job_report *report)
{
    g_autoptr(GArray) cards = job_cards(report->job);
    /* Of Sonar's cards there is nothing more to say. */
    guint count = report->job->sources == 1U << SOURCE_SONAR ? 0 : cards->len;
    if (totals_use_gpus(&report->job->totals) && count != 1)
        append_gpu_totals(out, report->job);
    for (guint i = 0; i < MIN(count, LISTED_CARDS); i++)
        append_card(out, report->job, &g_array_index(cards, struct job_card, i));
    struct phrases line = {out, "GPU", 0};
    if (report->evidence.gpu_failure) {
        phrases_add(&line, "", count > 0 ? "partly unknown" : "unknown");
        phrases_add(&line, ":", "%s", report->evidence.gpu_failure);
        phrases_end(&line);
    }
    if (count > LISTED_CARDS)
        g_string_append_printf(out, REPORT_LABEL "and %u more, which --json lists\n", "",
                               count - LISTED_CARDS);
}

static void append_io(GString *out, const struct totals *totals)
{
    g_string_append_printf(out, REPORT_LABEL, "I/O");
    if (isnan(totals_amount(totals, AMOUNT_READ_BYTES)))
        g_string_append(out, "unknown\n");
    else
        g_string_append_printf(out, "%s read from storage, %s written\n",
                               size_text(totals->amount[AMOUNT_READ_BYTES]).text,
                               size_text(totals->amount[AMOUNT_WRITTEN_BYTES]).text);
}

static void add_interface(struct phrases *line, const GArray *links, const struct job_link *busiest)
{
    double bytes = 0;
    guint others = 0;
    for (guint i = 0; i < links->len; i++) {
        const struct job_link *link = &g_array_index(links, struct job_link, i);
        bytes += link->interface == busiest->interface ? link->sent_bytes + link->received_bytes : 0;
        others += link->interface == busiest->interface && link != busiest;
    }
    if (bytes < NOTICEABLE_BYTES)
        return;
    phrases_add(line, "", "%s over %s%s", size_text(bytes).text,
                *busiest->interface ? busiest->interface : "an unknown interface",
                !busiest->network                           ? ""
                : strcmp(busiest->network, FLOW_IPOIB) == 0 ? " (IP over InfiniBand)"
                                                            : " (Ethernet)");
    phrases_add(line, ",", "with %s",
                busiest->peer_host ? node_day_of(busiest->peer_host, 0).node : busiest->peer);
    if (others > 0)
        phrases_add(line, "", "and %u more", others);
    phrases_end(line);
}

static void append_network(GString *out, const struct job_report *report)
{
    const struct totals *totals = &report->job->totals;
    const double sent = totals->amount[AMOUNT_SENT_BYTES], received = totals->amount[AMOUNT_RECEIVED_BYTES];
    struct phrases line = {out, "Network", 0};
    if (sent + received > 0)
        phrases_add(&line, "", "%s%s sent and %s received over TCP",
                    report->evidence.has_all_tcp ? "" : "at least ", size_text(sent).text,
                    size_text(received).text);
    if (totals->uses_verbs)
        phrases_add(&line, ";", "it uses verbs, whose bytes only ports count");
    else if (totals->known & KNOWN_VERBS && sent + received >= NOTICEABLE_BYTES)
        phrases_add(&line, ";", "it uses no verbs");
    phrases_end(&line);
    g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < report->links->len && g_hash_table_size(shown) < LISTED_INTERFACES; i++) {
        const struct job_link *link = &g_array_index(report->links, struct job_link, i);
        if (g_hash_table_add(shown, (gpointer)link->interface))
            add_interface(&line, report->links, link);
    }
}

static void add_energy(struct phrases *line, double mj, const char *whose)
{
    const double joules_per_wh = 3600, joules = mj / 1000, wh = joules / joules_per_wh;
    if (wh >= 1000)
        phrases_add(line, ",", "%.1f kWh %s", wh / 1000, whose);
    else if (wh >= 1)
        phrases_add(line, ",", "%.1f Wh %s", wh, whose);
    else if (joules > 0)
        phrases_add(line, ",", "%.*f J %s", joules < 10, joules, whose);
}

static void append_energy(GString *out, const struct totals *totals)
{
    struct phrases line = {out, "Energy", 0};
    add_energy(&line, totals->amount[AMOUNT_CPU_MJ], "as its share of CPUs and memory");
    add_energy(&line, totals->amount[AMOUNT_GPU_MJ], "as its share of cards");
    phrases_end(&line);
}

static void append_whole_nodes(GString *out, const struct job_report *report)
{
    bool is_one = report->job->nodes->len == 1, is_first = true;
    struct phrases line = {out, is_one ? "Node" : "Nodes", 0};
    for (guint i = 0; i < report->flows->len; i++) {
        const struct job_flow *flow = &g_array_index(report->flows, struct job_flow, i);
        const double *of = flow->of, bytes = of[FLOW_RECEIVED_BYTES] + of[FLOW_SENT_BYTES];
        bool is_busy = bytes >= fmax(NOTICEABLE_BYTES,
                                     (double)(report->job->totals.end_ms - report->job->totals.start_ms) /
                                         SECOND_MS * NOTICEABLE_BYTES);
        if (!is_busy && !(of[FLOW_USED_KIB] / of[FLOW_SIZE_KIB] * 100 >= NOTICEABLE_SCRATCH_PCT))
            continue;
        if (is_first)
            phrases_add(&line, "", "whole node%s, other jobs included", is_one ? "" : "s");
        bool is_storage = words_contain(FLOW_DISK " " FLOW_NFS " " FLOW_LUSTRE, flow->class);
        if (is_busy)
            phrases_add(&line, is_first ? ":" : ";", "%s %s %s, %s %s", flow->device,
                        size_text(of[FLOW_RECEIVED_BYTES]).text, is_storage ? "read" : "in",
                        size_text(of[FLOW_SENT_BYTES]).text, is_storage ? "written" : "out");
        else
            phrases_add(&line, is_first ? ":" : ";", "%s up to %.0f%% full", flow->device,
                        of[FLOW_USED_KIB] / of[FLOW_SIZE_KIB] * 100);
        is_first = false;
    }
    phrases_end(&line);
}

void job_devices_append_text(GString *out, const struct job_report *report)
{
    append_gpus(out, report);
    append_io(out, &report->job->totals);
    append_network(out, report);
    append_energy(out, &report->job->totals);
    append_whole_nodes(out, report);
}
