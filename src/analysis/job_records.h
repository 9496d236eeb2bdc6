/* The records beside a job's processes that name the job. */
#pragma once

#include "analysis/jobs.h"
#include "analysis/records.h"

bool job_has_record(const struct job *job, const struct record_ref *record);
struct window job_time_on_node(const struct job *job, const struct job_node *part);

/* Hands on one node's records of a kind for a job, each from one source only. */
void job_records_walk(struct analysis *analysis, const struct job *job, const struct job_node *part,
                      enum record_kind kind, record_handler *handler, void *context);
