/* The fields of a struct job_row. */
#pragma once

#include "query/job_row.h"

extern const struct field_set job_fields;

/* Its two parts: what a job used, and that set against what it asked for. */
extern const struct field_spec job_use_fields[], job_fact_fields[];
