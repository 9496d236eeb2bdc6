/* The chapters on the machines: how full, how reliable, and how sought after. */
#include "actions/report/report.h"

#include "base/text.h"

static const char *say_uptime(const struct supply *supply)
{
    return say_share(supply->node_ms - supply->down_ms, supply->node_ms);
}

static struct tally tally_of(const struct usage_table *table, const char *cluster, int64_t period_ms)
{
    for (guint i = 0; i < table->groups->len; i++) {
        const struct usage_group *group = table->groups->pdata[i];
        if (group->period_ms == period_ms && strcmp(group->name ? group->name : "", cluster) == 0)
            return group->tally;
    }
    return tally_unknown();
}

void report_add_summary(struct report *report)
{
    const struct usage_group *total = report_total(report);
    struct supply supply = report_supply(report, NULL, report->window);
    const double *of = total->tally.of;
    struct part *figures = document_add(report->document, PART_FIGURES, NULL);
    PART_ROW(figures, say_number(of[TALLY_USED]), "core-hours of computing");
    if (of[TALLY_ALLOCATED + RESOURCE_GPU] > 0)
        PART_ROW(figures, say_number(of[TALLY_USED + RESOURCE_GPU]), "GPU-hours of computing");
    PART_ROW(figures, say_number((double)total->jobs), "jobs");
    g_autofree char *projects =
        g_strdup_printf("users, in %s project%s", say_number(g_hash_table_size(total->projects)),
                        text_plural(g_hash_table_size(total->projects)));
    PART_ROW(figures, say_number(g_hash_table_size(total->users)),
             g_hash_table_size(total->projects) ? projects : "users");
    if (supply.hours[RESOURCE_CPU] > 0)
        PART_ROW(figures, say_share(of[TALLY_USED], supply.hours[RESOURCE_CPU]),
                 "of all cores' time was used");
    if (supply.node_ms > 0)
        PART_ROW(figures, say_uptime(&supply), "uptime");
    if (of[TALLY_KWH] > 0)
        PART_ROW(figures, say_number(of[TALLY_KWH]), "kWh measured for jobs");
}

static void add_chart(struct report *report, const char *cluster, enum resource resource)
{
    const char *what = resource == RESOURCE_GPU ? "GPUs" : "cores";
    struct part *chart = document_add(report->document, PART_CHART, "%s: %s by the %s", say_cluster(cluster),
                                      what, period_name(report->step));
    PART_ROW(chart, "", "Used", resource == RESOURCE_GPU ? "Allocated or held" : "Allocated", "Nodes up");
    for (struct window step = period_around(report->step, report->window.from_ms);
         step.from_ms <= report->window.to_ms; step = period_around(report->step, step.to_ms + 1)) {
        struct supply supply = report_supply(report, cluster, step);
        struct tally tally = tally_of(report->steps, cluster, step.from_ms);
        g_autoptr(GString) label = g_string_new(NULL);
        time_append(label, report->step == PERIOD_DAY ? "%e %b" : "%b", step.from_ms);
        PART_ROW(chart, label->str);
        /* No samples is not no use. */
        bool is_silent = supply.down_ms >= supply.node_ms && isnan(tally.of[TALLY_USED]);
        part_add_value(
            chart, is_silent ? NAN : fmax(0, tally.of[TALLY_USED + resource]) / supply.hours[resource] * 100);
        part_add_value(chart, tally.of[TALLY_ALLOCATED + resource] / supply.hours[resource] * 100);
        part_add_value(chart, (1 - supply.down_ms / supply.node_ms) * 100);
    }
}

