/* What jobs and sacct share about the scheduler's records. */
#pragma once

#include "analysis/allocations.h"
#include "base/options.h"
#include "base/value.h"

/* A field's argument is a metric, perhaps with IN_SECONDS, or one of the others. */
enum {
    IN_SECONDS = 1 << 16,
    ALLOCATION_TIME = 1 << 17,
    ALLOCATION_GPUS,
};

struct value allocation_value(struct analysis *analysis, const struct allocation *allocation, int argument);

/* These are about --partition, --account, --reservation, --state and --gpu-type. allocation may be NULL. */
bool allocation_flags_given(const struct options *options);
bool allocation_passes_flags(struct analysis *analysis, const struct allocation *allocation,
                             const struct options *options);
