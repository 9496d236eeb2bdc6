#include "model/totals.h"

#include <math.h>

static void add_to_cpu_peak(struct totals *totals, const struct point *point)
{
    totals->filling.pct_ms += point->level[LEVEL_CPU_PCT] * (double)point->span_ms;
    totals->filling.span_ms += (double)point->span_ms;
    if (totals->filling.span_ms < CPU_PEAK_SPAN_MS)
        return;
    totals->peak[LEVEL_CPU_PCT] =
        MAX(totals->peak[LEVEL_CPU_PCT], totals->filling.pct_ms / totals->filling.span_ms);
    totals->full = totals->filling;
    totals->filling = (struct cpu_stretch){0};
}

void totals_add(struct totals *totals, const struct point *point)
{
    struct point alive;
    if (point->over_ms > 0) {
        alive = point_while_alive(point);
        point = &alive;
    }
    totals->start_ms = totals->samples++ ? MIN(totals->start_ms, point_start(point)) : point_start(point);
    totals->end_ms = MAX(totals->end_ms, point->time_ms);
    double weight = point_weight(point);
    for (int i = 0; i < LEVEL_COUNT; i++) {
        if (!(point->known & KNOWN_LEVEL(i)))
            continue;
        totals->weight[i] += weight;
        totals->sum[i] += weight * point->level[i];
        if (i == LEVEL_CPU_PCT && !point->is_instant)
            add_to_cpu_peak(totals, point);
        else
            totals->peak[i] = MAX(totals->peak[i], point->level[i]);
    }
    for (int i = 0; i < AMOUNT_COUNT; i++)
        totals->amount[i] += point->amount[i];
    totals->peak[LEVEL_RESIDENT_KIB] = MAX(totals->peak[LEVEL_RESIDENT_KIB], point->high_water_kib);
    totals->gpu_set |= point->gpu_set;
    totals->known |= point->known;
    totals->gpu_failing |= point->gpu_failing;
    totals->uses_verbs |= point->uses_verbs;
    totals->covered_ms += (double)point->span_ms;
}

void totals_extend(struct totals *totals, const struct totals *other)
{
    for (int i = 0; i < LEVEL_COUNT; i++) {
        totals->sum[i] += other->sum[i];
        totals->weight[i] += other->weight[i];
    }
    for (int i = 0; i < AMOUNT_COUNT; i++)
        totals->amount[i] += other->amount[i];
    totals->covered_ms += other->covered_ms;
    totals->samples += other->samples;
    totals->gpu_set |= other->gpu_set;
    totals->known |= other->known;
}

void totals_stack(struct totals *totals, const struct totals *other)
{
    for (int i = 0; i < LEVEL_COUNT; i++) {
        if (other->weight[i] > 0) {
            totals->sum[i] += other->sum[i] / other->weight[i];
            totals->weight[i] = 1;
        }
    }
    for (int i = 0; other->covered_ms > 0 && i < AMOUNT_COUNT; i++)
        totals->amount[i] += other->amount[i] / other->covered_ms;
    totals->covered_ms = 1;
    totals->samples += other->samples;
    totals->gpu_set |= other->gpu_set;
    totals->known |= other->known;
}

double totals_average(const struct totals *totals, enum level level)
{
    return totals->weight[level] > 0 ? totals->sum[level] / totals->weight[level] : NAN;
}

double totals_peak(const struct totals *totals, enum level level)
{
    double peak = totals->peak[level];
    /* What is too short to stand alone goes with the stretch before it. */
    if (level == LEVEL_CPU_PCT && totals->filling.span_ms > 0)
        peak = MAX(peak, (totals->full.pct_ms + totals->filling.pct_ms) /
                             (totals->full.span_ms + totals->filling.span_ms));
    return totals->weight[level] > 0 || peak > 0 ? fmax(peak, totals_average(totals, level)) : NAN;
}

double totals_amount(const struct totals *totals, enum amount amount)
{
    return totals->known & KNOWN_AMOUNT(amount) ? totals->amount[amount] : NAN;
}

double totals_per_second(const struct totals *totals, enum amount amount)
{
    return totals->covered_ms > 0 ? totals_amount(totals, amount) * SECOND_MS / totals->covered_ms : NAN;
}

bool totals_use_gpus(const struct totals *totals)
{
    return totals->gpu_set != 0 || totals->sum[LEVEL_GPU_PCT] > 0 || totals->sum[LEVEL_GPU_KIB] > 0;
}
