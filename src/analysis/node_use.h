/* What a job had and used on one node. A figure that is not known is NaN. */
#pragma once

#include "analysis/records.h"
#include "model/wire.h"

/* The first are added up over time. Of the rest, the greatest reading counts. */
enum use_figure {
    USE_CPU_MS,
    USE_LOAD_SUM, /* of the whole node, over these samples: */
    USE_LOAD_SAMPLES,
    USE_FIRST_GREATEST,
    USE_PEAK_KIB = USE_FIRST_GREATEST,
    USE_ALLOWED_CPUS, /* of its busy processes together */
    /* Of its cgroup: */
    USE_CGROUP_CPU_MS,
    USE_CGROUP_RESIDENT_KIB, /* at a sample, without cache */
    USE_CGROUP_CACHE_KIB,
    USE_CGROUP_KERNEL_PEAK_KIB,
    USE_OOM_KILLS,
    /* A new cgroup has the whole node until its limits are set, so of these the last reading counts. */
    USE_FIRST_LATEST,
    USE_MEMORY_LIMIT_KIB = USE_FIRST_LATEST,
    USE_CPU_LIMIT_CORES,
    USE_FIGURES,
};

struct node_use {
    double of[USE_FIGURES];
};

struct node_use node_use_unknown(void);
/* Adds what came later. */
void node_use_add(struct node_use *use, const struct node_use *later);
/* Takes a record of KIND_JOB_SAMPLE. */
void node_use_add_cgroup(struct node_use *use, const struct record_ref *record);

/* The most that it needed at once, without cache. */
double node_use_need_kib(const struct node_use *use);

/* A sum is NaN until a part of it is known. */
void add_known(double *sum, double part);
