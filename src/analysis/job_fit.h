/* Where a job would fit. */
#pragma once

#include "analysis/job_facts.h"
#include "import/benchmarks.h"

/* What was measured, with room to spare. */
struct need {
    double cpus, kib, gpus; /* on all its nodes together */
    double card_kib;
    bool spans_nodes;
};

/* Its CPUs or its memory may be NaN. */
struct need job_need(struct job_facts *facts);

struct fit {
    const struct node_type *type;
    struct card_type card; /* one of its kinds of cards or slices. Its memory may be NaN */
    double nodes;          /* that the job would take */
    bool is_own;           /* the job ran on this type */
    double estimate_ms;    /* may be NaN */
};

/* A new array of struct fit, the smallest first. The benchmarks may be NULL. */
GArray *job_fits(struct job_facts *facts, const GArray *benchmarks);
