/* A running job's latest sample. */
#include "render/job_parts.h"

#include "base/text.h"
#include "render/chart.h"
#include "render/phrases.h"

#include <inttypes.h>

enum {
    LISTED_PROCESSES = 10,
    LISTED_NODES = 4,
    LISTED_CARDS = 8,
    CORES_IN_FIGURES = 16,
    CORES_ON_A_LINE = 64,
    HOST_WIDTH = 12,
    COMMAND_WIDTH = 20
};

static void append_name(GString *out, const char *name, size_t width)
{
    g_autofree char *printable = text_printable(name);
    text_append_fitted(out, printable, width);
}

static void append_figure(GString *out, int width, double figure)
{
    if (isnan(figure))
        g_string_append_printf(out, " %*s", width, "-");
    else
        g_string_append_printf(out, " %*.0f", width, figure);
}

static void append_size(GString *out, int width, double bytes)
{
    g_string_append_printf(out, " %*s", width, isnan(bytes) ? "-" : size_text(bytes).text);
}

static void append_node(GString *out, const struct node_now *node)
{
    const GArray *cores = node->core_pcts;
    struct phrases line = {out, "Now", 0};
    g_autoptr(GString) time = g_string_new(NULL);
    time_append(time, "%H:%M:%S UTC", node->time_ms);
    phrases_add(&line, "", "%s", node->node->short_name);
    phrases_add(&line, "", node->time_ms ? "at %s" : "has none of its processes", time->str);
    if (!isnan(node->load[0]))
        phrases_add(&line, ";", "the whole node's load is %.2f %.2f %.2f", node->load[0], node->load[1],
                    node->load[2]);
    phrases_end(&line);
    for (guint first = 0; first < cores->len; first += CORES_ON_A_LINE) {
        g_string_append_printf(out, "%-8s", first ? "" : "CPU %");
        for (guint i = 0; cores->len <= CORES_IN_FIGURES && i < cores->len; i++)
            append_figure(out, 3, g_array_index(cores, double, i));
        if (cores->len > CORES_IN_FIGURES)
            chart_append_line(g_string_append_c(out, ' '), &g_array_index(cores, double, first),
                              MIN(CORES_ON_A_LINE, cores->len - first), 100, 0, 1);
        g_string_append_c(out, '\n');
    }
}

static void append_cards(GString *out, const GArray *cards)
{
    if (cards->len > 0)
        g_string_append_printf(out,
                               "\n%-*s Card  Busy%%  SM%%   Memory       of Watts   C  PCIe in      out\n",
                               HOST_WIDTH, "Node");
    for (guint i = 0; i < MIN(cards->len, LISTED_CARDS); i++) {
        const struct card_now *card = &g_array_index(cards, struct card_now, i);
        append_name(out, card->node->short_name, HOST_WIDTH);
        append_figure(out, 4, (double)card->index);
        append_figure(out, 6, card->pct);
        append_figure(out, 4, card->sm_pct);
        append_size(out, 8, card->kib * 1024);
        append_size(out, 8, card->total_kib * 1024);
        append_figure(out, 5, card->watts);
        append_figure(out, 3, card->celsius);
        append_size(out, 8, card->received_bytes_s);
        append_size(out, 8, card->sent_bytes_s);
        g_string_append_c(out, '\n');
    }
}

static void append_processes(GString *out, const GArray *processes)
{
    if (processes->len > 0)
        g_string_append_printf(out, "\n%-*s     PID %-*s State   CPU%%   Memory Threads  GPU%%\n", HOST_WIDTH,
                               "Node", COMMAND_WIDTH, "Process");
    for (guint i = 0; i < MIN(processes->len, LISTED_PROCESSES); i++) {
        const struct process_now *process = &g_array_index(processes, struct process_now, i);
        append_name(out, process->node->short_name, HOST_WIDTH);
        g_string_append_printf(out, " %7" PRId64 " ", process->pid);
        append_name(out, process->command, COMMAND_WIDTH);
        g_string_append_printf(out, " %-5c", process->state);
        append_figure(out, 6, process->cpu_pct);
        append_size(out, 8, process->resident_kib * 1024);
        append_figure(out, 7, process->threads);
        append_figure(out, 5, process->gpu_pct);
        g_string_append_c(out, '\n');
    }
    if (processes->len > LISTED_PROCESSES)
        g_string_append_printf(out, "and %u more\n", processes->len - LISTED_PROCESSES);
}

