/* The steps of a Slurm job, which have its use, while its own record has its request. */
#pragma once

#include "analysis/allocations.h"

/* Texts are the analysis's and may be NULL. Numbers may be UNKNOWN. */
struct step {
    const char *cluster, *id, *name, *node_list;
    int64_t began_ms, ended_ms, version;
    int64_t nodes, tasks, cpu_ms, wait_status;
    int64_t largest_kib, mean_kib, all_kib; /* of its tasks' peaks */
    bool is_out_of_memory;
};

struct step step_of_record(struct analysis *analysis, const struct record_ref *record);
/* Fills in what a run has from all its steps (struct step), which come in any order. */
void steps_join(struct analysis *analysis, const GPtrArray *steps, struct allocation *run);

/* Whether it is the name of mpirun or of one of its daemons. */
bool is_mpi_launcher(const char *name);
