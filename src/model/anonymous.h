/* Takes a person out of records, and leaves what they used. */
#pragma once

#include "model/block.h"

#define FORGOTTEN_NAME "(forgotten)"

struct forgetting {
    bool (*is_forgotten)(void *context, const char *cluster, const char *user);
    /* Is asked about the steps of a Slurm job, which name no user. */
    bool (*is_their_job)(void *context, const struct block_head *head, int64_t job);
    void *context;
};

bool block_names_forgotten(struct block *block, const struct forgetting *forgetting);
/* NULL if the block is malformed. */
struct block *block_anonymise(struct block *block, const struct forgetting *forgetting);
