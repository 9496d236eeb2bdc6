/* The fields of `jobsight software`. */
#pragma once

#include "query/fields.h"
#include "query/software_groups.h"

struct software_line {
    const struct software_group *group;
    enum breakdown breakdown;
    double share; /* of 1; may be NaN */
    size_t bar_length;
    int64_t loaded_runs; /* may be UNKNOWN */
};

#define LONGEST_BAR 20

extern const struct field_set software_fields;
