/* What one job ran. */
#pragma once

#include "query/fields.h"
#include "query/job_row.h"

/* Its names in a dimension, those of its busiest programs first. The array is the row's. NULL if the census
 * lacks the job. */
const GPtrArray *job_software_names(struct job_row *row, enum dimension dimension);
/* The application, framework, discipline or task of most of its work. May be NULL. */
const char *job_label(struct job_row *row, enum dimension dimension);
bool job_uses(struct job_row *row, const GPtrArray *patterns);
void job_software_free(struct job_software *software);

extern const struct field_spec job_software_fields[];
