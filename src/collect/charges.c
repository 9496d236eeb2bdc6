#include "collect/charges.h"

void charges_forget(struct charges *charges, enum charge first, enum charge end)
{
    for (enum charge charge = first; charge < end; charge++)
        charges->of[charge] = UNKNOWN;
}

void charges_add(struct charges *charges, enum charge charge, int64_t value)
{
    int64_t *sum = &charges->of[charge];
    if (value == UNKNOWN || *sum == UNKNOWN)
        *sum = value == UNKNOWN ? *sum : value;
    else if (charge == CHARGE_GPU_SET || charge == CHARGE_GPU_FAILING || charge == CHARGE_USES_VERBS)
        *sum |= value;
    else if (__builtin_add_overflow(*sum, value, sum))
        *sum = INT64_MAX;
}

void charges_add_all(struct charges *sum, const struct charges *part)
{
    for (enum charge charge = 0; charge < CHARGE_COUNT; charge++)
        charges_add(sum, charge, part->of[charge]);
}

void charges_record(const struct charges *charges, struct record *record)
{
    static const enum metric metrics[CHARGE_COUNT] = {
        [CHARGE_GPU_PCT_MICRO] = METRIC_GPU_PCT_MICRO,
        [CHARGE_GPU_SM_PCT_MICRO] = METRIC_GPU_SM_PCT_MICRO,
        [CHARGE_GPU_KIB] = METRIC_GPU_KIB,
        [CHARGE_GPU_SET] = METRIC_GPU_SET,
        [CHARGE_GPU_FAILING] = METRIC_GPU_FAILING,
        [CHARGE_USES_VERBS] = METRIC_USES_VERBS,
        [CHARGE_GPU_ENERGY_MJ] = METRIC_GPU_ENERGY_MJ,
        [CHARGE_CPU_ENERGY_MJ] = METRIC_CPU_ENERGY_MJ,
        [CHARGE_SENT_BYTES] = METRIC_SENT_BYTES,
        [CHARGE_RECEIVED_BYTES] = METRIC_RECEIVED_BYTES,
    };
    for (enum charge charge = 0; charge < CHARGE_COUNT; charge++)
        record_set(record, metrics[charge], charges->of[charge]);
}
