/* What a process, or a sum of them, is charged of the node's devices. Any may be UNKNOWN. */
#pragma once

#include "model/record.h"

enum charge {
    /* As they stand, or as means: */
    CHARGE_GPU_PCT_MICRO,
    CHARGE_GPU_SM_PCT_MICRO,
    CHARGE_GPU_KIB,
    CHARGE_GPU_SET,
    CHARGE_GPU_FAILING,
    CHARGE_USES_VERBS,
    /* Since the sample before: */
    CHARGE_FIRST_AMOUNT,
    CHARGE_GPU_ENERGY_MJ = CHARGE_FIRST_AMOUNT,
    CHARGE_CPU_ENERGY_MJ,
    CHARGE_SENT_BYTES,
    CHARGE_RECEIVED_BYTES,
    CHARGE_COUNT,
};

struct charges {
    int64_t of[CHARGE_COUNT];
};

/* Makes those from the first to before the last unknown. */
void charges_forget(struct charges *charges, enum charge first, enum charge end);
void charges_add(struct charges *charges, enum charge charge, int64_t value);
void charges_add_all(struct charges *sum, const struct charges *part);
void charges_record(const struct charges *charges, struct record *record);
