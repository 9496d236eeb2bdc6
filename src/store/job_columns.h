/* Private to the store: a job's summary as typed columns, which a shared database keeps beside the packed
 * one. */
#pragma once

#include "store/summaries.h"
#include "store/table.h"

extern const struct derived_columns job_columns;

/* Appends conditions on those columns, each with " AND " before it, and their values (struct cell). */
void job_columns_narrow(const struct job_narrowing *narrowing, GString *where, GArray *values);
