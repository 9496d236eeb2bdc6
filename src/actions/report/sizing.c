/* The chapter for buying the next machine. */
#include "actions/report/report.h"

#define MIB 1048576.0

static const struct {
    const char *caption, *heading;
    double edges[SPREAD_BINS - 1]; /* the most of each bin but the last; they end in zeros */
    const char *labels[SPREAD_BINS];
} kinds[SPREADS] = {
    [SPREAD_MEMORY] = {"Memory for each core, at the job's peak",
                       "GiB",
                       {0.5, 1, 2, 4, 8, 16},
                       {"Up to 0.5", "0.5 to 1", "1 to 2", "2 to 4", "4 to 8", "8 to 16", "Over 16"}},
    [SPREAD_GPU_MEMORY] = {"GPU memory on the fullest card, of jobs that had one",
                           "GiB",
                           {8, 16, 24, 40, 80},
                           {"Up to 8", "8 to 16", "16 to 24", "24 to 40", "40 to 80", "Over 80"}},
    [SPREAD_SIZE] = {"Size of jobs",
                     "Cores",
                     {1, 8, 32, 128, 512, 2048},
                     {"1", "2 to 8", "9 to 32", "33 to 128", "129 to 512", "513 to 2,048", "Over 2,048"}},
    [SPREAD_NETWORK] = {"Network traffic of each node",
                        "MiB a second",
                        {1, 10, 100, 1000, 1e30},
                        {"Up to 1", "1 to 10", "10 to 100", "100 to 1,000", "Over 1,000",
                         "Uses InfiniBand directly"}},
    [SPREAD_IO] = {"Reading and writing on each node",
                   "MiB a second",
                   {0.1, 1, 10, 100, 1000},
                   {"Up to 0.1", "0.1 to 1", "1 to 10", "10 to 100", "100 to 1,000", "Over 1,000"}},
};

static void place_job(struct spreads *spreads, struct job_row *row)
{
    struct job_facts *facts = job_row_facts(row);
    const struct totals *totals = &row->job->totals;
    bool has_gpu = job_fact(facts, FACT_IS_GPU_JOB) > 0;
    double nodes = row->job->nodes->len, need_kib = job_fact(facts, FACT_NEED_KIB),
           given = facts->allocation || row->job->is_batch ? job_fact(facts, FACT_CPUS) : NAN;
    double cores = isnan(given) ? fmax(1, round(totals_average(totals, LEVEL_CPU_PCT) / 100)) : given;
    const double figures[SPREADS] = {need_kib * nodes / cores / KIB_PER_GIB,
                                     job_fact(facts, FACT_CARD_NEED_KIB) / KIB_PER_GIB, cores,
                                     totals->uses_verbs ? INFINITY
                                                        : (totals_per_second(totals, AMOUNT_SENT_BYTES) +
                                                           totals_per_second(totals, AMOUNT_RECEIVED_BYTES)) /
                                                              nodes / MIB,
                                     job_fact(facts, FACT_IO_BYTES_S) / MIB};
    for (int s = 0; s < SPREADS; s++) {
        int bin = 0;
        while (bin < SPREAD_BINS - 1 && kinds[s].edges[bin] > 0 && figures[s] > kinds[s].edges[bin])
            bin++;
        spreads->bins[s] = s == SPREAD_GPU_MEMORY && !has_gpu ? -1 : isnan(figures[s]) ? SPREAD_BINS : bin;
    }
    double share =
        fmax(cores / nodes / job_fact(facts, FACT_NODE_CPUS), need_kib / job_fact(facts, FACT_NODE_KIB));
    spreads->node_share = fmin(
        1, fmax(share, has_gpu ? job_fact(facts, FACT_GPUS) / nodes / job_fact(facts, FACT_NODE_GPUS) : NAN));
}

void spreads_add(struct spreads *spreads, const struct usage_part *part)
{
    if (!(part->tally.of[TALLY_NODE_HOURS] > 0))
        return;
    if (spreads->job_number != part->job_number)
        place_job(spreads, part->row);
    spreads->job_number = part->job_number;
    for (int s = 0; s < SPREADS; s++)
        if (spreads->bins[s] >= 0)
            spreads->node_hours[s][spreads->bins[s]] +=
                part->tally.of[TALLY_NODE_HOURS] * spreads->node_share;
}

void report_add_sizing(struct report *report)
{
    document_add(report->document, PART_HEADING, "What the work needs of a machine");
    document_add(report->document, PART_PARAGRAPH,
                 "Node-hours, by what their jobs were measured to use. A job on part of a node counts with "
                 "its largest share of that node's cores, memory or GPUs.");
    for (int s = 0; s < SPREADS; s++) {
        const double *hours = report->spreads.node_hours[s];
        double all = 0;
        for (int bin = 0; bin <= SPREAD_BINS; bin++)
            all += hours[bin];
        if (all == hours[SPREAD_BINS]) {
            if (all > 0)
                document_add(report->document, PART_PARAGRAPH, "%s was not measured.", kinds[s].caption);
            continue;
        }
        struct part *table = document_add(report->document, PART_TABLE, "%s", kinds[s].caption);
        PART_ROW(table, kinds[s].heading, "Node-hours", "Share");
        for (int bin = 0; bin <= SPREAD_BINS; bin++) {
            if (bin == SPREAD_BINS ? hours[bin] == 0 : !kinds[s].labels[bin])
                continue;
            PART_ROW(table, bin == SPREAD_BINS ? "Not measured" : kinds[s].labels[bin],
                     say_number(hours[bin]), say_share(hours[bin], all));
            part_add_value(table, hours[bin]);
        }
        part_scale_bars(table);
    }
}