static void add_trend(struct report *report)
{
    struct part *table =
        document_add(report->document, PART_TABLE, "Against earlier %ss", period_name(report->period));
    PART_ROW(table, "Cluster", "Period", "Core-hours", "GPU-hours", "Uptime", "Cores used");
    table->text_columns = 2;
    bool has_earlier = false;
    for (guint c = 0; c < report->clusters->len; c++) {
        const char *cluster = report->clusters->pdata[c];
        for (struct window period = period_around(report->period, report->with_earlier.from_ms);
             period.from_ms <= report->window.to_ms;
             period = period_around(report->period, period.to_ms + 1)) {
            bool is_own = period.to_ms >= report->window.from_ms;
            struct tally tally = is_own ? tally_of(report->by[USAGE_BY_CLUSTER], cluster, 0)
                                        : tally_of(report->earlier, cluster, period.from_ms);
            struct supply supply = report_supply(report, cluster, period);
            if (isnan(tally.of[TALLY_USED]) && supply.nodes == 0)
                continue;
            bool is_part = report->with_earlier.from_ms - period.from_ms > DAY_MS ||
                           period.to_ms - report->window.to_ms > DAY_MS;
            g_autofree char *label =
                g_strconcat(period_label(report->period, period.from_ms), is_part ? " (in part)" : "", NULL);
            PART_ROW(table, say_cluster(cluster), label, say_number(tally.of[TALLY_USED]),
                     say_number(tally.of[TALLY_USED + RESOURCE_GPU]), say_uptime(&supply),
                     say_share(tally.of[TALLY_USED], supply.hours[RESOURCE_CPU]));
            part_add_value(table, tally.of[TALLY_USED] / supply.hours[RESOURCE_CPU]);
            has_earlier |= !is_own;
        }
    }
    if (has_earlier)
        return;
    g_ptr_array_set_size(table->rows, 0);
    document_add(report->document, PART_PARAGRAPH, "There are no records of earlier %ss to compare with.",
                 period_name(report->period));
}

void report_add_utilisation(struct report *report)
{
    document_add(report->document, PART_HEADING, "Utilisation and uptime");
    struct part *table = document_add(report->document, PART_TABLE, NULL);
    PART_ROW(table, "Cluster", "Nodes", "Cores", "Core-hours", "Allocated", "Used", "Uptime");
    for (guint c = 0; c < report->clusters->len; c++) {
        const char *cluster = report->clusters->pdata[c];
        struct supply supply = report_supply(report, cluster, report->window);
        struct tally tally = tally_of(report->by[USAGE_BY_CLUSTER], cluster, 0);
        PART_ROW(table, say_cluster(cluster), say_number(supply.nodes > 0 ? supply.nodes : NAN),
                 say_number(supply.nodes > 0 ? supply.cores : NAN), say_number(tally.of[TALLY_USED]),
                 say_share(tally.of[TALLY_ALLOCATED], supply.hours[RESOURCE_CPU]),
                 say_share(tally.of[TALLY_USED], supply.hours[RESOURCE_CPU]), say_uptime(&supply));
        if (supply.hours[RESOURCE_CPU] > 0)
            add_chart(report, cluster, RESOURCE_CPU);
    }
    add_trend(report);
    document_add(report->document, PART_NOTE,
                 "Allocated is the time that a batch queue gave to jobs, and used the time in which cores "
                 "computed. Both are shares of all cores' time, downtime included. A node is down while it "
                 "sends no samples, or the scheduler has taken it out.");
}

void report_add_accelerators(struct report *report)
{
    struct supply all = report_supply(report, NULL, report->window);
    const double *of = report_total(report)->tally.of;
    if (!(all.cards > 0) && !(of[TALLY_ALLOCATED + RESOURCE_GPU] > 0))
        return;
    document_add(report->document, PART_HEADING, "Accelerators");
    if (all.cards > 0)
        document_add(report->document, PART_PARAGRAPH,
                     "Jobs held the %s GPUs for %s of their time, and kept them busy for %s.",
                     say_number(all.cards),
                     say_share(fmax(0, of[TALLY_ALLOCATED + RESOURCE_GPU]), all.hours[RESOURCE_GPU]),
                     say_share(fmax(0, of[TALLY_USED + RESOURCE_GPU]), all.hours[RESOURCE_GPU]));
    struct part *table = document_add(report->document, PART_TABLE, NULL);
    PART_ROW(table, "Model", "Jobs", "Users", "GPU-hours held", "Used", "Efficiency");
    for (guint i = 0; i < report->by[USAGE_BY_CARD]->groups->len; i++) {
        const struct usage_group *group = report->by[USAGE_BY_CARD]->groups->pdata[i];
        const struct tally *tally = &group->tally;
        bool is_counted = group->name && !report_hides(report, group);
        if (tally->of[TALLY_ALLOCATED + RESOURCE_GPU] > 0)
            PART_ROW(table, group->name ? group->name : "Not known",
                     say_number(is_counted ? (double)group->jobs : NAN),
                     say_number(is_counted ? (double)g_hash_table_size(group->users) : NAN),
                     say_number(tally->of[TALLY_ALLOCATED + RESOURCE_GPU]),
                     say_number(tally->of[TALLY_USED + RESOURCE_GPU]),
                     say_percent(tally_efficiency_pct(tally, RESOURCE_GPU)));
    }
    for (guint c = 0; c < report->clusters->len; c++)
        if (report_supply(report, report->clusters->pdata[c], report->window).cards > 0)
            add_chart(report, report->clusters->pdata[c], RESOURCE_GPU);
}

