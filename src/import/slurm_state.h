/* What sinfo and squeue print, as records of a cluster's nodes, partitions and queue. */
#pragma once

#include "import/harvest.h"

/* A size of 0 leaves a field uncut. */
#define SINFO_FIELDS "NodeList:0|,PartitionName:0|,StateLong:0|,CPUsState:0|,Memory:0|,Gres:0|,GresUsed:0|"
#define SQUEUE_FIELDS "%T|%P"

/* Takes a line for each node and partition, and one for each job. */
bool slurm_state_read(struct cursor nodes, struct cursor jobs, int64_t time_ms, struct harvest *harvest,
                      GError **error);
