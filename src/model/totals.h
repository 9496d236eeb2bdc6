/* Averages, peaks and sums over points that come in the order of time. Unknown figures are NaN. */
#pragma once

#include "model/point.h"

/* Our CPU peak is over at least this long, since the kernel counts children's time in coarse steps. */
#define CPU_PEAK_SPAN_MS 500

struct totals {
    size_t samples;
    int64_t start_ms;
    int64_t end_ms;
    double weight[LEVEL_COUNT];
    double sum[LEVEL_COUNT];
    double peak[LEVEL_COUNT];
    double amount[AMOUNT_COUNT];
    double covered_ms;
    int64_t gpu_set;
    uint32_t known;
    bool gpu_failing;
    bool uses_verbs;
    /* The last full stretch for the CPU peak, and the one that is filling. */
    struct cpu_stretch {
        double pct_ms;
        double span_ms;
    } full, filling;
};

void totals_add(struct totals *totals, const struct point *point);
/* Adds what went on at another time. Only averages and rates hold after that. */
void totals_extend(struct totals *totals, const struct totals *other);
/* Adds the averages of what went on at the same time elsewhere. Only averages and rates hold after that. */
void totals_stack(struct totals *totals, const struct totals *other);

double totals_average(const struct totals *totals, enum level level);
double totals_peak(const struct totals *totals, enum level level);
double totals_amount(const struct totals *totals, enum amount amount);
double totals_per_second(const struct totals *totals, enum amount amount);

bool totals_use_gpus(const struct totals *totals);
