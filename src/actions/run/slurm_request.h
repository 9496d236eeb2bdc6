/* What Slurm says of the job that this process is in. */
#pragma once

#include "model/record.h"

/* The number in SLURM_ and this name, or UNKNOWN. */
int64_t slurm_variable(const char *name);

/* What the job was given, on all its nodes together. Any may be UNKNOWN. */
struct slurm_request {
    int64_t cpus, kib, gpus, limit_ms;
    const char *node_list;
};

struct slurm_request slurm_request_from_environment(void);
/*
 * The environment lacks a default amount of memory and, before 23.02, the time limit. So a step's first node
 * asks the controller, with little patience.
 */
void slurm_request_complete(struct slurm_request *request, int64_t job);
void slurm_request_describe(const struct slurm_request *request, struct record *record);