struct queue_length {
    double sum, readings, peak;
};

static bool add_reading(void *context, const struct record_ref *record)
{
    struct queue_length *length = context;
    double pending = ref_figure(record, METRIC_PENDING_JOBS);
    if (!ref_text(record, METRIC_DEVICE) && !isnan(pending))
        *length =
            (struct queue_length){length->sum + pending, length->readings + 1, fmax(length->peak, pending)};
    return true;
}

static void add_queue_lengths(struct report *report)
{
    struct analysis *analysis = report->selection->analysis;
    struct part *table = document_add(report->document, PART_TABLE, "Jobs waiting in the queue");
    PART_ROW(table, "Cluster", "On average", "At most");
    for (guint c = 0; c < report->clusters->len; c++) {
        const char *cluster = report->clusters->pdata[c];
        const struct node *node = nodes_find(analysis->nodes, cluster, cursor_of(""));
        struct queue_length length = {0};
        if (node)
            records_walk(analysis, node, TOPIC_CLUSTER_STATE, KIND_QUEUE, report->window, add_reading,
                         &length);
        /* Without readings, the mean follows from the waits. */
        for (guint g = 0; length.readings == 0 && g < report->by[USAGE_BY_PARTITION]->groups->len; g++) {
            const struct usage_group *group = report->by[USAGE_BY_PARTITION]->groups->pdata[g];
            for (guint i = 0; group->cluster == cluster && i < group->waits_ms->len; i++)
                length.sum += g_array_index(group->waits_ms, double, i) /
                              (double)MAX(1, report->window.to_ms - report->window.from_ms);
        }
        if (length.readings > 0 || length.sum > 0)
            PART_ROW(table, say_cluster(cluster), say_number(length.sum / fmax(1, length.readings)),
                     say_number(length.readings > 0 ? length.peak : NAN));
    }
}

void report_add_demand(struct report *report)
{
    struct usage_group *total = report_total(report);
    document_add(report->document, PART_HEADING, "Demand");
    if (total->waits_ms->len == 0)
        document_add(report->document, PART_PARAGRAPH,
                     "There are no records of a batch queue, and so none of waiting.");
    else
        document_add(report->document, PART_PARAGRAPH,
                     "Half of the %s batch jobs started within %s, and nine in ten within %s.",
                     say_number(total->waits_ms->len), say_duration(usage_group_wait_ms(total, 0.5)),
                     say_duration(usage_group_wait_ms(total, 0.9)));
    report_add_denials(report);
    struct part *table = document_add(report->document, PART_TABLE, "Waits in the queue");
    PART_ROW(table, "Cluster", "Partition", "Jobs", "Median", "Nine in ten", "Longest");
    table->text_columns = 2;
    for (guint i = 0; i < report->by[USAGE_BY_PARTITION]->groups->len; i++) {
        struct usage_group *group = report->by[USAGE_BY_PARTITION]->groups->pdata[i];
        /* A partition of one or two people tells of them. */
        if (group->waits_ms->len > 0 && !report_hides(report, group))
            PART_ROW(table, say_cluster(group->cluster), group->name ? group->name : "",
                     say_number(group->waits_ms->len), say_duration(usage_group_wait_ms(group, 0.5)),
                     say_duration(usage_group_wait_ms(group, 0.9)),
                     say_duration(usage_group_wait_ms(group, 1)));
    }
    add_queue_lengths(report);
}