void job_now_append_text(GString *out, const struct job_view *view)
{
    const struct job_now *now = view->now;
    g_string_append(out, now->nodes->len > 0 ? "\n" : "");
    for (guint i = 0; i < MIN(now->nodes->len, LISTED_NODES); i++)
        append_node(out, &g_array_index(now->nodes, struct node_now, i));
    if (now->nodes->len > LISTED_NODES)
        g_string_append_printf(out, REPORT_LABEL "and %u more nodes; --host picks some\n", "",
                               now->nodes->len - LISTED_NODES);
    append_cards(out, now->cards);
    append_processes(out, now->processes);
}

static void put_numbers(struct json_writer *json, const double *numbers, size_t count)
{
    json_open_array(json);
    for (size_t i = 0; i < count; i++)
        json_put_number(json, round(numbers[i] * 100) / 100);
    json_close_array(json);
}

static void put_process(struct json_writer *json, const struct process_now *process)
{
    json_open_object(json);
    json_put_string(json_key(json, "host"), process->node->name);
    json_put_integer(json_key(json, "pid"), process->pid);
    json_put_string(json_key(json, "name"), process->command);
    json_put_string(json_key(json, "state"), process->state == '?' ? NULL : (char[]){process->state, 0});
    json_put_number(json_key(json, "cpu_pct"), process->cpu_pct);
    json_put_number(json_key(json, "memory_bytes"), round(process->resident_kib * 1024));
    json_put_number(json_key(json, "threads"), round(process->threads));
    json_put_number(json_key(json, "util_pct"), process->gpu_pct);
    json_close_object(json);
}

static void put_card(struct json_writer *json, const struct card_now *card)
{
    json_open_object(json);
    json_put_string(json_key(json, "host"), card->node->name);
    json_put_integer(json_key(json, "index"), card->index);
    json_put_number(json_key(json, "util_pct"), card->pct);
    json_put_number(json_key(json, "sm_active_pct"), card->sm_pct);
    json_put_number(json_key(json, "memory_bytes"), card->kib * 1024);
    json_put_number(json_key(json, "power_watts"), card->watts);
    json_put_number(json_key(json, "temperature_celsius"), card->celsius);
    json_put_number(json_key(json, "pcie_sent_bytes_per_second"), card->sent_bytes_s);
    json_put_number(json_key(json, "pcie_received_bytes_per_second"), card->received_bytes_s);
    json_close_object(json);
}

void job_now_put_json(struct json_writer *json, const struct job_now *now)
{
    json_open_object(json_key(json, "now"));
    json_open_array(json_key(json, "nodes"));
    for (guint i = 0; i < now->nodes->len; i++) {
        const struct node_now *node = &g_array_index(now->nodes, struct node_now, i);
        json_open_object(json);
        json_put_string(json_key(json, "host"), node->node->name);
        put_numbers(json_key(json, "load"), node->load, G_N_ELEMENTS(node->load));
        put_numbers(json_key(json, "cpu_pct"), (const double *)node->core_pcts->data, node->core_pcts->len);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json_key(json, "gpus"));
    for (guint i = 0; i < now->cards->len; i++)
        put_card(json, &g_array_index(now->cards, struct card_now, i));
    json_close_array(json);
    json_open_array(json_key(json, "processes"));
    for (guint i = 0; i < now->processes->len; i++)
        put_process(json, &g_array_index(now->processes, struct process_now, i));
    json_close_array(json);
    json_close_object(json);
}
