/* Hours that were used and allocated, in a form that can be added up. */
#pragma once

#include "query/fields.h"

enum resource {
    RESOURCE_CPU,
    RESOURCE_GPU,
    RESOURCE_MEMORY, /* in GiB */
    RESOURCES,
};

/* Each is NaN until a part of it is known. */
enum tally_figure {
    TALLY_USED,
    TALLY_ALLOCATED = TALLY_USED + RESOURCES,
    /* Of the jobs for which both are known: */
    TALLY_USED_OF_BOTH = TALLY_ALLOCATED + RESOURCES,
    TALLY_ALLOCATED_OF_BOTH = TALLY_USED_OF_BOTH + RESOURCES,
    TALLY_KWH = TALLY_ALLOCATED_OF_BOTH + RESOURCES,
    TALLY_NODE_HOURS,
    TALLY_JOBS_BEGUN,
    TALLY_FIGURES,
};

struct tally {
    double of[TALLY_FIGURES];
};

struct tally tally_unknown(void);
void tally_add(struct tally *sum, const struct tally *part);
double tally_efficiency_pct(const struct tally *tally, enum resource resource);
double tally_wasted(const struct tally *tally, enum resource resource);

/* For rows that begin with a struct tally. */
extern const struct field_spec tally_fields[];
