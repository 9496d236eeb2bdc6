#include "render/job_parts.h"

#include "analysis/job_details.h"

static void put_if_known(struct json_writer *json, bool is_known, bool value)
{
    if (is_known)
        json_put_boolean(json, value);
    else
        json_put_null(json);
}

static void put_card(struct json_writer *json, const struct job *job, const struct job_card *card)
{
    const struct card_means means = job_card_means(card, job);
    const double *mean = means.of;
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"util_pct", mean[MEAN_BUSY_PCT]},
        {"sm_active_pct", mean[MEAN_SM_PCT]},
        {"tensor_active_pct", mean[MEAN_TENSOR_PCT]},
        {"double_active_pct", mean[MEAN_DOUBLE_PCT]},
        {"memory_peak_bytes", round(card->peak_kib * 1024)},
        {"memory_total_bytes", card->total_kib * 1024},
        {"energy_joules", card->energy_mj / 1000},
        {"card_util_pct", mean[MEAN_CARD_BUSY_PCT]},
        {"card_sm_active_pct", mean[MEAN_CARD_SM_PCT]},
        {"card_power_watts", mean[MEAN_CARD_WATTS]},
        {"card_temperature_peak_celsius", card->hottest_c},
        {"card_pcie_sent_bytes_per_second", round(mean[MEAN_CARD_SENT_BYTES_S])},
        {"card_pcie_received_bytes_per_second", round(mean[MEAN_CARD_RECEIVED_BYTES_S])},
    };
    json_open_object(json);
    json_put_string(json_key(json, "host"), card->node->name);
    json_put_integer(json_key(json, "index"), card->index);
    json_put_string(json_key(json, "uuid"), card->uuid);
    json_put_string(json_key(json, "slice_of"), card->whole_uuid);
    json_put_string(json_key(json, "model"), card->model);
    json_put_boolean(json_key(json, "opened"), card->flags & CARD_IS_OPENED);
    json_put_boolean(json_key(json, "given"), card->flags & CARD_IS_GIVEN);
    put_if_known(json_key(json, "shared"), card->flags & CARD_KNOWS_SHARING, card->flags & CARD_IS_SHARED);
    json_put_boolean(json_key(json, "failed"), card->flags & CARD_HAS_FAILED);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        json_put_number(json_key(json, figures[i].key), figures[i].value);
    json_close_object(json);
}

static void put_link(struct json_writer *json, const struct job_link *link)
{
    json_open_object(json);
    json_put_string(json_key(json, "interface"), *link->interface ? link->interface : NULL);
    json_put_string(json_key(json, "network"), link->network);
    json_put_string(json_key(json, "peer"), link->peer);
    json_put_string(json_key(json, "peer_host"), link->peer_host);
    json_put_number(json_key(json, "sent_bytes"), link->sent_bytes);
    json_put_number(json_key(json, "received_bytes"), link->received_bytes);
    json_close_object(json);
}

static void put_flow(struct json_writer *json, const struct job_flow *flow)
{
    json_open_object(json);
    json_put_string(json_key(json, "class"), flow->class);
    json_put_string(json_key(json, "device"), flow->device);
    json_put_number(json_key(json, "in_bytes"), round(flow->of[FLOW_RECEIVED_BYTES]));
    json_put_number(json_key(json, "out_bytes"), round(flow->of[FLOW_SENT_BYTES]));
    json_put_number(json_key(json, "energy_joules"), round(flow->of[FLOW_ENERGY_MJ]) / 1000);
    json_put_number(json_key(json, "used_peak_bytes"), flow->of[FLOW_USED_KIB] * 1024);
    json_put_number(json_key(json, "size_bytes"), flow->of[FLOW_SIZE_KIB] * 1024);
    json_close_object(json);
}

void job_devices_put_json(struct json_writer *json, const struct job_report *report)
{
    const struct totals *totals = &report->job->totals;
    json_put_number(json_key(json, "disk_read_bytes"), round(totals_amount(totals, AMOUNT_READ_BYTES)));
    json_put_number(json_key(json, "disk_written_bytes"), round(totals_amount(totals, AMOUNT_WRITTEN_BYTES)));
    json_put_number(json_key(json, "tcp_sent_bytes"), round(totals_amount(totals, AMOUNT_SENT_BYTES)));
    json_put_number(json_key(json, "tcp_received_bytes"),
                    round(totals_amount(totals, AMOUNT_RECEIVED_BYTES)));
    json_put_number(json_key(json, "cpu_energy_joules"), round(totals_amount(totals, AMOUNT_CPU_MJ)) / 1000);
    json_put_number(json_key(json, "gpu_energy_joules"), round(totals_amount(totals, AMOUNT_GPU_MJ)) / 1000);
    put_if_known(json_key(json, "tcp_is_complete"), totals->known & KNOWN_AMOUNT(AMOUNT_SENT_BYTES),
                 report->evidence.has_all_tcp);
    put_if_known(json_key(json, "uses_verbs"), totals->known & KNOWN_VERBS, totals->uses_verbs);
    json_put_string(json_key(json, "gpu_failure"), report->evidence.gpu_failure);
    json_open_array(json_key(json, "gpus"));
    g_autoptr(GArray) cards = job_cards(report->job);
    for (guint i = 0; i < cards->len; i++)
        put_card(json, report->job, &g_array_index(cards, struct job_card, i));
    json_close_array(json);
    json_open_array(json_key(json, "tcp"));
    for (guint i = 0; i < report->links->len; i++)
        put_link(json, &g_array_index(report->links, struct job_link, i));
    json_close_array(json);
    json_open_array(json_key(json, "whole_nodes"));
    for (guint i = 0; i < report->flows->len; i++)
        put_flow(json, &g_array_index(report->flows, struct job_flow, i));
    json_close_array(json);
}
