/*
 * Which job a process is in. Without a queue, a job is one command with all its descendants, and the
 * nearest launcher above a process decides which command that is.
 */
#pragma once

#include "collect/details.h"

/* A recorder is named this and then its command's pid, so that the agent gives the job the same id. */
#define RECORDER_NAME_PREFIX "job-rec-"
/* The recorders of a step's ranks on one node, and their sampler, are named this and then one number. */
#define RANKS_NAME_PREFIX "job-mpi-"

/* The latest that a shell has started. */
struct pipeline {
    struct job_label job;
    int64_t born_us;
};

enum role role_of(struct details *details, const struct process *process, bool *is_too_early);

/* The label of a recorder's own run. */
struct run_label run_of_recorder(const struct process_reading *recorder);

/*
 * The job of a process that has its role, and whose parent has its job. groupmate is another labelled process
 * of the same user and process group, living or just ended, or NULL.
 */
struct job_label job_by_launcher(const struct process *process, const struct process *groupmate);
