/* The ways in which schedulers spell a job's id. */
#pragma once

#include "base/cursor.h"

/* Slurm's, such as "sEKNKTV3WPV500". The id is its time and sequence, without the cluster. */
bool job_id_parse_sluid(struct cursor text, int64_t *id);
/* Flux's, such as "fTE9HHdZvi3", also with its hooked f. The id is Flux's own decimal one. */
bool job_id_parse_f58(struct cursor text, int64_t *id);
/* Either of those, or a number. */
bool job_id_parse(struct cursor text, int64_t *id);
